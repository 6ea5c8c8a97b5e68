//! Finds addresses, numbers and codes, as originals or by their patterns.

use std::ops::Range;

use super::scan::{Mode, Scan};
use crate::leaks::{
    addresses::{self, Address},
    codes,
    hint::Hint,
    key::Class,
    kind::Kind,
    numbers::{LONG_DIGITS, MAX_DIGITS, MIN_DIGITS, Number, NumberFinder},
    original::{Form, Original},
};

/// Bounds the lookups for one `@`. It is more than the words on either side of a real address.
const MAX_ADDRESS_EDGES: usize = 24;

pub fn find_addresses(scan: &mut Scan<'_>) {
    if scan.mode.is_trimmed() {
        return;
    }

    for address in addresses::find(scan.plain) {
        let real_end = address
            .real_end()
            .or_else(|| real_end_before_tag(scan, &address));
        if let Some((original, range)) = original_address(scan, &address, real_end) {
            scan.add_original(original, range);
        } else if let Some(end) = real_end
            && scan.finds_patterns()
            && (scan.mode != Mode::Binary || is_unlikely_by_chance(scan, &address, end))
        {
            scan.add_pattern(Kind::Email, Class::Address, address.start..end);
        }
    }
}

/// In binary data the next field's tag may cling to a domain, as in `ada@x.orgB`.
fn real_end_before_tag(scan: &Scan<'_>, address: &Address<'_>) -> Option<usize> {
    if scan.mode != Mode::Binary || address.is_reserved() {
        return None;
    }

    // A small letter is a tag only after a long ending, since `.png` is no `.pn`.
    let [.., before_ending, _, _, last] = *scan.spelled(address.range()).as_bytes() else {
        return None;
    };
    let is_tag = !last.is_ascii_lowercase() || before_ending != b'.';
    if !is_tag
        || !address
            .domain()
            .ends_with(|c: char| c.is_ascii_alphanumeric())
    {
        return None;
    }

    let mut shorter = address.clone();
    shorter.end -= 1;
    shorter.real_end()
}

/// The longest original around the `@`. Other words may cling to it, as in `key_ada@x.org.pdf`.
fn original_address(
    scan: &Scan<'_>,
    address: &Address<'_>,
    real_end: Option<usize>,
) -> Option<(Original, Range<usize>)> {
    if !scan.outline.has_class(Class::Address) {
        return None;
    }

    let text = &scan.plain.text;
    let bytes = text.as_bytes();
    let is_binary = scan.mode == Mode::Binary;
    let can_start = |start: &usize| match bytes[..*start].last() {
        _ if *start == address.start || is_binary => true,
        // `jo.ada@x.org` is an address of its own, which the pattern finds if it is real.
        Some(b'.') => real_end.is_none() || bytes[..*start].ends_with(b".."),
        before => before.is_some_and(u8::is_ascii_punctuation),
    };
    let can_end = |end: &usize| match bytes.get(*end) {
        _ if *end == address.end || is_binary => true,
        // Likewise `ada@x.com.au` is not `ada@x.com`.
        after => {
            after.is_some_and(u8::is_ascii_punctuation) && real_end.is_none_or(|real| real <= *end)
        }
    };

    let starts = (address.start..address.at_sign).filter(can_start);
    for start in starts.take(MAX_ADDRESS_EDGES) {
        let ends = (address.at_sign + 2..=address.end).rev().filter(can_end);
        for end in ends.take(MAX_ADDRESS_EDGES) {
            let candidate = text.get(start..end);
            if let Some(original) = candidate.and_then(|text| scan.look_up(Class::Address, text)) {
                return Some((original, start..end));
            }
        }
    }
    None
}

/// Random bytes spell something like `k@Q.tv` about once in 50 MB.
fn is_unlikely_by_chance(scan: &Scan<'_>, address: &Address<'_>, end: usize) -> bool {
    let domain = scan.spelled(address.at_sign + 1..end);
    let is_small = |byte: u8| byte.is_ascii() && !byte.is_ascii_uppercase();
    end - address.start >= 12 && domain.len() >= 6 && domain.bytes().all(is_small)
}

pub fn find_numbers(scan: &mut Scan<'_>, numbers: &mut NumberFinder) {
    numbers.each(scan.plain, |number| {
        if let Some(original) = original_number(scan, &number)
            && is_no_coincidence(scan, &number)
        {
            scan.add_original(original, number.range());
        } else if scan.finds_patterns() && number.is_card(scan.hint) {
            scan.add_pattern(Kind::Card, Class::Number, number.range());
        }
    });
}

fn original_number(scan: &Scan<'_>, number: &Number<'_>) -> Option<Original> {
    let whole = scan.look_up(Class::Number, number.significant());
    if whole.is_some() || !number.is_international() {
        return whole;
    }

    // An original with a country code of its own would have matched whole.
    let original = scan.look_up(Class::Number, number.national()?)?;
    (original.kind == Kind::Phone && original.form != Form::National).then_some(original)
}

/// Among millions of originals, a short number equals one by chance now and then. So it counts only
/// where it could be a phone or account number.
fn is_no_coincidence(scan: &Scan<'_>, number: &Number<'_>) -> bool {
    let digits = number.significant().len();
    if digits >= LONG_DIGITS || number.has_plus() {
        return true;
    }
    if scan.mode == Mode::Integer {
        return false;
    }

    let label = number.label();
    let is_personal = |hint| matches!(hint, Hint::Phone | Hint::Account);
    if is_personal(label) || is_personal(scan.hint) {
        return true;
    }
    if number.is_fragment() || number.touches_letter() || number.is_other_notation() {
        return false;
    }

    if number.is_grouped() {
        let is_part_of_code = number.is_hyphenated() || number.is_in_row() || label == Hint::Serial;
        return number.has_phone_shape() || !is_part_of_code;
    }
    let is_serial = label == Hint::Serial || scan.hint == Hint::Serial || number.is_epoch_time();
    number.digits.len() > MIN_DIGITS && !is_serial
}

pub fn find_codes(scan: &mut Scan<'_>, code: &mut String) {
    let plain = scan.plain;
    if plain.digit_bytes < 3 || plain.text.len() < codes::MIN_LENGTH {
        return;
    }

    let has_codes = scan.outline.has_class(Class::Code);
    for first in 0..plain.words.len() {
        if has_codes {
            find_original_codes(scan, first, code);
        }
        if scan.finds_patterns()
            && let Some(range) = codes::iban_at(plain, scan.source, first, code)
        {
            scan.add_pattern(Kind::Account, Class::Code, range);
        }
    }
}

fn find_original_codes(scan: &mut Scan<'_>, first: usize, code: &mut String) {
    let plain = scan.plain;
    let mut has_letter = false;
    for (last, length) in codes::starting_at(plain, first) {
        has_letter |= plain.words[last].has_letter();
        let is_number = !has_letter && length <= MAX_DIGITS;
        if is_number || !scan.outline.has_length(Class::Code, length) {
            continue;
        }

        let range = codes::join(plain, first, last, code);
        if let Some(original) = scan.look_up(Class::Code, code) {
            scan.add_original(original, range);
        }
    }

    // A digest or an address on a blockchain is often written with `0x` before it.
    let word = plain.words[first];
    if word.len() > 32
        && let Some(digits) = plain.word(word).strip_prefix("0x")
        && let Some(original) = scan.look_up(Class::Code, digits)
    {
        scan.add_original(original, word.start + 2..word.end);
    }
}
