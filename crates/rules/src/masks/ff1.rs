//! NIST's format-preserving cipher FF1, over the bits of a machine integer.

use aes::{
    Aes256,
    cipher::{Array, BlockCipherEncrypt},
};

const ROUNDS: u128 = 10;
const TWEAK_BYTES: u128 = 16;
/// How the standard's block P starts for radix 2 and ten rounds. The last byte is for the left
/// half's width.
const HEADER_START: u64 = 0x0102_0100_0002_0a00;

/// FF1 with radix 2 and a 16-byte tweak, for 2 to 128 bits.
pub struct Ff1<'a> {
    cipher: &'a Aes256,
    /// The CBC-MAC of the two blocks that every round starts with.
    prefix: u128,
    left_bits: u32,
    right_bits: u32,
}

impl<'a> Ff1<'a> {
    pub fn new(cipher: &'a Aes256, bits: u32, tweak: u128) -> Self {
        let left_bits = bits / 2;
        let header_start = u128::from(HEADER_START | u64::from(left_bits));
        let header = header_start << 64 | u128::from(bits) << 32 | TWEAK_BYTES;

        Self {
            cipher,
            prefix: aes(cipher, aes(cipher, header) ^ tweak),
            left_bits,
            right_bits: bits - left_bits,
        }
    }

    pub fn encrypt(&self, number: u128) -> u128 {
        let (mut left, mut right) = self.split(number);
        for round in 0..ROUNDS {
            let sum = left.wrapping_add(self.round_function(round, right));
            left = right;
            right = self.cut_to_half(round, sum);
        }
        left << self.right_bits | right
    }

    pub fn decrypt(&self, number: u128) -> u128 {
        let (mut left, mut right) = self.split(number);
        for round in (0..ROUNDS).rev() {
            let difference = right.wrapping_sub(self.round_function(round, left));
            right = left;
            left = self.cut_to_half(round, difference);
        }
        left << self.right_bits | right
    }

    fn split(&self, number: u128) -> (u128, u128) {
        (number >> self.right_bits, low_bits(number, self.right_bits))
    }

    fn round_function(&self, round: u128, half: u128) -> u128 {
        let half_bytes = self.right_bits.div_ceil(8);
        let output_bytes = 4 * half_bytes.div_ceil(4) + 4;

        let block = round << (8 * half_bytes) | half;
        let mac = aes(self.cipher, self.prefix ^ block);
        mac >> (128 - 8 * output_bytes)
    }

    /// Cuts a number to the width of the half that this round changes.
    fn cut_to_half(&self, round: u128, number: u128) -> u128 {
        let bits = if round.is_multiple_of(2) {
            self.left_bits
        } else {
            self.right_bits
        };
        low_bits(number, bits)
    }
}

fn low_bits(number: u128, count: u32) -> u128 {
    number & ((1 << count) - 1)
}

fn aes(cipher: &Aes256, input: u128) -> u128 {
    let mut block = Array::from(input.to_be_bytes());
    cipher.encrypt_block(&mut block);
    u128::from_be_bytes(block.into())
}

#[cfg(test)]
mod tests {
    use aes::cipher::KeyInit;
    use cassmask_model::testing::seeded;
    use fpe::ff1::{FF1, FlexibleNumeralString};
    use proptest::prelude::*;

    use super::*;

    fn encrypt_independently(key: &[u8; 32], tweak: u128, bits: u32, number: u128) -> u128 {
        let numerals: Vec<u16> = (0..bits)
            .rev()
            .map(|bit| (number >> bit & 1) as u16)
            .collect();
        let numerals = FlexibleNumeralString::from(numerals);

        let reference = FF1::<Aes256>::new(key, 2).unwrap();
        let encrypted = reference.encrypt(&tweak.to_be_bytes(), &numerals).unwrap();

        Vec::from(encrypted)
            .into_iter()
            .fold(0, |number, bit| number << 1 | u128::from(bit))
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn agrees_with_an_independent_ff1(
            key: [u8; 32],
            tweak: u128,
            bits in 20u32..=128,
            number: u128,
        ) {
            let number = number >> (128 - bits);
            let expected = encrypt_independently(&key, tweak, bits, number);

            let cipher = Aes256::new(&Array::from(key));
            let ours = Ff1::new(&cipher, bits, tweak);

            prop_assert_eq!(ours.encrypt(number), expected);
            prop_assert_eq!(ours.decrypt(expected), number);
        }
    }
}
