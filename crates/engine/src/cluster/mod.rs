//! A cluster as one run works on it.

mod figures;
mod limits;
mod passes;
pub mod room;
pub mod sample;

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use cassmask_cassandra::{
    admin::Jmx,
    cql::{Clock, Cluster, CqlError, Node, Retry, Settings},
};
use cassmask_model::cql::{TableName, TableSchema};
use cassmask_rules::plan::Limits;
use futures::future::{join_all, try_join_all};

use crate::environment::Environment;
use crate::{
    failure::{During, Failure},
    job::Job,
    run::{log::RunLog, state::LocalState},
};

pub use passes::Scan;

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

/// A node that has just answered is asked again if it is slow, since unknown limits could stop a run after TRUNCATE.
async fn read_settings(
    cluster: &Cluster,
    answering: &[(Node, Clock)],
) -> Result<Vec<Settings>, CqlError> {
    if answering.len() < cluster.reachable_nodes().len() {
        return Err(CqlError::NoConnection);
    }
    let retry = &Retry::with_patience(SETTINGS_PATIENCE);
    try_join_all(
        answering
            .iter()
            .map(|(node, _)| retry.run("the settings", |_| cluster.settings(node, &[]))),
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
        let retry = &log.retry;

        let clocks = retry
            .run("the time", |_| cluster.node_clocks())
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
        let is_guarded = retry
            .run("our role", |_| cluster.is_ordinary_role())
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

    pub fn retry(&self) -> &Retry {
        &self.log.retry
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
            .create_staging(scratch, self.retry())
            .await
            .during("create", scratch)?;
        self.cluster
            .drop_table(scratch, false, self.retry())
            .await
            .during("drop", scratch)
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
        self.retry()
            .run(&format!("to {doing} {table}"), |_| request())
            .await
            .during(doing, table)
    }
}
