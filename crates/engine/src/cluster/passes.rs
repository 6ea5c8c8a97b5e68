//! The sources and sinks that a cluster offers to the pipeline.

use std::sync::Arc;

use cassmask_cassandra::cql::{
    CqlError, Throttle, page_size,
    scan::{self, Level, Scanner},
    staging::Staging,
    write::Writer,
};
use cassmask_model::cql::{TableName, TableSchema};

use crate::{
    evidence::{
        digest::{Digester, Purpose},
        receipt::{Examiner, Receipt},
    },
    failure::{During, Failure},
    pipeline::pass::{self, Pass, Sink, Source, Tally, Totals},
    run::log::Timer,
};

use super::ClusterHandle;

/// Below this many rows, more ranges only mean more requests.
const FEW_ROWS: u64 = 2000;

/// How a whole table is to be read.
#[derive(Clone, Copy)]
pub struct Scan<'a> {
    pub filters: &'a [&'a str],
    pub level: Level,
    /// Tokens to step round.
    pub denied: &'a [i64],
    /// What an earlier pass over the same rows saw.
    pub known: Option<&'a Totals>,
}

impl<'a> Scan<'a> {
    pub fn of_every_replica(denied: &'a [i64]) -> Self {
        Self {
            filters: &[],
            level: Level::All,
            denied,
            known: None,
        }
    }
}

impl ClusterHandle {
    /// With pages that are safe for any table.
    pub fn scan_settings<'a>(&self, filters: &'a [&'a str], level: Level) -> scan::Settings<'a> {
        let own_limit = self
            .page_rows
            .map_or(usize::MAX, |rows| rows.get() as usize);
        scan::Settings {
            filters,
            level,
            page_rows: page_size::ALWAYS_SAFE_ROWS.min(own_limit),
            step_rows: page_size::MOST_ROWS,
            clock: self.clock,
            is_live: self.is_live,
        }
    }

    pub async fn scanner(
        &self,
        schema: &Arc<TableSchema>,
        settings: scan::Settings<'_>,
    ) -> Result<Scanner, Failure> {
        let scanner = self
            .retry()
            .run("a scan", |_| Scanner::new(&self.cluster, schema, settings))
            .await;
        scanner.during("read", &schema.name)
    }

    /// Has the server judge a `where`.
    pub async fn try_filter(
        &self,
        schema: &Arc<TableSchema>,
        condition: &str,
    ) -> Result<(), CqlError> {
        let filters = [condition];
        Scanner::new(
            &self.cluster,
            schema,
            self.scan_settings(&filters, Level::LocalQuorum),
        )
        .await?
        .try_filters()
        .await
    }

    pub async fn table(
        &self,
        schema: &Arc<TableSchema>,
        scan: Scan<'_>,
    ) -> Result<Source, Failure> {
        let mut settings = self.scan_settings(scan.filters, scan.level);
        settings.page_rows = match (self.page_rows, scan.known) {
            (Some(rows), _) => rows.get() as usize,
            // A page repeats a partition's static cells with each row.
            (None, Some(known)) => page_size::safe_rows(Some(2 * known.largest_row)),
            // The nodes' sizes leave out what is not flushed, and one static cell of it can fill every row of a page.
            (None, None) if schema.has_statics() => page_size::ALWAYS_SAFE_ROWS,
            (None, None) => page_size::safe_rows(self.largest_partition(&schema.name).await),
        };
        if let Some(rate) = self.rate {
            settings.step_rows = settings.step_rows.min(rate.get() as usize / 20).max(1);
            settings.page_rows = settings.page_rows.min(settings.step_rows);
        }
        let scanner = self.scanner(schema, settings).await?;

        let rows = scan.known.map(|known| known.rows);
        let size = match rows {
            Some(rows) => rows,
            None => self.cluster.estimate(&schema.name).await.0.max(FEW_ROWS),
        };
        let count = if size < FEW_ROWS {
            1
        } else {
            ((size / 50_000) as usize).clamp(4 * pass::workers(), 4096)
        };
        Ok(Source::Table {
            ranges: scanner.ranges(count, scan.denied),
            scanner: scanner.into(),
            throttle: Throttle::new(self.rate),
            rows,
        })
    }

    pub async fn staging(&self, name: &TableName) -> Result<Box<Staging>, Failure> {
        Ok(self
            .retry()
            .run("staging", |_| Staging::open(&self.cluster, name))
            .await
            .during("open", name)?
            .into())
    }

    pub async fn writer(&self, schema: &Arc<TableSchema>, written: i64) -> Result<Sink, Failure> {
        let writer = self
            .retry()
            .run("a write", |_| {
                Writer::new(&self.cluster, schema, written, self.clock)
            })
            .await
            .during("write to", &schema.name)?;
        Ok(Sink::Table {
            writer: writer.into(),
            throttle: Throttle::new(self.rate),
        })
    }

    pub fn examiner(&self, receipt: &Receipt, schema: &TableSchema) -> Examiner {
        Examiner::new(receipt, schema, self.cluster.has_element_times())
    }

    /// A pass that only takes stock.
    pub fn reading(
        &self,
        schema: &Arc<TableSchema>,
        source: Source,
        key: [u8; 32],
        purpose: Purpose,
    ) -> Pass {
        let digester = Some(Digester::new(
            key,
            schema,
            purpose,
            self.cluster.has_element_times(),
        ));
        Pass {
            schema: schema.clone(),
            source,
            sink: Sink::Nowhere,
            masking: None,
            digester,
            surveyor: None,
            recognizer: None,
            guesses_expiries: true,
            clock: self.clock,
            own_time: i64::MIN,
        }
    }

    pub async fn run(&self, pass: Pass, timer: &Timer<'_>) -> Result<Tally, Failure> {
        pass.run(&self.log, &timer.meter, self.state.scratch_folder())
            .await
    }
}
