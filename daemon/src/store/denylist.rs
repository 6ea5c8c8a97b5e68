//! The records of denylist changes, and of the blocks that they leave.

use super::{
    change::{Action, Block, ChangeRecord, Partition, Stage},
    database::Store,
    error::StoreError,
    file::{Batch, padded},
};

const CHANGE: &str = "change";
/// A record of this kind holds a change's id.
const PENDING_CHANGE: &str = "pending change";
const BLOCK: &str = "block";

impl Store {
    pub fn save_change(&self, cluster: &str, record: &ChangeRecord) -> Result<(), StoreError> {
        let name = padded(record.id);

        let mut batch = Batch::default();
        batch.put((CHANGE, cluster, &name), record);
        if record.is_pending() {
            batch.put((PENDING_CHANGE, cluster, &name), &record.id);
        } else {
            batch.remove((PENDING_CHANGE, cluster, &name));
        }
        update_block(&mut batch, cluster, record);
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

    pub fn block(&self, cluster: &str, partition: &Partition) -> Result<Option<Block>, StoreError> {
        self.get((BLOCK, cluster, &block_name(partition)))
    }

    pub fn forget_block(&self, cluster: &str, partition: &Partition) -> Result<(), StoreError> {
        self.remove((BLOCK, cluster, &block_name(partition)))
    }
}

/// An add leaves its block on record as soon as its row may be stored. A removal takes the block off once it is stored.
fn update_block(batch: &mut Batch, cluster: &str, record: &ChangeRecord) {
    let change = &record.change;
    let name = block_name(&change.partition);
    let is_stored = change.stage == Stage::Stored;

    match change.action {
        Action::Add => {
            if is_stored || change.is_write_uncertain() {
                let added = record.clone();
                batch.put((BLOCK, cluster, &name), &Block { added });
            }
        }
        Action::Remove | Action::Expire => {
            if is_stored {
                batch.remove((BLOCK, cluster, &name));
            }
        }
    }
}

fn block_name(partition: &Partition) -> String {
    format!("{} {}", partition.name, partition.hex)
}

/// Removes a change that is no longer pending.
pub fn remove_change(batch: &mut Batch, cluster: &str, id: u64) {
    batch.remove((CHANGE, cluster, &padded(id)));
}
