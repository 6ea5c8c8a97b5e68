//! NIST's format-preserving cipher FF1, over the bits of a machine integer.

use aes::cipher::{Array, BlockCipherEncBackend, consts::U16};

const ROUNDS: u128 = 10;
const TWEAK_BYTES: u128 = 16;
/// How the standard's block P starts for radix 2 and ten rounds. The last byte is for the left
/// half's width.
const HEADER_START: u64 = 0x0102_0100_0002_0a00;

/// FF1 with radix 2 and a 16-byte tweak, for 2 to 128 bits.
///
/// Its functions are inlined, since only their caller is compiled with the processor's AES.
pub struct Ff1<'a, Aes> {
    cipher: &'a Aes,
    /// The CBC-MAC of the two blocks that every round starts with.
    prefix: u128,
    left_bits: u32,
    right_bits: u32,
}

impl<'a, Aes: BlockCipherEncBackend<BlockSize = U16>> Ff1<'a, Aes> {
    #[inline(always)]
    pub fn new(cipher: &'a Aes, bits: u32, tweak: u128) -> Self {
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

    #[inline(always)]
    pub fn encrypt(&self, number: u128) -> u128 {
        let (mut left, mut right) = self.split(number);
        for round in 0..ROUNDS {
            let sum = left.wrapping_add(self.round_function(round, right));
            left = right;
            right = self.cut_to_half(round, sum);
        }
        self.join(left, right)
    }

    #[inline(always)]
    pub fn decrypt(&self, number: u128) -> u128 {
        let (mut left, mut right) = self.split(number);
        for round in (0..ROUNDS).rev() {
            let difference = right.wrapping_sub(self.round_function(round, left));
            right = left;
            left = self.cut_to_half(round, difference);
        }
        self.join(left, right)
    }

    fn split(&self, number: u128) -> (u64, u64) {
        let left = (number >> self.right_bits) as u64;
        (left, low_bits(number as u64, self.right_bits))
    }

    fn join(&self, left: u64, right: u64) -> u128 {
        u128::from(left) << self.right_bits | u128::from(right)
    }

    /// The low 64 bits of the standard's number y, which are all that a half can use.
    #[inline(always)]
    fn round_function(&self, round: u128, half: u64) -> u64 {
        let half_bytes = self.right_bits.div_ceil(8);
        let block = self.prefix ^ round << (8 * half_bytes) ^ u128::from(half);

        let mac = aes(self.cipher, block);

        // y is the MAC's first 8 bytes for a half of up to 4 bytes, and else its first 12.
        if half_bytes <= 4 {
            (mac >> 64) as u64
        } else {
            (mac >> 32) as u64
        }
    }

    /// Cuts a number to the width of the half that this round changes.
    fn cut_to_half(&self, round: u128, number: u64) -> u64 {
        let bits = if round.is_multiple_of(2) {
            self.left_bits
        } else {
            self.right_bits
        };
        low_bits(number, bits)
    }
}

fn low_bits(number: u64, count: u32) -> u64 {
    number & (u64::MAX >> (u64::BITS - count))
}

#[inline(always)]
fn aes(cipher: &impl BlockCipherEncBackend<BlockSize = U16>, input: u128) -> u128 {
    let mut block = Array::from(input.to_be_bytes());
    cipher.encrypt_block((&mut block).into());
    u128::from_be_bytes(block.into())
}

#[cfg(test)]
mod tests {
    use aes::{
        Aes256,
        cipher::{BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser, KeyInit},
    };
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

    struct Case {
        bits: u32,
        tweak: u128,
        number: u128,
        expected: u128,
    }

    impl BlockSizeUser for Case {
        type BlockSize = U16;
    }

    impl BlockCipherEncClosure for Case {
        fn call<Aes: BlockCipherEncBackend<BlockSize = U16>>(self, cipher: &Aes) {
            let ours = Ff1::new(cipher, self.bits, self.tweak);
            assert_eq!(ours.encrypt(self.number), self.expected);
            assert_eq!(ours.decrypt(self.expected), self.number);
        }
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
            cipher.encrypt_with_backend(Case { bits, tweak, number, expected });
        }
    }
}
