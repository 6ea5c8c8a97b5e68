//! Reads the nodes' own counters over JMX: the requests that they refused, and their loads of the list.

use std::time::Duration;

use cassmask_cassandra::{
    admin::{Jmx, JmxError, Refused},
    cql::{Cluster, Node},
};
use cassmask_schemas::denylist::Refusals;
use futures::{future::join_all, try_join};
use tokio::time::timeout;
use tracing::info;

use super::{findings::NodeCounters, nodes::jmx_of, settings::NodeSettings, state::Denylist};

/// An answer that only carries the counters along waits no longer for them, where JMX calls are cheap.
const COUNTERS_TIMEOUT: Duration = Duration::from_secs(5);

impl Denylist {
    /// Call this after probing, since a node's counters start again when the node does.
    pub(super) async fn see_generations(&self, cluster: &Cluster, poll: &NodeSettings) {
        let see = async |node: Node| {
            if let Ok(generation) = cluster.generation(&node).await {
                self.see_generation(&node, generation);
            }
        };
        join_all(poll.answering(cluster).into_iter().map(see)).await;
    }

    /// A node that has restarted may have failed to load the list, so it is probed.
    pub(super) fn see_generation(&self, node: &Node, generation: i64) {
        let sighting = self.tallies.see_generation(node.id, generation);
        if let Some(counts) = sighting.new_counts {
            self.change_log.note_probes(counts);
        }

        if sighting.has_restarted {
            info!(
                "in cluster {}, node {} has restarted",
                self.name, node.address
            );
            self.wake_upkeep.notify_one();
        }
    }

    pub(super) async fn node_counters(
        &self,
        jmx: Jmx<'_>,
        node: &Node,
    ) -> Result<NodeCounters, JmxError> {
        let (refusals, (load_attempts, load_successes)) =
            try_join!(self.node_refusals(jmx, node), jmx.denylist_loads())?;

        Ok(NodeCounters {
            refusals,
            load_attempts,
            load_successes,
        })
    }

    /// The sum over the nodes whose counters can be read. None if there is no such node.
    pub(super) async fn cluster_refusals(
        &self,
        cluster: &Cluster,
        poll: &NodeSettings,
    ) -> Option<Refusals> {
        let config = cluster.config.jmx.as_ref()?;
        let longest_wait = if config.has_cheap_calls() {
            COUNTERS_TIMEOUT
        } else {
            Duration::MAX
        };

        let read = async |node: Node| {
            let reading = self.node_refusals(jmx_of(config, &node), &node);
            timeout(longest_wait, reading).await.ok()?.ok()
        };
        let of_nodes = join_all(poll.answering(cluster).into_iter().map(read)).await;
        of_nodes.into_iter().flatten().reduce(sum)
    }

    async fn node_refusals(&self, jmx: Jmx<'_>, node: &Node) -> Result<Refusals, JmxError> {
        let read = async |kind: Refused| {
            let count = jmx.denylist_refusals(kind).await?;
            Ok::<_, JmxError>(self.tallies.less_probes(node.id, kind, count))
        };

        if !jmx.has_cheap_calls() {
            return Ok(Refusals {
                nodes: 1,
                total: read(Refused::All).await?,
                reads: None,
                writes: None,
                range_reads: None,
            });
        }

        let (reads, writes, range_reads) = try_join!(
            read(Refused::Reads),
            read(Refused::Writes),
            read(Refused::RangeReads)
        )?;
        Ok(Refusals {
            nodes: 1,
            total: reads.saturating_add(writes).saturating_add(range_reads),
            reads: Some(reads),
            writes: Some(writes),
            range_reads: Some(range_reads),
        })
    }
}

fn sum(one: Refusals, other: Refusals) -> Refusals {
    let add = |one: Option<u64>, other: Option<u64>| Some(one?.saturating_add(other?));
    Refusals {
        nodes: one.nodes + other.nodes,
        total: one.total.saturating_add(other.total),
        reads: add(one.reads, other.reads),
        writes: add(one.writes, other.writes),
        range_reads: add(one.range_reads, other.range_reads),
    }
}
