//! One round over the nodes: each is probed, reloaded if the round allows it, and probed again.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use cassmask_cassandra::cql::{Cluster, CqlError, Node, denylist::Probe};
use cassmask_model::{cql::TableSchema, system::lock};
use cassmask_schemas::denylist::{NodeStanding, Settings, Standing};
use futures::future::join_all;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::{
    expectation::{Expectation, ExpectedKey},
    reloads::TableReload,
    settings::{self, NodeSettings},
    state::Denylist,
};

/// This is long enough for gossip to give up on a dead node, and shorter than a caller's default timeout.
pub const CHANGE_TIMEOUT: Duration = Duration::from_secs(25);

// However near the deadline is, a try gets this long.
const FIRST_TRY_TIMEOUT: Duration = Duration::from_secs(20);
const LATER_TRY_TIMEOUT: Duration = Duration::from_secs(1);

const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(20))
    .with_max_delay(Duration::from_millis(500))
    .without_max_times();

/// When a node is told to reload a table's keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reload {
    Never,
    IfOutOfStep,
    /// Before it is first probed, unless it has begun a reload since then. After that, if it is out of step.
    Since(Instant),
}

type Expectations<'a> = &'a (dyn Fn() -> Vec<Arc<Expectation>> + Sync);

pub struct Round<'a> {
    pub denylist: &'a Denylist,
    pub cluster: &'a Cluster,
    pub poll: &'a NodeSettings,
    pub reload: Reload,
    /// Whether a table that cannot be probed counts against the node. No repair would help such a node.
    pub needs_proof: bool,
    /// Until then a node that is not in step is tried again.
    pub deadline: Instant,
    /// This is called before each try, so that the round does not work against a later change.
    pub expectations: Expectations<'a>,
    /// This is told what a node has shown, after each try.
    pub report: &'a (dyn Fn(&NodeStanding) + Sync),
}

impl Denylist {
    /// A round that probes each node once, and reloads none.
    pub(super) fn round<'a>(
        &'a self,
        cluster: &'a Cluster,
        poll: &'a NodeSettings,
        expectations: Expectations<'a>,
    ) -> Round<'a> {
        Round {
            denylist: self,
            cluster,
            poll,
            reload: Reload::Never,
            needs_proof: true,
            deadline: Instant::now(),
            expectations,
            report: &|_| {},
        }
    }
}

/// Whether the node stands in no way of an add, or of a removal, being called enforced.
pub fn is_in_force(node: &NodeStanding, is_add: bool) -> bool {
    match node.standing {
        Standing::InStep | Standing::Down => true,
        Standing::Off => !is_add,
        Standing::OutOfStep | Standing::Unreachable => false,
    }
}

/// What one try shows about a node.
struct Verdict {
    standing: Standing,
    detail: Option<String>,
}

impl Verdict {
    fn new(standing: Standing, detail: impl Into<String>) -> Self {
        Self {
            standing,
            detail: Some(detail.into()),
        }
    }

    fn on(&self, node: &Node) -> NodeStanding {
        NodeStanding {
            address: node.address.to_string(),
            standing: self.standing,
            detail: self.detail.clone(),
        }
    }
}

/// What the probes of one table show about a node that answers.
enum Probed {
    AsExpected,
    NotAsExpected,
    Impossible { cause: String },
}

/// The nodes that have not answered, whose word on who is down is not asked for.
type SilentNodes = Mutex<BTreeSet<Uuid>>;

impl Round<'_> {
    /// Works on all nodes at once.
    pub async fn run(&self) -> Vec<NodeStanding> {
        let nodes = self.cluster.nodes();
        let silent_ids = nodes
            .iter()
            .filter(|node| !self.poll.has_answered(node))
            .map(|node| node.id)
            .collect();
        let silent = Mutex::new(silent_ids);

        join_all(
            nodes
                .iter()
                .map(|node| self.try_until_deadline(node, &silent)),
        )
        .await
    }

    async fn try_until_deadline(&self, node: &Node, silent: &SilentNodes) -> NodeStanding {
        let mut verdict = Verdict::new(Standing::Unreachable, "it does not answer");
        let mut least_time = FIRST_TRY_TIMEOUT;
        let mut reload = self.reload;
        (self.report)(&verdict.on(node));

        for pause in PAUSES.build() {
            // A try that times out leaves the last verdict as it is.
            let time_left = self.deadline.saturating_duration_since(Instant::now());
            let attempt = self.try_once(node, reload, silent);
            if let Ok(newer) = timeout(time_left.max(least_time), attempt).await {
                verdict = newer;
                (self.report)(&verdict.on(node));
            }

            let may_improve = node.is_reachable
                && matches!(
                    verdict.standing,
                    Standing::OutOfStep | Standing::Unreachable
                );
            if !may_improve || Instant::now() + pause > self.deadline {
                break;
            }
            sleep(pause).await;
            least_time = LATER_TRY_TIMEOUT;
            if reload != Reload::Never {
                reload = Reload::IfOutOfStep;
            }
        }
        verdict.on(node)
    }

    async fn try_once(&self, node: &Node, reload: Reload, silent: &SilentNodes) -> Verdict {
        let answer = if node.is_reachable {
            self.check_node(node, reload).await
        } else {
            Err(CqlError::NoConnection)
        };
        let error = match answer {
            Ok(verdict) => {
                lock(silent).remove(&node.id);
                return verdict;
            }
            Err(error) => error,
        };

        lock(silent).insert(node.id);
        let silent_ids: Vec<Uuid> = lock(silent).iter().copied().collect();
        if self.cluster.is_known_down(node, &silent_ids).await {
            Verdict::new(Standing::Down, "it is checked when it returns")
        } else if node.is_reachable {
            Verdict::new(
                Standing::Unreachable,
                self.cluster.explain(node, error).to_string(),
            )
        } else {
            Verdict::new(
                Standing::Unreachable,
                "`direct_connection` does not lead to it",
            )
        }
    }

    /// An error means that the node itself does not answer.
    async fn check_node(&self, node: &Node, reload: Reload) -> Result<Verdict, CqlError> {
        let known_settings = match self.poll.by_node.get(&node.id) {
            Some(settings) => settings.clone(),
            None => settings::of_node(self.cluster, node).await?,
        };
        let are_settings_known = known_settings.is_some();
        let settings = known_settings.unwrap_or_else(|| self.poll.assumed.clone());

        if !settings.enabled {
            return Ok(Verdict::new(
                Standing::Off,
                "partition_denylist_enabled is false",
            ));
        }
        let (probe, note) = match (settings.reads, settings.writes) {
            (true, true) => (Probe::Read, None),
            (true, false) => (Probe::Read, Some("it blocks reads only")),
            (false, true) => (Probe::Write, Some("it blocks writes only")),
            (false, false) => {
                return Ok(Verdict::new(
                    Standing::Off,
                    "it blocks neither reads nor writes",
                ));
            }
        };

        let mut reload_failure = None;
        if let Reload::Since(since) = reload {
            self.denylist.jmx_failures.allow_try(node, since);
            for expectation in (self.expectations)() {
                let failure = self
                    .reload_table(node, &settings, &expectation, Some(since))
                    .await?;
                reload_failure = reload_failure.or(failure);
            }
        }

        let mut verdict = Verdict {
            standing: Standing::InStep,
            detail: note.map(str::to_owned),
        };
        for expectation in (self.expectations)() {
            let mut probed = self.probe_table(node, &expectation, probe).await?;
            if reload == Reload::IfOutOfStep && matches!(probed, Probed::NotAsExpected) {
                reload_failure = self
                    .reload_table(node, &settings, &expectation, None)
                    .await?;
                probed = self.probe_table(node, &expectation, probe).await?;
            }

            match probed {
                Probed::AsExpected => {}
                Probed::NotAsExpected => {
                    let detail = reload_failure.clone();
                    let detail = detail
                        .unwrap_or_else(|| not_loaded(&expectation.schema, are_settings_known));
                    verdict = Verdict::new(Standing::OutOfStep, detail);
                }
                Probed::Impossible { cause } if self.needs_proof => {
                    verdict = Verdict::new(Standing::Unreachable, cause);
                }
                Probed::Impossible { cause } => {
                    verdict.detail.get_or_insert(cause);
                }
            }
        }
        Ok(verdict)
    }

    async fn probe_table(
        &self,
        node: &Node,
        expectation: &Expectation,
        probe: Probe,
    ) -> Result<Probed, CqlError> {
        let schema = &expectation.schema;
        let refused = self.denylist.tallies.of(node.id);
        let is_as_expected = async |expected: &ExpectedKey| {
            let is_refused = self
                .cluster
                .refuses(node, schema, &expected.key, probe, &refused)
                .await?;
            Ok(is_refused == expected.is_denied)
        };
        let answers = join_all(expectation.keys.iter().map(is_as_expected)).await;
        let answers: Result<Vec<bool>, CqlError> = answers.into_iter().collect();

        match answers {
            Ok(answers) if answers.contains(&false) => Ok(Probed::NotAsExpected),
            Ok(_) => Ok(Probed::AsExpected),
            Err(error) if error.is_transient() => Err(error),
            Err(error) => Ok(Probed::Impossible {
                cause: format!("{} cannot be probed: {error}", schema.name),
            }),
        }
    }

    /// Returns why the node was not reloaded, if it was not. Without `since`, the reload is a repair.
    async fn reload_table(
        &self,
        node: &Node,
        settings: &Settings,
        expectation: &Expectation,
        since: Option<Instant>,
    ) -> Result<Option<String>, CqlError> {
        let reload = TableReload {
            cluster: self.cluster,
            node,
            settings,
            schema: &expectation.schema,
            // By the time of a repair the keys may be old, and a node that cannot read them is to be named.
            listed: since.and(expectation.listed.as_deref()),
            since: since.unwrap_or_else(Instant::now),
        };
        reload
            .run(&self.denylist.reload_locks, &self.denylist.jmx_failures)
            .await
    }
}

fn not_loaded(schema: &TableSchema, are_settings_known: bool) -> String {
    let mut detail = format!("it has not loaded the current keys of {}", schema.name);
    if !are_settings_known {
        detail.push_str(", or has the denylist switched off or full");
    }
    detail
}
