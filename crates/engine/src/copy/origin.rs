//! All that a copy asks of whatever it reads.

use std::sync::Arc;

use async_trait::async_trait;
use cassmask_model::{
    cql::{TableName, TableSchema},
    row::Row,
};
use cassmask_rules::plan::TablePlan;

use crate::{failure::Failure, pipeline::Source};

/// Each table is named as it is in the target.
#[async_trait]
pub trait Origin: Send + Sync {
    /// None if only the target has the table.
    fn schema(&self, table: &TableName) -> Option<&Arc<TableSchema>>;

    /// Changes when rows that were staged earlier must not be mixed with rows that are read now.
    fn version(&self, table: &TableName) -> String;

    /// About how many splits the table is best read in. A copy asks once, and keeps the answer.
    async fn split_count(&self, table: &TableName) -> usize;

    /// The rows of the plan's table, with the verdict of each `where`, and without the partitions
    /// at the `skipped` tokens.
    async fn rows(
        &self,
        plan: &TablePlan,
        split_count: usize,
        skipped: &[i64],
    ) -> Result<Box<dyn Source>, Failure>;

    /// The first rows of each section of the ring, or none if they cannot be read.
    async fn sample(&self, table: &TableName) -> Vec<Row>;

    /// After a table has been read: fails if it was altered or rewritten meanwhile.
    async fn confirm_unchanged(&self, table: &TableName) -> Result<(), Failure>;
}
