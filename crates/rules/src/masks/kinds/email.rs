//! The mask `email`: hashes any text into an address that can reach nobody.

use std::ops::Range;

use cassmask_model::hash::hash;

use super::prelude::*;

pub const DEFINITION: Definition = Definition {
    name: "email",
    summary: "Maps any text to a valid ASCII address at a reserved domain. It is a 120-bit keyed \
              hash, so it is one-to-one for every practical purpose and fit for keys.",
    takes: Takes::TEXT,
    params: &[
        Param::or(
            "domain",
            Shape::Text,
            "example.com",
            "`example.com`, `.net` or `.org`, a name under one, or a name that ends in \
             `.example`, `.test` or `.invalid`.",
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

/// Each letter of an address spells five bits of the hash.
const LOCAL_PART_LENGTH: usize = 24;

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let domain = args.text("domain")?.to_lowercase();
    if !is_reserved(&domain) {
        return args.refuse(
            "domain",
            format!("`{domain}` is not a reserved domain"),
            "mail to it could reach someone; use example.com",
        );
    }

    let key = args.key();
    let folds_case = args.flag("fold_case");
    let folds_tag = args.flag("fold_tag");

    let mask = Mask::transformer(move |value, _| {
        let mut address = value.text();
        if folds_case {
            address = address.to_lowercase().into();
        }
        if folds_tag && let Some(tag) = find_tag(&address) {
            address.to_mut().replace_range(tag, "");
        }

        let bits = hash(&key, address.as_bytes());
        Ok(Value::Text(spell_address(bits, &domain)))
    });
    Some(mask.with_one_to_one(!folds_case && !folds_tag))
}

fn is_reserved(domain: &str) -> bool {
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let is_well_formed = domain.contains('.') && domain.split('.').all(is_label);

    let dotted = format!(".{domain}");
    is_well_formed && RESERVED.iter().any(|ending| dotted.ends_with(ending))
}

/// Where `+news` stands in `ada+news@x`.
fn find_tag(address: &str) -> Option<Range<usize>> {
    let start = address.find('+')?;
    let end = address.rfind('@')?;
    (start < end).then_some(start..end)
}

fn spell_address(mut bits: u128, domain: &str) -> String {
    let mut address = String::with_capacity(LOCAL_PART_LENGTH + 1 + domain.len());
    for _ in 0..LOCAL_PART_LENGTH {
        let letter = LETTERS[bits as usize % LETTERS.len()];
        address.push(char::from(letter));
        bits >>= 5;
    }

    address.push('@');
    address.push_str(domain);
    address
}
