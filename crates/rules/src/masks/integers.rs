//! Which integers may stand in for one another.

/// The least and greatest integer with the sign and length of `number` that fit the same CQL types.
///
/// The ranges do not depend on a column's type, so an id masks alike as `int` here and as `bigint`
/// there.
pub fn neighbours(number: i128) -> (i128, i128) {
    let is_negative = number < 0;
    let magnitude = number.unsigned_abs();

    // The magnitudes with as many digits. Zero counts among the positive numbers.
    let exponent = magnitude.checked_ilog10().unwrap_or(0);
    let mut low = if exponent == 0 && !is_negative {
        0
    } else {
        10u128.pow(exponent)
    };
    let mut high = 10u128
        .checked_pow(exponent + 1)
        .map_or(u128::MAX, |limit| limit - 1);

    // The range must not cross the limit of any integer type.
    for bits in [7, 15, 31, 63, 127] {
        let limit: u128 = if is_negative {
            1 << bits
        } else {
            (1 << bits) - 1
        };
        if magnitude <= limit {
            high = high.min(limit);
        } else {
            low = low.max(limit + 1);
        }
    }

    if is_negative {
        ((high as i128).wrapping_neg(), -(low as i128))
    } else {
        (low as i128, high as i128)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_end_where_lengths_and_types_do() {
        for (number, range) in [
            (0, (0, 9)),
            (-1, (-9, -1)),
            (127, (100, 127)),
            (128, (128, 999)),
            (-128, (-128, -100)),
            (2_147_483_648, (2_147_483_648, 9_999_999_999)),
            (i128::MIN, (i128::MIN, -10i128.pow(38))),
        ] {
            assert_eq!(neighbours(number), range);
        }
    }
}
