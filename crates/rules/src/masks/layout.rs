//! How a date is written in text, so that the masked date can be written the same way.

use std::{fmt::Write, ops::Range, sync::LazyLock};

use cassmask_model::cql::temporal::{self, DAY};
use jiff::civil::DateTime;
use regex::Regex;

/// ISO 8601 and its common variants: year first, any precision, and any zone.
static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) ^\s*
        ([+-][0-9]{6}|[0-9]{4}) [-/.]? ([0-9]{2}) [-/.]? ([0-9]{2})
        (?: [Tt\ ] ([0-9]{2}) (?: :?([0-9]{2}) (?: :?([0-9]{2}) (?: [.,]([0-9]{1,9}) )? )? )?
            (?: \ ?(?: [Zz]|UTC|GMT )? (?: ([+-])([0-9]{2}) (?: :?([0-9]{2}) (?: :?([0-9]{2}) )? )? )? )
        )?
        (?: \[[^\[\]]+\] )* \s*$";
    Regex::new(pattern).expect("the pattern is valid")
});

const HOUR: i64 = 3_600_000;
const MINUTE: i64 = 60_000;

pub struct Layout<'a> {
    text: &'a str,
    /// Where the year, month, day, hour, minute, second and fraction stand, as far as the text has them.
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
        let number = |group: usize| {
            found
                .get(group)
                .map_or(Some(0), |digits| digits.as_str().parse::<i64>().ok())
        };
        let small = |group: usize| i8::try_from(number(group)?).ok();

        let year = i16::try_from(number(1)?).ok()?;
        // A leap second counts as the one before it.
        let second = if small(6)? == 60 { 59 } else { small(6)? };
        let whole =
            DateTime::new(year, small(2)?, small(3)?, small(4)?, small(5)?, second, 0).ok()?;
        let places = found.get(7).map_or(0, |digits| digits.len());
        let fraction = number(7)? * 10i64.pow(9 - places as u32);

        let distance = number(9)? * HOUR + number(10)? * MINUTE + number(11)? * 1000;
        if distance >= 26 * HOUR {
            return None;
        }
        let is_west = found.get(8).is_some_and(|sign| sign.as_str() == "-");

        Some(Self {
            text,
            fields: (1..=7)
                .map_while(|group| Some(found.get(group)?.range()))
                .collect(),
            local: temporal::from_civil(whole) + fraction / 1_000_000,
            offset: if is_west { -distance } else { distance },
            nanos: fraction % 1_000_000,
        })
    }

    /// The smallest step in time that it can show, in nanoseconds.
    pub fn resolution(&self) -> i64 {
        match &self.fields[..] {
            [_, _, _] => DAY * 1_000_000,
            [_, _, _, _] => HOUR * 1_000_000,
            [_, _, _, _, _] => MINUTE * 1_000_000,
            [_, _, _, _, _, _, fraction] => 10i64.pow(9 - fraction.len() as u32),
            _ => 1_000_000_000,
        }
    }

    /// The text with the digits of another local time. None if its year cannot be written in this layout.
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

        let mut done = year.end;
        for (field, number) in others.iter().zip(parts.into_iter().chain([fraction])) {
            written.push_str(&self.text[done..field.start]);
            write!(written, "{number:0width$}", width = field.len()).ok()?;
            done = field.end;
        }
        Some(written + &self.text[done..])
    }
}
