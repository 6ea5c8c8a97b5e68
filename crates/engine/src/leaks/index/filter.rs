//! A Bloom filter that keeps all bits of a hash in one word, so that a lookup is one read of memory.

use cassmask_rules::leaks::KeyedHash;

/// With 16 bits for each hash, about 1 lookup in 200 passes the filter in vain.
const HASHES_PER_WORD: u64 = 4;
/// 64 MiB. With more hashes than fit, lookups get slower and stay right.
const MAX_WORDS: u64 = 8 << 20;
const BITS_PER_HASH: u32 = 5;

pub struct Filter {
    words: Vec<u64>,
}

/// Which of `slots` equal ranges the hash is in. Hashes in order fill the slots in order.
pub fn slot_of(hash: KeyedHash, slots: usize) -> usize {
    ((u128::from(hash.high) * slots as u128) >> 64) as usize
}

fn bits_of(hash: KeyedHash) -> u64 {
    (0..BITS_PER_HASH).fold(0, |bits, index| bits | 1 << (hash.low >> (6 * index) & 63))
}

/// `word` is the filter's word for the hash.
pub fn may_be_in(hash: KeyedHash, word: u64) -> bool {
    let bits = bits_of(hash);
    word & bits == bits
}

impl Filter {
    pub fn for_hashes(count: u64) -> Self {
        let words = (count / HASHES_PER_WORD).clamp(1, MAX_WORDS);
        Self {
            words: vec![0; words as usize],
        }
    }

    pub fn insert(&mut self, hash: KeyedHash) {
        let slot = slot_of(hash, self.words.len());
        self.words[slot] |= bits_of(hash);
    }

    pub fn may_contain(&self, hash: KeyedHash) -> bool {
        may_be_in(hash, self.words[slot_of(hash, self.words.len())])
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }
}
