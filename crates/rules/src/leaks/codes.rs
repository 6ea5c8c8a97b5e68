//! Finds codes in plain text: letters and digits that mean the same with any separators or none.

use std::ops::Range;

use super::plain::{Plain, Word};
use crate::text::{checksum::Checksum, issuers};

pub const MIN_LENGTH: usize = 8;
/// A SHA-256 digest in hex.
pub const MAX_LENGTH: usize = 64;
/// A group of letters inside a code, such as the bank in an IBAN, is at most this long.
const MAX_LETTER_GROUP: usize = 4;
const MIN_IBAN_LENGTH: usize = 15;

fn is_group(word: Word) -> bool {
    word.has_digit() || (word.is_hex() && word.len() >= MAX_LETTER_GROUP)
}

/// The codes that start with the word at `first`: each one's last word, and its length without
/// separators. The shortest comes first.
pub fn starting_at(plain: &Plain, first: usize) -> impl Iterator<Item = (usize, usize)> {
    let words = &plain.words;
    let starts_code = words[first..].iter().take(2).copied().any(is_group);
    let end = if starts_code { words.len() } else { first };

    let mut length = 0;
    (first..end).map_while(move |index| {
        let word = words[index];
        let continues = || {
            (is_group(word) || word.len() <= MAX_LETTER_GROUP)
                && matches!(
                    plain.gap_before(index),
                    " " | "-" | "." | "_" | "/" | ":" | "  "
                )
        };
        length += word.len();
        let is_part =
            length <= MAX_LENGTH && !word.is_unspaced() && (index == first || continues());
        is_part.then_some((index, length))
    })
}

/// Writes the words without their separators, and returns the range that they cover.
pub fn join(plain: &Plain, first: usize, last: usize, code: &mut String) -> Range<usize> {
    code.clear();
    for word in &plain.words[first..=last] {
        code.push_str(plain.word(*word));
    }
    plain.words[first].start..plain.words[last].end
}

/// The IBAN that starts with the word at `first`, as whole words. It is left in `code`.
#[inline]
pub fn iban_at(
    plain: &Plain,
    source: &str,
    first: usize,
    code: &mut String,
) -> Option<Range<usize>> {
    let word = plain.words[first];
    let starts_iban = matches!(
        plain.text.as_bytes()[word.start..word.end],
        [b'a'..=b'z', b'a'..=b'z', b'0'..=b'9', b'0'..=b'9', ..]
    );
    if !starts_iban || (word.len() != 4 && word.len() < MIN_IBAN_LENGTH) {
        return None;
    }

    let wanted = issuers::iban_length(plain.word(word))?;
    let (last, _) = starting_at(plain, first).find(|(_, length)| *length == wanted)?;
    let range = join(plain, first, last, code);

    // One random string in 97 has the right check digits, so the rest must look right too.
    let digits = code.bytes().filter(u8::is_ascii_digit).count();
    let letters = code.len() - digits;
    let is_mostly_digits = digits * 5 >= code.len() * 3;
    let is_hex = plain.words[first..=last].iter().all(|word| word.is_hex());
    let is_small = source[plain.source_of(range.clone())].starts_with(char::is_lowercase);
    let is_hash = is_hex && (letters > 2 || (is_small && first == last && wanted % 4 == 0));

    let is_iban = code.is_ascii() && is_mostly_digits && !is_hash && Checksum::Iban.holds(code);
    is_iban.then_some(range)
}

/// Writes up to 32 bytes in hex, as a code.
pub fn hex<'a>(bytes: &[u8], buffer: &'a mut [u8; MAX_LENGTH]) -> Option<&'a str> {
    let digits = buffer.get_mut(..bytes.len() * 2)?;
    hex::encode_to_slice(bytes, digits).ok()?;
    str::from_utf8(digits).ok()
}
