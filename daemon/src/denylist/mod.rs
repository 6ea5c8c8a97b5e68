//! The partition denylist of each cluster: its snapshot, its changes, and the barrier over them.

mod admin;
mod barrier;
mod change;
mod enforce;
mod expiry;
mod questions;
mod request;
mod route;
pub mod settings;
mod snapshot;
mod upkeep;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex, atomic::AtomicU64},
};

use barrier::Barrier;
use cassmask_cassandra::cql::{Cluster, CqlError, Link, Node};
use cassmask_model::{cql::TableName, system::lock};
use cassmask_schemas::{
    Code, Error, Finding,
    denylist::{NodeStanding, Standing},
};
use expiry::Overdue;
use route::Confirmation;
use snapshot::{Keys, Snapshot};
use tokio::{
    sync::{Notify, watch},
    task::AbortHandle,
};

use crate::{
    config::live::LiveConfig,
    store::{Store, StoreError},
};

pub use request::{Request, table_name};
pub use route::needs_superuser_or_jmx;

/// Keys of this many of the last changes are probed after a restart.
const RECHECKED: usize = 50;

pub struct Denylist {
    name: String,
    store: Arc<Store>,
    config: Arc<LiveConfig>,
    link: Link,
    barrier: Barrier,
    turn: Arc<tokio::sync::Mutex<i64>>,
    snapshot: Mutex<Option<Arc<Snapshot>>>,
    /// The current keys of the tables that we have changed, and how many changes there were.
    recent: Mutex<BTreeMap<TableName, Keys>>,
    version: AtomicU64,
    attempts: AtomicU64,
    successes: AtomicU64,
    first_attempt: watch::Sender<bool>,
    load_error: Mutex<Option<Error>>,
    /// Keys that some node may have wrong.
    doubts: Mutex<BTreeSet<(TableName, Vec<u8>)>>,
    standings: Mutex<Vec<NodeStanding>>,
    /// How changes ended while the disk failed.
    unsaved: Mutex<HashMap<u64, Option<Error>>>,
    reloading: Mutex<HashMap<uuid::Uuid, Arc<tokio::sync::Mutex<()>>>>,
    confirmation: tokio::sync::Mutex<Option<Confirmation>>,
    /// By the id of the change that made the block.
    overdue: Mutex<HashMap<u64, Overdue>>,
    repair: Notify,
    expiry: Notify,
}

/// As last seen, without asking the cluster.
pub struct Health {
    /// None before the first load.
    pub keys: Option<usize>,
    pub nodes_out_of_step: usize,
    pub problems: Vec<Finding>,
}

impl Denylist {
    fn start(
        name: &str,
        store: &Arc<Store>,
        config: &Arc<LiveConfig>,
    ) -> Result<(Arc<Self>, AbortHandle), StoreError> {
        let (pending, last) = (
            store.pending_changes(name)?,
            store.changes(name, RECHECKED)?,
        );
        let barrier = Barrier::new(
            last.first().map_or(0, |it| it.id),
            pending.iter().map(|it| it.id).collect(),
        );
        let turn = Arc::new(tokio::sync::Mutex::new(
            last.iter().map(|it| it.written).max().unwrap_or(0),
        ));
        let own = Arc::new(Self {
            name: name.to_owned(),
            store: store.clone(),
            config: config.clone(),
            link: Link::default(),
            barrier,
            turn,
            snapshot: Mutex::default(),
            recent: Mutex::default(),
            version: AtomicU64::default(),
            attempts: AtomicU64::default(),
            successes: AtomicU64::default(),
            first_attempt: watch::Sender::default(),
            load_error: Mutex::default(),
            doubts: Mutex::default(),
            standings: Mutex::default(),
            unsaved: Mutex::default(),
            reloading: Mutex::default(),
            confirmation: tokio::sync::Mutex::default(),
            overdue: Mutex::default(),
            repair: Notify::new(),
            expiry: Notify::new(),
        });
        lock(&own.doubts).extend(last.iter().filter_map(|it| {
            Some((
                TableName::new(&it.change.partition.keyspace, &it.change.partition.table),
                hex::decode(&it.change.partition.hex).ok()?,
            ))
        }));
        let (denylist, first_turn) = (own.clone(), own.turn.clone().try_lock_owned().ok());
        let upkeep = tokio::spawn(async move {
            let replay_and_expire = async {
                own.replay_all(pending, first_turn).await;
                own.expire_for_ever().await;
            };
            tokio::join!(replay_and_expire, own.refresh_for_ever())
        });
        Ok((denylist, upkeep.abort_handle()))
    }

    pub async fn cluster(&self) -> Result<Arc<Cluster>, Error> {
        Ok(self
            .link
            .get(self.config.get().cluster(Some(&self.name))?)
            .await?)
    }

    fn reload_lock(&self, node: &Node) -> Arc<tokio::sync::Mutex<()>> {
        lock(&self.reloading).entry(node.id).or_default().clone()
    }

    pub fn health(&self) -> Health {
        let snapshot = lock(&self.snapshot).clone();
        let keys = snapshot.as_ref().map(|snapshot| snapshot.len());
        let is_behind = |node: &&NodeStanding| {
            node.standing == Standing::OutOfStep
                || (keys > Some(0)
                    && matches!(node.standing, Standing::Off | Standing::Unreachable))
        };
        let describe = |node: &NodeStanding| {
            let message = format!(
                "in cluster {}, the denylist is not in force on {}: {}",
                self.name,
                node.address,
                node.detail.as_deref().unwrap_or_default()
            );
            Finding::error(message).hint("`cassmaskctl denylist status` probes again")
        };
        let mut problems: Vec<_> = lock(&self.standings)
            .iter()
            .filter(is_behind)
            .map(describe)
            .collect();
        let nodes_out_of_step = problems.len();
        problems.extend(snapshot.iter().flat_map(|snapshot| snapshot.warnings()));
        problems.extend(self.overdue_blocks());
        // A role that only masks has no need to read the list.
        let load_error = lock(&self.load_error)
            .clone()
            .filter(|error| error.code != Code::NotAllowed && error.message.contains("denylist"));
        problems.extend(load_error.map(|error| Finding {
            severity: cassmask_schemas::Severity::Warning,
            ..error.into_finding()
        }));
        Health {
            keys,
            nodes_out_of_step,
            problems,
        }
    }
}

/// One for each cluster of the configuration.
pub struct Denylists {
    store: Arc<Store>,
    config: Arc<LiveConfig>,
    running: Mutex<HashMap<String, (Arc<Denylist>, AbortHandle)>>,
}

impl Denylists {
    pub fn new(store: Arc<Store>, config: Arc<LiveConfig>) -> Self {
        Self {
            store,
            config,
            running: Mutex::default(),
        }
    }

    pub fn get(&self, cluster: Option<&str>) -> Result<Arc<Denylist>, Error> {
        let name = self.config.get().cluster(cluster)?.name.clone();
        let mut running = lock(&self.running);
        if !running.contains_key(&name) {
            running.insert(
                name.clone(),
                Denylist::start(&name, &self.store, &self.config)?,
            );
        }
        Ok(running[&name].0.clone())
    }

    pub async fn follow_configuration(&self) {
        let mut changes = self.config.subscribe();
        loop {
            let config = changes.borrow_and_update().clone();
            lock(&self.running)
                .extract_if(|name, _| !config.clusters.contains_key(name))
                .for_each(|(_, (_, upkeep))| upkeep.abort());
            for name in config.clusters.keys() {
                let was_running = lock(&self.running).contains_key(name);
                match self.get(Some(name)) {
                    Ok(denylist) if was_running => denylist.repair.notify_one(),
                    Ok(_) => {}
                    Err(error) => {
                        tracing::error!("cannot watch the denylist of cluster {name}: {error}")
                    }
                }
            }
            if changes.changed().await.is_err() {
                return;
            }
        }
    }
}

fn unreadable(cluster: &Cluster, error: CqlError) -> Error {
    let hint = match error {
        CqlError::Unauthorized(_) => cluster.grant("SELECT", cassmask_cassandra::cql::denylist::TABLE),
        CqlError::Unavailable { .. } => "bring the nodes back; or, if there are fewer nodes than system_distributed has replicas, lower its replication factor".into(),
        _ => "`nodetool status` shows which nodes are down".into(),
    };
    let code = if error.is_transient() {
        Code::Unreachable
    } else {
        error.clone().during("").code.into()
    };
    Error {
        code,
        ..error.during("read the denylist").into()
    }
    .hint(hint)
}

fn jmx_error(error: cassmask_cassandra::admin::JmxError) -> Error {
    cassmask_model::Error::from(error).into()
}
