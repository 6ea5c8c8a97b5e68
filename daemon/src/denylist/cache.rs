//! The daemon's copy of the list, which both loads and changes update.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use cassmask_model::{cql::TableName, system::lock};
use cassmask_schemas::denylist::Settings;
use tokio::sync::watch;

use super::{
    doubts::Doubts,
    snapshot::{Keys, Snapshot},
};

#[derive(Default)]
pub struct SnapshotCache {
    /// None before the first load.
    snapshot: Mutex<Option<Arc<Snapshot>>>,
    /// The current keys of the tables that we have changed.
    changed_tables: Mutex<BTreeMap<TableName, Keys>>,
    /// The number of changes so far, by which a load notices one that overtook it.
    version: AtomicU64,
}

impl SnapshotCache {
    pub fn snapshot(&self) -> Option<Arc<Snapshot>> {
        lock(&self.snapshot).clone()
    }

    pub fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    pub fn keys_of_changed(&self, table: &TableName) -> Option<Keys> {
        lock(&self.changed_tables).get(table).cloned()
    }

    /// Takes in a table's keys after a change was stored.
    pub fn apply_change(&self, table: &TableName, keys: &Keys, settings: Settings) {
        let mut current = lock(&self.snapshot);
        if let Some(snapshot) = current.as_mut() {
            *snapshot = Arc::new(snapshot.with(table, keys.clone(), settings));
        }
        lock(&self.changed_tables).insert(table.clone(), keys.clone());
        self.version.fetch_add(1, Relaxed);
    }

    /// Takes in a load that began at `version`, and adds the keys that it changes to `doubts`.
    pub fn apply_load(&self, mut loaded: Snapshot, version: u64, doubts: &Doubts) -> Arc<Snapshot> {
        let mut current = lock(&self.snapshot);
        let mut changed_tables = lock(&self.changed_tables);

        if self.version() == version {
            for (table, keys) in changed_tables.iter_mut() {
                *keys = match loaded.tables.get(table) {
                    Some(loaded_keys) => loaded_keys.clone(),
                    None => Keys::new(keys.schema.clone(), Vec::new()),
                };
            }
        } else {
            // A change was stored meanwhile, and may be newer than what was read.
            for (table, keys) in changed_tables.iter() {
                loaded = loaded.with(table, keys.clone(), loaded.settings.clone());
            }
        }

        let snapshot = Arc::new(loaded);
        if let Some(before) = current.replace(snapshot.clone()) {
            doubts.add_differences(&before, &snapshot);
        }
        snapshot
    }
}

/// The daemon's counterpart of the MBean's counters of loads.
#[derive(Default)]
pub struct LoadCounters {
    attempts: AtomicU64,
    successes: AtomicU64,
    has_first_load_ended: watch::Sender<bool>,
}

impl LoadCounters {
    pub fn begin(&self) {
        self.attempts.fetch_add(1, Relaxed);
    }

    pub fn end(&self, has_succeeded: bool) {
        if has_succeeded {
            self.successes.fetch_add(1, Relaxed);
        }
        self.has_first_load_ended.send_replace(true);
    }

    /// Returns the attempts and the successes, once the first load has ended.
    pub async fn read(&self) -> (u64, u64) {
        let mut updates = self.has_first_load_ended.subscribe();
        _ = updates.wait_for(|has_ended| *has_ended).await;
        self.so_far()
    }

    /// Returns the attempts and the successes.
    pub fn so_far(&self) -> (u64, u64) {
        (self.attempts.load(Relaxed), self.successes.load(Relaxed))
    }
}
