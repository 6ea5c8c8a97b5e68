//! Finds the numbers in plain text, however their digits are grouped, and tells their shapes apart.

use std::ops::{Range, RangeInclusive};

use super::{hint::Hint, plain::Plain, vocabulary};
use crate::text::{checksum::Checksum, issuers};

/// A shorter number picks out nobody.
pub const MIN_DIGITS: usize = 8;
/// A number this long equals an original only if it is one.
pub const LONG_DIGITS: usize = 12;
/// A longer number is a code.
pub const MAX_DIGITS: usize = 19;

/// The first four digits of the big networks' cards, and their usual length. Rarer cards are left
/// out, because barcodes, times and ids would pass for them.
const COMMON_CARDS: &[(RangeInclusive<u16>, usize)] = &[
    (2200..=2204, 16), // Mir
    (2221..=2720, 16), // Mastercard
    (3400..=3499, 15), // American Express
    (3528..=3589, 16), // JCB
    (3700..=3799, 15), // American Express
    (4000..=4999, 16), // Visa
    (5100..=5599, 16), // Mastercard
    (6011..=6011, 16), // Discover
    (6200..=6299, 16), // UnionPay
    (6440..=6599, 16), // Discover
];

/// Reusable buffers.
#[derive(Default)]
pub struct NumberFinder {
    groups: Vec<Range<usize>>,
    digits: String,
}

/// One group of digits, or several in a row.
pub struct Number<'a> {
    plain: &'a Plain,
    groups: &'a [Range<usize>],
    pub digits: &'a str,
}

impl NumberFinder {
    /// Visits every number, since a neighbouring number must not hide one. Of those that start at
    /// one place, the longest comes first.
    pub fn each(&mut self, plain: &Plain, mut visit: impl FnMut(Number<'_>)) {
        if plain.digit_bytes < MIN_DIGITS {
            return;
        }
        self.find_groups(plain);

        for first in 0..self.groups.len() {
            let mut end = self.join_from(&plain.text, first);
            while self.digits.len() >= MIN_DIGITS {
                visit(Number {
                    plain,
                    groups: &self.groups[first..end],
                    digits: &self.digits,
                });

                end -= 1;
                let shorter = self.digits.len() - self.groups[end].len();
                self.digits.truncate(shorter);
            }
        }
    }

    fn find_groups(&mut self, plain: &Plain) {
        self.groups.clear();
        let bytes = plain.text.as_bytes();
        for word in plain.words.iter().filter(|word| word.has_digit()) {
            let mut start = word.start;
            for run in bytes[word.start..word.end].split(|byte| !byte.is_ascii_digit()) {
                // The 0 in `+44 (0)20` is not dialled.
                let is_optional = run == b"0" && bytes[..start].ends_with(b"(");
                if !run.is_empty() && !is_optional {
                    self.groups.push(start..start + run.len());
                }
                start += run.len() + 1;
            }
        }
    }

    /// Fills `digits` from the group `first` on, and returns the index of the group that it stops at.
    fn join_from(&mut self, text: &str, first: usize) -> usize {
        self.digits.clear();
        let mut end = first;
        while let Some(group) = self.groups.get(end) {
            let is_joined = end == first || joins(&text[self.groups[end - 1].end..group.start]);
            if !is_joined || self.digits.len() + group.len() > MAX_DIGITS {
                break;
            }
            self.digits.push_str(&text[group.clone()]);
            end += 1;
        }
        end
    }
}

/// Whether this can stand between two groups of one number.
fn joins(between: &str) -> bool {
    let is_separator = |byte| matches!(byte, b' ' | b'-' | b'.' | b'/' | b'_' | b'(' | b')');
    match between.len() {
        0..=3 if between.bytes().all(is_separator) => between != ". ",
        length => length <= 5 && between.trim_matches([' ', '-']) == "(0)",
    }
}

impl<'a> Number<'a> {
    fn start(&self) -> usize {
        self.groups[0].start
    }

    fn end(&self) -> usize {
        self.groups[self.groups.len() - 1].end
    }

    fn before(&self) -> &'a str {
        &self.plain.text[..self.start()]
    }

    fn after(&self) -> &'a str {
        &self.plain.text[self.end()..]
    }

    fn spelled(&self) -> &'a str {
        &self.plain.text[self.start()..self.end()]
    }

    /// The number with its plus sign and its opening bracket.
    pub fn range(&self) -> Range<usize> {
        let mut start = self.start() - usize::from(self.has_plus());
        let brackets = self.spelled().bytes().find(|byte| b"()".contains(byte));
        if brackets == Some(b')') && self.plain.text[..start].ends_with('(') {
            start -= 1;
        }
        start..self.end()
    }

    /// A plus sign straight after a word is a space in a URL.
    pub fn has_plus(&self) -> bool {
        let before_plus = self.before().strip_suffix('+');
        before_plus.is_some_and(|text| !text.ends_with(|c: char| c.is_ascii_alphanumeric()))
    }

    pub fn is_grouped(&self) -> bool {
        self.groups.len() > 1
    }

    fn has_groups(&self, lengths: &[usize]) -> bool {
        self.groups
            .iter()
            .map(Range::len)
            .eq(lengths.iter().copied())
    }

    /// The digits that are hashed. A trunk prefix or `00` makes no other number.
    pub fn significant(&self) -> &'a str {
        self.digits.trim_start_matches('0')
    }

    /// Whether the number is written with a country code.
    pub fn is_international(&self) -> bool {
        let is_north_american = self.digits.len() == 11 && self.digits.starts_with('1');
        self.before().ends_with('+') || self.digits.starts_with("00") || is_north_american
    }

    /// The significant digits after the country code, whose length its first digits decide.
    pub fn national(&self) -> Option<&'a str> {
        let digits = self.significant();
        let code_length = match digits.get(..2)?.parse::<u8>().ok()? {
            10..=19 | 70..=79 => 1,
            20 | 27 | 30..=34 | 36 | 39..=41 | 43..=49 | 51..=58 | 60..=66 => 2,
            81 | 82 | 84 | 86 | 90..=95 | 98 => 2,
            _ => 3,
        };
        let national = digits.get(code_length..)?.trim_start_matches('0');
        (national.len() >= MIN_DIGITS).then_some(national)
    }

    /// Whether a point or dash ties the number to more digits, as in a fraction or a UUID.
    pub fn is_fragment(&self) -> bool {
        let before = self.before().as_bytes();
        let after = self.after().as_bytes();
        matches!(before, [.., b'0'..=b'9', b'.' | b'-'])
            || matches!(after, [b'.' | b'-', b'0'..=b'9', ..])
    }

    /// Whether the number is part of a word. An extension, as in `0123x45`, does not count.
    pub fn touches_letter(&self) -> bool {
        let is_letter = |c: char| c.is_ascii_alphabetic();
        let after = self.after();
        let has_extension =
            self.is_grouped() && (after.starts_with('x') || after.starts_with("ext"));
        self.before().ends_with(is_letter) || (after.starts_with(is_letter) && !has_extension)
    }

    /// Whether a dash ties the number to a word, as in `INV-20240001`.
    pub fn is_hyphenated(&self) -> bool {
        matches!(self.before().as_bytes(), [.., b'a'..=b'z', b'-'])
            || matches!(self.after().as_bytes(), [b'-', b'a'..=b'z', ..])
    }

    /// What the word before the number says of it.
    pub fn label(&self) -> Hint {
        let word_before = |position| self.plain.word_before(position);
        let Some(word) = word_before(self.start()) else {
            return Hint::Unknown;
        };

        // In `order no. 5` and `"phone_number": 5`, the word before that one decides.
        let label = self.plain.word(word);
        if !matches!(
            label,
            "id" | "no" | "nr" | "num" | "number" | "is" | "me" | "on" | "at"
        ) {
            return vocabulary::number_label(label);
        }
        let subject = word_before(word.start).map(|word| self.plain.word(word));
        match subject.map_or(Hint::Unknown, vocabulary::number_label) {
            Hint::Unknown if label == "id" => Hint::Id,
            hint => hint,
        }
    }

    /// Whether the number is written as a date, an IPv4 address or a fraction.
    pub fn is_other_notation(&self) -> bool {
        let value = |index: usize| self.plain.text[self.groups[index].clone()].parse::<u32>();
        let is_in =
            |index, range: RangeInclusive<u32>| value(index).is_ok_and(|n| range.contains(&n));
        let is_day_or_month = |index: usize| self.groups[index].len() <= 2 && is_in(index, 1..=31);
        let is_date = self.groups.len() >= 3
            && is_day_or_month(1)
            && ((is_in(0, 1900..=2099) && is_day_or_month(2))
                || (is_day_or_month(0) && is_in(2, 1900..=2099)));

        let points = self.spelled().bytes().filter(|byte| *byte == b'.').count();
        let is_dotted = points + 1 == self.groups.len();
        let is_ip = is_dotted && points == 3 && (0..4).all(|index| is_in(index, 0..=255));
        let has_area_code = self.digits.starts_with('0') && self.groups[0].len() > 1;
        let is_fraction = is_dotted && points == 1 && !has_area_code;
        !self.has_plus() && (is_date || is_ip || is_fraction)
    }

    /// Whether the number can be a time of these decades, in seconds or finer since 1970.
    pub fn is_epoch_time(&self) -> bool {
        !self.is_grouped()
            && !self.has_plus()
            && matches!(self.digits.len(), 10 | 13 | 16 | 19)
            && matches!(self.digits.as_bytes(), [b'1', b'2'..=b'9', ..])
    }

    /// Whether the number is written as only phone numbers are.
    pub fn has_phone_shape(&self) -> bool {
        let has_trunk_prefix = self.digits.starts_with('0')
            && (10..=12).contains(&self.digits.len())
            && self.is_grouped()
            && self.groups[0].len() <= 5;
        let is_north_american = self.has_groups(&[3, 3, 4]) || self.has_groups(&[1, 3, 3, 4]);
        let is_international = self.has_plus() && (9..=15).contains(&self.digits.len());
        let is_signed_fraction = self.groups.len() == 2
            && self.spelled().contains('.')
            && self.digits.len() - self.groups[0].len() < MIN_DIGITS;
        (has_trunk_prefix || is_north_american || is_international)
            && !is_signed_fraction
            && !self.is_other_notation()
    }

    /// Whether the number is a card's, as a whole word. `hint` is that of the value around it.
    pub fn is_card(&self, hint: Hint) -> bool {
        if self.digits.len() < 13 || self.is_fragment() || self.touches_letter() || self.has_plus()
        {
            return false;
        }

        let is_plausible = if self.is_grouped() {
            self.is_printed_like_card() && issuers::is_card(self.digits)
        } else {
            self.is_plausible_bare_card(hint)
        };
        is_plausible && Checksum::Luhn.holds(self.digits)
    }

    fn is_plausible_bare_card(&self, hint: Hint) -> bool {
        if !issuers::is_card(self.digits) {
            return false;
        }

        match (hint, self.label()) {
            (Hint::Card, _) | (_, Hint::Card) => true,
            (Hint::Serial | Hint::Id, _) | (_, Hint::Serial | Hint::Id) => false,
            _ => {
                let prefix = self.digits[..4].parse().unwrap_or_default();
                let mut cards = COMMON_CARDS.iter();
                cards.any(|(range, length)| range.contains(&prefix) && *length == self.digits.len())
            }
        }
    }

    fn is_printed_like_card(&self) -> bool {
        const LAYOUTS: [&[usize]; 4] = [&[4, 4, 4, 4], &[4, 6, 5], &[4, 6, 4], &[4, 4, 4, 4, 3]];
        let has_layout = LAYOUTS.iter().any(|layout| self.has_groups(layout));
        if !has_layout || self.digits.starts_with('1') {
            return false;
        }

        match self.label() {
            Hint::Card => true,
            Hint::Serial => false,
            _ => !(self.spelled().contains(' ') && self.is_in_row()),
        }
    }

    /// Whether the number is a stretch of a longer row of four-digit groups, such as an IBAN. One
    /// such stretch in ten has a card's check digit.
    pub fn is_in_row(&self) -> bool {
        let is_group = |word: Option<&str>| {
            word.is_some_and(|word| word.len() == 4 && word.ends_with(|c: char| c.is_ascii_digit()))
        };
        let is_break = |c: char| !c.is_ascii_alphanumeric();
        let earlier = self.before().strip_suffix(' ');
        let later = self.after().strip_prefix(' ');

        self.groups[0].len() == 4
            && (is_group(earlier.and_then(|text| text.rsplit(is_break).next()))
                || is_group(later.and_then(|text| text.split(is_break).next())))
    }

    /// Whether people type this when they have no number to give.
    pub fn is_placeholder(&self) -> bool {
        let digits = self.significant();
        let Some(tail) = digits.len().checked_sub(MIN_DIGITS) else {
            return true;
        };
        let tail = &digits.as_bytes()[tail..];
        let is_counting = "1234567890".starts_with(digits) || "9876543210".starts_with(digits);
        is_counting || tail.iter().all(|digit| *digit == tail[0])
    }
}
