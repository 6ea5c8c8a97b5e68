//! Finds numbers whose check digits are right, however their digits are grouped.

use std::ops::{Range, RangeInclusive};

use crate::text::{
    characters::{ascii_digit, is_dash, is_invisible},
    checksum::Checksum,
    issuers,
};

/// Shorter numbers with points or line breaks in them are more likely prices, dates or addresses.
const LEAST_LOOSE_LENGTH: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NumberKind {
    Luhn,
    Card,
    Ean,
    Iban,
}

/// A run of digits, or for an IBAN of letters and digits.
struct Group {
    range: Range<usize>,
    /// Where the group's characters are among those of all groups, which are in ASCII.
    plain: Range<usize>,
}

/// How two groups may be parts of one number.
#[derive(PartialEq, Eq)]
enum Joint {
    /// One space or dash, which may stand anywhere in a number.
    Close,
    /// A point, a line break or the like, between groups that are as long as those of a printed
    /// card.
    Loose,
}

impl NumberKind {
    pub fn named(name: &str) -> Self {
        match name {
            "credit_card" => Self::Card,
            "ean" => Self::Ean,
            "iban" => Self::Iban,
            _ => Self::Luhn,
        }
    }

    /// Every run of groups that makes a valid number, since a neighbouring number must not hide
    /// one.
    pub fn find(self, text: &str) -> Vec<Range<usize>> {
        let (groups, plain) = self.groups(text);
        let lengths = self.lengths();

        let mut found = Vec::new();
        for (index, first) in groups.iter().enumerate() {
            if self == Self::Iban && !starts_iban(&plain[first.plain.clone()]) {
                continue;
            }

            let mut least = *lengths.start();
            let mut before: Option<&Group> = None;
            for group in &groups[index..] {
                if let Some(before) = before {
                    match joint(text, before, group) {
                        None => break,
                        Some(Joint::Loose) => least = least.max(LEAST_LOOSE_LENGTH),
                        Some(Joint::Close) => {}
                    }
                }
                let number = &plain[first.plain.start..group.plain.end];
                if number.len() > *lengths.end() {
                    break;
                }

                if number.len() >= least && self.is_valid(number) {
                    found.push(first.range.start..group.range.end);
                }
                before = Some(group);
            }
        }
        found
    }

    fn lengths(self) -> RangeInclusive<usize> {
        match self {
            Self::Luhn => 8..=19,
            Self::Card => 12..=19,
            Self::Ean => 8..=14,
            Self::Iban => 15..=34,
        }
    }

    fn is_valid(self, number: &str) -> bool {
        match self {
            Self::Luhn => Checksum::Luhn.holds(number),
            Self::Card => issuers::is_card(number) && Checksum::Luhn.holds(number),
            Self::Ean => Checksum::Ean.holds(number),
            Self::Iban => {
                // In small letters the number could as well be a hash, so it needs the length that
                // its country uses.
                let is_capital = number.bytes().take(2).all(|byte| byte.is_ascii_uppercase());
                (is_capital || issuers::has_iban_length(number)) && Checksum::Iban.holds(number)
            }
        }
    }

    /// The groups, and all their characters one after another.
    fn groups(self, text: &str) -> (Vec<Group>, String) {
        let mut characters = String::with_capacity(text.len());
        let mut groups: Vec<Group> = Vec::new();
        for (start, c) in text.char_indices() {
            let Some(plain) = self.plain_character(c) else {
                continue;
            };

            let end = start + c.len_utf8();
            characters.push(plain);
            match groups.last_mut().filter(|group| group.range.end == start) {
                Some(group) => {
                    group.range.end = end;
                    group.plain.end += 1;
                }
                None => groups.push(Group {
                    range: start..end,
                    plain: characters.len() - 1..characters.len(),
                }),
            }
        }
        (groups, characters)
    }

    /// The character in ASCII, if it can be part of such a number.
    fn plain_character(self, c: char) -> Option<char> {
        if self == Self::Iban && c.is_ascii_alphabetic() {
            Some(c)
        } else {
            ascii_digit(c)
        }
    }
}

/// Whether the group starts with a country's two letters and two check digits.
fn starts_iban(group: &str) -> bool {
    let Some(start) = group.as_bytes().get(..4) else {
        return false;
    };
    let (country, check) = start.split_at(2);
    country.iter().all(u8::is_ascii_alphabetic) && check.iter().all(u8::is_ascii_digit)
}

fn joint(text: &str, before: &Group, after: &Group) -> Option<Joint> {
    let between = &text[before.range.end..after.range.start];
    let only = between.parse::<char>().ok();

    let is_space = |c: char| (c.is_whitespace() && !c.is_control()) || c == '\u{200b}';
    if only.is_some_and(|c| is_space(c) || is_dash(c) || is_invisible(c)) {
        return Some(Joint::Close);
    }

    let is_loose = if matches!(only, Some('.' | '/' | '_' | '·' | '•' | ',' | ':')) {
        (4..=6).contains(&before.plain.len()) && after.plain.len() <= 6
    } else {
        let visible = between.trim();
        before.plain.len() >= 4 && (visible.is_empty() || visible.parse().is_ok_and(is_dash))
    };
    is_loose.then_some(Joint::Loose)
}
