//! Cassandra's variable-length integers: the first byte's leading ones count the bytes that follow.

#[inline]
pub fn put(out: &mut Vec<u8>, number: u64) {
    if number < 0x80 {
        return out.push(number as u8);
    }
    let bits = 64 - (number | 1).leading_zeros() as usize;
    let extra = ((bits - 1) / 7).min(8);
    let bytes = u128::from(number).to_be_bytes();
    out.push(bytes[15 - extra] | !(0xffu16 >> extra) as u8);
    out.extend_from_slice(&bytes[16 - extra..]);
}

pub fn take(bytes: &mut &[u8]) -> Option<u64> {
    let first = *bytes.split_off_first()?;
    let extra = first.leading_ones() as usize;
    let high = u64::from(first) & (0xff >> extra);
    Some(
        bytes
            .split_off(..extra)?
            .iter()
            .fold(high, |number, byte| number << 8 | u64::from(*byte)),
    )
}

pub fn put_signed(out: &mut Vec<u8>, number: i64) {
    put(out, ((number << 1) ^ (number >> 63)) as u64);
}

pub fn take_signed(bytes: &mut &[u8]) -> Option<i64> {
    take(bytes).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

/// Appends `bytes` behind their length, so that what follows cannot be taken for part of them.
#[inline]
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, bytes.len() as u64);
    if !bytes.is_empty() {
        out.extend_from_slice(bytes);
    }
}

pub fn take_bytes<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(take(bytes)?).ok()?;
    bytes.split_off(..length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_round_trips() {
        for number in
            (0..64).flat_map(|shift| [1i64 << shift, (1i64 << shift).wrapping_sub(1), -1 << shift])
        {
            let mut bytes = Vec::new();
            put_signed(&mut bytes, number);
            let mut rest = bytes.as_slice();
            assert_eq!((take_signed(&mut rest), rest.len()), (Some(number), 0));
        }
        let mut bytes = Vec::new();
        put(&mut bytes, 256_000);
        assert_eq!(bytes, [0b1100_0011, 0b1110_1000, 0]);
    }
}
