//! What the daemon holds in memory about one cluster's denylist.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use cassmask_cassandra::cql::{Cluster, CqlError, Link};
use cassmask_schemas::{
    Error,
    denylist::{Change, NodeStanding, Partition},
};
use tokio::sync::{Mutex as AsyncMutex, Notify, OwnedMutexGuard, RwLock, watch};

use super::{
    barrier::Barrier,
    cache::{LoadCounters, SnapshotCache},
    change_log::{ChangeLog, RecordedChange},
    doubts::Doubts,
    errors::LoadError,
    findings::{LastScrape, Survey},
    jmx_failures::JmxFailures,
    overdue::OverdueBlocks,
    reloads::ReloadLocks,
    remembered::Remembered,
    route::Router,
    settings::NodeSettings,
    tally::Tallies,
};
use crate::{
    config::live::LiveConfig,
    store::{Store, StoreError},
};

/// This many of the last changes are looked at again: their keys after a restart, and those that failed.
pub const RECHECKED_CHANGES: usize = 50;

/// A change holds this from checking the limits until its row is stored. The value is the last write time.
pub type WriteLock = OwnedMutexGuard<i64>;

pub struct Denylist {
    /// The cluster's name in the configuration.
    pub(super) name: String,
    pub(super) config: Arc<LiveConfig>,
    link: Link,
    has_daemon: Arc<AtomicBool>,

    pub(super) change_log: ChangeLog,
    pub(super) barrier: Barrier,
    pub(super) last_write_time: Arc<AsyncMutex<i64>>,
    pub(super) router: Router,
    pub(super) overdue: OverdueBlocks,
    /// The changes that have not ended, by their ids.
    pub(super) under_way: Mutex<BTreeMap<u64, watch::Receiver<Change>>>,
    /// The changes that failed, and that a repair may yet put in force.
    pub(super) incomplete: Mutex<BTreeMap<u64, RecordedChange>>,

    pub(super) remembered: Remembered,
    /// `set` holds this for writing, so that no node is given an older value meanwhile.
    pub(super) settings_lock: RwLock<()>,

    pub(super) cache: SnapshotCache,
    pub(super) load_counters: LoadCounters,
    pub(super) load_error: Mutex<Option<LoadError>>,

    pub(super) doubts: Doubts,
    pub(super) last_audit: Mutex<Vec<NodeStanding>>,
    pub(super) reload_locks: ReloadLocks,
    pub(super) jmx_failures: JmxFailures,

    pub(super) tallies: Tallies,
    pub(super) findings: Mutex<Survey>,
    pub(super) last_scrape: AsyncMutex<LastScrape>,

    /// Wakes the task that loads the list and repairs the nodes.
    pub(super) wake_upkeep: Notify,
    /// Wakes the task that lifts timed blocks.
    pub(super) wake_expiry: Notify,
    /// Wakes the task that watches for restarts, which rests while there is neither a key nor a setting to keep.
    pub(super) wake_watch: Notify,
}

impl Denylist {
    /// The keys of the last changes start out in doubt. Also returns the changes that a crash cut off.
    pub(super) fn open(
        name: &str,
        config: Arc<LiveConfig>,
        store: Arc<Store>,
        has_daemon: Arc<AtomicBool>,
    ) -> Result<(Self, Vec<RecordedChange>), StoreError> {
        let remembered = Remembered::new(store.remembered_settings(name)?);
        let tallies = Tallies::new(store.probe_counts(name)?);
        let change_log = ChangeLog::open(store, name)?;
        let pending = change_log.pending()?;
        let latest = change_log.latest(RECHECKED_CHANGES)?;

        let last_id = latest.first().map_or(0, |record| record.id);
        let pending_ids = pending.iter().map(|record| record.id).collect();
        let last_write_time = latest.iter().map(|record| record.written).max();
        let doubts = Doubts::about(latest.iter().map(|record| &record.change.partition));
        let incomplete = latest
            .into_iter()
            .filter(RecordedChange::is_incomplete)
            .map(|record| (record.id, record));

        let denylist = Self {
            name: name.to_owned(),
            config,
            link: Link::default(),
            has_daemon,
            change_log,
            barrier: Barrier::new(last_id, pending_ids),
            last_write_time: Arc::new(AsyncMutex::new(last_write_time.unwrap_or(0))),
            router: Router::default(),
            overdue: OverdueBlocks::default(),
            under_way: Mutex::default(),
            incomplete: Mutex::new(incomplete.collect()),
            remembered,
            settings_lock: RwLock::default(),
            cache: SnapshotCache::default(),
            load_counters: LoadCounters::default(),
            load_error: Mutex::default(),
            doubts,
            last_audit: Mutex::default(),
            reload_locks: ReloadLocks::default(),
            jmx_failures: JmxFailures::default(),
            tallies,
            findings: Mutex::default(),
            last_scrape: AsyncMutex::default(),
            wake_upkeep: Notify::new(),
            wake_expiry: Notify::new(),
            wake_watch: Notify::new(),
        };
        Ok((denylist, pending))
    }

    /// Whether the process stays after it has answered, rather than being one command.
    pub(super) fn has_daemon(&self) -> bool {
        self.has_daemon.load(Relaxed)
    }

    /// False if the configuration says that nobody blocks partitions in this cluster.
    pub fn is_wanted(&self) -> bool {
        let config = self.config.get();
        config
            .clusters
            .get(&self.name)
            .is_some_and(|cluster| cluster.uses_denylist)
    }

    /// Asks every node for its settings.
    pub(super) async fn poll(&self, cluster: &Cluster) -> Result<NodeSettings, CqlError> {
        let poll = NodeSettings::take(cluster).await?;
        Ok(poll.assuming(self.remembered.values_for(&cluster.nodes())))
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
