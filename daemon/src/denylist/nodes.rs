//! What the operations that reach every node over JMX have in common.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use cassmask_cassandra::{
    admin::Jmx,
    config::JmxConfig,
    cql::{Cluster, Node},
};
use cassmask_model::system::lock;
use cassmask_schemas::{Code, Error};
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};
use uuid::Uuid;

/// One lock for each node, because two reloads at once could leave the node with the older list.
#[derive(Default)]
pub struct ReloadLocks {
    by_node: Mutex<HashMap<Uuid, Arc<AsyncMutex<()>>>>,
}

impl ReloadLocks {
    pub async fn lock(&self, node: &Node) -> OwnedMutexGuard<()> {
        let node_lock = lock(&self.by_node).entry(node.id).or_default().clone();
        node_lock.lock_owned().await
    }
}

pub fn jmx_of<'a>(config: &'a JmxConfig, node: &Node) -> Jmx<'a> {
    Jmx {
        config,
        address: node.address,
        host_id: node.id,
    }
}

pub fn require_jmx(cluster: &Cluster) -> Result<&JmxConfig, Error> {
    cluster.config.jmx.as_ref().ok_or_else(|| {
        let message = format!(
            "this needs JMX, which cluster {} has not been given",
            cluster.config.name
        );
        Error::new(Code::Refused, message).hint("set `jmx` for it in the configuration")
    })
}

/// The nodes that are not known to be down.
pub async fn live_nodes(cluster: &Cluster) -> Vec<Node> {
    let mut answering = Vec::new();
    for (node, answer) in cluster.node_versions().await {
        if answer.is_ok() {
            answering.push(node.id);
        }
    }

    let mut silent: Vec<_> = cluster.nodes().iter().map(|node| node.id).collect();
    silent.retain(|id| !answering.contains(id));

    let mut live = Vec::new();
    for node in cluster.nodes() {
        if answering.contains(&node.id) || !cluster.is_known_down(&node, &silent).await {
            live.push(node);
        }
    }
    live
}

/// Turns one result for each node into one result for the operation.
pub fn require_every_node(operation: &str, results: Vec<Result<(), String>>) -> Result<(), Error> {
    let node_count = results.len();
    let failures: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    if failures.is_empty() {
        return Ok(());
    }

    let code = if failures.len() == node_count {
        Code::Failed
    } else {
        Code::Incomplete
    };
    let message = format!("cannot {operation} on every node: {}", failures.join("; "));
    Err(Error::new(code, message))
}
