//! The nodes' denylist settings.

use std::{collections::BTreeMap, time::Duration};

use cassmask_cassandra::cql::{Cluster, CqlError, Node};
use cassmask_schemas::{Finding, denylist::Settings};
use futures::{StreamExt, stream::FuturesUnordered};
use uuid::Uuid;

/// What `denylist set` calls each, what the node does, and its MBean attribute.
pub const WRITABLE: [(&str, &str, &str); 6] = [
    (
        "enabled",
        "partition_denylist_enabled",
        "EnablePartitionDenylist",
    ),
    ("writes", "denylist_writes_enabled", "EnableDenylistWrites"),
    ("reads", "denylist_reads_enabled", "EnableDenylistReads"),
    (
        "range_reads",
        "denylist_range_reads_enabled",
        "EnableDenylistRangeReads",
    ),
    (
        "max_keys_per_table",
        "denylist_max_keys_per_table",
        "DenylistMaxKeysPerTable",
    ),
    (
        "max_keys_total",
        "denylist_max_keys_total",
        "DenylistMaxKeysTotal",
    ),
];
/// Once one node has answered, a stalled one holds a change up for no longer than this.
const STRAGGLERS: Duration = Duration::from_millis(500);

/// The server's defaults, but switched on.
pub fn assumed() -> Settings {
    let (refresh, consistency) = (cassmask_schemas::Duration::seconds(600), "QUORUM".into());
    Settings {
        enabled: true,
        writes: true,
        reads: true,
        range_reads: true,
        max_keys_per_table: 1000,
        max_keys_total: 10_000,
        refresh,
        consistency,
    }
}

/// None if the role may not read them.
pub async fn of_node(cluster: &Cluster, node: &Node) -> Result<Option<Settings>, CqlError> {
    let names: Vec<_> = WRITABLE
        .iter()
        .map(|(_, name, _)| *name)
        .chain(["denylist_refresh", "denylist_consistency_level"])
        .collect();
    let all = match cluster.settings(node, &names).await {
        Err(CqlError::Unauthorized(_) | CqlError::Guardrail(_)) => return Ok(None),
        all => all?,
    };
    let read = || {
        Some(Settings {
            enabled: all.flag(names[0])?,
            writes: all.flag(names[1])?,
            reads: all.flag(names[2])?,
            range_reads: all.flag(names[3])?,
            max_keys_per_table: all.count(names[4])?,
            max_keys_total: all.count(names[5])?,
            refresh: cassmask_schemas::Duration(all.duration(names[6])?),
            consistency: all.text(names[7])?.into(),
        })
    };
    read().map(Some).ok_or(CqlError::Malformed)
}

/// The settings of the nodes that answer promptly.
#[derive(Default)]
pub struct Poll(pub BTreeMap<Uuid, Option<Settings>>);

impl Poll {
    pub async fn take(cluster: &Cluster) -> Result<Self, CqlError> {
        let ask = async |node: Node| (node.id, of_node(cluster, &node).await);
        let mut asking: FuturesUnordered<_> =
            cluster.reachable_nodes().into_iter().map(ask).collect();
        let (mut poll, mut failure) = (Self::default(), CqlError::NoConnection);
        while let Ok(Some((node, answer))) = tokio::time::timeout(
            if poll.0.is_empty() {
                Duration::MAX
            } else {
                STRAGGLERS
            },
            asking.next(),
        )
        .await
        {
            match answer {
                Ok(settings) => _ = poll.0.insert(node, settings),
                Err(error) => failure = error,
            }
        }
        if poll.0.is_empty() {
            Err(failure)
        } else {
            Ok(poll)
        }
    }

    /// On if any node has it on, with the lowest limits and the slowest refresh.
    pub fn combined(&self) -> Settings {
        let combine = |all: Settings, one: Settings| Settings {
            enabled: all.enabled || one.enabled,
            max_keys_per_table: all.max_keys_per_table.min(one.max_keys_per_table),
            max_keys_total: all.max_keys_total.min(one.max_keys_total),
            refresh: all.refresh.max(one.refresh),
            ..all
        };
        self.0
            .values()
            .flatten()
            .cloned()
            .reduce(combine)
            .unwrap_or_else(assumed)
    }

    pub fn warning(&self, cluster: &Cluster) -> Option<Finding> {
        let message = "the role may not read the nodes' settings, so the default switches and limits are assumed";
        self.0.values().any(Option::is_none).then(|| {
            Finding::warning(message).hint(cluster.grant("SELECT", "system_views.settings"))
        })
    }
}
