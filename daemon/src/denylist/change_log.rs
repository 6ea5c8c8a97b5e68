//! One cluster's recorded changes and blocks, read from and written to the store.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use cassmask_model::system::lock;
use cassmask_schemas::{
    Error,
    denylist::{Change, Partition},
};

use crate::store::{ChangeRecord, Store, StoreError};

/// A change that has an id, with what is needed to write its row again.
pub struct RecordedChange {
    pub id: u64,
    pub change: Change,
    /// The write time of the change's statement, so that a replay changes nothing.
    pub written: i64,
    /// The MBean writes the row, which then has no TTL, and a write time that we do not know.
    pub through_mbean: bool,
}

impl From<ChangeRecord> for RecordedChange {
    fn from(record: ChangeRecord) -> Self {
        Self {
            id: record.id,
            change: record.change.into(),
            written: record.written,
            through_mbean: record.through_mbean,
        }
    }
}

pub struct ChangeLog {
    store: Arc<Store>,
    cluster: String,
    /// How changes ended while the disk failed, by their ids. None is a success.
    unsaved: Mutex<HashMap<u64, Option<Error>>>,
}

impl ChangeLog {
    pub fn new(store: Arc<Store>, cluster: &str) -> Self {
        Self {
            store,
            cluster: cluster.to_owned(),
            unsaved: Mutex::default(),
        }
    }

    pub fn save(&self, record: &RecordedChange) -> Result<(), StoreError> {
        let stored = ChangeRecord {
            id: record.id,
            change: record.change.clone().into(),
            written: record.written,
            through_mbean: record.through_mbean,
        };
        self.store.save_change(&self.cluster, &stored)
    }

    /// Keeps the outcome of a change that could not be saved, so that `error_of` still knows it.
    pub fn remember_unsaved(&self, record: &RecordedChange) {
        lock(&self.unsaved).insert(record.id, record.change.error.clone());
    }

    pub fn error_of(&self, id: u64) -> Result<Option<Error>, StoreError> {
        if let Some(error) = lock(&self.unsaved).get(&id) {
            return Ok(error.clone());
        }

        let record = self.store.change(&self.cluster, id)?;
        let failure = record.and_then(|record| record.change.error);
        Ok(failure.map(Error::from))
    }

    /// The newest change comes first.
    pub fn latest(&self, limit: usize) -> Result<Vec<RecordedChange>, StoreError> {
        let records = self.store.changes(&self.cluster, limit)?;
        Ok(records.into_iter().map(RecordedChange::from).collect())
    }

    /// The oldest change comes first.
    pub fn pending(&self) -> Result<Vec<RecordedChange>, StoreError> {
        let records = self.store.pending_changes(&self.cluster)?;
        Ok(records.into_iter().map(RecordedChange::from).collect())
    }

    /// Every block that we made, as the add that made it.
    pub fn blocks(&self) -> Result<Vec<RecordedChange>, StoreError> {
        let blocks = self.store.blocks(&self.cluster)?;
        Ok(blocks.into_iter().map(|block| block.added.into()).collect())
    }

    pub fn block(&self, partition: &Partition) -> Result<Option<RecordedChange>, StoreError> {
        let block = self.store.block(&self.cluster, &partition.clone().into())?;
        Ok(block.map(|block| block.added.into()))
    }

    pub fn forget_block(&self, partition: &Partition) -> Result<(), StoreError> {
        self.store
            .forget_block(&self.cluster, &partition.clone().into())
    }
}
