//! The keys that some node may have wrong, which audits probe until every node agrees with the list.

use std::{collections::BTreeSet, sync::Mutex};

use cassmask_model::{cql::TableName, system::lock};
use cassmask_schemas::denylist::Partition;

use super::{
    partition::{key_of, table_of},
    snapshot::Snapshot,
};

/// A node loads a table's keys whole, so a few of them show whether it has.
const DIFFERENCES_PER_TABLE: usize = 16;

pub type DoubtedKeys = BTreeSet<(TableName, Vec<u8>)>;

pub struct Doubts {
    keys: Mutex<DoubtedKeys>,
}

impl Doubts {
    pub fn about<'a>(partitions: impl Iterator<Item = &'a Partition>) -> Self {
        let mut keys = DoubtedKeys::new();
        for partition in partitions {
            if let Ok(key) = hex::decode(&partition.hex) {
                keys.insert((table_of(partition), key));
            }
        }
        Self {
            keys: Mutex::new(keys),
        }
    }

    pub fn add(&self, partition: &Partition) {
        lock(&self.keys).insert((table_of(partition), key_of(partition)));
    }

    /// Adds some of the keys that one snapshot denies and the other does not.
    pub fn add_differences(&self, before: &Snapshot, after: &Snapshot) {
        let mut doubted = lock(&self.keys);
        for (one, other) in [(before, after), (after, before)] {
            for (table, keys) in &one.tables {
                let differing = keys
                    .listed
                    .iter()
                    .filter(|key| one.denies(table, key) != other.denies(table, key));
                for key in differing.take(DIFFERENCES_PER_TABLE) {
                    doubted.insert((table.clone(), key.clone()));
                }
            }
        }
    }

    pub fn current(&self) -> DoubtedKeys {
        lock(&self.keys).clone()
    }

    pub fn remove(&self, settled: &DoubtedKeys) {
        lock(&self.keys).retain(|doubt| !settled.contains(doubt));
    }
}
