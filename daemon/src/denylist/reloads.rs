//! Has one node read one table's keys again. Changes that come together share a reload.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use cassmask_cassandra::cql::{Cluster, CqlError, Node};
use cassmask_model::{
    cql::{TableName, TableSchema, key},
    system::lock,
};
use cassmask_schemas::denylist::Settings;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};
use uuid::Uuid;

use super::{errors::reload_would_lift_blocks, jmx_failures::JmxFailures, nodes::jmx_of};

/// How many keys are tried in the search for one that is not listed.
const FILLER_KEYS: u8 = 4;
/// A shorter filler, such as a boolean, may well be a key that someone is adding just now.
const UNLIKELY_KEY_BYTES: usize = 4;

/// When one node last began to reload each table.
pub type LastReloads = HashMap<TableName, Instant>;

/// One lock for each node, because two reloads at once could leave the node with the older list.
#[derive(Default)]
pub struct ReloadLocks {
    by_node: Mutex<HashMap<Uuid, Arc<AsyncMutex<LastReloads>>>>,
}

impl ReloadLocks {
    pub async fn lock(&self, node: &Node) -> OwnedMutexGuard<LastReloads> {
        let node_lock = lock(&self.by_node).entry(node.id).or_default().clone();
        node_lock.lock_owned().await
    }
}

pub struct TableReload<'a> {
    pub cluster: &'a Cluster,
    pub node: &'a Node,
    pub settings: &'a Settings,
    pub schema: &'a TableSchema,
    /// The table's keys, if they were read a moment ago.
    pub listed: Option<&'a [Vec<u8>]>,
    /// A reload that began at this time or later will do.
    pub since: Instant,
}

/// What a node is told, so that it reloads.
enum Call {
    /// A node reloads one table when it is told to remove a key, so it is given a filler: a key that is not listed.
    RemoveFiller(String),
    LoadAll,
}

impl TableReload<'_> {
    /// Returns why the node was not reloaded, if it was not. An error means that the node does not answer.
    pub async fn run(
        &self,
        locks: &ReloadLocks,
        failures: &JmxFailures,
    ) -> Result<Option<String>, CqlError> {
        let Some(config) = &self.cluster.config.jmx else {
            let refresh = self.settings.refresh;
            return Ok(Some(format!(
                "without JMX it loads the list by itself, within {refresh}"
            )));
        };
        let table = &self.schema.name;

        let mut last_reloads = locks.lock(self.node).await;
        if last_reloads
            .get(table)
            .is_some_and(|began| *began >= self.since)
        {
            return Ok(None);
        }

        let call = match self.choose_call().await {
            Ok(call) => call,
            Err(error @ (CqlError::NoConnection | CqlError::Broken)) => return Err(error),
            Err(error) => return Ok(Some(reload_would_lift_blocks(&error))),
        };
        let jmx = jmx_of(config, self.node);
        let reloading = async {
            match &call {
                Call::RemoveFiller(filler) => jmx.load_denylist_of(table, filler).await,
                Call::LoadAll => jmx.load_denylist().await,
            }
        };

        let began = Instant::now();
        if let Err(error) = failures.call(self.cluster, self.node, reloading).await {
            return Ok(Some(error.to_string()));
        }
        last_reloads.insert(table.clone(), began);
        Ok(None)
    }

    /// Fails if the node could not read the list, since a reload would then lift its blocks.
    async fn choose_call(&self) -> Result<Call, CqlError> {
        // This needs no read first: a node that cannot reach the replicas fails to remove the filler, and stops there.
        if let Some(listed) = self.listed
            && let Some((text, bytes)) = filler_key(self.schema, 0)
            && bytes.len() >= UNLIKELY_KEY_BYTES
            && !listed.contains(&bytes)
        {
            return Ok(Call::RemoveFiller(text));
        }

        let list = self.cluster.denylist(&self.settings.consistency);
        for index in 0..FILLER_KEYS {
            let Some((text, bytes)) = filler_key(self.schema, index) else {
                break;
            };
            if !list.has_on(self.node, &self.schema.name, &bytes).await? {
                return Ok(Call::RemoveFiller(text));
            }
        }

        list.is_readable_on(self.node).await?;
        Ok(Call::LoadAll)
    }
}

/// A whole key that is unlikely to be listed: in the MBean's syntax, and as bytes.
fn filler_key(schema: &TableSchema, index: u8) -> Option<(String, Vec<u8>)> {
    let mut texts = Vec::new();
    let mut parts = Vec::new();
    for column in schema.partition_key() {
        let (text, bytes) = key::probe_value(&column.ty, index)?;
        texts.push(text);
        parts.push(bytes);
    }
    Some((texts.join(":"), key::join(&parts)))
}
