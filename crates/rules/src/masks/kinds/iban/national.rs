//! What each country puts in the part of an IBAN after its first four characters.
//!
//! That part is the account here. It is given as values: 0 to 9 for digits, and 10 to 35 for letters.

use std::ops::Range;

pub struct Country {
    /// How many characters at the start name the bank, and how many at the end name a currency or
    /// a type of account. They stay.
    pub kept: (usize, usize),
    pub check: Option<Check>,
}

/// A country's own check digits.
pub struct Check {
    pub positions: &'static [usize],
    /// Sets the check digits. None if no digits can make this account valid.
    pub set: fn(&mut [u8]) -> Option<()>,
}

impl Country {
    pub fn of(code: [u8; 2], length: usize) -> Self {
        let checked = |bank, positions, set| Self {
            kept: (bank, 0),
            check: Some(Check { positions, set }),
        };
        let plain = |bank, end| Self {
            kept: (bank, end),
            check: None,
        };

        match (&code, length) {
            (b"BA", 16) => checked(3, &[14, 15], mod_97_10),
            (b"BE", 12) => checked(3, &[10, 11], belgium),
            (b"CZ" | b"SK", 20) => checked(4, &[9, 19], czechia),
            (b"EE", 16) => checked(2, &[15], estonia),
            (b"ES", 20) => checked(4, &[8, 9], spain),
            (b"FI", 14) => checked(3, &[13], finland),
            (b"FR" | b"MC" | b"MR", 23) => checked(5, &[21, 22], france),
            (b"HR", 17) => checked(7, &[16], croatia),
            (b"HU", 24) => checked(8, &[23], hungary),
            (b"IS", 22) => checked(4, &[20], iceland),
            (b"IT" | b"SM", 23) => checked(6, &[0], italy),
            (b"ME" | b"RS", 18) => checked(3, &[16, 17], mod_97_10),
            (b"MK", 15) => checked(3, &[13, 14], mod_97_10),
            (b"NL", 14) => checked(4, &[13], netherlands),
            (b"NO", 11) => checked(4, &[10], norway),
            (b"PT", 21) => checked(4, &[19, 20], mod_97_10),
            (b"SI", 15) => checked(5, &[13, 14], mod_97_10),
            (b"TL", 19) => checked(3, &[17, 18], mod_97_10),
            (b"TN", 20) => checked(2, &[18, 19], france),
            (b"XK", 16) => checked(4, &[14, 15], mod_97_10),
            (b"AL" | b"DE" | b"PL", 18..) => plain(8, 0),
            (b"AT" | b"CH" | b"LI" | b"LT", _) => plain(5, 0),
            (b"TR" | b"UA", _) => plain(6, 0),
            (b"BR", 25) => plain(8, 2),
            (b"MU", 26) => plain(6, 6),
            (b"SC", 27) => plain(6, 3),
            _ => plain(4, 0),
        }
    }

    /// Whether the country has check digits, and this account has the right ones.
    pub fn accepts(&self, account: &[u8]) -> bool {
        self.check.as_ref().is_some_and(|check| {
            let mut right = account.to_vec();
            (check.set)(&mut right).is_some() && right == account
        })
    }

    pub fn replaced(&self, length: usize) -> Range<usize> {
        let (bank, end) = self.kept;
        bank..length - end
    }
}

/// The weights repeat if there are more values.
fn weighted_sum<'a>(values: impl IntoIterator<Item = &'a u8>, weights: &[u32]) -> u32 {
    let pairs = values.into_iter().zip(weights.iter().cycle());
    pairs
        .map(|(value, weight)| u32::from(*value) * weight)
        .sum()
}

/// What must be added to the sum to make it a multiple of `modulus`.
fn complement(sum: u32, modulus: u32) -> u8 {
    ((modulus - sum % modulus) % modulus) as u8
}

fn mod_11_digit(values: &[u8], weights: &[u32]) -> Option<u8> {
    let digit = complement(weighted_sum(values, weights), 11);
    (digit < 10).then_some(digit)
}

/// Sets the last two digits from the remainder by 97 of the digits before them.
fn set_last_two(account: &mut [u8], digit_of: fn(u8) -> u8, check: fn(u32) -> u32) -> Option<()> {
    let (payload, last_two) = account.split_last_chunk_mut::<2>()?;
    let digits = payload.iter().map(|value| u32::from(digit_of(*value)));
    let remainder = digits.fold(0, |remainder, digit| {
        let shift = if digit < 10 { 10 } else { 100 };
        (remainder * shift + digit) % 97
    });

    let check = check(remainder) as u8;
    *last_two = [check / 10, check % 10];
    Some(())
}

fn mod_97_10(account: &mut [u8]) -> Option<()> {
    set_last_two(account, |value| value, |rest| 98 - rest * 100 % 97)
}

fn belgium(account: &mut [u8]) -> Option<()> {
    set_last_two(account, |value| value, |rest| (rest + 96) % 97 + 1)
}

fn france(account: &mut [u8]) -> Option<()> {
    // A to I and J to R count from 1, and S to Z from 2.
    let digit_of = |value| match value {
        0..10 => value,
        10..28 => (value - 10) % 9 + 1,
        _ => value - 26,
    };
    set_last_two(account, digit_of, |rest| 97 - rest * 100 % 97)
}

fn croatia(account: &mut [u8]) -> Option<()> {
    // ISO 7064 mod 11-10.
    let product = account[7..16].iter().fold(10, |product, digit| {
        let sum = (product + digit + 9) % 10 + 1;
        sum * 2 % 11
    });
    account[16] = (11 - product) % 10;
    Some(())
}

fn czechia(account: &mut [u8]) -> Option<()> {
    const WEIGHTS: [u32; 9] = [6, 3, 7, 9, 10, 5, 8, 4, 2];
    account[9] = mod_11_digit(&account[4..9], &WEIGHTS[4..])?;
    account[19] = mod_11_digit(&account[10..19], &WEIGHTS)?;
    Some(())
}

fn estonia(account: &mut [u8]) -> Option<()> {
    account[15] = complement(weighted_sum(account[2..15].iter().rev(), &[7, 3, 1]), 10);
    Some(())
}

fn finland(account: &mut [u8]) -> Option<()> {
    // Luhn's sum.
    let terms = account[..13].iter().zip([2, 1].iter().cycle());
    let products = terms.map(|(digit, weight)| u32::from(digit * weight));
    let sum = products.map(|product| product / 10 + product % 10).sum();
    account[13] = complement(sum, 10);
    Some(())
}

fn hungary(account: &mut [u8]) -> Option<()> {
    account[23] = complement(weighted_sum(&account[8..23], &[9, 7, 3, 1]), 10);
    Some(())
}

fn iceland(account: &mut [u8]) -> Option<()> {
    // The last ten digits are the holder's identity number.
    account[20] = mod_11_digit(&account[12..20], &[3, 2, 7, 6, 5, 4, 3, 2])?;
    Some(())
}

fn italy(account: &mut [u8]) -> Option<()> {
    const AT_ODD_PLACES: [u32; 26] = [
        1, 0, 5, 7, 9, 13, 15, 17, 19, 21, 2, 4, 18, 20, 11, 3, 6, 8, 12, 14, 16, 10, 22, 25, 24,
        23,
    ];

    let mut sum = 0;
    for (index, &value) in account[1..].iter().enumerate() {
        let rank = if value < 10 { value } else { value - 10 };
        sum += if index % 2 == 0 {
            AT_ODD_PLACES[usize::from(rank)]
        } else {
            u32::from(rank)
        };
    }
    account[0] = 10 + (sum % 26) as u8;
    Some(())
}

fn netherlands(account: &mut [u8]) -> Option<()> {
    account[13] = mod_11_digit(&account[4..13], &[10, 9, 8, 7, 6, 5, 4, 3, 2])?;
    Some(())
}

fn norway(account: &mut [u8]) -> Option<()> {
    account[10] = mod_11_digit(&account[..10], &[5, 4, 3, 2, 7, 6])?;
    Some(())
}

fn spain(account: &mut [u8]) -> Option<()> {
    const WEIGHTS: [u32; 10] = [1, 2, 4, 8, 5, 10, 9, 7, 3, 6];
    account[8] = mod_11_digit(&account[..8], &WEIGHTS[2..]).unwrap_or(1);
    account[9] = mod_11_digit(&account[10..], &WEIGHTS).unwrap_or(1);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::masks::example::{SECRET, Trial};

    fn is_accepted(iban: &str) -> bool {
        let values = iban[4..].chars().map(|c| c.to_digit(36).unwrap() as u8);
        let account: Vec<u8> = values.collect();
        let code = iban.as_bytes()[..2].try_into().unwrap();
        Country::of(code, account.len()).accepts(&account)
    }

    #[test]
    fn an_icelandic_account_keeps_a_valid_identity_number() {
        let trial = Trial::new(SECRET, "text", "{type: iban}").unwrap();
        assert!(!is_accepted("IS140159260076545510730349"));

        let mut iban = "IS140159260076545510730339".to_owned();
        for _ in 0..30 {
            assert!(is_accepted(&iban), "{iban}");
            iban = trial.run(1, &iban).unwrap();
        }
    }

    #[test]
    fn well_known_examples_and_their_stand_ins_have_the_right_national_digits() {
        let trial = Trial::new(SECRET, "text", "{type: iban}").unwrap();
        for example in [
            "BA391290079401028494",
            "BE68539007547034",
            "CZ6508000000192000145399",
            "EE382200221020145685",
            "ES9121000418450200051332",
            "FI2112345600000785",
            "FR1420041010050500013M02606",
            "HR1210010051863000160",
            "HU42117730161111101800000000",
            "IT60X0542811101000000123456",
            "MC5811222000010123456789030",
            "ME25505000012345678951",
            "MK07250120000058984",
            "MR1300020001010000123456753",
            "NL91ABNA0417164300",
            "NO2696880043649",
            "NO9386011117947",
            "PT50000201231234567890154",
            "RS35260005601001611379",
            "SI56263300012039086",
            "SK3112000000198742637541",
            "SM86U0322509800000000270100",
            "TL380080012345678910157",
            "TN5910006035183598478831",
            "XK051212012345678906",
        ] {
            let (start, last) = example.split_at(example.len() - 1);
            let mistyped = format!("{start}{}", if last == "2" { 3 } else { 2 });
            assert!(!is_accepted(&mistyped), "{mistyped}");

            let mut iban = example.to_owned();
            for _ in 0..30 {
                assert!(is_accepted(&iban), "{iban} from {example}");
                iban = trial.run(1, &iban).unwrap();
            }
        }
    }
}
