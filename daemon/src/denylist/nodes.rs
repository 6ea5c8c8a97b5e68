//! What the operations that reach every node over JMX have in common.

use cassmask_cassandra::{
    admin::Jmx,
    config::JmxConfig,
    cql::{Cluster, Node},
};
use cassmask_schemas::{Code, Error};

pub fn jmx_of<'a>(config: &'a JmxConfig, node: &Node) -> Jmx<'a> {
    Jmx {
        config,
        address: node.address,
        host_id: node.id,
    }
}

/// Lets the next call through although a login was refused a moment ago, since whoever asks may have mended that.
pub fn end_backoff(cluster: &Cluster) {
    if let Some(config) = &cluster.config.jmx {
        config.end_backoff();
    }
}

pub fn require_jmx(cluster: &Cluster) -> Result<&JmxConfig, Error> {
    cluster.config.jmx.as_ref().ok_or_else(|| {
        let message = format!(
            "this needs JMX, which cluster {} has not been given",
            cluster.config.name
        );
        Error::new(Code::Refused, message).hint("add `jmx: {}` to the cluster in the configuration")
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
    let hint = "`denylist status` shows each node, with the fix if its JMX fails";
    Err(Error::new(code, message).hint(hint))
}
