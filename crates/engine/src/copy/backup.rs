//! A backup as the origin of a copy. It does not change while it is read.

use std::sync::Arc;

use async_trait::async_trait;
use cassmask_model::{
    cql::{TableName, TableSchema},
    row::Row,
};
use cassmask_rules::plan::TablePlan;

use super::origin::Origin;
use crate::{
    backup::BackupTables,
    failure::Failure,
    pipeline::{Source, sources::NoRows},
    preflight::copy::Origins,
};

pub struct BackupOrigin<'a> {
    pub tables: &'a BackupTables,
    pub origins: &'a Origins,
}

#[async_trait]
impl Origin for BackupOrigin<'_> {
    fn schema(&self, table: &TableName) -> Option<&Arc<TableSchema>> {
        self.origins.tables.get(table)
    }

    fn version(&self, table: &TableName) -> String {
        self.tables.fingerprint(table).to_owned()
    }

    async fn split_count(&self, table: &TableName) -> usize {
        let (_, count) = self.tables.split_numbers(table);
        count
    }

    /// The files alone decide the splits.
    async fn rows(
        &self,
        plan: &TablePlan,
        _: usize,
        skipped: &[i64],
    ) -> Result<Box<dyn Source>, Failure> {
        if self.schema(&plan.schema.name).is_none() {
            return Ok(Box::new(NoRows));
        }

        let mut source = self.tables.source(&plan.schema.name)?;
        source.skipped = skipped.to_vec();
        source.skipped.sort_unstable();
        source.is_for_cql = true;
        Ok(Box::new(source))
    }

    async fn sample(&self, table: &TableName) -> Vec<Row> {
        let (rows, _) = self.tables.sample(table).await.unwrap_or_default();
        rows
    }

    async fn confirm_unchanged(&self, _: &TableName) -> Result<(), Failure> {
        Ok(())
    }
}
