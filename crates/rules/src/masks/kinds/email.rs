use super::prelude::*;
use cassmask_model::hash;

pub const DEFINITION: Definition = Definition {
    name: "email",
    summary: "Maps any text to a valid ASCII address at a reserved domain. It is a 120-bit keyed hash, so it is one-to-one for every practical purpose and fit for keys.",
    takes: Takes::TEXT,
    params: &[
        Param::or(
            "domain",
            Shape::Text,
            "example.com",
            "`example.com`, `.net` or `.org`, a name under one, or a name that ends in `.example`, `.test` or `.invalid`.",
        ),
        Param::or(
            "fold_case",
            Shape::Flag,
            "false",
            "Mask `Ada@X` as `ada@x`.",
        ),
        Param::or(
            "fold_tag",
            Shape::Flag,
            "false",
            "Mask `ada+news@x` as `ada@x`.",
        ),
        SEED,
    ],
    example: Example {
        column: "text",
        params: "",
        input: "ada@lovelace.org",
        output: "zkyqu2ryszniuomrkmfy3pg6@example.com",
    },
    bind,
};

const RESERVED: [&str; 6] = [
    ".example.com",
    ".example.net",
    ".example.org",
    ".example",
    ".test",
    ".invalid",
];
const LETTERS: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz234567";

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let domain = args.text("domain")?.to_lowercase();
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let is_reserved = RESERVED
        .iter()
        .any(|reserved| format!(".{domain}").ends_with(reserved));
    if !is_reserved || !domain.contains('.') || !domain.split('.').all(is_label) {
        return args.refuse(
            "domain",
            format!("`{domain}` is not a reserved domain"),
            "mail to it could reach someone; use example.com",
        );
    }
    let (key, fold_case, fold_tag) = (args.key(), args.flag("fold_case"), args.flag("fold_tag"));
    let mask = Mask::transformer(move |value, _| {
        let mut address = if fold_case {
            value.text().to_lowercase().into()
        } else {
            value.text()
        };
        if let (true, Some(plus), Some(at)) = (fold_tag, address.find('+'), address.rfind('@'))
            && plus < at
        {
            address.to_mut().replace_range(plus..at, "");
        }
        let hash = hash::hash(&key, address.as_bytes());
        let mut masked = String::with_capacity(25 + domain.len());
        masked
            .extend((0..24).map(|index| char::from(LETTERS[(hash >> (5 * index)) as usize % 32])));
        Ok(Value::Text(masked + "@" + &domain))
    });
    Some(mask.unique(!fold_case && !fold_tag))
}
