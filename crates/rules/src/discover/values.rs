//! What one value looks like.

use std::{
    collections::{BTreeMap, HashSet},
    net::IpAddr,
    sync::LazyLock,
};

use regex::RegexSet;

use super::kind::Kind;
use crate::masks::{checksum::Checksum, lists};

const EMAIL: &str = r"[\w.%+'-]+@[\w-]+(\.[\w-]+)*\.\p{L}{2,}";
const PHONE: &str = concat!(
    r"(\+\d{1,3}[ .-]?(\(\d{1,4}\)|\d)([ .-]?\d){5,12}|",
    r"(1[ .-])?(\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}|",
    r"0\d{1,4}[ /-]\d{3,4} ?\d{3,4})"
);
const IPV4: &str = r"(\d{1,3}\.){3}\d{1,3}";
/// Those of the US, the UK, Brazil, Pakistan, Italy, Mexico, Chile, Switzerland and the Emirates.
const NATIONAL_ID: &str = concat!(
    r"(\d{3}-\d{2}-\d{4}|[A-Z]{2} ?\d{2} ?\d{2} ?\d{2} ?[A-D]|\d{3}\.\d{3}\.\d{3}-\d{2}|",
    r"\d{5}-\d{7}-\d|[A-Z]{6}\d{2}[A-T]\d{2}[A-Z]\d{3}[A-Z]|[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z0-9]\d|",
    r"\d{1,2}\.\d{3}\.\d{3}-[0-9kK]|756\.\d{4}\.\d{4}\.\d{2}|784-\d{4}-\d{7}-\d)"
);
const STREET: &str = concat!(
    r"(?i)(\d{1,5}[a-z]?,? [\p{L}.' ]{2,40} ",
    r"(street|st|avenue|ave|road|rd|lane|ln|drive|dr|way|court|ct|boulevard|blvd|place|pl|terrace|close)\b|",
    r"\p{L}+(stra(ß|ss)e|str\.|weg|gasse|platz|straat|gatan) \d{1,4}|",
    r"\d{1,4},? (rue|avenue|boulevard|via|calle) \p{L})"
);
const SECRET: &str = concat!(
    r"(\$(2[abxy]?|argon2(id|i|d)|[156y]|scrypt|pbkdf2[\w-]*)\$\S{16,}|",
    r"pbkdf2[_:]\S{20,}|\{S?SHA\d*\}\S{16,}|",
    r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|",
    r"(sk|rk)_(live|test)_\w{10,}|gh[pousr]_\w{20,}|AKIA[0-9A-Z]{16}|xox[abp]-\S{10,}|",
    r"-----BEGIN [A-Z ]*PRIVATE KEY(?s:.*))"
);

/// The kind that each pattern of `WHOLE` finds.
const WHOLE_KINDS: [Kind; 5] = [
    Kind::Email,
    Kind::NationalId,
    Kind::Phone,
    Kind::Secret,
    Kind::Street,
];

/// Patterns for a whole value.
static WHOLE: LazyLock<RegexSet> = LazyLock::new(|| {
    set([
        format!("^{EMAIL}$"),
        format!("^{NATIONAL_ID}$"),
        format!("^{PHONE}$"),
        format!("^{SECRET}$"),
        format!("^{STREET}"),
    ])
});

/// Patterns for anywhere in a value.
static WITHIN: LazyLock<RegexSet> = LazyLock::new(|| {
    let email_in_url = r"\w%40[\w-]+\.\p{L}{2,}".to_owned();
    set([
        EMAIL.into(),
        email_in_url,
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
    if let Some(pattern) = WHOLE.matches(text).iter().next() {
        Some(WHOLE_KINDS[pattern])
    } else if text.parse::<IpAddr>().is_ok() {
        Some(Kind::IpAddress)
    } else if is_card(text) {
        Some(Kind::Card)
    } else if is_iban(text) {
        Some(Kind::Account)
    } else {
        kind_of_name(text)
    }
}

/// Whether the text is a number as long as a phone's or a national id.
pub fn is_long_number(text: &str) -> bool {
    let is_number = text.chars().all(|c| c.is_ascii_digit() || c == ' ');
    is_number && (7..=18).contains(&text.len())
}

fn kind_of_name(text: &str) -> Option<Kind> {
    // A full name has at most three words, so a fourth is enough to rule one out.
    let words: Vec<String> = text
        .split([' ', ','])
        .filter(|word| !word.is_empty())
        .take(4)
        .map(str::to_lowercase)
        .collect();

    match words.as_slice() {
        [only] if FIRST_NAMES.contains(only) => Some(Kind::FirstName),
        [only] if LAST_NAMES.contains(only) => Some(Kind::LastName),
        [first, last] | [first, _, last] => {
            let is_spelled_like_name = text
                .chars()
                .all(|c| c.is_alphabetic() || " ,.-'".contains(c));
            let has_first_name =
                FIRST_NAMES.contains(first) || (text.contains(',') && FIRST_NAMES.contains(last));
            (is_spelled_like_name && has_first_name && !text.contains("'s "))
                .then_some(Kind::FullName)
        }
        _ => None,
    }
}

/// Whether something personal stands somewhere in the text.
pub fn mentions_someone(text: &str) -> bool {
    WITHIN.is_match(text)
        || mentions_card(text)
        || starts_with_owner(text)
        || mentions_full_name(text)
}

/// Whether the text starts like `Ada's phone`.
pub fn starts_with_owner(text: &str) -> bool {
    text.split_once(['\'', '’']).is_some_and(|(owner, rest)| {
        rest.starts_with("s ") && FIRST_NAMES.contains(&owner.to_lowercase())
    })
}

/// Whether the text is a password hash that names its scheme, like `$argon2id$...`.
pub fn names_its_scheme(text: &str) -> bool {
    text.matches('$').count() >= 3 && kind_of(text) == Some(Kind::Secret)
}

/// Whether the text is a UUID, a number or a time, which name nobody by themselves.
pub fn is_surrogate(text: &str) -> bool {
    let is_numeric = |c: char| c.is_ascii_digit() || "-:.+TZ ".contains(c);
    uuid::Uuid::try_parse(text).is_ok() || text.chars().all(is_numeric)
}

/// The country of nearly all those numbers that have a calling code, such as `GB`.
pub fn region_of<'a>(phones: impl Iterator<Item = &'a String>) -> Option<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    for text in phones.filter(|text| text.starts_with('+')) {
        let number = phonenumber::parse(None, text).ok();
        if let Some(region) = number.and_then(|number| number.country().id()) {
            *counts.entry(region.as_ref().to_owned()).or_default() += 1;
        }
    }

    let total: usize = counts.values().sum();
    let (region, _) = counts
        .into_iter()
        .find(|(_, count)| count * 5 >= total * 4)?;
    Some(region)
}

fn mentions_card(text: &str) -> bool {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit() && c != ' ' && c != '-');
    text.contains(' ') && numbers.any(|number| is_card(number.trim_matches([' ', '-'])))
}

fn mentions_full_name(text: &str) -> bool {
    let is_in = |list: &HashSet<String>, word: &str| {
        word.starts_with(char::is_uppercase) && list.contains(&word.to_lowercase())
    };
    let is_full_name = |pair: &[&str]| is_in(&FIRST_NAMES, pair[0]) && is_in(&LAST_NAMES, pair[1]);

    let words: Vec<&str> = text.split(|c: char| !c.is_alphabetic()).collect();
    words.len() > 2 && words.windows(2).any(is_full_name)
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
