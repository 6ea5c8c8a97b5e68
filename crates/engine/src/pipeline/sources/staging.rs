//! Staged rows as a source. Each split is one block.

use std::{fmt::Display, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use cassmask_cassandra::cql::{Retry, staging::Staging};
use cassmask_model::{
    cql::TableSchema,
    row::{Layout, Scanned},
};

use super::source::{Chunk, RowForm, Source, Split, SplitReader, TakeRow};
use crate::{
    failure::{During, Failure},
    pipeline::{
        block::Unpacker,
        envelope::{self, BlockKey, BlockName},
    },
};

pub struct StagingSource {
    pub staging: Staging,
    /// The blocks' numbers. There is at least one.
    pub blocks: Vec<u64>,
    pub key: Option<BlockKey>,
}

impl StagingSource {
    fn share_of_each_block(&self) -> u64 {
        u64::MAX / self.blocks.len() as u64
    }
}

impl Source for StagingSource {
    fn splits(&self) -> Vec<Split> {
        let split_of = |number| Split {
            name: format!("block {number}"),
            share: self.share_of_each_block(),
        };
        self.blocks.iter().map(split_of).collect()
    }

    fn row_form(&self) -> RowForm {
        RowForm::Complete
    }

    fn reader(&self, index: usize, schema: &Arc<TableSchema>) -> Option<Box<dyn SplitReader + '_>> {
        Some(Box::new(BlockReader {
            source: self,
            schema: schema.clone(),
            unread: Some(*self.blocks.get(index)?),
        }))
    }
}

struct BlockReader<'a> {
    source: &'a StagingSource,
    schema: Arc<TableSchema>,
    /// The block's number, until it has been read.
    unread: Option<u64>,
}

#[async_trait]
impl SplitReader for BlockReader<'_> {
    async fn next(&mut self, retry: &Retry) -> Result<Option<Box<dyn Chunk>>, Failure> {
        let Some(number) = self.unread.take() else {
            return Ok(None);
        };

        let name = &self.schema.name;
        let found = self.source.staging.get(&name.table, number, retry).await;
        let Some(bytes) = found.during("read the staged rows of", name)? else {
            return Err(unusable(&self.schema, number, "it is missing"));
        };

        Ok(Some(Box::new(StagedBlock {
            schema: self.schema.clone(),
            number,
            bytes,
            key: self.source.key,
            share: self.source.share_of_each_block(),
        })))
    }
}

struct StagedBlock {
    schema: Arc<TableSchema>,
    number: u64,
    bytes: Bytes,
    key: Option<BlockKey>,
    share: u64,
}

impl StagedBlock {
    fn open(&self) -> Result<Bytes, Failure> {
        let name = BlockName {
            table: &self.schema.name.table,
            number: self.number,
        };
        envelope::open(&self.bytes, name, self.key.as_ref())
            .map_err(|error| unusable(&self.schema, self.number, error))
    }
}

impl Chunk for StagedBlock {
    fn decode(&self, layout: &Layout, take: &mut TakeRow<'_>) -> Result<u64, Failure> {
        let contents = self.open()?;
        for row in Unpacker::new(&contents, layout, self.schema.columns.len()) {
            let row = row.map_err(|error| unusable(&self.schema, self.number, error))?;
            take(Scanned { row, selected: 0 })?;
        }
        Ok(self.share)
    }

    /// The block's checksum is proof enough.
    fn check(&self, _: &Layout) -> Result<(), Failure> {
        self.open()?;
        Ok(())
    }
}

fn unusable(schema: &TableSchema, number: u64, reason: impl Display) -> Failure {
    let table = &schema.name;
    Failure::permanent(
        format!("staged block {number} of {table} cannot be used: {reason}"),
        "if a node lost data, repair the keyspace and try again",
    )
}
