//! The cluster's nodes, and what each can be asked about itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    time::Duration,
};

use futures::future::{join_all, try_join_all};
use uuid::Uuid;

use super::{Cluster, CqlError, query::Query, record::Record};

/// A node that is up answers a question about itself within this time.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Node {
    pub id: Uuid,
    pub address: IpAddr,
    pub datacenter: String,
    /// Whether the node may be dialled, be it up or down. Under `direct_connection` only one may.
    pub is_reachable: bool,
}

impl Cluster {
    /// Every node, in the order of their addresses.
    pub fn nodes(&self) -> Vec<Node> {
        let state = self.session.get_cluster_state();
        let mut nodes: Vec<Node> = state
            .get_nodes_info()
            .iter()
            .map(|node| Node {
                id: node.host_id,
                address: node.address.ip(),
                datacenter: node.datacenter.clone().unwrap_or_default(),
                is_reachable: node.is_enabled(),
            })
            .collect();

        nodes.sort_by_key(|node| node.address);
        nodes
    }

    pub fn reachable_nodes(&self) -> Vec<Node> {
        let mut nodes = self.nodes();
        nodes.retain(|node| node.is_reachable);
        nodes
    }

    pub fn is_connected(&self) -> bool {
        let state = self.session.get_cluster_state();
        state
            .get_nodes_info()
            .iter()
            .any(|node| node.is_connected())
    }

    /// The driver does not say why it has no connection to a node. The error that this returns
    /// does, if the node's certificate is the cause.
    pub fn explain(&self, node: &Node, error: CqlError) -> CqlError {
        if error == CqlError::NoConnection
            && let Some(tls) = &self.config.tls
            && let Some(refusal) = tls.verifier.wrong_name(node.address)
        {
            return CqlError::WrongName(refusal.to_string());
        }
        error
    }

    /// A question for one node about itself.
    pub(super) fn query_node(&self, node: &Node, cql: impl Into<String>) -> Query<'_> {
        self.query(cql).on(node.id).within(ANSWER_TIMEOUT)
    }

    /// Reads `system.local`, and fails unless this very node answers. Behind a load balancer
    /// another might.
    async fn read_local(&self, node: &Node, columns: &str) -> Result<Record, CqlError> {
        let cql = format!("SELECT host_id, {columns} FROM system.local");
        let local = self.query_node(node, cql).one().await?;

        if local.uuid("host_id") != Some(node.id) {
            return Err(CqlError::NoConnection);
        }
        Ok(local)
    }

    /// Each node that can be asked, with its version or the reason why it did not answer.
    pub async fn node_versions(&self) -> Vec<(Node, Result<String, CqlError>)> {
        let ask = async |node: Node| {
            let version = match self.read_local(&node, "release_version").await {
                Ok(local) => Ok(local.text("release_version")),
                Err(error) => Err(self.explain(&node, error)),
            };
            (node, version)
        };

        join_all(self.reachable_nodes().into_iter().map(ask)).await
    }

    /// When each node that can be asked last truncated the table, in milliseconds; 0 for never.
    pub async fn truncated_at(&self, table: Uuid) -> Result<BTreeMap<Uuid, i64>, CqlError> {
        let ask = async |node: Node| {
            let local = self.read_local(&node, "truncated_at").await?;
            let millis = truncation_time(&local, table).unwrap_or(0);
            Ok((node.id, millis))
        };

        let answers = try_join_all(self.reachable_nodes().into_iter().map(ask)).await;
        answers.map(BTreeMap::from_iter)
    }

    /// The time on each node that can be asked, in milliseconds.
    pub async fn node_times(&self) -> Result<BTreeMap<Uuid, i64>, CqlError> {
        let ask = async |node: Node| Ok((node.id, self.node_time(&node).await?));

        let answers = try_join_all(self.reachable_nodes().into_iter().map(ask)).await;
        answers.map(BTreeMap::from_iter)
    }

    /// The node's time, in milliseconds.
    pub(super) async fn node_time(&self, node: &Node) -> Result<i64, CqlError> {
        let column = "toUnixTimestamp(currentTimestamp()) AS clock";
        let local = self.read_local(node, column).await?;
        local.number("clock").ok_or(CqlError::Malformed)
    }

    /// A number that changes when the node restarts.
    pub async fn generation(&self, node: &Node) -> Result<i64, CqlError> {
        let local = self.read_local(node, "gossip_generation").await?;
        local.number("gossip_generation").ok_or(CqlError::Malformed)
    }

    /// Fails with `Timeout` while the nodes' schemas differ. With `live_only`, nodes that do not
    /// answer are left out.
    pub(super) async fn schemas_agree(&self, live_only: bool) -> Result<(), CqlError> {
        let nodes = self.nodes();
        let requests = nodes
            .iter()
            .filter(|node| node.is_reachable)
            .map(|node| self.read_local(node, "schema_version"));

        let mut versions = BTreeSet::new();
        for answer in join_all(requests).await {
            if answer.is_err() && live_only {
                continue;
            }
            versions.insert(answer?.uuid("schema_version"));
        }

        // A node that may not be dialled is known only by what gossip says of it.
        if !live_only && nodes.iter().any(|node| !node.is_reachable) {
            let cql = "SELECT schema_version FROM system.peers";
            let peers = self.query(cql).run().await?;
            versions.extend(peers.iter().map(|peer| peer.uuid("schema_version")));
        }

        if versions.len() != 1 {
            return Err(CqlError::Timeout);
        }
        Ok(())
    }

    /// How many hint files the nodes still hold. `None` if a node does not answer, or the role may
    /// not ask.
    pub async fn pending_hints(&self) -> Option<i64> {
        let cql = "SELECT files FROM system_views.pending_hints";
        let ask = |node: Node| self.query_node(&node, cql).run();
        let answers = try_join_all(self.reachable_nodes().into_iter().map(ask)).await;

        let rows = answers.ok()?.into_iter().flatten();
        Some(rows.filter_map(|row| row.number("files")).sum())
    }
}

/// `truncated_at` maps a table's id to a commit log position that is followed by the time.
fn truncation_time(local: &Record, table: Uuid) -> Option<i64> {
    let parts = local.parts("truncated_at");
    let (entries, _) = parts.as_chunks();

    let [_, truncation] = entries.iter().find(|[id, _]| *id == table.as_bytes())?;
    let millis = truncation.last_chunk()?;
    Some(i64::from_be_bytes(*millis))
}
