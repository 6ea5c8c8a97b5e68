//! Reads and writes the denylist's records: changes, the blocks that they leave, settings and counts of probes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use uuid::Uuid;

use super::{
    change::{Block, ChangeRecord, ProbeCounts, RememberedSettings, SettingChange},
    database::Store,
    error::StoreError,
    file::{Batch, padded},
};

const CHANGE: &str = "change";
/// A record of this kind holds a change's id.
const PENDING_CHANGE: &str = "pending change";
const BLOCK: &str = "block";
const SETTING_CHANGE: &str = "setting change";
const SETTINGS: &str = "denylist settings";
const PROBES: &str = "refused probes";

/// Records of one cluster that reach the disk together.
#[derive(Default)]
pub struct DenylistEdits {
    pub changes: BTreeMap<u64, ChangeRecord>,
    /// By `block_name`. None removes the block.
    pub blocks: BTreeMap<String, Option<Block>>,
    pub setting_changes: BTreeMap<Timestamp, SettingChange>,
    pub settings: Option<RememberedSettings>,
    pub probes: BTreeMap<Uuid, ProbeCounts>,
}

impl DenylistEdits {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
            && self.blocks.is_empty()
            && self.setting_changes.is_empty()
            && self.settings.is_none()
            && self.probes.is_empty()
    }
}

impl Store {
    pub fn save_denylist(&self, cluster: &str, edits: &DenylistEdits) -> Result<(), StoreError> {
        let mut batch = Batch::default();

        for record in edits.changes.values() {
            put_change(&mut batch, cluster, record);
        }
        for (name, block) in &edits.blocks {
            match block {
                Some(block) => batch.put((BLOCK, cluster, name), block),
                None => batch.remove((BLOCK, cluster, name)),
            }
        }
        for change in edits.setting_changes.values() {
            let name = setting_change_name(change);
            batch.put((SETTING_CHANGE, cluster, &name), change);
        }
        if let Some(settings) = &edits.settings {
            batch.put((SETTINGS, cluster, ""), settings);
        }
        for counts in edits.probes.values() {
            batch.put((PROBES, cluster, &counts.node.to_string()), counts);
        }

        self.commit(&batch)
    }

    pub fn change(&self, cluster: &str, id: u64) -> Result<Option<ChangeRecord>, StoreError> {
        self.get((CHANGE, cluster, &padded(id)))
    }

    /// The newest change comes first.
    pub fn changes(&self, cluster: &str, limit: usize) -> Result<Vec<ChangeRecord>, StoreError> {
        self.list(CHANGE, cluster, None, limit)
    }

    /// The oldest change comes first.
    pub fn pending_changes(&self, cluster: &str) -> Result<Vec<ChangeRecord>, StoreError> {
        let ids: Vec<u64> = self.list(PENDING_CHANGE, cluster, None, usize::MAX)?;
        ids.into_iter()
            .rev()
            .filter_map(|id| self.change(cluster, id).transpose())
            .collect()
    }

    pub fn blocks(&self, cluster: &str) -> Result<Vec<Block>, StoreError> {
        self.list(BLOCK, cluster, None, usize::MAX)
    }

    /// The newest change comes first.
    pub fn setting_changes(
        &self,
        cluster: &str,
        limit: usize,
    ) -> Result<Vec<SettingChange>, StoreError> {
        self.list(SETTING_CHANGE, cluster, None, limit)
    }

    pub fn remembered_settings(&self, cluster: &str) -> Result<RememberedSettings, StoreError> {
        Ok(self.get((SETTINGS, cluster, ""))?.unwrap_or_default())
    }

    pub fn probe_counts(&self, cluster: &str) -> Result<Vec<ProbeCounts>, StoreError> {
        self.list(PROBES, cluster, None, usize::MAX)
    }
}

fn put_change(batch: &mut Batch, cluster: &str, record: &ChangeRecord) {
    let name = padded(record.id);

    batch.put((CHANGE, cluster, &name), record);
    if record.is_pending() {
        batch.put((PENDING_CHANGE, cluster, &name), &record.id);
    } else {
        batch.remove((PENDING_CHANGE, cluster, &name));
    }
}

/// `table` is `keyspace.table`, quoted as CQL needs, and `hex` is the key.
pub fn block_name(table: &str, hex: &str) -> String {
    format!("{table} {hex}")
}

fn setting_change_name(change: &SettingChange) -> String {
    padded(change.made_at.as_nanosecond() as u64)
}

/// Removes a change that is no longer pending.
pub fn remove_change(batch: &mut Batch, cluster: &str, id: u64) {
    batch.remove((CHANGE, cluster, &padded(id)));
}

pub fn remove_setting_change(batch: &mut Batch, cluster: &str, change: &SettingChange) {
    batch.remove((SETTING_CHANGE, cluster, &setting_change_name(change)));
}
