//! Tells a node that is down from one that only we cannot reach, by a read of the denylist.

use std::time::Duration;

use scylla::statement::Consistency;
use uuid::Uuid;

use super::TABLE;
use crate::cql::{Cluster, CqlError, Node, bound::Bound};

/// A coordinator that lacks replicas says so at once.
const UNAVAILABLE_TIMEOUT: Duration = Duration::from_secs(1);

impl Cluster {
    /// Whether gossip has the node down. `silent` are the nodes that do not answer us.
    ///
    /// A read at ALL of the node's own range fails with the number of replicas that are up. The
    /// node is down if as many are missing as are silent.
    pub async fn is_known_down(&self, node: &Node, silent: &[Uuid]) -> bool {
        let Some(token) = self.first_token(node.id) else {
            return false;
        };
        let replicas = self.ring("system_distributed").replicas(token).to_vec();
        // The read says nothing of a node whose datacenter has no replica, whoever else is down.
        if !replicas.contains(&node.id) {
            return false;
        }

        let silent_replicas = replicas.iter().filter(|id| silent.contains(id)).count() as i32;
        let coordinator = self
            .reachable_nodes()
            .iter()
            .map(|node| node.id)
            .find(|id| !silent.contains(id));
        let node_count = self.nodes().len() as i32;

        let cql = format!(
            "SELECT key FROM {TABLE} WHERE token(ks_name, table_name) > ? \
             AND token(ks_name, table_name) <= ? LIMIT 1"
        );
        let query = self
            .query(cql)
            .bind([Bound::Long(token.saturating_sub(1)), Bound::Long(token)])
            .at(Consistency::All)
            .on(coordinator)
            .within(UNAVAILABLE_TIMEOUT);
        let Err(CqlError::Unavailable { required, alive }) = query.run().await else {
            return false;
        };

        let missing_replicas = required.min(node_count) - alive;
        silent_replicas > 0 && missing_replicas >= silent_replicas
    }
}
