//! What the daemon holds in memory about one cluster's denylist.

use std::sync::{Arc, Mutex};

use cassmask_cassandra::cql::{Cluster, Link};
use cassmask_schemas::{
    Error,
    denylist::{NodeStanding, Partition},
};
use tokio::sync::{Mutex as AsyncMutex, Notify, OwnedMutexGuard};

use super::{
    barrier::Barrier,
    cache::{LoadCounters, SnapshotCache},
    change_log::{ChangeLog, RecordedChange},
    doubts::Doubts,
    errors::LoadError,
    nodes::ReloadLocks,
    overdue::OverdueBlocks,
    route::Router,
};
use crate::config::live::LiveConfig;

/// A change holds this from checking the limits until its row is stored. The value is the last write time.
pub type WriteLock = OwnedMutexGuard<i64>;

pub struct Denylist {
    /// The cluster's name in the configuration.
    pub(super) name: String,
    config: Arc<LiveConfig>,
    link: Link,

    pub(super) change_log: ChangeLog,
    pub(super) barrier: Barrier,
    pub(super) last_write_time: Arc<AsyncMutex<i64>>,
    pub(super) router: Router,
    pub(super) overdue: OverdueBlocks,

    pub(super) cache: SnapshotCache,
    pub(super) load_counters: LoadCounters,
    pub(super) load_error: Mutex<Option<LoadError>>,

    pub(super) doubts: Doubts,
    pub(super) last_audit: Mutex<Vec<NodeStanding>>,
    pub(super) reload_locks: ReloadLocks,

    /// Wakes the task that loads the list and repairs the nodes.
    pub(super) wake_upkeep: Notify,
    /// Wakes the task that lifts timed blocks.
    pub(super) wake_expiry: Notify,
}

impl Denylist {
    /// `latest` holds the last changes, newest first. Their keys start out in doubt.
    pub(super) fn new(
        name: &str,
        config: Arc<LiveConfig>,
        change_log: ChangeLog,
        pending: &[RecordedChange],
        latest: &[RecordedChange],
    ) -> Self {
        let last_id = latest.first().map_or(0, |record| record.id);
        let pending_ids = pending.iter().map(|record| record.id).collect();
        let last_write_time = latest.iter().map(|record| record.written).max();
        let changed = latest.iter().map(|record| &record.change.partition);

        Self {
            name: name.to_owned(),
            config,
            link: Link::default(),
            change_log,
            barrier: Barrier::new(last_id, pending_ids),
            last_write_time: Arc::new(AsyncMutex::new(last_write_time.unwrap_or(0))),
            router: Router::default(),
            overdue: OverdueBlocks::default(),
            cache: SnapshotCache::default(),
            load_counters: LoadCounters::default(),
            load_error: Mutex::default(),
            doubts: Doubts::about(changed),
            last_audit: Mutex::default(),
            reload_locks: ReloadLocks::default(),
            wake_upkeep: Notify::new(),
            wake_expiry: Notify::new(),
        }
    }

    pub async fn cluster(&self) -> Result<Arc<Cluster>, Error> {
        let config = self.config.get();
        let cluster_config = config.cluster(Some(&self.name))?;
        Ok(self.link.get(cluster_config).await?)
    }

    pub(super) async fn write_lock(&self) -> WriteLock {
        self.last_write_time.clone().lock_owned().await
    }

    /// Has this key probed until every node agrees with the list about it.
    pub(super) fn doubt(&self, partition: &Partition) {
        self.doubts.add(partition);
        self.wake_upkeep.notify_one();
    }
}
