//! Keyed permutations of any range of numbers, and of strings of digits of any length.

use aes::{
    Aes256,
    cipher::{
        Array, BlockCipherEncBackend, BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser,
        KeyInit, consts::U16,
    },
};
use cassmask_model::hash::hash;

use super::ff1::Ff1;

/// The widest range that one FF1 call covers here. Longer values go in pieces.
const MAX_PIECE_SIZE: u128 = 1 << 126;

/// A number below `radix`. Each digit of a string has a radix of its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Digit {
    pub value: u32,
    pub radix: u32,
}

/// Neighbouring digits, read as one number below `size`.
struct Piece {
    number: u128,
    size: u128,
    digit_count: usize,
}

pub(super) struct Permutation {
    cipher: Aes256,
    tweak_key: [u8; 32],
}

impl Permutation {
    pub fn new(key: [u8; 32]) -> Self {
        Self {
            cipher: Aes256::new(&Array::from(key)),
            tweak_key: blake3::keyed_hash(&key, b"tweaks").into(),
        }
    }

    pub fn tweak(&self, bytes: &[u8]) -> u128 {
        hash(&self.tweak_key, bytes)
    }

    /// Permutes `0..size`, and moves every number: each goes to its successor in the keyed order.
    pub fn derange(&self, mut number: u128, size: u128, tweak: u128) -> u128 {
        if size < 2 {
            return number;
        }

        self.cipher.encrypt_with_backend(Step {
            number: &mut number,
            size,
            tweak,
        });
        number
    }

    /// Permutes a string of digits. Every digit of the result depends on all of the input.
    pub fn derange_digits(&self, digits: &mut [Digit], tweak: u128) {
        let pieces = split_into_pieces(digits);

        if let [piece] = pieces.as_slice() {
            return write_digits(self.derange(piece.number, piece.size, tweak), digits);
        }

        // A piece's tweak covers the results before it and the inputs after it, so the whole can be
        // undone from the end.
        let mut later_inputs = vec![0; pieces.len()];
        for index in (1..pieces.len()).rev() {
            later_inputs[index - 1] = self.extend_tweak(later_inputs[index], pieces[index].number);
        }

        let mut earlier_results = tweak;
        let mut start = 0;
        for (piece, later_inputs) in pieces.iter().zip(later_inputs) {
            let end = start + piece.digit_count;
            let moved = self.derange(piece.number, piece.size, earlier_results ^ later_inputs);
            write_digits(moved, &mut digits[start..end]);

            if end < digits.len() {
                earlier_results = self.extend_tweak(earlier_results, moved);
            }
            start = end;
        }
    }

    fn extend_tweak(&self, tweak: u128, number: u128) -> u128 {
        self.tweak([tweak.to_be_bytes(), number.to_be_bytes()].as_flattened())
    }
}

/// Moves a number to its successor. It is one call into the cipher, which sets its keys up anew for
/// each call.
struct Step<'a> {
    number: &'a mut u128,
    size: u128,
    tweak: u128,
}

impl BlockSizeUser for Step<'_> {
    type BlockSize = U16;
}

impl BlockCipherEncClosure for Step<'_> {
    #[inline(always)]
    fn call<Aes: BlockCipherEncBackend<BlockSize = U16>>(self, cipher: &Aes) {
        let bits = u128::BITS - (self.size - 1).leading_zeros();
        let ff1 = Ff1::new(cipher, bits.max(2), self.tweak);

        // Repeating FF1 until it gives a number below `size` narrows it to that range, which is
        // known as cycle walking.
        let mut rank = ff1.encrypt(*self.number);
        while rank >= self.size {
            rank = ff1.encrypt(rank);
        }

        let mut successor = ff1.decrypt((rank + 1) % self.size);
        while successor >= self.size {
            successor = ff1.decrypt(successor);
        }
        *self.number = successor;
    }
}

fn split_into_pieces(digits: &[Digit]) -> Vec<Piece> {
    let mut pieces: Vec<Piece> = Vec::new();
    for digit in digits {
        let value = u128::from(digit.value);
        let radix = u128::from(digit.radix);

        if let Some(piece) = pieces.last_mut()
            && piece.size.saturating_mul(radix) <= MAX_PIECE_SIZE
        {
            piece.number = piece.number * radix + value;
            piece.size *= radix;
            piece.digit_count += 1;
        } else {
            pieces.push(Piece {
                number: value,
                size: radix,
                digit_count: 1,
            });
        }
    }
    pieces
}

fn write_digits(mut number: u128, digits: &mut [Digit]) {
    for digit in digits.iter_mut().rev() {
        let radix = u128::from(digit.radix);
        let rest = number / radix;
        digit.value = (number - rest * radix) as u32;
        number = rest;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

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
            let mut digits = vec![
                Digit {
                    value: 1,
                    radix: 26
                };
                100
            ];
            digits[99].value = last;
            Permutation::new([3; 32]).derange_digits(&mut digits, 0);
            digits[..10].to_vec()
        };
        assert_eq!((0..26).map(moved).collect::<BTreeSet<_>>().len(), 26);
    }
}
