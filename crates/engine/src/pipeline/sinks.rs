//! Where the rows of a pass go: into staging, into a table, into files, or nowhere.
//!
//! A worker gathers the rows of one chunk in a `Collector`, off the I/O threads. The sink then writes its `Output`.

use std::{
    mem,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use cassmask_cassandra::cql::{
    Retry, Throttle,
    batch::{Batch, Batcher},
    staging::Staging,
    write::Writer,
};
use cassmask_model::{
    Code, Error,
    cql::TableName,
    row::{Layout, Row},
};

use super::{
    block::Packer,
    envelope::{self, BlockKey, BlockName},
    totals::Totals,
};
use crate::failure::{During, Failure};

pub enum Sink {
    Nowhere,
    Staging {
        staging: Box<Staging>,
        /// The number that the next block gets, whichever worker fills it.
        next_block: AtomicU64,
        block_bytes: usize,
        /// Without a key, the blocks are not encrypted.
        key: Option<BlockKey>,
    },
    Table {
        writer: Box<Writer>,
        throttle: Throttle,
    },
    Files(Arc<dyn SplitFiles>),
}

/// Files that hold the rows of each split apart, so that a finished split need not be read again. Its calls block.
pub trait SplitFiles: Send + Sync {
    /// The totals of a split that has been finished before.
    fn finished(&self, split: usize) -> Result<Option<Totals>, Failure>;

    fn begin(self: Arc<Self>, split: usize) -> Result<Box<dyn SplitWriter>, Failure>;
}

pub trait SplitWriter: Send {
    fn push(&mut self, row: &Row) -> Result<(), Failure>;

    /// Completes the files, and records that the split is finished.
    fn finish(self: Box<Self>, totals: &Totals) -> Result<(), Failure>;
}

/// What one worker is filling, over many chunks.
#[derive(Default)]
pub(super) struct OpenOutput {
    block: Packer,
    pub files: Option<Box<dyn SplitWriter>>,
}

impl Sink {
    pub(super) fn is_table(&self) -> bool {
        matches!(self, Self::Table { .. })
    }

    /// The number after that of the last block which was staged.
    pub(super) fn next_block(&self) -> u64 {
        match self {
            Self::Staging { next_block, .. } => next_block.load(Relaxed),
            Self::Nowhere | Self::Table { .. } | Self::Files(_) => 0,
        }
    }

    pub(super) fn collector<'a>(
        &'a self,
        table: &'a TableName,
        layout: &'a Layout,
        open: &'a mut OpenOutput,
    ) -> Collector<'a> {
        match self {
            Self::Nowhere => Collector::Nothing,
            Self::Staging {
                next_block,
                block_bytes,
                key,
                ..
            } => Collector::Blocks(BlockFiller {
                table,
                layout,
                next_block,
                block_bytes: *block_bytes,
                key: key.as_ref(),
                open_block: &mut open.block,
                full: Vec::new(),
            }),
            Self::Table { writer, .. } => Collector::Batches {
                table,
                batcher: writer.batcher(),
            },
            Self::Files(_) => match &mut open.files {
                Some(writer) => Collector::Files(writer.as_mut()),
                None => Collector::Nothing,
            },
        }
    }

    pub(super) async fn write(
        &self,
        table: &TableName,
        output: Output,
        retry: &Retry,
    ) -> Result<(), Failure> {
        match self {
            Self::Nowhere | Self::Files(_) => Ok(()),
            Self::Staging { staging, .. } => {
                for Block { number, bytes, .. } in output.blocks {
                    let put = staging.put(&table.table, number, &bytes, retry).await;
                    put.during("stage the rows of", table)?;
                }
                Ok(())
            }
            Self::Table { writer, throttle } => {
                let written = writer.write(output.batches, retry, throttle).await;
                written.during("write to", table)
            }
        }
    }
}

/// What is ready to be written: blocks for staging, or batches for a table.
#[derive(Default)]
pub(super) struct Output {
    blocks: Vec<Block>,
    batches: Vec<Batch>,
}

impl Output {
    /// The size of the staged rows before compression.
    pub fn staged_bytes(&self) -> u64 {
        let sizes = self.blocks.iter().map(|block| block.packed_size as u64);
        sizes.sum()
    }

    pub fn block_numbers(&self) -> impl Iterator<Item = u64> {
        self.blocks.iter().map(|block| block.number)
    }
}

struct Block {
    number: u64,
    bytes: Vec<u8>,
    packed_size: usize,
}

/// Puts rows into the form that the sink writes.
pub(super) enum Collector<'a> {
    Nothing,
    Blocks(BlockFiller<'a>),
    Batches {
        table: &'a TableName,
        batcher: Batcher<'a>,
    },
    Files(&'a mut dyn SplitWriter),
}

impl Collector<'_> {
    pub fn push(&mut self, row: &Row) -> Result<(), Failure> {
        match self {
            Self::Nothing => {}
            Self::Blocks(filler) => filler.push(row)?,
            Self::Batches { table, batcher } => batcher.push(row).during("write to", table)?,
            Self::Files(writer) => writer.push(row)?,
        }
        Ok(())
    }

    /// After the worker's last row, a block that is not full has to be written too.
    pub fn flush(&mut self) -> Result<(), Failure> {
        match self {
            Self::Blocks(filler) => filler.close_block(),
            Self::Nothing | Self::Batches { .. } | Self::Files(_) => Ok(()),
        }
    }

    pub fn into_output(self) -> Output {
        let mut output = Output::default();
        match self {
            Self::Nothing | Self::Files(_) => {}
            Self::Blocks(filler) => output.blocks = filler.full,
            Self::Batches { batcher, .. } => output.batches = batcher.finish(),
        }
        output
    }
}

pub(super) struct BlockFiller<'a> {
    table: &'a TableName,
    layout: &'a Layout,
    next_block: &'a AtomicU64,
    block_bytes: usize,
    key: Option<&'a BlockKey>,
    open_block: &'a mut Packer,
    full: Vec<Block>,
}

impl BlockFiller<'_> {
    fn push(&mut self, row: &Row) -> Result<(), Failure> {
        if self.open_block.size() + self.layout.weight(row) > self.block_bytes {
            self.close_block()?;
        }
        self.open_block.push(row);
        Ok(())
    }

    fn close_block(&mut self) -> Result<(), Failure> {
        if !self.open_block.has_rows() {
            return Ok(());
        }

        let number = self.next_block.fetch_add(1, Relaxed);
        let name = BlockName {
            table: &self.table.table,
            number,
        };
        let packed = mem::take(self.open_block).finish();
        let packed_size = packed.len();
        let bytes = envelope::seal(packed, name, self.key).map_err(|error| {
            let message = format!("cannot stage a block of {}: {error}", self.table);
            Error::new(Code::Internal, message)
        })?;

        self.full.push(Block {
            number,
            bytes,
            packed_size,
        });
        Ok(())
    }
}
