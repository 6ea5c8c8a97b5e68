//! Reads the nodes' denylist settings.

use std::{collections::BTreeMap, fmt::Display, time::Duration};

use cassmask_cassandra::cql::{Cluster, CqlError, Node};
use cassmask_schemas::{Duration as WireDuration, Finding, denylist::Settings};
use futures::{StreamExt, stream::FuturesUnordered};
use serde_json::{Value, json};
use tokio::time::timeout;
use uuid::Uuid;

// These are the names in `system_views.settings`.
pub(super) const ENABLED: &str = "partition_denylist_enabled";
pub(super) const WRITES: &str = "denylist_writes_enabled";
pub(super) const READS: &str = "denylist_reads_enabled";
pub(super) const RANGE_READS: &str = "denylist_range_reads_enabled";
pub(super) const MAX_KEYS_PER_TABLE: &str = "denylist_max_keys_per_table";
pub(super) const MAX_KEYS_TOTAL: &str = "denylist_max_keys_total";
const REFRESH: &str = "denylist_refresh";
const CONSISTENCY: &str = "denylist_consistency_level";

/// Once one node has answered, a stalled one holds a change up for no longer than this.
const SLOW_NODE_TIMEOUT: Duration = Duration::from_millis(500);

/// The server's defaults, but switched on.
fn defaults() -> Settings {
    Settings {
        enabled: true,
        writes: true,
        reads: true,
        range_reads: true,
        max_keys_per_table: 1000,
        max_keys_total: 10_000,
        refresh: WireDuration::seconds(600),
        consistency: "QUORUM".into(),
    }
}

/// `name` is the setting's name in cassandra.yaml.
pub fn how_to_set_without_jmx(name: &str, value: impl Display) -> String {
    format!(
        "put `{name}: {value}` in cassandra.yaml and restart each node, \
         or first add `jmx: {{}}` to the cluster in the configuration"
    )
}

/// Returns None if the role may not read the node's settings.
pub async fn of_node(cluster: &Cluster, node: &Node) -> Result<Option<Settings>, CqlError> {
    let names = [
        ENABLED,
        WRITES,
        READS,
        RANGE_READS,
        MAX_KEYS_PER_TABLE,
        MAX_KEYS_TOTAL,
        REFRESH,
        CONSISTENCY,
    ];
    let values = match cluster.settings(node, &names).await {
        Ok(values) => values,
        Err(CqlError::Unauthorized(_) | CqlError::Guardrail(_)) => return Ok(None),
        Err(error) => return Err(error),
    };

    let parse = || {
        Some(Settings {
            enabled: values.flag(ENABLED)?,
            writes: values.flag(WRITES)?,
            reads: values.flag(READS)?,
            range_reads: values.flag(RANGE_READS)?,
            max_keys_per_table: values.count(MAX_KEYS_PER_TABLE)?,
            max_keys_total: values.count(MAX_KEYS_TOTAL)?,
            refresh: WireDuration(values.duration(REFRESH)?),
            consistency: values.text(CONSISTENCY)?.into(),
        })
    };
    let settings = parse().ok_or(CqlError::Malformed)?;
    Ok(Some(settings))
}

/// The settings of the nodes that answer promptly.
#[derive(Clone)]
pub struct NodeSettings {
    /// By host id. A value is None if the role may not read it.
    pub by_node: BTreeMap<Uuid, Option<Settings>>,
    /// What a node is taken to have if the role may not read its settings.
    pub assumed: Settings,
}

impl NodeSettings {
    /// Fails only if no node answers.
    pub async fn take(cluster: &Cluster) -> Result<Self, CqlError> {
        let ask = async |node: Node| (node.id, of_node(cluster, &node).await);
        let mut answers: FuturesUnordered<_> =
            cluster.reachable_nodes().into_iter().map(ask).collect();

        let mut by_node = BTreeMap::new();
        let mut last_error = CqlError::NoConnection;
        let mut wait = Duration::MAX;
        while let Ok(Some((node_id, answer))) = timeout(wait, answers.next()).await {
            match answer {
                Ok(settings) => {
                    by_node.insert(node_id, settings);
                    wait = SLOW_NODE_TIMEOUT;
                }
                Err(error) => last_error = error,
            }
        }

        if by_node.is_empty() {
            return Err(last_error);
        }
        Ok(Self {
            by_node,
            assumed: defaults(),
        })
    }

    /// Takes the nodes to have these values, which were set through us, in place of the defaults.
    pub fn assuming(mut self, values: BTreeMap<String, Value>) -> Self {
        let mut assumed = json!(self.assumed);
        for (name, value) in values {
            assumed[name] = value;
        }

        if let Ok(assumed) = serde_json::from_value(assumed) {
            self.assumed = assumed;
        }
        self
    }

    /// None if the node did not answer, or the role may not read its settings.
    pub fn of(&self, node: &Node) -> Option<&Settings> {
        self.by_node.get(&node.id)?.as_ref()
    }

    pub fn answering(&self, cluster: &Cluster) -> Vec<Node> {
        let mut nodes = cluster.nodes();
        nodes.retain(|node| self.has_answered(node));
        nodes
    }

    pub fn has_answered(&self, node: &Node) -> bool {
        self.by_node.contains_key(&node.id)
    }

    /// Whether the role may read the settings of every node that answered.
    pub fn is_fully_known(&self) -> bool {
        self.by_node.values().all(Option::is_some)
    }

    /// The denylist counts as on if any node has it on, with the lowest limits and the slowest refresh.
    pub fn combined(&self) -> Settings {
        let combine = |all: Settings, one: Settings| Settings {
            enabled: all.enabled || one.enabled,
            max_keys_per_table: all.max_keys_per_table.min(one.max_keys_per_table),
            max_keys_total: all.max_keys_total.min(one.max_keys_total),
            refresh: all.refresh.max(one.refresh),
            ..all
        };
        let known = self.by_node.values().flatten().cloned();
        known
            .reduce(combine)
            .unwrap_or_else(|| self.assumed.clone())
    }

    pub fn warning(&self, cluster: &Cluster) -> Option<Finding> {
        if self.is_fully_known() {
            return None;
        }

        let message = "the role may not read the nodes' settings, \
                       so the defaults are assumed for whatever was not set through cassmask";
        Some(Finding::warning(message).hint(cluster.grant("SELECT", "system_views.settings")))
    }
}
