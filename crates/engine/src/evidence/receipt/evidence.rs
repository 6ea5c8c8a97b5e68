//! The hashes by which a receipt knows its masked rows, and what a scan finds of them.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use crate::evidence::digest::Sum;

const MAX_LISTED: usize = 1000;
const MAX_KEYS: usize = 100;
/// Among fewer keys than this, one that the original had too shows that their range is small.
const FEW_KEYS: usize = 16;

/// A row that only masking could have made: its expiry as `Expiry::to_stored` gives it, and its hash.
pub(super) type Witness = (u32, u64);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// Masking changed some row.
    pub changed: bool,
    /// The longest-lived witnesses.
    pub(super) witnesses: BTreeSet<Witness>,
    /// Hashes of some masked keys that the original table lacked. They stay when testers rewrite every other cell.
    pub(super) keys: BTreeSet<u64>,
    /// A row is unvouched if its masked columns expire without bearing the run's write time. All such rows are summed,
    /// and some are listed.
    unvouched_sum: Sum,
    pub(super) unvouched: BTreeSet<u64>,
}

impl Evidence {
    pub(super) fn add_witness(&mut self, witness: Witness) {
        keep_highest(&mut self.witnesses, witness, MAX_LISTED);
    }

    pub(super) fn add_key(&mut self, hash: u64) {
        keep_highest(&mut self.keys, hash, MAX_KEYS);
    }

    pub(super) fn add_unvouched(&mut self, hash: u64) {
        self.unvouched_sum.add(hash.into());
        keep_highest(&mut self.unvouched, hash, MAX_LISTED);
    }

    pub fn merge(&mut self, other: Self) {
        self.changed |= other.changed;
        for witness in other.witnesses {
            self.add_witness(witness);
        }
        for hash in other.keys {
            self.add_key(hash);
        }

        self.unvouched_sum.merge(other.unvouched_sum);
        for hash in other.unvouched {
            keep_highest(&mut self.unvouched, hash, MAX_LISTED);
        }
    }

    /// A run that found the table empty keeps the earlier run's rows, since those may yet be put back.
    pub fn inherit_rows(&mut self, earlier: &Self) {
        self.witnesses.clone_from(&earlier.witnesses);
        self.keys.clone_from(&earlier.keys);
    }

    /// Drops the witnesses and keys that the original table had as well.
    pub fn discount(&mut self, original: &Survey) {
        self.witnesses
            .retain(|(_, hash)| !original.witnesses.contains(hash));

        // Where real keys fill most of the mask's range, as serial numbers do, tomorrow's may fill the rest.
        let shares_one_of_few = self.keys.len() < FEW_KEYS && !original.keys.is_empty();
        if shares_one_of_few || self.has_most_keys_in(original) {
            self.forget_keys();
        }
        self.keys.retain(|hash| !original.keys.contains(hash));
    }

    /// Keys that were not compared with the original's are no evidence.
    pub fn forget_keys(&mut self) {
        self.keys.clear();
    }

    /// A few keys may be in any table by chance.
    pub(super) fn has_most_keys_in(&self, survey: &Survey) -> bool {
        2 * survey.keys.len() > self.keys.len()
    }

    /// Whether every unvouched row that was found is one that the run wrote.
    pub(super) fn vouches_for(&self, survey: &Survey) -> bool {
        !survey.has_unlisted || survey.unvouched_sum == self.unvouched_sum
    }
}

/// Adds an item to a set that keeps only its `most` highest.
pub(super) fn keep_highest<T: Ord>(set: &mut BTreeSet<T>, item: T, most: usize) {
    if set.len() < most || set.first().is_some_and(|lowest| item > *lowest) {
        set.insert(item);
    }
    if set.len() > most {
        set.pop_first();
    }
}

/// What a scan found of a receipt's evidence.
#[derive(Debug, Clone, Default)]
pub struct Survey {
    pub(super) witnesses: HashSet<u64>,
    pub(super) keys: HashSet<u64>,
    /// Some cell bears the write time of the run, or of an earlier one.
    pub(super) stamped: bool,
    pub(super) unvouched_sum: Sum,
    /// Some unvouched row is not among those that the evidence lists.
    pub(super) has_unlisted: bool,
}

impl Survey {
    pub fn merge(&mut self, other: Self) {
        self.witnesses.extend(other.witnesses);
        self.keys.extend(other.keys);
        self.stamped |= other.stamped;
        self.unvouched_sum.merge(other.unvouched_sum);
        self.has_unlisted |= other.has_unlisted;
    }
}
