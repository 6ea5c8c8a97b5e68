//! How a date is written in text, so that the masked date can be written the same way.

use std::{fmt::Write, ops::Range, sync::LazyLock};

use cassmask_model::cql::temporal::{self, DAY};
use jiff::civil::DateTime;
use regex::{Captures, Regex};

/// ISO 8601 and its common variants: year first, any precision, and any zone.
static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) ^\s*
        ([+-][0-9]{6}|[0-9]{4}) [-/.]? ([0-9]{2}) [-/.]? ([0-9]{2})
        (?: [Tt\ ] ([0-9]{2}) (?: :?([0-9]{2}) (?: :?([0-9]{2}) (?: [.,]([0-9]{1,9}) )? )? )?
            (?: \ ?(?: [Zz]|UTC|GMT )?
                (?: ([+-])([0-9]{2}) (?: :?([0-9]{2}) (?: :?([0-9]{2}) )? )? )? )
        )?
        (?: \[[^\[\]]+\] )* \s*$";
    Regex::new(pattern).expect("the pattern is valid")
});

/// The numbers of the pattern's groups.
mod group {
    pub const YEAR: usize = 1;
    pub const MONTH: usize = 2;
    pub const DAY: usize = 3;
    pub const HOUR: usize = 4;
    pub const MINUTE: usize = 5;
    pub const SECOND: usize = 6;
    pub const FRACTION: usize = 7;
    pub const OFFSET_SIGN: usize = 8;
    pub const OFFSET_HOURS: usize = 9;
    pub const OFFSET_MINUTES: usize = 10;
    pub const OFFSET_SECONDS: usize = 11;
}

const HOUR: i64 = 3_600_000;
const MINUTE: i64 = 60_000;

pub struct Layout<'a> {
    text: &'a str,
    /// Where the year, month, day, hour, minute, second and fraction stand, as far as the text has
    /// them.
    fields: Vec<Range<usize>>,
    /// The time as written, in milliseconds since 1970, and its offset from UTC in milliseconds.
    pub local: i64,
    pub offset: i64,
    /// The part of the fraction below a millisecond, in nanoseconds.
    pub nanos: i64,
}

impl<'a> Layout<'a> {
    pub fn read(text: &'a str) -> Option<Self> {
        // Digits alone could be 20260301 as well as milliseconds.
        if text.trim().parse::<i64>().is_ok() {
            return None;
        }

        let found = PATTERN.captures(text)?;
        let whole_seconds = read_civil(&found)?;
        let fraction = read_nanos(&found)?;
        let fields = (group::YEAR..=group::FRACTION)
            .map_while(|group| found.get(group))
            .map(|field| field.range())
            .collect();

        Some(Self {
            text,
            fields,
            local: temporal::from_civil(whole_seconds) + fraction / 1_000_000,
            offset: read_offset(&found)?,
            nanos: fraction % 1_000_000,
        })
    }

    /// The smallest step in time that the layout can show, in nanoseconds.
    pub fn resolution(&self) -> i64 {
        match &self.fields[..] {
            [_, _, _] => DAY * 1_000_000,
            [_, _, _, _] => HOUR * 1_000_000,
            [_, _, _, _, _] => MINUTE * 1_000_000,
            [_, _, _, _, _, _, fraction] => 10i64.pow(9 - fraction.len() as u32),
            _ => 1_000_000_000,
        }
    }

    /// The text with the digits of another local time. None if its year cannot be written in this
    /// layout.
    pub fn write(&self, local: i64, nanos: i64) -> Option<String> {
        let moment = temporal::to_civil(local)?;
        let fraction = (i64::from(moment.subsec_nanosecond()) + nanos) / self.resolution();
        let parts = [
            moment.month(),
            moment.day(),
            moment.hour(),
            moment.minute(),
            moment.second(),
        ]
        .map(i64::from);

        let (year, others) = self.fields.split_first()?;
        let mut written = self.text[..year.start].to_owned();
        match year.len() {
            4 if moment.year() < 0 => return None,
            4 => write!(written, "{:04}", moment.year()).ok()?,
            _ => write!(written, "{:+07}", moment.year()).ok()?,
        }

        let mut copied_until = year.end;
        for (field, number) in others.iter().zip(parts.into_iter().chain([fraction])) {
            written.push_str(&self.text[copied_until..field.start]);
            write!(written, "{number:0width$}", width = field.len()).ok()?;
            copied_until = field.end;
        }

        written.push_str(&self.text[copied_until..]);
        Some(written)
    }
}

/// The number in a group of the pattern. A group that the text lacks counts as 0.
fn number(found: &Captures<'_>, group: usize) -> Option<i64> {
    match found.get(group) {
        Some(digits) => digits.as_str().parse().ok(),
        None => Some(0),
    }
}

fn read_civil(found: &Captures<'_>) -> Option<DateTime> {
    let two_digits = |group: usize| i8::try_from(number(found, group)?).ok();

    let year = i16::try_from(number(found, group::YEAR)?).ok()?;
    let month = two_digits(group::MONTH)?;
    let day = two_digits(group::DAY)?;
    let hour = two_digits(group::HOUR)?;
    let minute = two_digits(group::MINUTE)?;
    let second = match two_digits(group::SECOND)? {
        // A leap second counts as the one before it.
        60 => 59,
        second => second,
    };

    DateTime::new(year, month, day, hour, minute, second, 0).ok()
}

/// The fraction of a second, in nanoseconds.
fn read_nanos(found: &Captures<'_>) -> Option<i64> {
    let places = found.get(group::FRACTION).map_or(0, |digits| digits.len());
    Some(number(found, group::FRACTION)? * 10i64.pow(9 - places as u32))
}

/// The offset from UTC, in milliseconds.
fn read_offset(found: &Captures<'_>) -> Option<i64> {
    let distance = number(found, group::OFFSET_HOURS)? * HOUR
        + number(found, group::OFFSET_MINUTES)? * MINUTE
        + number(found, group::OFFSET_SECONDS)? * 1000;
    if distance >= 26 * HOUR {
        return None;
    }

    let is_west = found
        .get(group::OFFSET_SIGN)
        .is_some_and(|sign| sign.as_str() == "-");
    Some(if is_west { -distance } else { distance })
}
