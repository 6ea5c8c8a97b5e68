//! Gathers the addresses, IBANs and numbers that a replaced text is or holds.

use std::ops::Range;

use md5::Md5;
use sha2::{Digest, Sha256};

use super::{
    Replaced,
    records::{Records, Spelling},
};
use crate::leaks::{
    addresses::{self, Address},
    codes,
    hint::Hint,
    key::Class,
    kind::Kind,
    numbers::{LONG_DIGITS, Number, NumberFinder},
    original::Form,
    vocabulary,
};

/// The limit of E.164, and room for `00`.
const MAX_PHONE_DIGITS: usize = 17;
/// A number with no label needs this many digits, unless it is grouped.
const MIN_UNLABELLED_DIGITS: usize = 10;

/// Returns whether the text has an address, or is an IBAN or a number. It is then nothing else.
pub fn gather(
    replaced: &Replaced<'_>,
    numbers: &mut NumberFinder,
    buffer: &mut String,
    records: &mut Records<'_>,
) -> bool {
    let plain = replaced.plain;
    let stand_in_of = |range: &Range<usize>| replaced.stand_in.filter(|_| plain.is_all(range));
    let mut is_settled = false;

    for address in addresses::find(plain) {
        let Some(range) = address_range(replaced, &address) else {
            continue;
        };
        let stand_in = stand_in_of(&range);
        let is_whole = plain.is_all(&range);
        gather_address(replaced, &address, range, stand_in, records);
        if is_whole {
            return true;
        }
        // An address with rare characters, such as `a&b@x.org`, is gathered whole as a token too.
        is_settled |= replaced.hint != Hint::Email || replaced.source.contains([' ', ',', ';']);
    }

    for first in 0..plain.words.len() {
        if let Some(range) = codes::iban_at(plain, replaced.source, first, buffer) {
            let stand_in = stand_in_of(&range);
            records.push(Spelling::whole(
                Kind::Account,
                Class::Code,
                buffer,
                stand_in,
            ));
            if plain.is_all(&range) {
                return true;
            }
        }
    }

    let mut gathered_until = 0;
    numbers.each(plain, |number| {
        let range = number.range();
        if range.start < gathered_until {
            return;
        }

        let is_whole = plain.is_all(&range);
        if let Some(kind) = kind_of(&number, replaced.hint, is_whole) {
            gather_number(&number, kind, stand_in_of(&range), records);
            gathered_until = range.end;
            is_settled |= is_whole;
        }
    });
    is_settled
}

/// None for what only looks like an address, such as `logo@2x.png`.
fn address_range(replaced: &Replaced<'_>, address: &Address<'_>) -> Option<Range<usize>> {
    let is_whole = replaced.plain.is_all(&address.range());
    if (is_whole && replaced.hint == Hint::Email) || address.is_reserved() {
        return Some(address.range());
    }
    Some(address.start..address.real_end()?)
}

fn gather_address(
    replaced: &Replaced<'_>,
    address: &Address<'_>,
    range: Range<usize>,
    stand_in: Option<&str>,
    records: &mut Records<'_>,
) {
    if is_placeholder(address) {
        return;
    }

    let plain = replaced.plain;
    let text = &plain.text[range.clone()];
    let whole = Spelling::whole(Kind::Email, Class::Address, text, stand_in);
    records.push(whole);

    let stored = if plain.had_escapes {
        text
    } else {
        &replaced.source[plain.source_of(range)]
    };
    if stand_in.is_some() {
        // `Ada@x` and `ada@x` may have different stand-ins, and `scrub` should give each its own.
        records.push(Spelling {
            class: Class::Verbatim,
            form: Form::Variant,
            text: stored,
            ..whole
        });
    }

    // Applications hash an address as it is stored, or in small letters.
    gather_digests(stored, stand_in, records);
    if stored != text && stored.contains(char::is_uppercase) {
        let stand_in = stand_in.map(str::to_lowercase);
        gather_digests(&stored.to_lowercase(), stand_in.as_deref(), records);
    }
}

/// Whether the address is what stands in a column for people who gave none.
fn is_placeholder(address: &Address<'_>) -> bool {
    let local_part = address.local_part();
    let is_nobody = matches!(
        local_part,
        "noreply"
            | "no-reply"
            | "no_reply"
            | "donotreply"
            | "do-not-reply"
            | "noemail"
            | "no-email"
            | "nomail"
            | "none"
            | "nobody"
            | "null"
            | "unknown"
            | "deleted"
    );
    let repeats_itself = || address.domain().split('.').next() == Some(local_part);
    is_nobody || (repeats_itself() && vocabulary::is_placeholder(local_part))
}

fn gather_digests(address: &str, stand_in: Option<&str>, records: &mut Records<'_>) {
    let md5 = Md5::digest(address);
    let sha256 = Sha256::digest(address);

    let mut buffer = [0; codes::MAX_LENGTH];
    for (form, digest) in [(Form::Md5, &md5[..]), (Form::Sha256, &sha256[..])] {
        if let Some(text) = codes::hex(digest, &mut buffer) {
            let whole = Spelling::whole(Kind::Email, Class::Code, text, stand_in);
            records.push(Spelling { form, ..whole });
        }
    }
}

/// None for a number that is no original.
fn kind_of(number: &Number<'_>, hint: Hint, is_whole: bool) -> Option<Kind> {
    let digits = number.digits.len();
    if hint != Hint::Phone && number.is_card(hint) {
        return Some(Kind::Card);
    }
    if number.is_placeholder() || number.is_fragment() || number.touches_letter() {
        return None;
    }

    let can_be_phone = digits <= MAX_PHONE_DIGITS;
    match hint {
        Hint::Phone if is_whole || can_be_phone => return Some(Kind::Phone),
        Hint::Card if is_whole && digits >= LONG_DIGITS => return Some(Kind::Card),
        Hint::Account if is_whole => return Some(Kind::Account),
        Hint::Serial => return None,
        _ if number.is_other_notation() => return None,
        _ => {}
    }

    if !is_whole {
        let is_phone = match number.label() {
            Hint::Phone => can_be_phone,
            Hint::Serial | Hint::Id => false,
            _ => number.has_phone_shape() && !number.is_hyphenated() && !number.is_in_row(),
        };
        return is_phone.then_some(Kind::Phone);
    }
    if number.has_phone_shape() {
        return Some(Kind::Phone);
    }

    // Ids count up, so a short one also stands in unrelated columns.
    let significant = number.significant().len();
    let is_long = significant >= MIN_UNLABELLED_DIGITS || (number.is_grouped() && digits >= 9);
    match hint {
        Hint::Id if significant >= LONG_DIGITS => Some(Kind::Token),
        Hint::Secret | Hint::UserName | Hint::Person if is_long => Some(Kind::Token),
        Hint::Unknown if is_long && !number.is_epoch_time() => Some(Kind::Account),
        _ => None,
    }
}

fn gather_number(
    number: &Number<'_>,
    kind: Kind,
    stand_in: Option<&str>,
    records: &mut Records<'_>,
) {
    let whole = Spelling::whole(kind, Class::Number, number.significant(), stand_in);
    records.push(whole);

    // Phone numbers are also stored with their country code and no plus sign.
    let is_too_long_for_national = number.digits.len() > 11 && !number.digits.starts_with('0');
    if kind == Kind::Phone
        && (number.is_international() || is_too_long_for_national)
        && let Some(text) = number.national()
    {
        records.push(Spelling {
            form: Form::National,
            text,
            ..whole
        });
    }
}
