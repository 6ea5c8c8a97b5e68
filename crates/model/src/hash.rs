//! Hashes of rows and keys.

use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::row::Expiry;

/// For how long a later reading of a table must still have what was hashed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Required {
    /// The data may be missing at any time.
    No,
    /// The data expires at this second.
    Until(u32),
    Always,
}

impl From<Expiry> for Required {
    fn from(expires: Expiry) -> Self {
        match expires {
            Expiry::At(second) => Self::Until(second),
            Expiry::Unknown | Expiry::Never => Self::Always,
        }
    }
}

/// 96 bits of a hash, and for how long the hashed data is required. Both are packed into one number that sorts by the
/// hash, since a pass keeps millions of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowHash(u128);

impl RowHash {
    pub const BYTES: usize = 16;

    #[inline]
    pub fn new(hash: u128, required: Required) -> Self {
        let low_bits = match required {
            Required::No => 0,
            Required::Until(second) => second,
            Required::Always => u32::MAX,
        };
        Self((hash << u32::BITS) | u128::from(low_bits))
    }

    #[inline]
    pub fn hash(self) -> u128 {
        self.0 >> u32::BITS
    }

    #[inline]
    pub fn required(self) -> Required {
        match self.0 as u32 {
            0 => Required::No,
            u32::MAX => Required::Always,
            second => Required::Until(second),
        }
    }

    #[inline]
    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        self.0.to_be_bytes()
    }

    #[inline]
    pub fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        Self(u128::from_be_bytes(bytes))
    }
}

/// Tells rows apart, several times as fast as `hash`. A checksum hides nothing, so only those of masked rows are stored.
pub fn checksum(salt: &[u8; 32], bytes: &[u8]) -> u128 {
    let mut seed = [0; 8];
    seed.copy_from_slice(&salt[..8]);
    xxh3_128_with_seed(bytes, u64::from_be_bytes(seed))
}

/// A hash that gives nothing away to those who lack the key.
pub fn hash(key: &[u8; 32], bytes: &[u8]) -> u128 {
    let mut first_half = [0; 16];
    first_half.copy_from_slice(&blake3::keyed_hash(key, bytes).as_bytes()[..16]);
    u128::from_be_bytes(first_half)
}

/// How many of these sorted hashes repeat the one before.
pub fn count_repeats(sorted: impl Iterator<Item = RowHash>) -> usize {
    let mut repeats = 0;
    let mut previous = None;
    for hash in sorted.map(RowHash::hash) {
        if previous == Some(hash) {
            repeats += 1;
        }
        previous = Some(hash);
    }
    repeats
}
