//! Keyed permutations: NIST's FF1 over bits, on machine integers, walked into any range.

use aes::{
    Aes256,
    cipher::{Array, BlockCipherEncrypt, KeyInit},
};
use cassmask_model::hash::hash;

/// The widest range that one FF1 call covers here. Longer values go in pieces.
const PIECE: u128 = 1 << 126;
const ROUNDS: u128 = 10;

pub(super) struct Permutation {
    cipher: Aes256,
    key: [u8; 32],
}

impl Permutation {
    pub fn new(key: [u8; 32]) -> Self {
        Self {
            cipher: Aes256::new(&Array::from(key)),
            key: blake3::keyed_hash(&key, b"tweaks").into(),
        }
    }

    pub fn tweak(&self, bytes: &[u8]) -> u128 {
        hash(&self.key, bytes)
    }

    /// Permutes `0..size`, and moves every number: each goes to its successor in the keyed order.
    pub fn derange(&self, number: u128, size: u128, tweak: u128) -> u128 {
        if size < 2 {
            return number;
        }
        let ff1 = Ff1::new(
            &self.cipher,
            (128 - (size - 1).leading_zeros()).max(2),
            tweak,
        );
        let walk = |step: &dyn Fn(u128) -> u128, start| {
            std::iter::successors(Some(step(start)), |at| (*at >= size).then(|| step(*at)))
                .last()
                .unwrap_or(start)
        };
        walk(
            &|at| ff1.decrypt(at),
            (walk(&|at| ff1.encrypt(at), number) + 1) % size,
        )
    }

    /// Permutes a string of `(digit, radix)` of any length. Every digit of the result depends on all of the input.
    pub fn derange_digits(&self, digits: &mut [(u32, u32)], tweak: u128) {
        let mut pieces: Vec<(u128, u128, usize)> = Vec::new();
        for (digit, radix) in digits
            .iter()
            .map(|(digit, radix)| (u128::from(*digit), u128::from(*radix)))
        {
            match pieces.last_mut() {
                Some((number, size, length))
                    if size.checked_mul(radix).is_some_and(|size| size <= PIECE) =>
                {
                    (*number, *size, *length) =
                        (*number * radix + digit, *size * radix, *length + 1);
                }
                _ => pieces.push((digit, radix, 1)),
            }
        }
        // A piece's tweak covers the results before it and the inputs after it, so the whole can be undone from the end.
        let chain = |state: u128, number: u128| {
            self.tweak(&[state.to_be_bytes(), number.to_be_bytes()].concat())
        };
        let mut after = vec![0; pieces.len()];
        (1..pieces.len())
            .rev()
            .for_each(|i| after[i - 1] = chain(after[i], pieces[i].0));
        let (mut before, mut start) = (tweak, 0);
        for ((number, size, length), after) in pieces.into_iter().zip(after) {
            let mut moved = self.derange(number, size, before ^ after);
            if start + length < digits.len() {
                before = chain(before, moved);
            }
            for (digit, radix) in digits[start..start + length].iter_mut().rev() {
                (*digit, moved) = (
                    (moved % u128::from(*radix)) as u32,
                    moved / u128::from(*radix),
                );
            }
            start += length;
        }
    }
}

/// FF1 with radix 2 and a 16-byte tweak, for 2 to 128 bits.
struct Ff1<'a> {
    cipher: &'a Aes256,
    /// The CBC-MAC of the two blocks that every round starts with.
    prefix: u128,
    left_bits: u32,
    right_bits: u32,
}

impl<'a> Ff1<'a> {
    fn new(cipher: &'a Aes256, bits: u32, tweak: u128) -> Self {
        let left_bits = bits / 2;
        let header = u128::from(0x0102_0100_0002_0a00 | u64::from(left_bits)) << 64
            | u128::from(bits) << 32
            | 16;
        Self {
            cipher,
            prefix: aes(cipher, aes(cipher, header) ^ tweak),
            left_bits,
            right_bits: bits - left_bits,
        }
    }

    /// The round function, and the mask of the half that it is added to.
    fn round(&self, round: u128, half: u128) -> (u128, u128) {
        let half_bytes = self.right_bits.div_ceil(8);
        let output_bytes = 4 * half_bytes.div_ceil(4) + 4;
        let output = aes(
            self.cipher,
            self.prefix ^ (round << (8 * half_bytes) | half),
        ) >> (128 - 8 * output_bytes);
        (
            output,
            (1 << if round.is_multiple_of(2) {
                self.left_bits
            } else {
                self.right_bits
            }) - 1,
        )
    }

    fn encrypt(&self, number: u128) -> u128 {
        let (mut a, mut b) = (
            number >> self.right_bits,
            number & ((1 << self.right_bits) - 1),
        );
        for round in 0..ROUNDS {
            let (output, mask) = self.round(round, b);
            (a, b) = (b, a.wrapping_add(output) & mask);
        }
        a << self.right_bits | b
    }

    fn decrypt(&self, number: u128) -> u128 {
        let (mut a, mut b) = (
            number >> self.right_bits,
            number & ((1 << self.right_bits) - 1),
        );
        for round in (0..ROUNDS).rev() {
            let (output, mask) = self.round(round, a);
            (a, b) = (b.wrapping_sub(output) & mask, a);
        }
        a << self.right_bits | b
    }
}

fn aes(cipher: &Aes256, input: u128) -> u128 {
    let mut block = Array::from(input.to_be_bytes());
    cipher.encrypt_block(&mut block);
    u128::from_be_bytes(block.into())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use fpe::ff1::{FF1, FlexibleNumeralString};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(cassmask_model::testing::seeded(300))]
        #[test]
        fn agrees_with_an_independent_ff1(key: [u8; 32], tweak: u128, bits in 20u32..=128, number: u128) {
            let number = number >> (128 - bits);
            let numerals: Vec<u16> = (0..bits).rev().map(|bit| (number >> bit & 1) as u16).collect();
            let reference = FF1::<Aes256>::new(&key, 2).unwrap();
            let expected = reference.encrypt(&tweak.to_be_bytes(), &FlexibleNumeralString::from(numerals)).unwrap();
            let expected = Vec::from(expected).into_iter().fold(0, |number, bit| number << 1 | u128::from(bit));
            let cipher = Aes256::new(&Array::from(key));
            let ours = Ff1::new(&cipher, bits, tweak);
            prop_assert_eq!((ours.encrypt(number), ours.decrypt(expected)), (expected, number));
        }
    }

    #[test]
    fn every_small_range_is_permuted_and_nothing_stays() {
        let permutation = Permutation::new([3; 32]);
        for size in 2..70 {
            let moved: Vec<u128> = (0..size)
                .map(|number| permutation.derange(number, size, 9))
                .collect();
            assert!(
                moved
                    .iter()
                    .zip(0..)
                    .all(|(moved, number)| *moved != number)
            );
            assert_eq!(BTreeSet::from_iter(moved), (0..size).collect());
        }
    }

    #[test]
    fn the_start_of_a_long_value_depends_on_its_end() {
        let moved = |last| {
            let mut digits = vec![(1, 26); 100];
            digits[99].0 = last;
            Permutation::new([3; 32]).derange_digits(&mut digits, 0);
            digits[..10].to_vec()
        };
        assert_eq!((0..26).map(moved).collect::<BTreeSet<_>>().len(), 26);
    }
}
