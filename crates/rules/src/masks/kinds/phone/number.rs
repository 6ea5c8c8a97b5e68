//! Reads a phone number: which of its digits are the national number, and whether that is valid.

use std::ops::RangeInclusive;

use super::plans::{Kind, Plan};

/// An international number has at most 15 digits, after a prefix of at most four.
const MAX_DIGITS: usize = 19;
const MAX_EXTENSION_DIGITS: usize = 6;
/// The lengths of a number that is not known to be valid. A longer one may be two numbers.
const UNKNOWN_DIGITS: RangeInclusive<usize> = 5..=11;
/// A shorter run of digits is not taken to start with a calling code, unless `+` or `00` says so.
const MIN_UNMARKED_DIGITS: usize = 11;

const EXTENSION_MARKS: [&str; 6] = ["x", "ext", "ext.", "extension", "#", ";ext="];

/// The digits of a text that is written like a phone number.
pub struct Written {
    pub has_plus: bool,
    pub digits: Vec<u8>,
    pub extension: Vec<u8>,
}

/// What a number and its stand-in have in common.
#[derive(PartialEq, Eq)]
pub struct Reading {
    /// Where the national number starts, after any zeros.
    pub start: usize,
    /// The calling code, if it is known.
    pub code: Option<u16>,
    /// None if the number is not valid, or if its country is not known.
    kind: Option<Kind>,
}

impl Written {
    pub fn read(text: &str) -> Option<Self> {
        let text = text.strip_prefix("tel:").unwrap_or(text);
        let is_plain = |c: char| c.is_ascii_digit() || is_separator(c);
        let (number, rest) = text.split_at(text.find(|c| !is_plain(c)).unwrap_or(text.len()));

        let mark = rest.trim_end_matches(|c: char| c.is_ascii_digit());
        let extension = &rest[mark.len()..];
        let mark = mark.trim_end();
        let is_marked = || {
            EXTENSION_MARKS
                .iter()
                .any(|known| mark.eq_ignore_ascii_case(known))
        };
        if !rest.is_empty() && (!is_marked() || extension.len() > MAX_EXTENSION_DIGITS) {
            return None;
        }

        let before_digits = &number[..number.find(|c: char| c.is_ascii_digit())?];
        let digits: Vec<u8> = number.bytes().filter(u8::is_ascii_digit).collect();
        (digits.len() <= MAX_DIGITS).then(|| Self {
            has_plus: before_digits.contains('+'),
            digits,
            extension: extension.into(),
        })
    }

    /// None if the digits are too few, or too many, to be one number. `home` is the plan of the
    /// numbers that have no calling code.
    pub fn reading(&self, home: Option<&Plan>) -> Option<Reading> {
        let valid = self.as_valid(home);
        let is_valid = valid.is_some();
        let mut reading = valid.unwrap_or_else(|| self.as_unknown());

        let national = &self.digits[reading.start..];
        reading.start += national.iter().take_while(|digit| **digit == b'0').count();

        let length = self.digits.len() - reading.start;
        let fits = UNKNOWN_DIGITS.contains(&length) || (is_valid && length > 1);
        fits.then_some(reading)
    }

    fn as_valid(&self, home: Option<&Plan>) -> Option<Reading> {
        if self.has_plus {
            return self.as_international(0);
        }

        let at_home = home.and_then(|plan| {
            self.after_trunk_prefix(plan, 0)
                .or_else(|| self.as_national(plan, 0))
        });
        if at_home.is_some() {
            return at_home;
        }

        let prefixes: [&[u8]; 4] = [b"00", b"011", b"0011", b""];
        prefixes.into_iter().find_map(|prefix| {
            let rest = self.digits.strip_prefix(prefix)?;
            if prefix != b"00" && rest.len() < MIN_UNMARKED_DIGITS {
                return None;
            }
            self.as_international(prefix.len())
        })
    }

    fn as_international(&self, code_start: usize) -> Option<Reading> {
        let (plan, code_length) = Plan::of_code(&self.digits[code_start..])?;
        let start = code_start + code_length;

        // Some write the trunk prefix all the same, as in `+44 (0)20`.
        self.as_national(plan, start)
            .or_else(|| self.after_trunk_prefix(plan, start))
    }

    fn after_trunk_prefix(&self, plan: &Plan, start: usize) -> Option<Reading> {
        let trunk = plan.trunk_prefix();
        if trunk.is_empty() || !self.digits[start..].starts_with(trunk) {
            return None;
        }
        self.as_national(plan, start + trunk.len())
    }

    fn as_national(&self, plan: &Plan, start: usize) -> Option<Reading> {
        let kind = Some(plan.kind_of(&self.digits[start..])?);
        let code = Some(plan.code());
        Some(Reading { start, code, kind })
    }

    fn as_unknown(&self) -> Reading {
        let code_start = match (self.has_plus, self.digits.starts_with(b"00")) {
            (true, _) => Some(0),
            (false, true) => Some(2),
            (false, false) => None,
        };
        let code_and_end = code_start.and_then(|start| {
            let (plan, length) = Plan::of_code(&self.digits[start..])?;
            Some((plan.code(), start + length))
        });
        let (code, code_end) = code_and_end.unzip();
        Reading {
            start: code_end.unwrap_or(0),
            code,
            kind: None,
        }
    }
}

fn is_separator(c: char) -> bool {
    // The ranges are the dashes, and the marks of direction that phones put around a number.
    c.is_whitespace()
        || matches!(
            c,
            '+' | '-' | '.' | '/' | '(' | ')' | '\u{2010}'..='\u{2015}'
        )
        || matches!(c, '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}')
}
