//! The nodes whose JMX has failed, and when each may be called again. A call may start ssh or a JVM.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use cassmask_cassandra::{
    admin::JmxError,
    cql::{Cluster, Node},
};
use cassmask_model::system::lock;
use uuid::Uuid;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// A node that cannot be reached may be back at any moment.
const LONGEST_PAUSE_IF_UNREACHABLE: Duration = Duration::from_secs(10);
/// Any other failure, such as a refused login, lasts until a person mends it.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct JmxFailures {
    by_node: Mutex<HashMap<Uuid, Failure>>,
}

struct Failure {
    error: JmxError,
    /// A failure says nothing about another configuration.
    fingerprint: blake3::Hash,
    failed_at: Instant,
    pause: Duration,
}

impl JmxFailures {
    /// Makes the call, unless the node's last failure is too recent. That failure is then the answer.
    pub async fn call(
        &self,
        cluster: &Cluster,
        node: &Node,
        call: impl Future<Output = Result<(), JmxError>>,
    ) -> Result<(), JmxError> {
        if let Some(error) = self.recent(cluster, node) {
            return Err(error);
        }

        let outcome = call.await;
        self.note(cluster, node, &outcome);
        outcome
    }

    /// Lets the next call go ahead, unless one has failed since `asked_at`. A person's request is always tried once.
    pub fn allow_try(&self, node: &Node, asked_at: Instant) {
        let mut by_node = lock(&self.by_node);
        if by_node
            .get(&node.id)
            .is_some_and(|failure| failure.failed_at < asked_at)
        {
            by_node.remove(&node.id);
        }
    }

    fn recent(&self, cluster: &Cluster, node: &Node) -> Option<JmxError> {
        let by_node = lock(&self.by_node);
        let failure = by_node.get(&node.id)?;

        let is_same_configuration = failure.fingerprint == cluster.config.fingerprint;
        let is_recent = is_same_configuration && failure.failed_at.elapsed() < failure.pause;
        is_recent.then(|| failure.error.clone())
    }

    fn note(&self, cluster: &Cluster, node: &Node, outcome: &Result<(), JmxError>) {
        let mut by_node = lock(&self.by_node);
        let earlier = by_node.remove(&node.id);
        let Err(error) = outcome else {
            return;
        };

        let fingerprint = cluster.config.fingerprint;
        let pause = match earlier {
            Some(earlier) if earlier.fingerprint == fingerprint => next_pause(earlier.pause, error),
            _ => FIRST_PAUSE,
        };
        let failure = Failure {
            error: error.clone(),
            fingerprint,
            failed_at: Instant::now(),
            pause,
        };
        by_node.insert(node.id, failure);
    }
}

fn next_pause(last_pause: Duration, error: &JmxError) -> Duration {
    let longest = match error {
        JmxError::Unreachable(..) => LONGEST_PAUSE_IF_UNREACHABLE,
        _ => LONGEST_PAUSE,
    };
    (last_pause * 2).min(longest)
}
