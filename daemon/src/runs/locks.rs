//! Keeps this daemon's runs out of each other's keyspaces.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use cassmask_engine::run::record::RunRecord;
use cassmask_model::system::lock;
use tokio::sync::RwLock;

use crate::config::{Config, JobConfig};

type Keyspace = (String, String);

#[derive(Default)]
pub struct Locks(Mutex<HashMap<Keyspace, Arc<RwLock<()>>>>);

impl Locks {
    /// Waits until no run writes what this one reads or writes. They are taken in order, so no two runs wait for each other.
    pub async fn take(
        &self,
        config: &Config,
        record: &RunRecord,
        job: Option<&JobConfig>,
    ) -> impl Send + use<> {
        // Two entries of the configuration may lead to one cluster.
        let identity = |cluster: &str| {
            config
                .clusters
                .get(cluster)
                .and_then(|it| it.cluster_name.clone())
                .unwrap_or(cluster.into())
        };
        let read = job
            .and_then(JobConfig::source)
            .map(|(cluster, keyspace)| ((identity(cluster), keyspace.to_owned()), false));
        let written = record
            .keyspaces
            .iter()
            .map(|keyspace| ((identity(&record.run.cluster), keyspace.clone()), true));
        let (mut readers, mut writers) = (Vec::new(), Vec::new());
        for (keyspace, writes) in read.into_iter().chain(written).collect::<BTreeMap<_, _>>() {
            let own = lock(&self.0).entry(keyspace).or_default().clone();
            if writes {
                writers.push(own.write_owned().await)
            } else {
                readers.push(own.read_owned().await)
            }
        }
        (readers, writers)
    }
}
