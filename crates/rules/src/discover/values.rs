//! What one value looks like.

use std::{collections::HashSet, net::IpAddr, sync::LazyLock};

use regex::RegexSet;

use super::Kind;
use crate::masks::{checksum::Checksum, lists};

const EMAIL: &str = r"[\w.%+'-]+@[\w-]+(\.[\w-]+)*\.\p{L}{2,}";
const PHONE: &str = r"(\+\d{1,3}[ .-]?(\(\d{1,4}\)|\d)([ .-]?\d){5,12}|(1[ .-])?(\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}|0\d{1,4}[ /-]\d{3,4} ?\d{3,4})";
const IPV4: &str = r"(\d{1,3}\.){3}\d{1,3}";
const NATIONAL_ID: &str =
    r"(\d{3}-\d{2}-\d{4}|[A-Z]{2} ?\d{2} ?\d{2} ?\d{2} ?[A-D]|\d{3}\.\d{3}\.\d{3}-\d{2})";
const STREET: &str = r"(?i)(\d{1,5}[a-z]?,? [\p{L}.' ]{2,40} (street|st|avenue|ave|road|rd|lane|ln|drive|dr|way|court|ct|boulevard|blvd|place|pl|terrace|close)\b|\p{L}+(stra(ß|ss)e|str\.|weg|gasse|platz|straat|gatan) \d{1,4}|\d{1,4},? (rue|avenue|boulevard|via|calle) \p{L})";
const SECRET: &str = r"(\$(2[abxy]?|argon2(id|i|d)|[156y]|scrypt|pbkdf2[\w-]*)\$\S{16,}|pbkdf2[_:]\S{20,}|\{S?SHA\d*\}\S{16,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|(sk|rk)_(live|test)_\w{10,}|gh[pousr]_\w{20,}|AKIA[0-9A-Z]{16}|xox[abp]-\S{10,}|-----BEGIN [A-Z ]*PRIVATE KEY(?s:.*))";

static WHOLE: LazyLock<RegexSet> = LazyLock::new(|| {
    set([
        format!("^{EMAIL}$"),
        format!("^{NATIONAL_ID}$"),
        format!("^{PHONE}$"),
        format!("^{SECRET}$"),
        format!("^{STREET}"),
    ])
});
static WITHIN: LazyLock<RegexSet> = LazyLock::new(|| {
    let mailed = r"\w%40[\w-]+\.\p{L}{2,}".to_owned();
    set([
        EMAIL.into(),
        mailed,
        format!(r"\b{NATIONAL_ID}\b"),
        format!(r"(^|[^\w.-]){PHONE}\b"),
        SECRET.into(),
        STREET.into(),
        format!(r"(^|[ =:]){IPV4}($|[ ,:;]|\.( |$))"),
    ])
});
static FIRST_NAMES: LazyLock<HashSet<String>> =
    LazyLock::new(|| lists::first_names().map(str::to_lowercase).collect());
static LAST_NAMES: LazyLock<HashSet<String>> =
    LazyLock::new(|| lists::last_names().map(str::to_lowercase).collect());

fn set<const N: usize>(patterns: [String; N]) -> RegexSet {
    RegexSet::new(patterns).expect("the built-in patterns are valid")
}

/// A kind that the value's form alone gives away.
pub fn kind_of(text: &str) -> Option<Kind> {
    let text = text.trim();
    let by_pattern = WHOLE.matches(text).iter().next().map(|at| {
        [
            Kind::Email,
            Kind::NationalId,
            Kind::Phone,
            Kind::Secret,
            Kind::Street,
        ][at]
    });
    let words: Vec<String> = text
        .split([' ', ','])
        .filter(|word| !word.is_empty())
        .take(6)
        .map(str::to_lowercase)
        .collect();
    let is_name_like = text
        .chars()
        .all(|c| c.is_alphabetic() || " ,.-'".contains(c));
    by_pattern.or(match &words[..] {
        _ if text.parse::<IpAddr>().is_ok() => Some(Kind::IpAddress),
        _ if is_card(text) => Some(Kind::Card),
        _ if is_iban(text) => Some(Kind::Account),
        [only] if FIRST_NAMES.contains(only) => Some(Kind::FirstName),
        [only] if LAST_NAMES.contains(only) => Some(Kind::LastName),
        [first, .., last]
            if is_name_like
                && words.len() <= 3
                && (FIRST_NAMES.contains(first)
                    || (text.contains(',') && FIRST_NAMES.contains(last))) =>
        {
            Some(Kind::FullName)
        }
        _ => None,
    })
}

/// Whether something personal stands somewhere in the text.
pub fn mentions_someone(text: &str) -> bool {
    let words: Vec<&str> = text.split(|c: char| !c.is_alphabetic()).collect();
    let is_in = |list: &HashSet<String>, word: &str| {
        word.starts_with(char::is_uppercase) && list.contains(&word.to_lowercase())
    };
    WITHIN.is_match(text)
        || text
            .split(|c: char| !c.is_ascii_digit() && c != ' ' && c != '-')
            .any(|run| text.contains(' ') && is_card(run.trim_matches([' ', '-'])))
        || (words.len() > 4
            && words
                .windows(2)
                .any(|pair| is_in(&FIRST_NAMES, pair[0]) && is_in(&LAST_NAMES, pair[1])))
}

fn is_card(text: &str) -> bool {
    let digits = text.replace([' ', '-'], "");
    (13..=19).contains(&digits.len())
        && digits.starts_with(['3', '4', '5', '6'])
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && Checksum::Luhn.holds(&digits)
}

fn is_iban(text: &str) -> bool {
    let bytes = text.as_bytes();
    (15..=42).contains(&bytes.len())
        && bytes[..2].iter().all(u8::is_ascii_uppercase)
        && bytes[2..4].iter().all(u8::is_ascii_digit)
        && Checksum::named("iban").holds(text)
}

/// Whether a key of a map or object is structure, like `home_phone`, rather than data.
pub fn is_label(key: &str) -> bool {
    key.len() <= 40
        && key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && key
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
        && key.chars().filter(char::is_ascii_digit).count() <= 2
        && (kind_of(key).is_none()
            || (key.starts_with(char::is_lowercase) && !FIRST_NAMES.contains(key)))
}
