//! Gathers replaced values that are user names, secrets, ids, IP addresses or codes.

use std::net::IpAddr;

use super::{
    Replaced,
    records::{Records, Spelling},
};
use crate::leaks::{
    codes,
    hint::Hint,
    key::Class,
    kind::Kind,
    numbers,
    original::Form,
    plain::{MAX_PHRASE_WORDS, Plain},
    vocabulary,
};

const MIN_USER_NAME_BYTES: usize = 4;
/// A shorter word with digits may well be a model or part of a hash, as `x200` and `abe12` are.
const MIN_DISTINCT_BYTES: usize = 6;
const MIN_RANDOM_BYTES: usize = 16;
/// Counted ids such as `00000000-0000-0000-0000-000000000007` recur in unrelated tables.
const MIN_DIFFERENT_HEX_DIGITS: u32 = 7;

/// Gathers a UUID, or a blob of the size of a key or a digest.
pub fn gather_bytes(bytes: &[u8], stand_in: Option<&str>, records: &mut Records<'_>) {
    let mut buffer = [0; codes::MAX_LENGTH];
    if bytes.len() >= MIN_RANDOM_BYTES
        && let Some(code) = codes::hex(bytes, &mut buffer)
        && !is_counted_hex(code)
    {
        records.push(Spelling::whole(Kind::Token, Class::Code, code, stand_in));
    }
}

fn is_counted_hex(code: &str) -> bool {
    if code.len() < 2 * MIN_RANDOM_BYTES {
        return false;
    }

    let mut seen = 0u16;
    for c in code.chars() {
        match c.to_digit(16) {
            Some(digit) => seen |= 1 << digit,
            None => return false,
        }
    }
    seen.count_ones() < MIN_DIFFERENT_HEX_DIGITS
}

/// Returns whether the value was gathered.
pub fn gather(replaced: &Replaced<'_>, buffer: &mut String, records: &mut Records<'_>) -> bool {
    let plain = replaced.plain;
    let hint = replaced.hint;
    if matches!(hint, Hint::Account | Hint::Card) && gather_code(replaced, buffer, records) {
        return true;
    }
    if plain.text.trim().contains(' ') || matches!(hint, Hint::FirstName | Hint::LastName) {
        return false;
    }

    if let Ok(address) = plain.text.trim().parse::<IpAddr>() {
        if is_someones(address) && hint != Hint::Serial {
            gather_verbatim(replaced, Kind::Token, Form::Whole, records);
        }
        return true;
    }

    let (kind, form) = match hint {
        Hint::Email if plain.has_at_sign && plain.words.len() > 1 => (Kind::Email, Form::Whole),
        Hint::UserName | Hint::Person | Hint::Secret | Hint::Email => {
            match user_name_form(plain, hint) {
                Some(form) => (Kind::Token, form),
                None => return false,
            }
        }
        Hint::Id | Hint::Unknown | Hint::Account | Hint::Card if is_identifier(plain, hint) => {
            if gather_code(replaced, buffer, records) {
                return true;
            }
            (Kind::Token, Form::Whole)
        }
        // An order's or a device's id that is long enough to be random.
        Hint::Serial | Hint::Shared | Hint::Street if is_long_hex(plain) => {
            return gather_code(replaced, buffer, records);
        }
        _ => return false,
    };
    gather_verbatim(replaced, kind, form, records);
    true
}

/// Whether the address is public, and could not as well be a version or a network.
fn is_someones(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let octets = address.octets();
            let is_shared =
                address.is_private() || address.is_loopback() || address.is_link_local();
            let is_like_version = octets.iter().all(|octet| *octet < 32) || octets[3] == 0;
            !is_shared && !is_like_version && octets[0] < 224
        }
        IpAddr::V6(address) => address.segments()[0] >> 13 == 1,
    }
}

fn is_long_hex(plain: &Plain) -> bool {
    let length: usize = plain.words.iter().map(|word| word.len()).sum();
    length >= 2 * MIN_RANDOM_BYTES && plain.words.iter().all(|word| word.is_hex())
}

/// None for a value that is too short or too common to be a user name or a secret.
fn user_name_form(plain: &Plain, hint: Hint) -> Option<Form> {
    let words = &plain.words;
    let text = &plain.text[words.first()?.start..words.last()?.end];
    let has_digit = plain.digit_bytes > 0;
    let is_placeholder = || {
        words
            .iter()
            .all(|word| vocabulary::is_placeholder(plain.word(*word)))
    };
    if text.len() < MIN_USER_NAME_BYTES || !words.iter().any(|word| word.has_letter()) {
        return None;
    }
    if !has_digit && is_placeholder() {
        return None;
    }

    let is_distinct = if has_digit {
        let is_short_hex = words.len() == 1 && words[0].is_hex() && text.len() <= codes::MIN_LENGTH;
        let is_numbered_name = vocabulary::is_first_name(text.trim_end_matches(char::is_numeric));
        text.len() >= MIN_DISTINCT_BYTES && (!is_short_hex || is_numbered_name)
    } else if words[0].is_unspaced() {
        if hint == Hint::Person {
            return None;
        }
        words.len() >= 5
    } else if words.len() > 1 {
        // Dashes and apostrophes also join common words and double names.
        text.len() >= MIN_DISTINCT_BYTES
            && text.contains(|c: char| c.is_ascii_punctuation() && c != '-' && c != '\'')
    } else {
        // In a column of people, a lone word is more likely a first or last name.
        let is_made_of_names = || vocabulary::is_made_of_names(text);
        match hint {
            Hint::Person => is_made_of_names(),
            _ => vocabulary::is_invented(text),
        }
    };

    if is_distinct {
        Some(Form::Whole)
    } else {
        (hint == Hint::UserName).then_some(Form::Ambiguous)
    }
}

/// Whether a value without spaces mixes enough letters and digits to be one of its kind.
fn is_identifier(plain: &Plain, hint: Hint) -> bool {
    let text = plain.text.trim();
    let length: usize = plain.words.iter().map(|word| word.len()).sum();
    let digits = text.bytes().filter(u8::is_ascii_digit).count();

    let is_time = matches!(
        text.as_bytes(),
        [_, _, _, _, b'-', _, _, b'-', _, _, b't', ..]
    );
    let is_location = text.contains("://") || text.starts_with(['/', '{', '[']);
    if is_time || is_location || plain.words.iter().any(|word| word.is_unspaced()) {
        return false;
    }
    if digits == length {
        return length > numbers::MAX_DIGITS && !text.contains([',', '.', ':']);
    }

    let has_random_word = plain
        .words
        .iter()
        .any(|word| word.has_digit() && word.len() >= MIN_RANDOM_BYTES);
    let is_long_enough = if hint == Hint::Unknown {
        length >= 10 && digits >= 5
    } else {
        length >= codes::MIN_LENGTH && digits >= 3
    };
    has_random_word || is_long_enough
}

/// Gathers the value if all of it is one code, which is then found with any separators.
fn gather_code(replaced: &Replaced<'_>, buffer: &mut String, records: &mut Records<'_>) -> bool {
    let plain = replaced.plain;
    let last = plain.words.len() - 1;
    if !codes::starting_at(plain, 0).any(|(end, _)| end == last) {
        return false;
    }

    codes::join(plain, 0, last, buffer);
    let digits = buffer.bytes().filter(u8::is_ascii_digit).count();
    let is_number = digits == buffer.len() && digits <= numbers::MAX_DIGITS;
    // What is left of a card in `XXXX XXXX XXXX 1234` is shared by many.
    let is_hidden = buffer.contains("xxxx");
    if buffer.len() < codes::MIN_LENGTH || digits < 3 || is_number {
        return false;
    }
    if is_hidden || is_counted_hex(buffer) {
        return true;
    }

    let kind = match replaced.hint {
        Hint::Account => Kind::Account,
        _ => Kind::Token,
    };
    records.push(Spelling::whole(
        kind,
        Class::Code,
        buffer,
        replaced.stand_in,
    ));
    true
}

/// Gathers the value from its first word to its last, with its separators as they stand.
fn gather_verbatim(replaced: &Replaced<'_>, kind: Kind, form: Form, records: &mut Records<'_>) {
    let plain = replaced.plain;
    let words = &plain.words[..plain.words.len().min(MAX_PHRASE_WORDS)];
    let range = words[0].start..words[words.len() - 1].end;

    // The signs around the words, as in `@ada_1` or `c2VjcmV0==`, stay in a scrubbed text.
    let source = plain.source_of(range.clone());
    let leading = &replaced.source[..source.start];
    let trailing = &replaced.source[source.end..];
    let stand_in = replaced.stand_in.map(|text| {
        let text = text.strip_prefix(leading).unwrap_or(text);
        text.strip_suffix(trailing).unwrap_or(text)
    });

    let is_word = words.len() == 1 && !words[0].has_digit();
    let spelling = Spelling {
        kind,
        class: if is_word { Class::Word } else { Class::Token },
        form,
        text: &plain.text[range],
        stand_in,
    };
    records.push_phrase(spelling, plain.word(words[0]), words.len());
}
