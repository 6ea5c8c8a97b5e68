//! What a way of reaching a node's MBeans must be able to do.

use std::{net::IpAddr, time::Duration};

use async_trait::async_trait;
use cassmask_model::cql::TableName;
use serde_json::Value;
use uuid::Uuid;

use super::{JmxError, Snapshot, UnsafeKey};

pub const STORAGE_SERVICE: &str = "org.apache.cassandra.db:type=StorageService";
pub const STORAGE_PROXY: &str = "org.apache.cassandra.db:type=StorageProxy";
pub const CACHES: &str = "org.apache.cassandra.db:type=Caches";

/// The limit for a call that the node answers from memory or with one query.
pub const SHORT_TIMEOUT: Duration = Duration::from_secs(20);
/// The limit for a call that works on the node's files.
pub const LONG_TIMEOUT: Duration = Duration::from_secs(600);

/// How many partitions the node keeps counts for while it samples.
pub const SAMPLER_CAPACITY: usize = 1024;

/// The node's samplers of partitions, by their names in JMX.
pub const SAMPLERS: [&str; 2] = ["READS", "WRITES"];

/// The node that a call is meant for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Peer {
    pub address: IpAddr,
    pub host_id: Uuid,
}

/// How often one partition was read, or written, while the node sampled.
pub struct Sampled {
    /// The table, as `keyspace.table`.
    pub table: String,
    /// The key, in the MBean's syntax.
    pub key: String,
    pub is_write: bool,
    pub count: u64,
}

/// One value serves every node of a cluster, so each call names its node, the `peer`.
///
/// `read`, `write` and `invoke` reach any MBean. The operations after them have methods of their
/// own, because their arguments or results are more than text.
#[async_trait]
pub trait Transport: Send + Sync {
    /// Whether a call takes milliseconds, rather than the start of a JVM.
    fn has_cheap_calls(&self) -> bool;

    /// The argument for `invoke` that gives the MBean exactly this text.
    fn key_argument(&self, key: &str) -> Result<String, UnsafeKey>;

    async fn read(&self, peer: Peer, bean: &str, attribute: &str) -> Result<String, JmxError>;

    async fn write(
        &self,
        peer: Peer,
        bean: &str,
        attribute: &str,
        value: &Value,
    ) -> Result<(), JmxError>;

    /// Calls an operation that is not overloaded, and ignores its result.
    async fn invoke(
        &self,
        peer: Peer,
        bean: &str,
        operation: &str,
        arguments: &[&str],
        timeout: Duration,
    ) -> Result<(), JmxError>;

    async fn flush(&self, peer: Peer, keyspace: &str, tables: &[&str]) -> Result<(), JmxError>;

    /// Writes every SSTable of the table anew, even one that has the current format.
    async fn upgrade_sstables(&self, peer: Peer, table: &TableName) -> Result<(), JmxError>;

    async fn snapshots(&self, peer: Peer) -> Result<Vec<Snapshot>, JmxError>;

    async fn clear_snapshot(&self, peer: Peer, tag: &str, keyspace: &str) -> Result<(), JmxError>;

    /// The `limit` most read and the `limit` most written partitions over the next `duration`.
    async fn sample(
        &self,
        peer: Peer,
        duration: Duration,
        limit: usize,
    ) -> Result<Vec<Sampled>, JmxError>;
}
