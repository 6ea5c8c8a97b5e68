//! CQL's `duration`: months, days and nanoseconds, as three signed vints.

use crate::vint;

/// Each unit with the field that it adds to, and how much.
const UNITS: [(&str, usize, i64); 11] = [
    ("y", 0, 12),
    ("mo", 0, 1),
    ("w", 1, 7),
    ("d", 1, 1),
    ("h", 2, 3_600_000_000_000),
    ("m", 2, 60_000_000_000),
    ("s", 2, 1_000_000_000),
    ("ms", 2, 1_000_000),
    ("us", 2, 1_000),
    ("ns", 2, 1),
    ("µs", 2, 1_000),
];

pub fn parse(text: &str) -> Option<Vec<u8>> {
    let lower = text.to_lowercase();
    let (sign, mut rest) = lower
        .strip_prefix('-')
        .map_or((1, lower.as_str()), |rest| (-1, rest));
    let mut fields = [0i64; 3];
    loop {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (unit, after) = after.split_at(
            after
                .find(|c: char| c.is_ascii_digit())
                .unwrap_or(after.len()),
        );
        let (_, field, size) = UNITS.iter().find(|(name, ..)| *name == unit)?;
        fields[*field] =
            fields[*field].checked_add(number.parse::<i64>().ok()?.checked_mul(*size)?)?;
        rest = after;
        if rest.is_empty() {
            break;
        }
    }
    i32::try_from(fields[0].max(fields[1])).ok()?;
    let mut bytes = Vec::new();
    fields
        .iter()
        .for_each(|field| vint::put_signed(&mut bytes, sign * field));
    Some(bytes)
}

pub fn print(mut bytes: &[u8]) -> Option<String> {
    let fields = [
        vint::take_signed(&mut bytes)?,
        vint::take_signed(&mut bytes)?,
        vint::take_signed(&mut bytes)?,
    ];
    let mut text = String::from(if fields.iter().any(|field| *field < 0) {
        "-"
    } else {
        ""
    });
    let mut left = fields.map(i64::unsigned_abs);
    for (unit, field, size) in UNITS.into_iter().filter(|(unit, ..)| *unit != "w") {
        let size = size.unsigned_abs();
        if left[field] >= size {
            text += &format!("{}{unit}", left[field] / size);
            left[field] %= size;
        }
    }
    Some(if text.is_empty() { "0s".into() } else { text })
}
