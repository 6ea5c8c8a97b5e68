//! Reads rows from all round the ring, and estimates how many the table has.

use std::sync::Arc;

use cassmask_cassandra::cql::scan::{self, Level};
use cassmask_model::{
    cql::TableSchema,
    row::{Layout, Row},
    token,
};
use cassmask_rules::{
    discover::Sample,
    plan::{self, TablePlan},
};

use crate::{
    backup::{BackupTables, ROWS_PER_SAMPLED_RANGE, SAMPLED_RANGES},
    cluster::ClusterHandle,
    failure::{During, Failure},
};

pub struct TableSample {
    pub sample: Sample,
    /// How many rows the whole table may have.
    pub estimated_rows: u64,
}

impl TableSample {
    pub fn empty(schema: &Arc<TableSchema>) -> Self {
        Self::new(schema, Vec::new(), 0)
    }

    pub fn new(schema: &Arc<TableSchema>, rows: Vec<Row>, estimated_rows: u64) -> Self {
        let schema = schema.clone();
        Self {
            sample: Sample { schema, rows },
            estimated_rows,
        }
    }

    pub async fn of_backup(backup: &BackupTables, plan: &TablePlan) -> Result<Self, Failure> {
        let (rows, estimated_rows) = backup.sample(&plan.schema.name).await?;
        Ok(Self::new(&plan.schema, rows, estimated_rows))
    }

    /// The sample is empty if the table has a column that we cannot read.
    pub async fn read(handle: &ClusterHandle, schema: &Arc<TableSchema>) -> Result<Self, Failure> {
        if !plan::readable(schema).is_empty() {
            return Ok(Self::empty(schema));
        }

        let settings = scan::Settings {
            step_rows: ROWS_PER_SAMPLED_RANGE,
            ..handle.scan_settings(&[], Level::LocalQuorum)
        };
        let scanner = handle.scanner(schema, settings).await?;
        let layout = Layout::of(schema);
        let denied = handle.denied_tokens(schema).await?;

        let mut rows = Vec::new();
        let mut tokens_read = 0.0;
        for range in scanner.ranges(SAMPLED_RANGES, &denied) {
            let (first_rows, is_whole_range) = scanner
                .first_rows(range, handle.retry())
                .await
                .during("read", &schema.name)?;

            let reached = match first_rows.last() {
                Some(last) if !is_whole_range => token_of(&layout, last),
                _ => range.last,
            };
            tokens_read += reached.abs_diff(range.after) as f64;
            rows.extend(first_rows);
        }

        let share_of_ring = tokens_read / u64::MAX as f64;
        let estimated_rows = (rows.len() as f64 / share_of_ring.max(1e-12)).round() as u64;
        Ok(Self::new(schema, rows, estimated_rows))
    }
}

pub fn token_of(layout: &Layout, row: &Row) -> i64 {
    token::of(&layout.partition_key(&row.cells))
}
