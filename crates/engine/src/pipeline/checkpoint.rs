//! Records each split that a pass has staged, so that a later attempt need not read it again.
//!
//! A checkpoint is a block in the staging table itself, written after the blocks that it names.
//! Nothing is flushed for it. A node may therefore lose a block and keep its checkpoint, so a
//! checkpoint counts only if all of its blocks can still be read.

use std::{mem, sync::Mutex};

use bytes::Bytes;
use cassmask_cassandra::cql::{Retry, staging::Staging};
use cassmask_model::{cql::TableName, row::Cell, system::lock};
use cassmask_rules::plan::Masker;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::{
    block::Unpacker,
    envelope::{self, BlockKey, BlockName},
    sorter::scratch_failure,
    sources::Split,
    totals::Totals,
    worker::Shared,
};
use crate::failure::{During, Failure};

/// It is part of each checkpoint's name, so a checkpoint of another format is simply not found.
const VERSION: u32 = 1;

/// All that a pass keeps of a finished split. Whatever `Totals` serialises is stored here, and
/// `Totals::merge` adds it to that of the other splits.
#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    /// The numbers of the split's blocks, in the order of their rows.
    pub blocks: Vec<u64>,
    pub totals: Totals,
}

#[derive(Clone, Copy)]
pub struct CheckpointSettings {
    pub checkpoint_key: BlockKey,
    pub block_key: BlockKey,
    /// The largest block that the nodes are sure to take.
    pub block_bytes: usize,
    /// An earlier attempt may have left checkpoints.
    pub is_resumed: bool,
}

/// The checkpoints of one table.
pub struct Checkpoints {
    staging: Staging,
    table: TableName,
    /// What they are stored under. Other splits give another name, since those could overlap.
    stored_as: String,
    settings: CheckpointSettings,
    /// The blocks of the splits that are finished so far.
    blocks: Mutex<Vec<u64>>,
}

impl Checkpoints {
    pub fn new(
        staging: Staging,
        table: &TableName,
        splits: &[Split],
        settings: CheckpointSettings,
    ) -> Self {
        let names: Vec<&str> = splits.iter().map(|split| split.name.as_str()).collect();
        let hash = blake3::hash(names.join("\n").as_bytes()).to_hex();

        Self {
            staging,
            table: table.clone(),
            stored_as: format!("{} checkpoints {VERSION} {hash}", table.table),
            settings,
            blocks: Mutex::default(),
        }
    }

    /// After the pass: the numbers of the blocks that hold the table's rows, in order.
    pub fn take_blocks(&self) -> Vec<u64> {
        let mut blocks = mem::take(&mut *lock(&self.blocks));
        blocks.sort_unstable();
        blocks
    }

    /// A split that has no rows, or too large a checkpoint, is left to be read again.
    pub(super) async fn save(
        &self,
        index: usize,
        checkpoint: &Checkpoint,
        retry: &Retry,
    ) -> Result<(), Failure> {
        lock(&self.blocks).extend(&checkpoint.blocks);
        if checkpoint.totals.rows == 0 {
            return Ok(());
        }

        let name = self.name_of(index);
        let key = Some(&self.settings.checkpoint_key);
        let block = serde_json::to_vec(checkpoint)
            .ok()
            .and_then(|json| envelope::seal(json, name, key).ok())
            .filter(|block| block.len() <= self.settings.block_bytes);
        let Some(block) = block else {
            return Ok(());
        };

        let put = self.staging.put(name.table, name.number, &block, retry);
        put.await.during("stage the rows of", &self.table)
    }

    /// The totals of a split that an earlier attempt has finished, if its blocks are all there.
    pub(super) async fn restore(
        &self,
        index: usize,
        shared: &Shared,
        retry: &Retry,
    ) -> Result<Option<Totals>, Failure> {
        if !self.settings.is_resumed {
            return Ok(None);
        }

        let key = &self.settings.checkpoint_key;
        let json = self.read(self.name_of(index), key, retry).await?;
        let parsed = json.and_then(|json| serde_json::from_slice(&json).ok());
        let Some(Checkpoint { blocks, totals }) = parsed else {
            return Ok(None);
        };

        for number in &blocks {
            if self.read_rows(*number, retry).await?.is_none() {
                return Ok(None);
            }
        }
        self.restore_key_hashes(&blocks, shared, retry).await?;

        lock(&self.blocks).extend(blocks);
        Ok(Some(totals))
    }

    /// A masked key of this split may collide with one of any other, so the pass needs them all.
    async fn restore_key_hashes(
        &self,
        blocks: &[u64],
        shared: &Shared,
        retry: &Retry,
    ) -> Result<(), Failure> {
        let masking = shared.masking.as_ref();
        let Some(masking) = masking.filter(|masking| masking.plan.masks_key()) else {
            return Ok(());
        };
        let layout = &shared.layout;
        let mut masker = Masker::new(masking.plan.clone(), masking.written);
        let mut open_partition: Vec<Cell> = Vec::new();

        for number in blocks {
            let packed = self.read_rows(*number, retry).await?;
            let packed = packed.ok_or_else(|| self.lost_block())?;

            block_in_place(|| {
                for row in Unpacker::new(&packed, layout, shared.schema.columns.len()) {
                    let row = row.map_err(|_| self.lost_block())?;
                    let partition = &row.cells[layout.partition.clone()];
                    masker.hash_key(&row, partition != open_partition);

                    // A static row is the last of its partition.
                    open_partition.clear();
                    if !row.is_static() {
                        open_partition.extend_from_slice(partition);
                    }
                }
                let added = lock(&shared.key_hashes).add(&mut masker.key_marks);
                added.map_err(scratch_failure)
            })?;
        }
        Ok(())
    }

    fn name_of(&self, index: usize) -> BlockName<'_> {
        BlockName {
            table: &self.stored_as,
            number: index as u64,
        }
    }

    async fn read_rows(&self, number: u64, retry: &Retry) -> Result<Option<Bytes>, Failure> {
        let table = &self.table.table;
        let name = BlockName { table, number };
        self.read(name, &self.settings.block_key, retry).await
    }

    /// None if the block is missing or damaged.
    async fn read(
        &self,
        name: BlockName<'_>,
        key: &BlockKey,
        retry: &Retry,
    ) -> Result<Option<Bytes>, Failure> {
        let found = self.staging.get(name.table, name.number, retry).await;
        let block = found.during("read the staged rows of", &self.table)?;
        Ok(block.and_then(|block| envelope::open(&block, name, Some(key)).ok()))
    }

    fn lost_block(&self) -> Failure {
        let message = format!("the cluster has lost staged rows of {}", self.table);
        Failure::transient(message, "a node has crashed; run the job again")
    }
}
