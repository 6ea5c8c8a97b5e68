//! A cluster as one run works on it.

mod figures;
mod limits;
pub mod room;
pub mod sample;

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use cassmask_cassandra::{
    admin::Jmx,
    cql::{
        Clock, Cluster, CqlError, Node, Pace, Settings, Throttle, page_size,
        scan::{self, Level, Scanner},
        staging::Staging,
        write::Writer,
    },
};
use cassmask_model::cql::{TableName, TableSchema};
use cassmask_rules::plan::Limits;
use futures::future::{join_all, try_join_all};

use crate::environment::Environment;
use crate::{
    evidence::{
        digest::{Digester, Purpose},
        receipt::{Examiner, Receipt},
    },
    failure::{During, Failure},
    job::Job,
    pipeline::pass::{self, Pass, Sink, Source, Tally, Totals},
    run::{
        log::{RunLog, Timer},
        state::LocalState,
    },
};

/// Below this many rows, more ranges only mean more requests.
const FEW_ROWS: u64 = 2000;
const SETTINGS_PATIENCE: Duration = Duration::from_secs(6);

pub struct ClusterHandle {
    pub cluster: Arc<Cluster>,
    pub log: Arc<RunLog>,
    pub state: Arc<dyn LocalState>,
    /// That of the node which is furthest behind, so that a later write through any node wins over ours.
    pub clock: Clock,
    pub rate: Option<NonZeroU32>,
    /// The job's own limit on a page, in place of the one that the table's statistics give.
    pub page_rows: Option<NonZeroU32>,
    /// A copy's source, which applications may be writing to.
    pub is_live: bool,
    /// One per node; none unless every node has shown its own.
    pub settings: Vec<Settings>,
    /// Why there are no settings.
    pub settings_error: Option<CqlError>,
    /// Guardrails and server-side masks apply to our role.
    pub is_guarded: bool,
    pub limits: Limits,
}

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

/// A node that has just answered is asked again if it is slow, since unknown limits could stop a run after TRUNCATE.
async fn read_settings(
    cluster: &Cluster,
    answering: &[(Node, Clock)],
) -> Result<Vec<Settings>, CqlError> {
    if answering.len() < cluster.reachable_nodes().len() {
        return Err(CqlError::NoConnection);
    }
    let pace = &Pace::with_patience(SETTINGS_PATIENCE);
    try_join_all(
        answering
            .iter()
            .map(|(node, _)| pace.retry("the settings", |_| cluster.settings(node, &[]))),
    )
    .await
}

impl ClusterHandle {
    /// With a session of its own, so that it starts from the ring as it is now, and its load holds up nothing else.
    pub async fn open(
        environment: &Environment,
        cluster: &str,
        log: &Arc<RunLog>,
        job: Option<&Job>,
    ) -> Result<Self, Failure> {
        let config = environment.cluster(cluster)?;
        let cluster = Arc::new(Cluster::connect(config).await?);
        let pace = &log.pace;

        let clocks = pace
            .retry("the time", |_| cluster.node_clocks())
            .await
            .during("read the time in", &config.name)?;
        let slowest = clocks
            .iter()
            .map(|(_, clock)| *clock)
            .min_by_key(Clock::micros);
        let clock = slowest
            .ok_or(CqlError::NoConnection)
            .during("read the time in", &config.name)?;
        log.fix_write_time(clock.micros());

        let (settings, settings_error) = match read_settings(&cluster, &clocks).await {
            Ok(settings) => (settings, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        let is_guarded = pace
            .retry("our role", |_| cluster.is_ordinary_role())
            .await
            .during("look up our role in", &config.name)?;
        let mut limits = limits::strictest(&settings, is_guarded, clock.micros());
        if !cluster.has_element_times() {
            // An expiry takes four bytes on 4.1, and eight on 5.0.
            limits.cell_overhead -= 4;
        }

        Ok(Self {
            cluster,
            log: log.clone(),
            state: environment.state.clone(),
            clock,
            rate: job.and_then(|job| job.max_rows_per_second),
            page_rows: job.and_then(|job| job.page_rows),
            is_live: false,
            settings,
            settings_error,
            is_guarded,
            limits,
        })
    }

    pub fn pace(&self) -> &Pace {
        &self.log.pace
    }

    /// Whether every node is known to have this switch off.
    pub fn is_off(&self, switch: &str) -> bool {
        self.settings.len() == self.cluster.nodes().len()
            && self
                .settings
                .iter()
                .all(|it| it.flag(switch) == Some(false))
    }

    pub fn takes_snapshots(&self, schema: &TableSchema) -> bool {
        schema.auto_snapshot && !self.is_off("auto_snapshot")
    }

    /// Whether the server would hand us its own masked forms in place of some values.
    pub async fn sees_stars(&self, schema: &TableSchema) -> Result<bool, Failure> {
        let has_masks = schema.columns.iter().any(|it| it.server_masked)
            && self.is_guarded
            && !self.is_off("dynamic_data_masking_enabled");
        Ok(has_masks
            && !self
                .ask("look up UNMASK on", &schema.name, || {
                    self.cluster.may_unmask(&schema.name)
                })
                .await?)
    }

    /// After a table has been read: what was checked at the start may have changed since.
    pub async fn confirm_no_stars(&self, schema: &TableSchema) -> Result<(), Failure> {
        match self.sees_stars(schema).await? {
            true => Err(Failure::permanent(
                format!(
                    "the server has begun to mask columns of {} for our role",
                    schema.name
                ),
                "grant it UNMASK",
            )),
            false => Ok(()),
        }
    }

    pub fn truncate_timeout(&self) -> Duration {
        self.settings
            .iter()
            .filter_map(|it| it.duration("truncate_request_timeout"))
            .max()
            .unwrap_or(Duration::from_secs(60))
    }

    pub fn jmx_of(&self, node: &Node) -> Option<Jmx<'_>> {
        Some(Jmx {
            config: self.cluster.config.jmx.as_ref()?,
            address: node.address,
        })
    }

    /// Empty without JMX.
    pub fn jmx(&self) -> Vec<(Node, Jmx<'_>)> {
        self.cluster
            .nodes()
            .into_iter()
            .filter_map(|node| Some((node.clone(), self.jmx_of(&node)?)))
            .collect()
    }

    pub async fn denied_tokens(&self, schema: &TableSchema) -> Vec<i64> {
        self.cluster
            .denied_tokens(schema, !self.is_off("partition_denylist_enabled"))
            .await
    }

    /// Puts these tables on disk on every node. Without JMX, dropping `scratch` does that.
    pub async fn flush(&self, tables: &[&str], scratch: &TableName) -> Result<(), Failure> {
        if self.cluster.config.jmx.is_none() {
            return self.cycle(scratch).await;
        }
        let flushed = join_all(
            self.jmx()
                .into_iter()
                .map(|(_, jmx)| jmx.flush(&scratch.keyspace, tables)),
        )
        .await;
        Ok(flushed.into_iter().collect::<Result<(), _>>()?)
    }

    /// Creates and drops a table, which makes every node flush all others and discard its commit log.
    pub async fn cycle(&self, scratch: &TableName) -> Result<(), Failure> {
        self.cluster
            .create_staging(scratch, self.pace())
            .await
            .during("create", scratch)?;
        self.cluster
            .drop_table(scratch, false, self.pace())
            .await
            .during("drop", scratch)
    }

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
            .pace()
            .retry("a scan", |_| Scanner::new(&self.cluster, schema, settings))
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
            .pace()
            .retry("staging", |_| Staging::open(&self.cluster, name))
            .await
            .during("open", name)?
            .into())
    }

    pub async fn writer(&self, schema: &Arc<TableSchema>, written: i64) -> Result<Sink, Failure> {
        let writer = self
            .pace()
            .retry("a write", |_| {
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

    /// For work that can be dropped at any instant.
    pub async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        self.log
            .cancel
            .run_until_cancelled(work)
            .await
            .unwrap_or_else(|| Err(Failure::cancelled()))
    }

    pub async fn ask<T, F: Future<Output = Result<T, CqlError>>>(
        &self,
        doing: &str,
        table: &TableName,
        mut request: impl FnMut() -> F,
    ) -> Result<T, Failure> {
        self.pace()
            .retry(&format!("to {doing} {table}"), |_| request())
            .await
            .during(doing, table)
    }
}
