//! Reads decimal numbers within limits that bound time and memory.

use bigdecimal::BigDecimal;

/// Past this scale, printing or rounding a decimal could take all memory.
const MAX_PLAIN_SCALE: u64 = 1000;

/// The time to read a number grows with the square of its length.
const MAX_DIGITS: usize = 100_000;

pub fn parse_decimal(text: &str) -> Option<BigDecimal> {
    // The crate would read `1_000`, which is not CQL.
    if text.contains('_') || text.len() > MAX_DIGITS {
        return None;
    }
    text.parse().ok()
}

/// Whether the number can be rounded, or printed without an exponent.
pub fn has_plain_scale(number: &BigDecimal) -> bool {
    number.fractional_digit_count().unsigned_abs() <= MAX_PLAIN_SCALE
}
