//! The tables that a leak search covers, and how it gets at their rows.

use std::sync::Arc;

use async_trait::async_trait;
use cassmask_model::cql::TableName;
use cassmask_rules::plan::TablePlan;

use crate::{failure::Failure, pipeline::Pass};

/// A table that has rows when the run is over.
pub struct JobTable {
    pub plan: Arc<TablePlan>,
    /// An earlier run has masked the table, and this one leaves it as it is.
    pub is_masked_already: bool,
    /// The parts that cannot be read, each with its cause.
    pub unreadable: Vec<String>,
}

impl JobTable {
    pub fn name(&self) -> &TableName {
        &self.plan.schema.name
    }

    pub(super) fn readable_columns(&self) -> Vec<bool> {
        let columns = self.plan.schema.columns.iter();
        columns.map(|column| !column.ty.is_unsupported()).collect()
    }
}

/// Where a route has the rows of its tables, as they are before this run masks them.
#[async_trait]
pub trait Reader: Sync {
    /// A pass over the table's rows. They need have no times, and no cells but the key and the `columns` that are true.
    async fn pass(&self, table: &JobTable, columns: &[bool]) -> Result<Pass, Failure>;
}
