//! Keeps this daemon's runs out of each other's keyspaces.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use cassmask_engine::run::record::RunRecord;
use cassmask_model::system::lock;
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};

use crate::config::{Config, JobConfig};

#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct KeyspaceId {
    cluster: String,
    keyspace: String,
}

impl KeyspaceId {
    /// Two entries of the configuration may lead to one cluster, so the cluster's own name counts.
    fn new(config: &Config, entry: &str, keyspace: &str) -> Self {
        let cluster = config.clusters.get(entry);
        let cluster_name = cluster.and_then(|cluster| cluster.cluster_name.as_deref());
        Self {
            cluster: cluster_name.unwrap_or(entry).to_owned(),
            keyspace: keyspace.to_owned(),
        }
    }
}

enum LockMode {
    Read,
    Write,
}

/// The locks of one run. Dropping this releases them.
#[derive(Default)]
pub struct HeldLocks {
    reading: Vec<OwnedRwLockReadGuard<()>>,
    writing: Vec<OwnedRwLockWriteGuard<()>>,
}

#[derive(Default)]
pub struct Locks(Mutex<HashMap<KeyspaceId, Arc<RwLock<()>>>>);

impl Locks {
    /// Waits until no other run writes what this one reads, or uses what this one writes.
    ///
    /// Every run takes its locks in the same order, so no two runs wait for each other.
    pub async fn take(
        &self,
        config: &Config,
        record: &RunRecord,
        job: Option<&JobConfig>,
    ) -> HeldLocks {
        let mut wanted = BTreeMap::new();
        if let Some((cluster, keyspace)) = job.and_then(JobConfig::live_source) {
            wanted.insert(KeyspaceId::new(config, cluster, keyspace), LockMode::Read);
        }
        for keyspace in &record.keyspaces {
            let id = KeyspaceId::new(config, &record.run.cluster, keyspace);
            wanted.insert(id, LockMode::Write);
        }

        let mut held = HeldLocks::default();
        for (id, mode) in wanted {
            let keyspace_lock = lock(&self.0).entry(id).or_default().clone();
            match mode {
                LockMode::Read => held.reading.push(keyspace_lock.read_owned().await),
                LockMode::Write => held.writing.push(keyspace_lock.write_owned().await),
            }
        }
        held
    }
}
