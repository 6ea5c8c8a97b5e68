//! Invents the stand-in for a hit that has none in a column of its own.
//!
//! It follows from the key and the hit alone, so it is the same every night. It is made so that the
//! search does not find it: an address is reserved, and a card's or IBAN's check digits are wrong.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use uuid::Uuid;

use crate::{
    leaks::{Class, Find, Form, Kind, plain_text},
    masks::{checksum::Checksum, draw::Draw},
};

const CONSONANTS: &[u8] = b"bdfgklmnprstvz";
const VOWELS: &[u8] = b"aeiou";
const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyz";
const HEX_DIGITS: &[u8] = b"0123456789abcdef";
/// Enough letters that no two addresses share a stand-in.
const LOCAL_PART_LETTERS: usize = 20;

pub fn stand_in(key: &[u8; 32], attempt: u64, find: &Find, hit: &str) -> String {
    let plain = plain_text(hit);
    let mut material = plain.clone();
    if matches!(
        find.class,
        Class::Number | Class::Code | Class::Name | Class::Word
    ) {
        material.retain(char::is_alphanumeric);
    }
    let draw = &mut Draw::new(key, attempt, material.as_bytes());

    match (find.hit.kind, find.form) {
        (Kind::Email, _) => address(draw),
        (Kind::Name, Form::Variant) if find.class == Class::Word => word(draw, 3) + &word(draw, 4),
        (Kind::Name, _) => format!("{} {}", word(draw, 3), word(draw, 4)),
        _ if find.class == Class::Number => number(&plain, draw),
        (Kind::Account, _) => account(&plain, draw),
        _ => token(&plain, draw),
    }
}

fn pick(characters: &[u8], draw: &mut Draw) -> char {
    characters[draw.below(characters.len())].into()
}

fn address(draw: &mut Draw) -> String {
    let local_part: String = (0..LOCAL_PART_LETTERS)
        .map(|_| pick(LETTERS, draw))
        .collect();
    local_part + "@example.com"
}

fn word(draw: &mut Draw, syllables: usize) -> String {
    let mut word = String::new();
    for _ in 0..syllables {
        word.push(pick(CONSONANTS, draw));
        word.push(pick(VOWELS, draw));
    }
    word[..1].make_ascii_uppercase();
    word
}

/// Other digits in the same layout. Leading zeros stay, and the number still fits its integer type.
fn number(plain: &str, draw: &mut Draw) -> String {
    let mut has_started = false;
    let redraw = |c: char| match c {
        '0'..='9' if has_started => draw.digit(),
        '1'..='9' => {
            has_started = true;
            pick(b"12345678", draw)
        }
        _ => c,
    };
    spoil(Checksum::Luhn, plain.chars().map(redraw).collect())
}

/// Other letters and digits in the same layout, after the same country if it is an IBAN.
fn account(plain: &str, draw: &mut Draw) -> String {
    let kept = if Checksum::Iban.holds(plain) { 2 } else { 0 };
    let (country, rest) = plain.split_at_checked(kept).unwrap_or(("", plain));
    let account = country.to_owned() + &imitate(rest, draw);
    spoil(Checksum::Iban, account.to_uppercase())
}

/// Changes the last digit if the check digits are right.
fn spoil(checksum: Checksum, mut text: String) -> String {
    if checksum.holds(&text)
        && let Some(index) = text.rfind(|c: char| c.is_ascii_digit())
    {
        let other = if text[index..].starts_with('0') {
            "1"
        } else {
            "0"
        };
        text.replace_range(index..=index, other);
    }
    text
}

fn token(plain: &str, draw: &mut Draw) -> String {
    let mut bits = || draw.between(i128::MIN, i128::MAX) as u128;
    match plain.parse() {
        // Private addresses are nobody's.
        Ok(IpAddr::V4(_)) => return Ipv4Addr::from_bits(10 << 24 | bits() as u32 >> 8).to_string(),
        Ok(IpAddr::V6(_)) => return Ipv6Addr::from_bits(0xfd << 120 | bits() >> 8).to_string(),
        Err(_) => {}
    }

    if let Ok(old) = Uuid::try_parse(plain) {
        const VERSION_AND_VARIANT: u128 = 0xf << 76 | 0x3 << 62;
        let kept = old.as_u128() & VERSION_AND_VARIANT;
        return Uuid::from_u128(kept | bits() & !VERSION_AND_VARIANT).to_string();
    }
    if plain.len() >= 16 && plain.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return plain.bytes().map(|_| pick(HEX_DIGITS, draw)).collect();
    }
    imitate(plain, draw)
}

fn imitate(plain: &str, draw: &mut Draw) -> String {
    let redraw = |c: char| match c {
        '0'..='9' => draw.digit(),
        _ if c.is_ascii_alphabetic() || !c.is_ascii() => pick(LETTERS, draw),
        _ => c,
    };
    plain.chars().map(redraw).collect()
}
