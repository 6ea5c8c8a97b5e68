//! What the pipeline asks of a source.

use std::sync::Arc;

use async_trait::async_trait;
use cassmask_cassandra::cql::Retry;
use cassmask_model::{
    cql::TableSchema,
    row::{Layout, Scanned},
};

use crate::{failure::Failure, pipeline::worker_count};

/// A table's rows, in splits that workers read side by side.
pub trait Source: Send + Sync {
    /// The same splits in the same order, each time that it is called.
    fn splits(&self) -> Vec<Split>;

    fn row_form(&self) -> RowForm;

    /// How many rows an earlier pass saw. The progress of this one is then measured in rows.
    fn known_rows(&self) -> Option<u64> {
        None
    }

    /// How many bytes there are to read, where files show that.
    fn known_bytes(&self) -> Option<u64> {
        None
    }

    /// How many splits are best read at once.
    fn worker_count(&self) -> usize {
        worker_count()
    }

    /// A reader of the split at `index`, whose rows are for the table `schema`. None if there is no such split.
    fn reader(&self, index: usize, schema: &Arc<TableSchema>) -> Option<Box<dyn SplitReader + '_>>;
}

pub struct Split {
    /// The same rows have the same name in every pass.
    pub name: String,
    /// The split's part of the whole source, out of `u64::MAX`.
    pub share: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowForm {
    /// Each row repeats its partition's static cells, and some expiries are hidden.
    AsCqlShows { default_ttl: u32 },
    /// Static cells come as a row of their own, and there is no expiry to guess.
    Complete,
}

/// The I/O of reading one split.
#[async_trait]
pub trait SplitReader: Send {
    /// None at the end of the split.
    async fn next(&mut self, retry: &Retry) -> Result<Option<Box<dyn Chunk>>, Failure>;
}

pub type TakeRow<'a> = dyn FnMut(Scanned) -> Result<(), Failure> + 'a;

/// Rows that have been read but not yet decoded, which is done off the I/O threads.
pub trait Chunk: Send {
    /// Hands each row to `take` before it decodes the next. Returns how much of the split's share is now done.
    fn decode(&self, layout: &Layout, take: &mut TakeRow<'_>) -> Result<u64, Failure>;

    /// Proves the chunk sound, for a pass that has no use for its rows.
    fn check(&self, layout: &Layout) -> Result<(), Failure> {
        self.decode(layout, &mut |_| Ok(()))?;
        Ok(())
    }
}

/// The source of a table that is to be left empty.
pub struct NoRows;

impl Source for NoRows {
    fn splits(&self) -> Vec<Split> {
        Vec::new()
    }

    fn row_form(&self) -> RowForm {
        RowForm::Complete
    }

    fn reader(&self, _: usize, _: &Arc<TableSchema>) -> Option<Box<dyn SplitReader + '_>> {
        None
    }
}
