//! One cluster's recorded changes, blocks and settings.
//!
//! A record is first noted in memory, where it counts at once, and reaches the disk with the next `save`. So a disk
//! that is slow holds no answer up, and one that is full keeps no block from being made or lifted.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use cassmask_model::system::lock;
use cassmask_schemas::{
    Code,
    denylist::{Action, Change, Partition, Stage},
};
use tracing::error;

use crate::store::{
    ChangeRecord, DenylistEdits, Store, StoreError, block_name,
    change::{Block, ProbeCounts, RememberedSettings, SettingChange},
};

/// A change that has an id, with what is needed to write its row again.
#[derive(Clone)]
pub struct RecordedChange {
    pub id: u64,
    pub change: Change,
    /// The write time of the change's statement, so that a replay changes nothing.
    pub written: i64,
    /// The MBean writes the row, which then has no TTL, and a write time that we do not know.
    pub through_mbean: bool,
    /// The key was denied for longer already, so its block keeps its author and its reason.
    pub keeps_earlier_block: bool,
}

impl RecordedChange {
    /// Whether the change failed, although its row is or may be as it asked.
    pub fn is_incomplete(&self) -> bool {
        let code = self.change.error.as_ref().map(|error| error.code);
        code == Some(Code::Incomplete)
    }

    /// Whether the change failed before any node was probed, with a write that may still have taken effect.
    fn is_write_uncertain(&self) -> bool {
        self.is_incomplete() && self.change.nodes.is_empty()
    }
}

impl From<ChangeRecord> for RecordedChange {
    fn from(record: ChangeRecord) -> Self {
        Self {
            id: record.id,
            change: record.change.into(),
            written: record.written,
            through_mbean: record.through_mbean,
            keeps_earlier_block: record.keeps_earlier_block,
        }
    }
}

impl From<RecordedChange> for ChangeRecord {
    fn from(record: RecordedChange) -> Self {
        Self {
            id: record.id,
            change: record.change.into(),
            written: record.written,
            through_mbean: record.through_mbean,
            keeps_earlier_block: record.keeps_earlier_block,
        }
    }
}

pub struct ChangeLog {
    store: Arc<Store>,
    cluster: String,
    /// Every block that we made, by `block_name`.
    blocks: Mutex<BTreeMap<String, RecordedChange>>,
    unsaved: Mutex<DenylistEdits>,
    /// Why the last `save` failed, if it did.
    save_failure: Mutex<Option<String>>,
}

impl ChangeLog {
    pub fn open(store: Arc<Store>, cluster: &str) -> Result<Self, StoreError> {
        let mut blocks = BTreeMap::new();
        for block in store.blocks(cluster)? {
            let added = RecordedChange::from(block.added);
            blocks.insert(name_of(&added.change.partition), added);
        }

        Ok(Self {
            store,
            cluster: cluster.to_owned(),
            blocks: Mutex::new(blocks),
            unsaved: Mutex::default(),
            save_failure: Mutex::default(),
        })
    }

    /// Writes whatever has been noted. After a failure it stays noted, for the next try.
    pub fn save(&self) {
        let mut unsaved = lock(&self.unsaved);
        if unsaved.is_empty() {
            return;
        }

        let saved = self.store.save_denylist(&self.cluster, &unsaved);
        let mut failure = lock(&self.save_failure);
        match saved {
            Ok(()) => {
                *unsaved = DenylistEdits::default();
                *failure = None;
            }
            Err(error) => {
                if failure.is_none() {
                    error!(
                        "cannot save the denylist of cluster {}: {error}",
                        self.cluster
                    );
                }
                *failure = Some(error.to_string());
            }
        }
    }

    pub fn save_failure(&self) -> Option<String> {
        lock(&self.save_failure).clone()
    }
}

/// Changes to keys.
impl ChangeLog {
    /// An add leaves its block on record as soon as its row may be stored. A removal takes the block off once it is stored.
    pub fn note(&self, record: &RecordedChange) {
        let change = &record.change;
        let is_stored = change.stage == Stage::Stored;

        match change.action {
            Action::Add if is_stored || record.is_write_uncertain() => self.note_block(record),
            Action::Remove | Action::Expire if is_stored => self.forget_block(&change.partition),
            Action::Add | Action::Remove | Action::Expire => {}
        }
        lock(&self.unsaved)
            .changes
            .insert(record.id, record.clone().into());
    }

    pub fn change(&self, id: u64) -> Result<Option<RecordedChange>, StoreError> {
        let unsaved = lock(&self.unsaved).changes.get(&id).cloned();
        let record = match unsaved {
            Some(record) => Some(record),
            None => self.store.change(&self.cluster, id)?,
        };
        Ok(record.map(RecordedChange::from))
    }

    /// The newest change comes first.
    pub fn latest(&self, limit: usize) -> Result<Vec<RecordedChange>, StoreError> {
        let mut by_id = lock(&self.unsaved).changes.clone();
        for record in self.store.changes(&self.cluster, limit)? {
            by_id.entry(record.id).or_insert(record);
        }

        let newest_first = by_id.into_values().rev().take(limit);
        Ok(newest_first.map(RecordedChange::from).collect())
    }

    /// The changes that were under way when the disk was last written. The oldest comes first.
    pub fn pending(&self) -> Result<Vec<RecordedChange>, StoreError> {
        let records = self.store.pending_changes(&self.cluster)?;
        Ok(records.into_iter().map(RecordedChange::from).collect())
    }
}

/// Blocks. Each is the last add of its key, under the `change_id`, author and reason of the add that made the block.
impl ChangeLog {
    pub fn blocks(&self) -> Vec<RecordedChange> {
        lock(&self.blocks).values().cloned().collect()
    }

    pub fn timed_blocks(&self) -> Vec<RecordedChange> {
        let blocks = lock(&self.blocks);
        let timed = blocks.values().filter(|block| block.change.until.is_some());
        timed.cloned().collect()
    }

    pub fn block(&self, partition: &Partition) -> Option<RecordedChange> {
        lock(&self.blocks).get(&name_of(partition)).cloned()
    }

    pub fn forget_block(&self, partition: &Partition) {
        let name = name_of(partition);
        if lock(&self.blocks).remove(&name).is_some() {
            lock(&self.unsaved).blocks.insert(name, None);
        }
    }

    fn note_block(&self, add: &RecordedChange) {
        let mut block = add.clone();
        if add.keeps_earlier_block {
            // A row that someone else wrote stays theirs.
            let Some(earlier) = self.block(&add.change.partition) else {
                return;
            };
            block.change.change_id = earlier.change.change_id;
            block.change.author = earlier.change.author;
            block.change.reason = earlier.change.reason;
        }

        let name = name_of(&add.change.partition);
        lock(&self.blocks).insert(name.clone(), block.clone());

        let added = block.into();
        lock(&self.unsaved)
            .blocks
            .insert(name, Some(Block { added }));
    }
}

/// Settings and probes.
impl ChangeLog {
    pub fn note_setting_change(&self, change: &SettingChange) {
        lock(&self.unsaved)
            .setting_changes
            .insert(change.made_at, change.clone());
    }

    /// The newest change comes first.
    pub fn latest_setting_changes(&self, limit: usize) -> Result<Vec<SettingChange>, StoreError> {
        let mut by_time = lock(&self.unsaved).setting_changes.clone();
        for change in self.store.setting_changes(&self.cluster, limit)? {
            by_time.entry(change.made_at).or_insert(change);
        }

        Ok(by_time.into_values().rev().take(limit).collect())
    }

    pub fn note_settings(&self, settings: RememberedSettings) {
        lock(&self.unsaved).settings = Some(settings);
    }

    pub fn note_probes(&self, counts: ProbeCounts) {
        lock(&self.unsaved).probes.insert(counts.node, counts);
    }
}

fn name_of(partition: &Partition) -> String {
    block_name(&partition.name, &partition.hex)
}
