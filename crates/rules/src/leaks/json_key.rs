//! Tells the keys of a JSON object that are structure from those that may be someone's data.

use super::{hint::Hint, vocabulary};

const MAX_LABEL_BYTES: usize = 48;
const MAX_LABEL_DIGITS: usize = 3;

/// Whether a message must show `*` for the key. A label such as `home_phone`, `line2` or `@type`
/// is not data; an address, a number, an id or a person's name is.
pub fn looks_like_data(json_key: &str) -> bool {
    let key = json_key.trim_start_matches(['@', '$', '_', '#']);
    let is_label_character = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    let is_spelled_like_label = key.len() <= MAX_LABEL_BYTES
        && key.starts_with(char::is_alphabetic)
        && key.chars().all(is_label_character)
        && key.chars().filter(|c| c.is_numeric()).count() <= MAX_LABEL_DIGITS;
    if !is_spelled_like_label {
        return true;
    }

    let small = key.to_lowercase();
    let stem = small.trim_end_matches(char::is_numeric);
    let is_name = match stem.split_once(['_', '-']) {
        Some((first, last)) => vocabulary::is_first_name(first) && vocabulary::is_last_name(last),
        None => vocabulary::is_made_of_names(stem) || vocabulary::is_unspaced_name(stem),
    };
    let is_numbered_name =
        stem.len() < small.len() && vocabulary::is_first_name(stem.trim_end_matches(['_', '-']));
    let is_hex = small.len() >= 12 && small.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_name || is_numbered_name || is_hex) && Hint::of(key) == Hint::Unknown
}
