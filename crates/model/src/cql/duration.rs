//! CQL's `duration`: months, days and nanoseconds, as three signed vints.

use crate::vint;

const MONTHS: usize = 0;
const DAYS: usize = 1;
const NANOS: usize = 2;

/// Each unit with the field that it adds to, and how much.
const UNITS: [(&str, usize, i64); 11] = [
    ("y", MONTHS, 12),
    ("mo", MONTHS, 1),
    ("w", DAYS, 7),
    ("d", DAYS, 1),
    ("h", NANOS, 3_600_000_000_000),
    ("m", NANOS, 60_000_000_000),
    ("s", NANOS, 1_000_000_000),
    ("ms", NANOS, 1_000_000),
    ("us", NANOS, 1_000),
    ("ns", NANOS, 1),
    ("µs", NANOS, 1_000),
];

pub fn parse(text: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    for field in fields(text)? {
        vint::put_signed(&mut bytes, field);
    }
    Some(bytes)
}

/// The months, days and nanoseconds.
pub fn fields(text: &str) -> Option<[i64; 3]> {
    let text = text.to_lowercase();
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let mut rest = text.strip_prefix('-').unwrap_or(&text);

    let mut fields = [0i64; 3];
    loop {
        let number_end = rest.find(|c: char| !c.is_ascii_digit())?;
        let number: i64 = rest[..number_end].parse().ok()?;
        rest = &rest[number_end..];

        let unit_end = rest
            .find(|c: char| c.is_ascii_digit())
            .unwrap_or(rest.len());
        let (_, field, size) = UNITS
            .into_iter()
            .find(|(unit, ..)| *unit == &rest[..unit_end])?;
        rest = &rest[unit_end..];

        fields[field] = fields[field].checked_add(number.checked_mul(size)?)?;
        if rest.is_empty() {
            break;
        }
    }

    // Cassandra holds months and days in 32 bits.
    if fields[MONTHS].max(fields[DAYS]) > i64::from(i32::MAX) {
        return None;
    }

    Some(fields.map(|field| sign * field))
}

pub fn print(mut bytes: &[u8]) -> Option<String> {
    let months = vint::take_signed(&mut bytes)?;
    let days = vint::take_signed(&mut bytes)?;
    let nanos = vint::take_signed(&mut bytes)?;
    let fields = [months, days, nanos];
    if fields == [0; 3] {
        return Some("0s".into());
    }

    let mut text = String::new();
    if fields.iter().any(|field| *field < 0) {
        text.push('-');
    }

    let mut remaining = fields.map(i64::unsigned_abs);
    for (unit, field, size) in UNITS {
        let size = size.unsigned_abs();
        if unit != "w" && remaining[field] >= size {
            text += &format!("{}{unit}", remaining[field] / size);
            remaining[field] %= size;
        }
    }
    Some(text)
}
