//! One run's connection to a cluster, with what the nodes said about themselves at its start.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use cassmask_cassandra::{
    admin::Jmx,
    cql::{Clock, Cluster, CqlError, Node, Retry, Settings},
};
use cassmask_model::cql::{TableName, TableSchema};
use cassmask_rules::plan::Limits;
use futures::future::{join_all, try_join_all};

use super::limits;
use crate::{
    environment::Environment,
    failure::{During, Failure},
    job::Job,
    run::{log::RunLog, state::LocalState},
};

const SETTINGS_PATIENCE: Duration = Duration::from_secs(6);
/// Cassandra's default for `truncate_request_timeout`.
const DEFAULT_TRUNCATE_TIMEOUT: Duration = Duration::from_secs(60);

pub struct ClusterHandle {
    pub cluster: Arc<Cluster>,
    pub log: Arc<RunLog>,
    pub state: Arc<dyn LocalState>,
    /// The clock of the node that is furthest behind, so that any later write wins over ours.
    pub clock: Clock,
    /// The most rows to read or write in a second.
    pub rate: Option<NonZeroU32>,
    /// The job's own limit on a page, in place of the one that the table's statistics give.
    pub page_rows: Option<NonZeroU32>,
    /// The cluster is a copy's source, which applications may be writing to.
    pub is_live: bool,
    /// The settings of each reachable node. The list is empty unless all have shown theirs.
    pub settings: Vec<Settings>,
    /// Why there are no settings.
    pub settings_error: Option<CqlError>,
    /// Guardrails and server-side masks apply to our role.
    pub is_guarded: bool,
    pub limits: Limits,
}

impl ClusterHandle {
    /// Opens a new session, which sees the ring as it is now, and whose load delays no other work.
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
        let clock = furthest_behind(&clocks).during("read the time in", &config.name)?;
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

    /// Sends a request about a table, with retries. `doing` names the request in messages.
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

    /// Drops the work when the run is cancelled, so the work must be safe to drop at any instant.
    pub async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        self.log.unless_cancelled(work).await
    }

    /// Whether every node is known to have this switch off.
    pub fn is_off(&self, switch: &str) -> bool {
        let knows_every_node = self.settings.len() == self.cluster.nodes().len();
        let has_it_off = |settings: &Settings| settings.flag(switch) == Some(false);
        knows_every_node && self.settings.iter().all(has_it_off)
    }

    /// Whether a TRUNCATE of the table may write a snapshot.
    pub fn takes_snapshots(&self, schema: &TableSchema) -> bool {
        schema.auto_snapshot && !self.is_off("auto_snapshot")
    }

    pub fn truncate_timeout(&self) -> Duration {
        self.settings
            .iter()
            .filter_map(|settings| settings.duration("truncate_request_timeout"))
            .max()
            .unwrap_or(DEFAULT_TRUNCATE_TIMEOUT)
    }

    /// Whether the server would hand us its own masked forms in place of some values.
    pub async fn is_masked_by_server(&self, schema: &TableSchema) -> Result<bool, Failure> {
        let has_masks = schema.columns.iter().any(|column| column.server_masked);
        if !has_masks || !self.is_guarded || self.is_off("dynamic_data_masking_enabled") {
            return Ok(false);
        }

        let table = &schema.name;
        let request = || self.cluster.may_unmask(table);
        let may_unmask = self.ask("look up UNMASK on", table, request).await?;
        Ok(!may_unmask)
    }

    /// Fails if the server masks the table. It may have begun to since the checks, during a scan.
    pub async fn confirm_not_masked_by_server(&self, schema: &TableSchema) -> Result<(), Failure> {
        if self.is_masked_by_server(schema).await? {
            let table = &schema.name;
            let message = format!("the server has begun to mask columns of {table} for our role");
            return Err(Failure::permanent(message, "grant it UNMASK"));
        }
        Ok(())
    }

    pub async fn denied_tokens(&self, schema: &TableSchema) -> Result<Vec<i64>, Failure> {
        let may_be_enabled = !self.is_off("partition_denylist_enabled");
        let request = || self.cluster.denied_tokens(schema, may_be_enabled);
        self.ask("find the denylisted partitions of", &schema.name, request)
            .await
    }

    pub fn jmx_of(&self, node: &Node) -> Option<Jmx<'_>> {
        Some(Jmx {
            config: self.cluster.config.jmx.as_ref()?,
            address: node.address,
            host_id: node.id,
        })
    }

    /// Every node with its JMX. The list is empty if the cluster has no JMX configured.
    pub fn jmx(&self) -> Vec<(Node, Jmx<'_>)> {
        let mut nodes = Vec::new();
        for node in self.cluster.nodes() {
            if let Some(jmx) = self.jmx_of(&node) {
                nodes.push((node, jmx));
            }
        }
        nodes
    }

    /// Puts these tables on disk on every node. Without JMX, dropping `scratch` does that.
    pub async fn flush(&self, tables: &[&str], scratch: &TableName) -> Result<(), Failure> {
        if self.cluster.config.jmx.is_none() {
            return self.recycle_commit_log(scratch).await;
        }

        let flushes = self
            .jmx()
            .into_iter()
            .map(|(_, jmx)| jmx.flush(&scratch.keyspace, tables));
        for answer in join_all(flushes).await {
            answer?;
        }
        Ok(())
    }

    /// Creates and drops a table, which makes each node flush and discard its commit log.
    pub async fn recycle_commit_log(&self, scratch: &TableName) -> Result<(), Failure> {
        self.cluster
            .create_staging(scratch, self.retry())
            .await
            .during("create", scratch)?;

        self.cluster
            .drop_table(scratch, false, self.retry())
            .await
            .during("drop", scratch)
    }
}

fn furthest_behind(clocks: &[(Node, Clock)]) -> Result<Clock, CqlError> {
    clocks
        .iter()
        .map(|(_, clock)| *clock)
        .min_by_key(Clock::micros)
        .ok_or(CqlError::NoConnection)
}

/// Asks a slow node again, since a limit that we do not know of could stop a run after TRUNCATE.
async fn read_settings(
    cluster: &Cluster,
    answering: &[(Node, Clock)],
) -> Result<Vec<Settings>, CqlError> {
    if answering.len() < cluster.reachable_nodes().len() {
        return Err(CqlError::NoConnection);
    }

    let retry = &Retry::with_patience(SETTINGS_PATIENCE);
    let reads = answering
        .iter()
        .map(|(node, _)| retry.run("the settings", |_| cluster.settings(node, &[])));
    try_join_all(reads).await
}
