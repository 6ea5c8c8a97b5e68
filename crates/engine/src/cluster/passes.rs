//! The sources, observers and sinks that a cluster offers to the pipeline.

use std::sync::Arc;

use cassmask_cassandra::cql::{
    CqlError, Throttle, page_size,
    scan::{self, Level, Scanner},
    staging::Staging,
    write::Writer,
};
use cassmask_model::{
    cql::{TableName, TableSchema},
    row::WriteTime,
};

use super::ClusterHandle;
use crate::{
    evidence::{
        digest::{Digester, Purpose},
        receipt::{Examiner, Receipt},
    },
    failure::{During, Failure},
    pipeline::{
        Pass, Sink, Source, Tally, Totals,
        envelope::BlockKey,
        observers::digest::TakeDigest,
        sources::{NoRows, staging::StagingSource, table::TableSource},
        worker_count,
    },
    run::log::Timer,
};

/// Below this many rows, more ranges only mean more requests.
const FEW_ROWS: u64 = 2000;
const ROWS_PER_RANGE: u64 = 50_000;
const RANGES_PER_WORKER: usize = 4;
const MAX_RANGES: usize = 4096;
/// Under a rate limit, a second's rows are read in this many steps, so that the load is even.
const STEPS_PER_SECOND: usize = 20;

/// How a whole table is to be read.
#[derive(Clone, Copy)]
pub struct Scan<'a> {
    pub filters: &'a [&'a str],
    pub level: Level,
    /// The tokens to leave out.
    pub denied: &'a [i64],
    /// What an earlier pass over the same rows saw.
    pub known: Option<&'a Totals>,
    /// If given, only the key and the columns that are true are read, and no times.
    pub columns: Option<&'a [bool]>,
}

impl<'a> Scan<'a> {
    pub fn of_every_replica(denied: &'a [i64]) -> Self {
        Self {
            filters: &[],
            level: Level::All,
            denied,
            known: None,
            columns: None,
        }
    }
}

impl ClusterHandle {
    /// Settings whose pages are safe for any table.
    pub fn scan_settings<'a>(&self, filters: &'a [&'a str], level: Level) -> scan::Settings<'a> {
        let mut page_rows = page_size::ALWAYS_SAFE_ROWS;
        if let Some(job_limit) = self.page_rows {
            page_rows = page_rows.min(job_limit.get() as usize);
        }

        scan::Settings {
            filters,
            level,
            page_rows,
            step_rows: page_size::MOST_ROWS,
            clock: self.clock,
            is_live: self.is_live,
            columns: None,
        }
    }

    pub async fn scanner(
        &self,
        schema: &Arc<TableSchema>,
        settings: scan::Settings<'_>,
    ) -> Result<Scanner, Failure> {
        let prepare = |_| Scanner::new(&self.cluster, schema, settings);
        let scanner = self.retry().run("a scan", prepare).await;
        scanner.during("read", &schema.name)
    }

    /// Has the server judge a `where`.
    pub async fn try_filter(
        &self,
        schema: &Arc<TableSchema>,
        condition: &str,
    ) -> Result<(), CqlError> {
        let filters = [condition];
        let settings = self.scan_settings(&filters, Level::LocalQuorum);
        let scanner = Scanner::new(&self.cluster, schema, settings).await?;
        scanner.try_filters().await
    }

    /// A table as a source.
    pub async fn table(
        &self,
        schema: &Arc<TableSchema>,
        scan: Scan<'_>,
    ) -> Result<Box<dyn Source>, Failure> {
        let known_rows = scan.known.map(|known| known.rows);
        let range_count = self.range_count(&schema.name, known_rows).await;
        self.table_in_ranges(schema, scan, range_count).await
    }

    /// The same `range_count` gives the same splits, until the ring or the denied tokens change.
    pub async fn table_in_ranges(
        &self,
        schema: &Arc<TableSchema>,
        scan: Scan<'_>,
        range_count: usize,
    ) -> Result<Box<dyn Source>, Failure> {
        let mut settings = self.scan_settings(scan.filters, scan.level);
        settings.columns = scan.columns;
        settings.page_rows = self.largest_safe_page(schema, scan.known).await;
        if let Some(rate) = self.rate {
            let rows_per_step = rate.get() as usize / STEPS_PER_SECOND;
            settings.step_rows = settings.step_rows.min(rows_per_step).max(1);
            settings.page_rows = settings.page_rows.min(settings.step_rows);
        }
        let scanner = self.scanner(schema, settings).await?;

        Ok(Box::new(TableSource {
            ranges: scanner.ranges(range_count, scan.denied),
            scanner: Arc::new(scanner),
            throttle: Throttle::new(self.rate),
            known_rows: scan.known.map(|known| known.rows),
        }))
    }

    /// In rows.
    async fn largest_safe_page(&self, schema: &TableSchema, known: Option<&Totals>) -> usize {
        if let Some(job_limit) = self.page_rows {
            return job_limit.get() as usize;
        }
        if let Some(known) = known {
            // A page repeats a partition's static cells with each row.
            return page_size::safe_rows(Some(2 * known.largest_row));
        }
        if schema.has_statics() {
            // The nodes' sizes leave out what is not flushed, and one static cell of that can fill every row of a page.
            return page_size::ALWAYS_SAFE_ROWS;
        }
        page_size::safe_rows(self.largest_partition(&schema.name).await)
    }

    pub async fn range_count(&self, table: &TableName, known_rows: Option<u64>) -> usize {
        let rows = match known_rows {
            Some(rows) if rows < FEW_ROWS => return 1,
            Some(rows) => rows,
            None => self.cluster.estimate(table).await.0,
        };

        let by_size = (rows / ROWS_PER_RANGE) as usize;
        by_size.clamp(RANGES_PER_WORKER * worker_count(), MAX_RANGES)
    }

    /// Staged blocks as a source. If there are none, the staging table need not exist.
    pub async fn staged_blocks(
        &self,
        staging: &TableName,
        blocks: Vec<u64>,
        key: Option<BlockKey>,
    ) -> Result<Box<dyn Source>, Failure> {
        if blocks.is_empty() {
            return Ok(Box::new(NoRows));
        }

        let staging = self.open_staging(staging).await?;
        Ok(Box::new(StagingSource {
            staging,
            blocks,
            key,
        }))
    }

    /// Staging as a sink, whose blocks are numbered from `first_block`.
    pub async fn staging_sink(
        &self,
        staging: &TableName,
        first_block: u64,
        block_bytes: usize,
        key: Option<BlockKey>,
    ) -> Result<Sink, Failure> {
        Ok(Sink::Staging {
            staging: Box::new(self.open_staging(staging).await?),
            next_block: first_block.into(),
            block_bytes,
            key,
        })
    }

    pub async fn open_staging(&self, name: &TableName) -> Result<Staging, Failure> {
        let open = |_| Staging::open(&self.cluster, name);
        let staging = self.retry().run("staging", open).await;
        staging.during("open", name)
    }

    /// A table as a sink. `written` is the write time of whatever has none of its own.
    pub async fn writer(
        &self,
        schema: &Arc<TableSchema>,
        written: WriteTime,
    ) -> Result<Sink, Failure> {
        let prepare = |_| Writer::new(&self.cluster, schema, written, self.clock);
        let writer = self.retry().run("a write", prepare).await;

        Ok(Sink::Table {
            writer: Box::new(writer.during("write to", &schema.name)?),
            throttle: Throttle::new(self.rate),
        })
    }

    pub fn examiner(&self, receipt: &Receipt, schema: &TableSchema) -> Examiner {
        Examiner::new(receipt, schema, self.cluster.has_element_times())
    }

    /// The observer that digests the rows which are written to a table, or else those which are read.
    pub fn digest(&self, schema: &TableSchema, key: [u8; 32], purpose: Purpose) -> TakeDigest {
        let has_element_times = self.cluster.has_element_times();
        TakeDigest::new(Digester::new(key, schema, purpose, has_element_times))
    }

    /// A pass with no observer, no masking and no sink yet.
    pub fn pass(&self, schema: &Arc<TableSchema>, source: Box<dyn Source>) -> Pass {
        Pass::new(schema, source, self.clock)
    }

    /// A pass that takes a digest, as most do.
    pub fn reading(
        &self,
        schema: &Arc<TableSchema>,
        source: Box<dyn Source>,
        key: [u8; 32],
        purpose: Purpose,
    ) -> Pass {
        let digest = self.digest(schema, key, purpose);
        self.pass(schema, source).observe(digest)
    }

    pub async fn run(&self, pass: Pass, timer: &Timer<'_>) -> Result<Tally, Failure> {
        let scratch = self.state.scratch_folder();
        pass.run(&self.log, &timer.meter, scratch).await
    }
}
