//! The mask `email`: hashes any text into an address that can reach nobody.

use std::ops::Range;

use cassmask_model::hash::hash;

use super::{name::Renamer, prelude::*};

pub const DEFINITION: Definition = Definition {
    name: "email",
    summary: "Maps any text to a valid ASCII address at a reserved domain. It is a 120-bit keyed \
              hash, so it is one-to-one for every practical purpose and fit for keys. With \
              `fold_case` or `fold_tag`, the spellings that are folded together get one address.\n\n\
              With `style: name` the address starts with the stand-ins that the mask `name` gives \
              for its words, in ASCII and under the same `seed`. So `ada.lovelace@` agrees with \
              `Ada Lovelace`. A 70-bit keyed hash of the whole address follows them, and keeps it \
              one-to-one: of ten million addresses with the same words, two collide with a chance \
              of 1 in 20 million.",
    takes: Takes::TEXT,
    params: &[
        Param::or(
            "style",
            Shape::OneOf(&["hash", "name"]),
            "hash",
            "`name` gives an address that reads as a person's.",
        ),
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
/// The letters of the hash that follow a name.
const SUFFIX_LENGTH: usize = 14;
/// A local part has at most 64 characters. This is what the suffix and its dot leave of them.
const MAX_NAME_LENGTH: usize = 64 - SUFFIX_LENGTH - 1;

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let domain = args.text("domain")?.to_lowercase();
    if !is_reserved(&domain) {
        return args.refuse(
            "domain",
            format!("`{domain}` is not a reserved domain"),
            "mail to it could reach someone; use example.com",
        );
    }

    let renamer = (args.word("style") == Some("name")).then(|| Renamer::new(args));
    let key = match renamer {
        Some(_) => args.key_for("name"),
        None => args.key(),
    };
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
        let mut masked = String::with_capacity(64 + 1 + domain.len());
        if let Some(renamer) = &renamer {
            write_name(renamer, &address, &mut masked);
            write_hash(bits, SUFFIX_LENGTH, &mut masked);
        } else {
            write_hash(bits, LOCAL_PART_LENGTH, &mut masked);
        }

        masked.push('@');
        masked.push_str(&domain);
        Ok(Value::Text(masked))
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
pub fn find_tag(address: &str) -> Option<Range<usize>> {
    let start = address.find('+')?;
    let end = address.rfind('@')?;
    (start < end).then_some(start..end)
}

/// Writes the stand-ins for the words before the address's tag and domain, each with a dot after it.
fn write_name(renamer: &Renamer, address: &str, output: &mut String) {
    let local_part = address.chars().take_while(|c| !matches!(c, '@' | '+'));
    let without_digits = local_part.map(|c| if c.is_numeric() { '.' } else { c });
    let words: String = without_digits.take(64).collect();

    let renamed = renamer.rename(&words.to_lowercase());
    let ascii = deunicode::deunicode_with_tofu_cow(&renamed, "");
    for word in ascii.split(|c: char| !c.is_ascii_alphabetic() && c != '\'') {
        if output.len() + word.len() > MAX_NAME_LENGTH {
            break;
        }

        let start = output.len();
        let letters = word.chars().filter(char::is_ascii_alphabetic);
        output.extend(letters.map(|c| c.to_ascii_lowercase()));
        if output.len() > start {
            output.push('.');
        }
    }
}

fn write_hash(mut bits: u128, length: usize, output: &mut String) {
    for _ in 0..length {
        let letter = LETTERS[bits as usize % LETTERS.len()];
        output.push(char::from(letter));
        bits >>= 5;
    }
}
