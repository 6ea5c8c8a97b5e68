//! `denylist status`: what each node does with the list, and its settings and counters.

use cassmask_cassandra::{admin::JmxError, cql::Node};
use cassmask_schemas::{
    Error,
    denylist::{DenylistStatus, NodeStanding, NodeStatus, Standing},
};
use futures::future::join_all;

use super::{
    audit::any_node_is,
    errors::jmx_error,
    load::{Counted, Loaded},
    nodes::jmx_of,
    round::Reload,
    state::Denylist,
};

impl Denylist {
    pub async fn status(&self) -> Result<DenylistStatus, Error> {
        let loaded = self.load_or_last_known(Counted::No).await?;

        let audited = self.audit(&loaded, Reload::Never).await;
        if any_node_is(Standing::OutOfStep, &audited) {
            self.wake_upkeep.notify_one();
        }

        let load_error = loaded.stale_because.clone();
        Ok(self.status_after_audit(&loaded, audited, load_error).await)
    }

    pub(super) async fn status_after_audit(
        &self,
        loaded: &Loaded,
        audited: Vec<NodeStanding>,
        load_error: Option<Error>,
    ) -> DenylistStatus {
        let mut findings = Vec::new();
        if let Some(error) = load_error {
            findings.push(error.into_finding());
        }

        let pairs = loaded.cluster.nodes().into_iter().zip(audited);
        let statuses =
            join_all(pairs.map(|(node, audited)| node_status(loaded, node, audited))).await;
        let mut nodes = Vec::new();
        for (status, failure) in statuses {
            nodes.push(status);
            if let Some(error) = failure {
                findings.push(jmx_error(error).into_finding());
            }
        }

        findings.extend(loaded.snapshot.warnings());
        if let Some(warning) = loaded.poll.warning(&loaded.cluster) {
            findings.push(warning);
        }

        DenylistStatus {
            keys: loaded.snapshot.len(),
            last_change: self.barrier.last_issued(),
            last_processed: self.barrier.processed(),
            nodes,
            findings,
        }
    }
}

/// The error says why the node's counters are missing from its status.
async fn node_status(
    loaded: &Loaded,
    node: Node,
    audited: NodeStanding,
) -> (NodeStatus, Option<JmxError>) {
    let mut status = NodeStatus {
        node: audited,
        settings: loaded.poll.0.get(&node.id).cloned().flatten(),
        load_attempts: None,
        load_successes: None,
    };

    if let Some(config) = &loaded.cluster.config.jmx
        && loaded.poll.has_answered(&node)
    {
        match jmx_of(config, &node).denylist_loads().await {
            Ok((attempts, successes)) => {
                status.load_attempts = attempts;
                status.load_successes = successes;
            }
            Err(error) => return (status, Some(error)),
        }
    }
    (status, None)
}
