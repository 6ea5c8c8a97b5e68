//! Keeps one denylist running for each cluster of the configuration.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use cassmask_model::system::lock;
use cassmask_schemas::Error;
use tokio::task::AbortHandle;
use tracing::error;

use super::state::Denylist;
use crate::{
    config::live::LiveConfig,
    store::{Store, StoreError},
};

pub struct Denylists {
    store: Arc<Store>,
    config: Arc<LiveConfig>,
    running: Mutex<HashMap<String, Running>>,
    has_daemon: Arc<AtomicBool>,
}

struct Running {
    denylist: Arc<Denylist>,
    background: AbortHandle,
}

impl Denylists {
    pub fn new(store: Arc<Store>, config: Arc<LiveConfig>) -> Self {
        Self {
            store,
            config,
            running: Mutex::default(),
            has_daemon: Arc::default(),
        }
    }

    /// Starts the cluster's denylist if it is not running yet.
    pub fn get(&self, cluster: Option<&str>) -> Result<Arc<Denylist>, Error> {
        let name = self.config.get().cluster(cluster)?.name.clone();

        let mut running = lock(&self.running);
        if let Some(entry) = running.get(&name) {
            return Ok(entry.denylist.clone());
        }

        let entry = self.start(&name)?;
        let denylist = entry.denylist.clone();
        running.insert(name, entry);
        Ok(denylist)
    }

    /// Only the daemon calls this. Without it, the denylists serve one command, after which nothing lifts a block.
    pub async fn follow_configuration(&self) {
        self.has_daemon.store(true, Relaxed);

        let mut updates = self.config.subscribe();
        loop {
            let config = updates.borrow_and_update().clone();
            self.stop_unless(|name| config.clusters.contains_key(name));
            for name in config.clusters.keys() {
                self.start_or_wake(name);
            }

            if updates.changed().await.is_err() {
                return;
            }
        }
    }

    fn stop_unless(&self, is_configured: impl Fn(&str) -> bool) {
        let mut running = lock(&self.running);
        for (_, entry) in running.extract_if(|name, _| !is_configured(name)) {
            entry.background.abort();
        }
    }

    fn start_or_wake(&self, name: &str) {
        let was_running = lock(&self.running).contains_key(name);
        match self.get(Some(name)) {
            Ok(denylist) if was_running => denylist.wake_upkeep.notify_one(),
            Ok(_) => {}
            Err(error) => error!("cannot watch the denylist of cluster {name}: {error}"),
        }
    }

    fn start(&self, name: &str) -> Result<Running, StoreError> {
        let has_daemon = self.has_daemon.clone();
        let (denylist, pending) =
            Denylist::open(name, self.config.clone(), self.store.clone(), has_daemon)?;
        let denylist = Arc::new(denylist);

        // The lock is taken before any caller sees the denylist, so that no new change comes before the replay.
        let write_lock = denylist.last_write_time.clone().try_lock_owned().ok();

        let worker = denylist.clone();
        let task = tokio::spawn(async move {
            let replay_and_expire = async {
                worker.replay_all(pending, write_lock).await;
                worker.expire_for_ever().await;
            };
            tokio::join!(
                replay_and_expire,
                worker.refresh_for_ever(),
                worker.watch_restarts_for_ever()
            )
        });

        Ok(Running {
            denylist,
            background: task.abort_handle(),
        })
    }
}
