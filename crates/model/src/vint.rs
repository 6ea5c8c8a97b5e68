//! Cassandra's variable-length integers, in which the first byte's leading ones count the bytes that follow.

#[inline(always)]
pub fn put(out: &mut Vec<u8>, number: u64) {
    if number < 0x80 {
        out.push(number as u8);
    } else {
        put_several_bytes(out, number);
    }
}

fn put_several_bytes(out: &mut Vec<u8>, number: u64) {
    let bits = (u64::BITS - number.leading_zeros()) as usize;
    let following = (bits - 1) / 7;
    if following >= 8 {
        out.push(0xff);
        out.extend_from_slice(&number.to_be_bytes());
        return;
    }

    // Copying eight bytes and cutting some off is quicker than copying a number of bytes that varies.
    let leading_ones = !(u64::MAX >> following);
    let aligned = leading_ones | number << (8 * (7 - following));
    let length = out.len() + 1 + following;
    out.extend_from_slice(&aligned.to_be_bytes());
    out.truncate(length);
}

#[inline]
pub fn take(bytes: &mut &[u8]) -> Option<u64> {
    let first = *bytes.split_off_first()?;
    if first < 0x80 {
        return Some(first.into());
    }
    let following = first.leading_ones() as usize;

    let mut number = u64::from(first) & (0xff >> following);
    for byte in bytes.split_off(..following)? {
        number = (number << 8) | u64::from(*byte);
    }
    Some(number)
}

/// Zigzag encoding keeps small negative numbers short.
#[inline]
pub fn put_signed(out: &mut Vec<u8>, number: i64) {
    let zigzag = (number << 1) ^ (number >> 63);
    put(out, zigzag as u64);
}

#[inline]
pub fn take_signed(bytes: &mut &[u8]) -> Option<i64> {
    let zigzag = take(bytes)?;
    let magnitude = (zigzag >> 1) as i64;
    let sign = -((zigzag & 1) as i64);
    Some(magnitude ^ sign)
}

/// Appends `bytes` behind their length, so that what follows cannot be taken for part of them.
#[inline]
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, bytes.len() as u64);
    if !bytes.is_empty() {
        out.extend_from_slice(bytes);
    }
}

#[inline]
pub fn take_bytes<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(take(bytes)?).ok()?;
    bytes.split_off(..length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_round_trips() {
        for shift in 0..64 {
            let power = 1i64 << shift;
            for number in [power, power.wrapping_sub(1), -1 << shift] {
                let mut bytes = Vec::new();
                put_signed(&mut bytes, number);

                let mut rest = bytes.as_slice();
                assert_eq!(take_signed(&mut rest), Some(number));
                assert!(rest.is_empty());
            }
        }
    }

    #[test]
    fn the_bytes_are_cassandras() {
        let mut bytes = Vec::new();
        put(&mut bytes, 256_000);
        assert_eq!(bytes, [0b1100_0011, 0b1110_1000, 0]);
    }
}
