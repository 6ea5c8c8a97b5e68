//! Check digits.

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

    /// The text with the right check digits and its separators as they were; none if it is too short to have any.
    pub fn set(self, text: &str) -> Option<String> {
        let counts = |c: &char| {
            if self == Self::Iban {
                c.is_ascii_alphanumeric()
            } else {
                c.is_ascii_digit()
            }
        };
        let mut digits: Vec<u32> = text
            .chars()
            .filter(counts)
            .filter_map(|c| c.to_digit(36))
            .collect();
        let checks = if self == Self::Iban {
            let (head, account) = digits
                .split_at_checked(4)
                .filter(|(_, account)| !account.is_empty())?;
            let shift =
                |rest: u32, digit: &u32| (rest * if *digit < 10 { 10 } else { 100 } + digit) % 97;
            let check = 98
                - account
                    .iter()
                    .chain(&head[..2])
                    .chain(&[0, 0])
                    .fold(0, shift);
            (digits[2], digits[3]) = (check / 10, check % 10);
            2..4
        } else {
            let (check, payload) = digits
                .split_last_mut()
                .filter(|(_, payload)| !payload.is_empty())?;
            let weigh = |(index, digit): (usize, &u32)| match (index % 2, self) {
                (1, _) => *digit,
                (_, Self::Ean) => digit * 3,
                _ => digit * 2 / 10 + digit * 2 % 10,
            } % 10;
            *check = (10
                - payload
                    .iter()
                    .rev()
                    .enumerate()
                    .map(weigh)
                    .fold(0, |sum, it| (sum + it) % 10))
                % 10;
            digits.len() - 1..digits.len()
        };
        let mut indexes = 0..;
        let rewrite = |c: char| match counts(&c).then(|| indexes.next()).flatten() {
            Some(index) if checks.contains(&index) => char::from_digit(digits[index], 10),
            _ => Some(c),
        };
        text.chars().map(rewrite).collect()
    }

    pub fn holds(self, text: &str) -> bool {
        self.set(text).is_some_and(|right| right == text)
    }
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
