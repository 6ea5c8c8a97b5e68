//! A cluster as one run works on it.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use cassmask_core::{
    cql::{TableName, TableSchema},
    digest::{Digester, Purpose},
    plan::Limits,
};
use futures::future::{join_all, try_join_all};

use super::{
    failure::{During, Failure},
    journal::{Journal, Timer},
    pass::{self, Pass, Sink, Source, Tally},
};
use crate::{
    cassandra::{
        Cluster, CqlError, Node, Pace, Settings, Throttle,
        scan::{Level, Scanner},
        staging::Staging,
        write::Writer,
    },
    config::ClusterConfig,
    jmx::Jmx,
    store::Store,
};

/// Below this many rows, more ranges only mean more requests.
const FEW_ROWS: u64 = 2000;

pub struct Site {
    pub cluster: Arc<Cluster>,
    pub journal: Arc<Journal>,
    pub store: Arc<Store>,
    pub rate: Option<NonZeroU32>,
    /// A copy's source, which applications may be writing to.
    pub is_live: bool,
    /// One per node; none unless every node has shown its own.
    pub settings: Vec<Settings>,
    /// Guardrails and server-side masks apply to our role.
    pub is_guarded: bool,
    pub limits: Limits,
}

impl Site {
    /// With a session of its own, so that it starts from the ring as it is now, and its load holds up nothing else.
    pub async fn open(
        config: &Arc<ClusterConfig>,
        journal: &Arc<Journal>,
        store: &Arc<Store>,
        rate: Option<NonZeroU32>,
    ) -> Result<Self, Failure> {
        let cluster = Arc::new(Cluster::connect(config).await?);
        let nodes = cluster.reachable_nodes();
        let settings = try_join_all(nodes.iter().map(|node| cluster.settings(node, &[]))).await.unwrap_or_default();
        let is_guarded = journal
            .pace
            .retry("our role", |_| cluster.is_ordinary_role())
            .await
            .during("look up our role in", &config.name)?;
        let limits = Settings::limits(&settings, is_guarded, journal.written());
        Ok(Self {
            cluster,
            journal: journal.clone(),
            store: store.clone(),
            rate,
            is_live: false,
            settings,
            is_guarded,
            limits,
        })
    }

    pub fn pace(&self) -> &Pace {
        &self.journal.pace
    }

    /// Whether every node is known to have this switch off.
    pub fn is_off(&self, switch: &str) -> bool {
        self.settings.len() == self.cluster.nodes().len()
            && self.settings.iter().all(|it| it.flag(switch) == Some(false))
    }

    pub fn takes_snapshots(&self, schema: &TableSchema) -> bool {
        schema.auto_snapshot && !self.is_off("auto_snapshot")
    }

    /// Whether the server would hand us its own masked forms in place of some values.
    pub async fn sees_stars(&self, schema: &TableSchema) -> Result<bool, Failure> {
        let has_masks = schema.columns.iter().any(|it| it.server_masked)
            && self.is_guarded
            && !self.is_off("dynamic_data_masking_enabled");
        Ok(has_masks && !self.ask("look up UNMASK on", &schema.name, || self.cluster.may_unmask(&schema.name)).await?)
    }

    /// After a table has been read: what was checked at the start may have changed since.
    pub async fn confirm_no_stars(&self, schema: &TableSchema) -> Result<(), Failure> {
        match self.sees_stars(schema).await? {
            true => Err(Failure::lasting(
                format!("the server has begun to mask columns of {} for our role", schema.name),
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

    /// Empty without JMX.
    pub fn jmx(&self) -> Vec<(Node, Jmx<'_>)> {
        let with_jmx =
            |node: Node| Some((node.clone(), Jmx { config: self.cluster.config.jmx.as_ref()?, address: node.address }));
        self.cluster.nodes().into_iter().filter_map(with_jmx).collect()
    }

    pub async fn denied_tokens(&self, schema: &TableSchema) -> Vec<i64> {
        self.cluster.denied_tokens(schema, !self.is_off("partition_denylist_enabled")).await
    }

    /// Puts these tables on disk on every node. Without JMX, dropping `scratch` does that.
    pub async fn flush(&self, tables: &[&str], scratch: &TableName) -> Result<(), Failure> {
        if self.cluster.config.jmx.is_none() {
            return self.cycle(scratch).await;
        }
        let flushed = join_all(self.jmx().into_iter().map(|(_, jmx)| jmx.flush(&scratch.keyspace, tables))).await;
        Ok(flushed.into_iter().collect::<Result<(), _>>()?)
    }

    /// Creates and drops a table, which makes every node flush all others and discard its commit log.
    pub async fn cycle(&self, scratch: &TableName) -> Result<(), Failure> {
        self.cluster.create_staging(scratch, self.pace()).await.during("create", scratch)?;
        self.cluster.drop_table(scratch, false, self.pace()).await.during("drop", scratch)
    }

    pub async fn scanner(&self, schema: &Arc<TableSchema>, filters: &[&str], level: Level) -> Result<Scanner, Failure> {
        self.pace()
            .retry("a scan", |_| Scanner::new(&self.cluster, schema, filters, level))
            .await
            .during("read", &schema.name)
    }

    /// `rows` is how many there were at the last look.
    pub async fn table(
        &self,
        schema: &Arc<TableSchema>,
        filters: &[&str],
        level: Level,
        denied: &[i64],
        rows: Option<u64>,
    ) -> Result<Source, Failure> {
        let mut scanner = self.scanner(schema, filters, level).await?;
        scanner.is_live = self.is_live;
        self.rate.inspect(|rate| scanner.limit_pages(rate.get() as usize / 20));
        let size = match rows {
            Some(rows) => rows,
            None => self.cluster.estimate(&schema.name).await.0.max(FEW_ROWS),
        };
        let count = if size < FEW_ROWS { 1 } else { ((size / 50_000) as usize).clamp(4 * pass::workers(), 4096) };
        Ok(Source::Table {
            ranges: scanner.ranges(count, denied),
            scanner: scanner.into(),
            throttle: Throttle::new(self.rate),
        })
    }

    pub async fn staging(&self, name: &TableName) -> Result<Box<Staging>, Failure> {
        Ok(self.pace().retry("staging", |_| Staging::open(&self.cluster, name)).await.during("open", name)?.into())
    }

    pub async fn writer(&self, schema: &Arc<TableSchema>, written: i64) -> Result<Sink, Failure> {
        let writer = self
            .pace()
            .retry("a write", |_| Writer::new(&self.cluster, schema, written))
            .await
            .during("write to", &schema.name)?;
        Ok(Sink::Table { writer: writer.into(), throttle: Throttle::new(self.rate) })
    }

    /// A pass that only takes stock.
    pub fn reading(&self, schema: &Arc<TableSchema>, source: Source, key: [u8; 32], purpose: Purpose) -> Pass {
        let digester = Some(Digester::new(key, schema, purpose, self.cluster.has_element_times()));
        Pass {
            schema: schema.clone(),
            source,
            sink: Sink::Nowhere,
            masking: None,
            digester,
            surveyor: None,
            own_time: i64::MIN,
        }
    }

    pub async fn run(&self, pass: Pass, timer: &Timer<'_>) -> Result<Tally, Failure> {
        pass.run(&self.journal, &timer.meter, &self.store.folder).await
    }

    /// For work that can be dropped at any instant.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        self.journal.cancel.run_until_cancelled(work).await.unwrap_or_else(|| Err(Failure::cancelled()))
    }

    pub async fn ask<T, F: Future<Output = Result<T, CqlError>>>(
        &self,
        doing: &str,
        table: &TableName,
        mut request: impl FnMut() -> F,
    ) -> Result<T, Failure> {
        self.pace().retry(&format!("to {doing} {table}"), |_| request()).await.during(doing, table)
    }
}
