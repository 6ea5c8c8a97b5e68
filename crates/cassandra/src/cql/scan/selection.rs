//! Which rows of a token range the filters select.

use cassmask_model::{hash, vint};

/// For each filter, the sorted hashes of the primary keys that it selects. That takes 8 bytes a row.
#[derive(Default)]
pub(super) struct Selection(Vec<Vec<u64>>);

impl Selection {
    /// The server may have returned the keys in any order.
    pub fn add_filter(&mut self, mut key_hashes: Vec<u64>) {
        key_hashes.sort_unstable();
        self.0.push(key_hashes);
    }

    /// Bit n is set if the nth filter selects the key.
    pub fn filters_of(&self, key_hash: u64) -> u64 {
        let mut bits = 0;
        for (filter, key_hashes) in self.0.iter().enumerate() {
            if key_hashes.binary_search(&key_hash).is_ok() {
                bits |= 1 << filter;
            }
        }
        bits
    }
}

/// A static row's clustering cells are null, and are left out.
pub(super) fn key_hash<'a>(key: impl Iterator<Item = Option<&'a [u8]>>) -> u64 {
    let mut bytes = Vec::new();
    for cell in key.flatten() {
        vint::put_bytes(&mut bytes, cell);
    }
    hash::checksum(&[0; 32], &bytes) as u64
}
