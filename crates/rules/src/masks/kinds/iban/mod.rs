//! The mask `iban`: permutes the valid IBANs of one bank.

mod national;

use self::national::Country;
use super::{imitate_unique::Imitation, prelude::*};
use crate::masks::permutation::{Digit, Permutation};

pub const DEFINITION: Definition = Definition {
    name: "iban",
    summary: "Maps a valid IBAN to another, one-to-one. The country, the bank's code, the spaces \
              and the case stay, and equal IBANs in different layouts agree. National check digits \
              that were right are right again in BA, BE, CZ, EE, ES, FI, FR, HR, HU, IS, IT, MC, \
              ME, MK, MR, NL, NO, PL, PT, RS, SI, SK, SM, TL, TN and XK. Those that each German or \
              British bank sets in its own way are not. A stand-in may be someone's real account.\n\n\
              In a text that is no valid IBAN, every letter and digit is replaced as by \
              `imitate_unique`, and the result is no valid IBAN either.",
    takes: Takes::TEXT,
    params: &[SEED],
    example: Example {
        column: "text",
        params: "",
        input: "GB82 WEST 1234 5698 7654 32",
        output: "GB24 WEST 5170 8078 1088 39",
    },
    bind,
};

/// The country and the two check digits.
const HEAD: usize = 4;
/// The value of the letter A.
const FIRST_LETTER: u8 = 10;

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let permutation = Permutation::new(args.key());
    let imitation = Imitation::of_everything(args.key_for("others"));

    let mask = Mask::transformer(move |value, _| {
        let text = value.text();
        let masked = match read(&text) {
            Some(mut iban) => {
                move_iban(&permutation, &mut iban);
                spell_like(&text, &iban)
            }
            None => imitation.move_avoiding(&text, |text| read(text).is_some()),
        };
        Ok(Value::Text(masked))
    });
    Some(mask.with_one_to_one(true))
}

/// The one spelling that all layouts of a valid IBAN share.
pub fn compact_iban(text: &str) -> Option<String> {
    let character = |value: u8| char::from_digit(u32::from(value), 36);
    read(text)?.into_iter().map(character).collect()
}

/// The values of a valid IBAN's letters and digits.
fn read(text: &str) -> Option<Vec<u8>> {
    let mut iban = Vec::with_capacity(34);
    for c in text.chars() {
        match c.to_digit(36) {
            Some(value) => iban.push(value as u8),
            None if c.is_whitespace() || matches!(c, '-' | '.') => {}
            None => return None,
        }
    }

    let is_valid = (15..=34).contains(&iban.len())
        && iban[..2].iter().all(|value| *value >= FIRST_LETTER)
        && iban[2..HEAD] == check_digits(&iban);
    is_valid.then_some(iban)
}

/// By ISO 7064 mod 97-10.
fn check_digits(iban: &[u8]) -> [u8; 2] {
    let mut number = 0;
    for &value in iban[HEAD..].iter().chain(&iban[..2]).chain(&[0, 0]) {
        let shift = if value < FIRST_LETTER { 10 } else { 100 };
        number = number * shift + u64::from(value);

        // Dividing is slow, so it waits until the next value could overflow.
        if number >= u64::MAX / 200 {
            number %= 97;
        }
    }

    let check = 98 - (number % 97) as u8;
    [check / 10, check % 10]
}

fn move_iban(permutation: &Permutation, iban: &mut [u8]) {
    let code = [iban[0], iban[1]].map(|value| b'A' + value - FIRST_LETTER);
    let account = &mut iban[HEAD..];
    let country = Country::of(code, account.len());
    let replaced = country.replaced(account.len());

    let bank = &account[..replaced.start];
    let mut tweak_bytes = [&code, bank].concat();
    if let Some(check) = &country.check {
        // A check digit follows from the rest, so it must not choose the permutation.
        for position in check.positions.iter().filter(|at| **at < bank.len()) {
            tweak_bytes[code.len() + position] = 0;
        }
    }
    let tweak = permutation.tweak(&tweak_bytes);

    // Accounts with right national check digits are permuted apart from all others, so that no
    // two meet.
    let mut positions: Vec<usize> = replaced.collect();
    match &country.check {
        Some(check) if country.accepts(account) => {
            positions.retain(|position| !check.positions.contains(position));
            move_values(permutation, tweak, account, &positions);
            while (check.set)(account).is_none() {
                move_values(permutation, tweak, account, &positions);
            }
        }
        _ => {
            move_values(permutation, tweak, account, &positions);
            while country.accepts(account) {
                move_values(permutation, tweak, account, &positions);
            }
        }
    }

    let check = check_digits(iban);
    iban[2..HEAD].copy_from_slice(&check);
}

/// Digits stay digits, and letters stay letters.
fn move_values(permutation: &Permutation, tweak: u128, account: &mut [u8], positions: &[usize]) {
    let as_digit = |position: &usize| match u32::from(account[*position]) {
        value @ 0..10 => Digit { value, radix: 10 },
        letter => Digit {
            value: letter - u32::from(FIRST_LETTER),
            radix: 26,
        },
    };
    let mut digits: Vec<Digit> = positions.iter().map(as_digit).collect();
    permutation.derange_digits(&mut digits, tweak);

    for (position, digit) in positions.iter().zip(digits) {
        let first = if digit.radix == 10 { 0 } else { FIRST_LETTER };
        account[*position] = first + digit.value as u8;
    }
}

fn spell_like(original: &str, iban: &[u8]) -> String {
    let mut characters = iban
        .iter()
        .filter_map(|value| char::from_digit(u32::from(*value), 36));

    let mut spelled = String::with_capacity(original.len());
    for old in original.chars() {
        let new = match old {
            '0'..='9' | 'a'..='z' => characters.next(),
            'A'..='Z' => characters.next().map(|new| new.to_ascii_uppercase()),
            _ => None,
        };
        spelled.push(new.unwrap_or(old));
    }
    spelled
}
