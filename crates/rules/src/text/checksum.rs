//! Sets and tests the check digits of card numbers, barcodes and IBANs.

use std::ops::Range;

pub const NAMES: &[&str] = &["luhn", "credit_card", "ean", "iban"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Checksum {
    Luhn,
    Ean,
    Iban,
}

impl Checksum {
    pub fn named(name: &str) -> Self {
        match name {
            "ean" => Self::Ean,
            "iban" => Self::Iban,
            _ => Self::Luhn,
        }
    }

    /// The text with the right check digits and its separators as they were; none if it is too
    /// short to have any.
    pub fn set(self, text: &str) -> Option<String> {
        let mut digits = self.digits(text);
        let check_positions = self.set_digits(&mut digits)?;

        let mut rewritten = String::with_capacity(text.len());
        let mut position = 0;
        for c in text.chars() {
            if self.digit(c).is_none() {
                rewritten.push(c);
                continue;
            }

            if check_positions.contains(&position) {
                rewritten.push(char::from_digit(digits[position], 10)?);
            } else {
                rewritten.push(c);
            }
            position += 1;
        }
        Some(rewritten)
    }

    fn digits(self, text: &str) -> Vec<u32> {
        let mut digits = Vec::with_capacity(text.len());
        digits.extend(text.chars().filter_map(|c| self.digit(c)));
        digits
    }

    /// Returns the positions of the check digits.
    fn set_digits(self, digits: &mut [u32]) -> Option<Range<usize>> {
        match self {
            Self::Luhn => set_last_digit(digits, double_and_add_digits),
            Self::Ean => set_last_digit(digits, |digit| digit * 3),
            Self::Iban => set_iban_digits(digits),
        }
    }

    /// The value of a character that counts towards the checksum. An IBAN's letters count from 10
    /// to 35.
    fn digit(self, c: char) -> Option<u32> {
        match self {
            Self::Luhn | Self::Ean => c.to_digit(10),
            Self::Iban => c.to_digit(36),
        }
    }

    pub fn holds(self, text: &str) -> bool {
        let digits = self.digits(text);
        let mut right = digits.clone();
        self.set_digits(&mut right).is_some() && right == digits
    }
}

/// Makes the sum a multiple of ten, with every other digit weighed. Returns the check digit's
/// position.
fn set_last_digit(digits: &mut [u32], weigh: impl Fn(u32) -> u32) -> Option<Range<usize>> {
    let (check, payload) = digits.split_last_mut()?;
    if payload.is_empty() {
        return None;
    }

    let mut sum = 0;
    for (index, &digit) in payload.iter().rev().enumerate() {
        let term = if index % 2 == 0 { weigh(digit) } else { digit };
        sum += u64::from(term);
    }
    *check = (10 - (sum % 10) as u32) % 10;

    Some(payload.len()..payload.len() + 1)
}

fn double_and_add_digits(digit: u32) -> u32 {
    let doubled = digit * 2;
    doubled / 10 + doubled % 10
}

/// Sets the two digits after the country, by ISO 7064 mod 97-10. Returns their positions.
fn set_iban_digits(digits: &mut [u32]) -> Option<Range<usize>> {
    if digits.len() <= 4 {
        return None;
    }
    let country = &digits[..2];
    let account = &digits[4..];

    let mut remainder = 0;
    for &digit in account.iter().chain(country).chain(&[0, 0]) {
        let shift = if digit < 10 { 10 } else { 100 };
        remainder = (remainder * shift + digit) % 97;
    }

    let check = 98 - remainder;
    digits[2] = check / 10;
    digits[3] = check % 10;
    Some(2..4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn published_examples_hold() {
        for (checksum, wrong, right) in [
            (Checksum::Luhn, "4111 1111 1111 1110", "4111 1111 1111 1111"),
            (Checksum::Luhn, "79927398710", "79927398713"),
            (Checksum::Ean, "4006381333930", "4006381333931"),
            (
                Checksum::Iban,
                "GB00 WEST 1234 5698 7654 32",
                "GB82 WEST 1234 5698 7654 32",
            ),
        ] {
            assert_eq!(checksum.set(wrong).unwrap(), right);
            assert!(checksum.holds(right) && !checksum.holds(wrong));
        }
    }
}
