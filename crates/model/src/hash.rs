//! Hashes of rows and keys.

/// The expiry of a mark that may be missing at any time.
pub const OPTIONAL: u32 = 0;

/// 96 bits of hash above an expiry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowHash(pub u128);

impl RowHash {
    pub fn new(hash: u128, expires: u32) -> Self {
        Self(hash << 32 | u128::from(expires))
    }

    pub fn optional(hash: u128) -> Self {
        Self::new(hash, OPTIONAL)
    }

    pub fn hash(self) -> u128 {
        self.0 >> 32
    }

    pub fn expires(self) -> u32 {
        self.0 as u32
    }
}

/// Tells rows apart, several times as fast as `hash`. It hides nothing, so only checksums of masked rows are stored.
pub fn checksum(salt: &[u8; 32], bytes: &[u8]) -> u128 {
    xxhash_rust::xxh3::xxh3_128_with_seed(
        bytes,
        salt.first_chunk()
            .map_or(0, |seed| u64::from_be_bytes(*seed)),
    )
}

pub fn hash(key: &[u8; 32], bytes: &[u8]) -> u128 {
    let mut first = [0; 16];
    first.copy_from_slice(&blake3::keyed_hash(key, bytes).as_bytes()[..16]);
    u128::from_be_bytes(first)
}

/// How many of these sorted marks repeat the one before.
pub fn count_repeats(marks: impl Iterator<Item = RowHash>) -> usize {
    let mut last = None;
    marks
        .filter(|mark| last.replace(mark.hash()) == Some(mark.hash()))
        .count()
}
