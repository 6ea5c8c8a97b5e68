//! One round over the nodes: each is probed, reloaded if the round allows it, and probed again.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use cassmask_cassandra::cql::{Cluster, CqlError, Node, denylist::Probe};
use cassmask_model::{
    cql::{TableSchema, key},
    system::lock,
};
use cassmask_schemas::denylist::{NodeStanding, Settings, Standing};
use futures::future::join_all;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::{
    errors::reload_would_lift_blocks,
    nodes::{ReloadLocks, jmx_of},
    settings::{self, NodeSettings},
};

// However near the deadline is, a try gets this long.
const FIRST_TRY_TIMEOUT: Duration = Duration::from_secs(20);
const LATER_TRY_TIMEOUT: Duration = Duration::from_secs(1);

const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(20))
    .with_max_delay(Duration::from_millis(500))
    .without_max_times();

/// How many keys are tried in the search for one that is not listed.
const FILLER_KEYS: u8 = 4;

/// What a node should do with some keys of one table.
pub struct Expectation {
    pub schema: Arc<TableSchema>,
    pub keys: Vec<ExpectedKey>,
}

pub struct ExpectedKey {
    pub key: Vec<u8>,
    pub is_denied: bool,
}

impl ExpectedKey {
    pub fn denied(key: Vec<u8>) -> Self {
        Self {
            key,
            is_denied: true,
        }
    }
}

/// When a node is told to reload a table's keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reload {
    Never,
    IfOutOfStep,
    BeforeProbing,
}

pub struct Round<'a> {
    pub cluster: &'a Cluster,
    pub poll: &'a NodeSettings,
    pub reload_locks: &'a ReloadLocks,
    pub reload: Reload,
    /// Whether a table that cannot be probed counts against the node. No repair would help such a node.
    pub needs_proof: bool,
    /// Until then a node that is not in step is tried again.
    pub deadline: Instant,
    /// This is called before each try, so that the round does not work against a later change.
    pub expectations: &'a (dyn Fn() -> Vec<Arc<Expectation>> + Sync),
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
}

/// What the probes of one table show about a node that answers.
enum Probed {
    AsExpected,
    NotAsExpected { reload_failure: Option<String> },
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

        for pause in PAUSES.build() {
            // A try that times out leaves the last verdict as it is.
            let time_left = self.deadline.saturating_duration_since(Instant::now());
            let attempt = self.try_once(node, silent);
            if let Ok(newer) = timeout(time_left.max(least_time), attempt).await {
                verdict = newer;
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
        }

        NodeStanding {
            address: node.address.to_string(),
            standing: verdict.standing,
            detail: verdict.detail,
        }
    }

    async fn try_once(&self, node: &Node, silent: &SilentNodes) -> Verdict {
        let answer = if node.is_reachable {
            self.check_node(node).await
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
    async fn check_node(&self, node: &Node) -> Result<Verdict, CqlError> {
        let known_settings = match self.poll.0.get(&node.id) {
            Some(settings) => settings.clone(),
            None => settings::of_node(self.cluster, node).await?,
        };
        let are_settings_known = known_settings.is_some();
        let settings = known_settings.unwrap_or_else(settings::assumed);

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

        let mut verdict = Verdict {
            standing: Standing::InStep,
            detail: note.map(str::to_owned),
        };
        for expectation in (self.expectations)() {
            match self
                .check_table(node, &expectation, probe, &settings)
                .await?
            {
                Probed::AsExpected => {}
                Probed::NotAsExpected { reload_failure } => {
                    let detail = reload_failure
                        .unwrap_or_else(|| not_loaded(&expectation.schema, are_settings_known));
                    verdict = Verdict::new(Standing::OutOfStep, detail);
                }
                Probed::Impossible { cause } if self.needs_proof => {
                    verdict = Verdict::new(Standing::OutOfStep, cause);
                }
                Probed::Impossible { cause } => {
                    verdict.detail.get_or_insert(cause);
                }
            }
        }
        Ok(verdict)
    }

    async fn check_table(
        &self,
        node: &Node,
        expectation: &Expectation,
        probe: Probe,
        settings: &Settings,
    ) -> Result<Probed, CqlError> {
        if self.reload != Reload::BeforeProbing {
            let probed = self.probe_table(node, expectation, probe).await?;
            let is_out_of_step = matches!(probed, Probed::NotAsExpected { .. });
            if !is_out_of_step || self.reload == Reload::Never {
                return Ok(probed);
            }
        }

        let reload_failure = self
            .reload_table(node, &expectation.schema, settings)
            .await?;
        match self.probe_table(node, expectation, probe).await? {
            Probed::NotAsExpected { .. } => Ok(Probed::NotAsExpected { reload_failure }),
            probed => Ok(probed),
        }
    }

    async fn probe_table(
        &self,
        node: &Node,
        expectation: &Expectation,
        probe: Probe,
    ) -> Result<Probed, CqlError> {
        let schema = &expectation.schema;
        let is_as_expected = async |expected: &ExpectedKey| {
            let is_refused = self
                .cluster
                .refuses(node, schema, &expected.key, probe)
                .await?;
            Ok(is_refused == expected.is_denied)
        };
        let answers = join_all(expectation.keys.iter().map(is_as_expected)).await;
        let answers: Result<Vec<bool>, CqlError> = answers.into_iter().collect();

        match answers {
            Ok(answers) if answers.contains(&false) => Ok(Probed::NotAsExpected {
                reload_failure: None,
            }),
            Ok(_) => Ok(Probed::AsExpected),
            Err(error) if error.is_transient() => Err(error),
            Err(error) => Ok(Probed::Impossible {
                cause: format!("{} cannot be probed: {error}", schema.name),
            }),
        }
    }

    /// Returns why the node was not reloaded, if it was not.
    async fn reload_table(
        &self,
        node: &Node,
        schema: &TableSchema,
        settings: &Settings,
    ) -> Result<Option<String>, CqlError> {
        let Some(config) = &self.cluster.config.jmx else {
            let refresh = settings.refresh;
            return Ok(Some(format!(
                "without JMX it loads the list by itself, within {refresh}"
            )));
        };
        let jmx = jmx_of(config, node);
        let list = self.cluster.denylist(&settings.consistency);
        let _reloading = self.reload_locks.lock(node).await;

        // A node reloads one table when it is told to remove a key, so it is given a key that is not listed.
        for index in 0..FILLER_KEYS {
            let Some((text, bytes)) = filler_key(schema, index) else {
                break;
            };
            match list.has_on(node, &schema.name, &bytes).await {
                Ok(true) => {}
                Ok(false) => {
                    let reloaded = jmx.load_denylist_of(&schema.name, &text).await;
                    return Ok(reloaded.err().map(|error| error.to_string()));
                }
                Err(error @ (CqlError::NoConnection | CqlError::Broken)) => return Err(error),
                Err(error) => return Ok(Some(reload_would_lift_blocks(&error))),
            }
        }

        if let Err(error) = list.is_readable_on(node).await {
            return Ok(Some(reload_would_lift_blocks(&error)));
        }
        let reloaded = jmx.load_denylist().await;
        Ok(reloaded.err().map(|error| error.to_string()))
    }
}

fn not_loaded(schema: &TableSchema, are_settings_known: bool) -> String {
    let mut detail = format!("it has not loaded the current keys of {}", schema.name);
    if !are_settings_known {
        detail.push_str(", or has the denylist switched off or full");
    }
    detail
}

/// A whole key that is unlikely to be listed: in the MBean's syntax, and as bytes.
fn filler_key(schema: &TableSchema, index: u8) -> Option<(String, Vec<u8>)> {
    let mut texts = Vec::new();
    let mut parts = Vec::new();
    for column in schema.partition_key() {
        let (text, bytes) = key::probe_value(&column.ty, index)?;
        texts.push(text);
        parts.push(bytes);
    }
    Some((texts.join(":"), key::join(&parts)))
}
