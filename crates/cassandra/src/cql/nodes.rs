//! Questions for single nodes.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    time::Duration,
};

use futures::future::{join_all, try_join_all};
use uuid::Uuid;

use super::{Cluster, CqlError, query::Record};

/// A node that is up answers a question about itself within this.
pub(super) const ANSWER_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Node {
    pub id: Uuid,
    pub address: IpAddr,
    pub datacenter: String,
    /// False for all but one under `direct_connection`.
    pub is_reachable: bool,
}

impl Cluster {
    pub fn nodes(&self) -> Vec<Node> {
        let state = self.session.get_cluster_state();
        let describe = |node: &std::sync::Arc<scylla::cluster::Node>| Node {
            id: node.host_id,
            address: node.address.ip(),
            datacenter: node.datacenter.clone().unwrap_or_default(),
            is_reachable: node.is_enabled(),
        };
        let mut nodes: Vec<_> = state.get_nodes_info().iter().map(describe).collect();
        nodes.sort_by_key(|node| node.address);
        nodes
    }

    pub fn reachable_nodes(&self) -> Vec<Node> {
        self.nodes()
            .into_iter()
            .filter(|node| node.is_reachable)
            .collect()
    }

    pub fn is_connected(&self) -> bool {
        self.session
            .get_cluster_state()
            .get_nodes_info()
            .iter()
            .any(|node| node.is_connected())
    }

    /// Fails unless this very node answers: behind a load balancer another might.
    async fn local(&self, node: &Node, columns: &str) -> Result<Record, CqlError> {
        let local = self
            .query(format!("SELECT host_id, {columns} FROM system.local"))
            .on(node.id)
            .within(ANSWER_TIMEOUT)
            .one()
            .await?;
        if local.uuid("host_id") == Some(node.id) {
            Ok(local)
        } else {
            Err(CqlError::NoConnection)
        }
    }

    /// Each node that can be asked, with its version or the reason for its silence.
    pub async fn roll_call(&self) -> Vec<(Node, Result<String, CqlError>)> {
        let ask = async |node: Node| {
            let version = self
                .local(&node, "release_version")
                .await
                .map(|local| local.text("release_version"));
            let version = version.map_err(|error| self.explain(&node, error));
            (node, version)
        };
        join_all(self.reachable_nodes().into_iter().map(ask)).await
    }

    /// When each node that can be asked last truncated the table, in milliseconds; 0 for never.
    pub async fn truncated_at(&self, table: Uuid) -> Result<BTreeMap<Uuid, i64>, CqlError> {
        let ask = async |node: Node| Ok((node.id, self.truncated_on(&node, table).await?));
        try_join_all(self.reachable_nodes().into_iter().map(ask))
            .await
            .map(BTreeMap::from_iter)
    }

    async fn truncated_on(&self, node: &Node, table: Uuid) -> Result<i64, CqlError> {
        let local = self.local(node, "truncated_at").await?;
        let parts = local.parts("truncated_at");
        let entry = parts
            .as_chunks()
            .0
            .iter()
            .find(|[id, _]| *id == table.as_bytes());
        Ok(entry
            .and_then(|[_, record]| record.last_chunk())
            .map_or(0, |millis| i64::from_be_bytes(*millis)))
    }

    /// The time on each node that can be asked, in milliseconds.
    pub async fn clocks(&self) -> Result<BTreeMap<Uuid, i64>, CqlError> {
        let ask = async |node: Node| Ok((node.id, self.node_time(&node).await?));
        try_join_all(self.reachable_nodes().into_iter().map(ask))
            .await
            .map(BTreeMap::from_iter)
    }

    pub(super) async fn node_time(&self, node: &Node) -> Result<i64, CqlError> {
        let local = self
            .local(node, "toUnixTimestamp(currentTimestamp()) AS clock")
            .await?;
        local.number("clock").ok_or(CqlError::Malformed)
    }

    /// It changes when the node restarts.
    pub async fn generation(&self, node: &Node) -> Result<i64, CqlError> {
        self.local(node, "gossip_generation")
            .await?
            .number("gossip_generation")
            .ok_or(CqlError::Malformed)
    }

    /// Fails with `Timeout` while the nodes' schemas differ. With `live_only`, silent nodes do not count.
    pub(super) async fn schemas_agree(&self, live_only: bool) -> Result<(), CqlError> {
        let (nodes, mut versions) = (self.nodes(), BTreeSet::new());
        for answer in join_all(
            nodes
                .iter()
                .filter(|it| it.is_reachable)
                .map(|node| self.local(node, "schema_version")),
        )
        .await
        {
            match answer {
                Err(_) if live_only => {}
                answer => _ = versions.insert(answer?.uuid("schema_version")),
            }
        }
        if nodes.iter().any(|node| !node.is_reachable) && !live_only {
            versions.extend(
                self.query("SELECT schema_version FROM system.peers")
                    .run()
                    .await?
                    .iter()
                    .map(|peer| peer.uuid("schema_version")),
            );
        }
        if versions.len() == 1 {
            Ok(())
        } else {
            Err(CqlError::Timeout)
        }
    }

    /// Fails with `Unauthorized` for a role that may not read them. No names means all.
    pub async fn settings(
        &self,
        node: &Node,
        names: &[&'static str],
    ) -> Result<Settings, CqlError> {
        let filter = if names.is_empty() {
            String::new()
        } else {
            format!(" WHERE name IN ('{}')", names.join("', '"))
        };
        let rows = self
            .query(format!(
                "SELECT name, value FROM system_views.settings{filter}"
            ))
            .on(node.id)
            .within(ANSWER_TIMEOUT)
            .run()
            .await?;
        Ok(Settings(
            rows.iter()
                .map(|row| (row.text("name"), row.text("value")))
                .collect(),
        ))
    }

    /// How many hint files the nodes that answer still hold; none if the role may not ask.
    pub async fn pending_hints(&self) -> Option<i64> {
        let ask = |node: Node| {
            self.query("SELECT files FROM system_views.pending_hints")
                .on(node.id)
                .within(ANSWER_TIMEOUT)
                .run()
        };
        let answers = try_join_all(self.reachable_nodes().into_iter().map(ask))
            .await
            .ok()?;
        Some(
            answers
                .iter()
                .flatten()
                .filter_map(|row| row.number("files"))
                .sum(),
        )
    }
}

/// One node's `system_views.settings`.
#[derive(Debug, Clone, Default)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0
            .get(name)
            .map(String::as_str)
            .filter(|text| !text.is_empty())
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.text(name)?.parse().ok()
    }

    /// None for the -1 that turns a threshold off.
    pub fn count(&self, name: &str) -> Option<usize> {
        self.text(name)?.parse().ok()
    }

    pub fn duration(&self, name: &str) -> Option<Duration> {
        humantime::parse_duration(self.text(name)?).ok()
    }

    pub fn bytes(&self, name: &str) -> Option<usize> {
        let text = self.text(name)?;
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        number.parse::<usize>().ok()?.checked_mul(
            1 << (10
                * ["B", "KiB", "MiB", "GiB"]
                    .iter()
                    .position(|it| *it == unit)?),
        )
    }
}
