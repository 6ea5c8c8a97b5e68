//! `denylist status`: what each node does with the list, and its settings and counters.

use cassmask_cassandra::{admin::JmxError, cql::Node};
use cassmask_schemas::{
    Access, Error, Finding,
    denylist::{DenylistStatus, NodeStanding, NodeStatus, Standing},
};
use futures::future::join_all;

use super::{
    audit::any_node_is,
    errors::jmx_error,
    health::hints_for,
    load::{Counted, Loaded},
    nodes::jmx_of,
    round::Reload,
    state::Denylist,
};

impl Denylist {
    pub async fn status(&self, access: Access) -> Result<DenylistStatus, Error> {
        let loaded = self.load_or_last_known(Counted::No).await?;

        let audited = self.audit(&loaded, Reload::Never).await;
        if any_node_is(Standing::OutOfStep, &audited) {
            self.wake_upkeep.notify_one();
        }

        let load_error = loaded.stale_because.clone();
        Ok(self
            .status_after_audit(&loaded, audited, load_error, access)
            .await)
    }

    pub(super) async fn status_after_audit(
        &self,
        loaded: &Loaded,
        audited: Vec<NodeStanding>,
        load_error: Option<Error>,
        access: Access,
    ) -> DenylistStatus {
        let mut findings = Vec::new();
        if let Some(error) = load_error {
            findings.push(error.into_finding());
        }

        let pairs = loaded.cluster.nodes().into_iter().zip(audited);
        let statuses =
            join_all(pairs.map(|(node, audited)| self.node_status(loaded, node, audited))).await;
        let mut nodes = Vec::new();
        for (status, failure) in statuses {
            nodes.push(status);
            if let Some(error) = failure {
                findings.push(jmx_error(error).into_finding());
            }
        }

        findings.extend(hints_for(access, loaded.snapshot.warnings()));
        findings.extend(loaded.poll.warning(&loaded.cluster));
        findings.extend(self.save_warning());

        let mut remembered = self.remembered.values_for(&loaded.cluster.nodes());
        if !self.has_daemon() {
            findings.extend(remembered.keys().map(|setting| lost_at_restart(setting)));
            remembered.clear();
        }

        let (load_attempts, load_successes) = self.load_counters.so_far();
        DenylistStatus {
            keys: loaded.snapshot.len(),
            last_change: self.barrier.last_issued(),
            last_processed: self.barrier.processed(),
            load_attempts,
            load_successes,
            remembered,
            nodes,
            findings,
        }
    }

    /// The error says why the node's counters are missing from its status, or why its JMX could make no change.
    async fn node_status(
        &self,
        loaded: &Loaded,
        node: Node,
        audited: NodeStanding,
    ) -> (NodeStatus, Option<JmxError>) {
        let mut status = NodeStatus {
            node: audited,
            settings: loaded.poll.of(&node).cloned(),
            load_attempts: None,
            load_successes: None,
            refusals: None,
        };
        let Some(config) = &loaded.cluster.config.jmx else {
            return (status, None);
        };
        if !loaded.poll.has_answered(&node) {
            return (status, None);
        }

        let jmx = jmx_of(config, &node);
        let (counters, may_change) =
            tokio::join!(self.node_counters(jmx, &node), jmx.try_denylist_operation());
        match counters {
            Ok(counters) => {
                status.load_attempts = counters.load_attempts;
                status.load_successes = counters.load_successes;
                status.refusals = Some(counters.refusals);
                (status, may_change.err())
            }
            Err(error) => (status, Some(error)),
        }
    }
}

fn lost_at_restart(setting: &str) -> Finding {
    let message = format!(
        "no daemon will set `{setting}` again, so a node that restarts takes it from cassandra.yaml"
    );
    Finding::warning(message).hint("to make it last, set it there too")
}
