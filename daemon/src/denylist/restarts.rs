//! Notices a node that restarts, and gives it the remembered switches and limits again.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use cassmask_cassandra::{
    admin::JmxError,
    config::JmxConfig,
    cql::{Cluster, Node},
};
use cassmask_schemas::{Code, Error};
use futures::future::join_all;
use tokio::{task::JoinSet, time::sleep};
use tracing::info;
use uuid::Uuid;

use super::{
    nodes::{end_backoff, jmx_of, require_every_node},
    remembered::Values,
    setting::SETTINGS,
    state::Denylist,
};

/// How often each node is asked for its generation, which it answers from memory.
const WATCH_PAUSE: Duration = Duration::from_secs(1);
/// A login that was refused is not tried again so often.
const REFUSED_PAUSE: Duration = Duration::from_secs(30);

impl Denylist {
    /// Each node has a task of its own, so that one that has stalled delays no other.
    pub(super) async fn watch_restarts_for_ever(self: &Arc<Self>) {
        let mut watched: Option<Arc<Cluster>> = None;
        let mut watchers = HashMap::<Uuid, JoinSet<()>>::new();

        loop {
            if !self.has_something_to_keep() {
                watchers.clear();
                self.wake_watch.notified().await;
                continue;
            }

            // While no node can be reached, the watchers go on with the last connection, and so with JMX.
            let cluster = match self.cluster().await {
                Ok(cluster) => cluster,
                Err(error) if error.code == Code::Unreachable => {
                    sleep(WATCH_PAUSE).await;
                    continue;
                }
                Err(_) => {
                    sleep(REFUSED_PAUSE).await;
                    continue;
                }
            };
            if !watched.is_some_and(|watched| Arc::ptr_eq(&watched, &cluster)) {
                watchers.clear();
            }

            let nodes = cluster.reachable_nodes();
            watchers.retain(|id, _| nodes.iter().any(|node| node.id == *id));
            for node in nodes {
                // A `JoinSet` ends its task when it is dropped.
                let watcher = watchers.entry(node.id).or_default();
                if watcher.is_empty() {
                    watcher.spawn(self.clone().watch_node(cluster.clone(), node));
                }
            }

            watched = Some(cluster);
            sleep(WATCH_PAUSE).await;
        }
    }

    fn has_something_to_keep(&self) -> bool {
        let snapshot = self.cache.snapshot();
        let has_keys = snapshot.is_some_and(|snapshot| !snapshot.tables.is_empty());
        has_keys || !self.remembered.record().values.is_empty()
    }

    async fn watch_node(self: Arc<Self>, cluster: Arc<Cluster>, node: Node) {
        let mut last_generation = None;
        let mut next_early_try = Instant::now();

        loop {
            sleep(WATCH_PAUSE).await;

            let Ok(generation) = cluster.generation(&node).await else {
                if next_early_try <= Instant::now() {
                    let outcome = self.restore_before_clients(&cluster, &node).await;
                    next_early_try = Instant::now() + pause_after(&outcome);
                }
                continue;
            };

            // JMX may have failed only because the node was down.
            if last_generation.replace(generation) != Some(generation) {
                end_backoff(&cluster);
                self.jmx_failures.allow_try(&node, Instant::now());
            }
            self.see_generation(&node, generation);
            _ = self.restore_settings(&cluster, &node, generation).await;
        }
    }

    /// JMX answers before a node takes clients, and before the driver has found that it is back.
    async fn restore_before_clients(&self, cluster: &Cluster, node: &Node) -> Result<(), JmxError> {
        let Some(config) = &cluster.config.jmx else {
            return Ok(());
        };
        let values = self.remembered.values_for(&cluster.nodes());
        if !config.has_cheap_calls() || values.is_empty() {
            return Ok(());
        }

        let generation = jmx_of(config, node).generation().await?;
        self.restore_settings(cluster, node, generation).await
    }

    /// Without a daemon, this is how a node that has restarted gets its settings back.
    pub(super) async fn restore_settings_everywhere(&self) -> Result<(), Error> {
        if self.remembered.record().values.is_empty() {
            return Ok(());
        }
        let cluster = self.cluster().await?;
        end_backoff(&cluster);

        let restore = async |node: Node| {
            // The reload that follows names a node that does not answer.
            let Ok(generation) = cluster.generation(&node).await else {
                return Ok(());
            };

            self.jmx_failures.allow_try(&node, Instant::now());
            let restored = self.restore_settings(&cluster, &node, generation).await;
            restored.map_err(|error| error.to_string())
        };
        let results = join_all(cluster.reachable_nodes().into_iter().map(restore)).await;
        require_every_node("restore the remembered settings", results)
    }

    /// Does nothing for a node that has had them in this generation, so a switch that someone turns by hand stays so.
    async fn restore_settings(
        &self,
        cluster: &Cluster,
        node: &Node,
        generation: i64,
    ) -> Result<(), JmxError> {
        let _not_being_set = self.settings_lock.read().await;
        let Some(config) = &cluster.config.jmx else {
            return Ok(());
        };
        let values = self.remembered.values_for(&cluster.nodes());
        if values.is_empty() || self.remembered.has_all(node.id, generation) {
            return Ok(());
        }

        let setting = set_all(config, node, &values);
        self.jmx_failures.call(cluster, node, setting).await?;
        info!(
            "in cluster {}, node {} has the remembered denylist settings again",
            self.name, node.address
        );

        self.remembered.mark_has_all(node.id, generation);
        self.change_log.note_settings(self.remembered.record());
        self.change_log.save();
        self.wake_upkeep.notify_one();
        Ok(())
    }
}

/// JMX cannot be reached while a node is down, and its calls fail while the node starts.
fn pause_after(early_try: &Result<(), JmxError>) -> Duration {
    match early_try {
        Ok(()) | Err(JmxError::Unreachable(..) | JmxError::Failed(..)) => WATCH_PAUSE,
        Err(_) => REFUSED_PAUSE,
    }
}

async fn set_all(config: &JmxConfig, node: &Node, values: &Values) -> Result<(), JmxError> {
    let jmx = jmx_of(config, node);
    jmx.confirm_host_id(node.id).await?;

    // `enabled` comes last, because a node loads a table's keys under the limits that it has then.
    for setting in SETTINGS.iter().rev() {
        if let Some(value) = values.get(setting.name) {
            jmx.set_denylist(setting.mbean_attribute, value).await?;
        }
    }
    Ok(())
}
