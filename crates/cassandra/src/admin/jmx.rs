//! What we ask of one node's MBeans, whichever transport carries it.

use std::{net::IpAddr, str::FromStr, time::Duration};

use cassmask_model::cql::TableName;
use futures::try_join;
use serde_json::Value;
use uuid::Uuid;

use super::{
    JmxConfig, JmxError, KeyArgument, Sampled, Snapshot,
    transport::{
        CACHES, LONG_TIMEOUT, Peer, SHORT_TIMEOUT, STORAGE_PROXY, STORAGE_SERVICE, Transport,
    },
};
use crate::figure::Figure;

const TABLE_METRICS: &str = "org.apache.cassandra.metrics:type=Table";
const DENYLIST_METRICS: &str =
    "org.apache.cassandra.metrics:type=StorageProxy,scope=PartitionDenylist";

/// The requests that one of a node's counters of refusals covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Refused {
    All,
    Reads,
    Writes,
    RangeReads,
}

/// JMX on one node.
#[derive(Clone, Copy)]
pub struct Jmx<'a> {
    pub config: &'a JmxConfig,
    pub address: IpAddr,
    pub host_id: Uuid,
}

/// The node itself.
impl<'a> Jmx<'a> {
    /// Whether a call takes milliseconds, rather than the start of a JVM.
    pub fn has_cheap_calls(self) -> bool {
        self.config.has_cheap_calls()
    }

    /// Checks which node answers. With a tunnel or a fixed URL, every address could lead to one.
    pub async fn confirm_host_id(self, host_id: Uuid) -> Result<(), JmxError> {
        let answer = self.read(STORAGE_SERVICE, "LocalHostId").await?;
        if !answer.contains(&host_id.to_string()) {
            return Err(JmxError::WrongNode(self.address));
        }
        Ok(())
    }

    /// A number that changes when the node restarts.
    pub async fn generation(self) -> Result<i64, JmxError> {
        self.read_number(STORAGE_SERVICE, "CurrentGenerationNumber")
            .await
    }

    pub async fn figure(self, table: &TableName, figure: Figure) -> Result<u64, JmxError> {
        let (metric, attribute) = match figure {
            Figure::Writes => ("WriteLatency", "Count"),
            Figure::LargestPartition => ("MaxPartitionSize", "Value"),
            Figure::DiskBytes => ("LiveDiskSpaceUsed", "Count"),
        };
        let TableName { keyspace, table } = table;
        let bean = format!("{TABLE_METRICS},keyspace={keyspace},scope={table},name={metric}");

        self.read_number(&bean, attribute).await
    }

    /// The node's busiest partitions over the next `duration`.
    pub async fn sample(self, duration: Duration, limit: usize) -> Result<Vec<Sampled>, JmxError> {
        self.transport().sample(self.peer(), duration, limit).await
    }

    pub(super) fn peer(self) -> Peer {
        Peer {
            address: self.address,
            host_id: self.host_id,
        }
    }

    pub(super) fn transport(self) -> &'a dyn Transport {
        self.config.transport.as_ref()
    }

    async fn read(self, bean: &str, attribute: &str) -> Result<String, JmxError> {
        self.transport().read(self.peer(), bean, attribute).await
    }

    async fn read_number<T: FromStr>(self, bean: &str, attribute: &str) -> Result<T, JmxError> {
        let text = self.read(bean, attribute).await?;
        let last_line = text.lines().last().unwrap_or_default();

        let not_a_number = format!("its {attribute} is not a number");
        last_line
            .trim()
            .parse()
            .map_err(|_| JmxError::Failed(self.address, not_a_number))
    }

    pub(super) async fn invoke(
        self,
        bean: &str,
        operation: &str,
        arguments: &[&str],
        timeout: Duration,
    ) -> Result<(), JmxError> {
        self.transport()
            .invoke(self.peer(), bean, operation, arguments, timeout)
            .await
    }
}

/// The node's files.
impl Jmx<'_> {
    pub async fn flush(self, keyspace: &str, tables: &[&str]) -> Result<(), JmxError> {
        self.transport().flush(self.peer(), keyspace, tables).await
    }

    /// Writes the table's files anew, which leaves out the cells of dropped columns.
    pub async fn rewrite_files(self, table: &TableName) -> Result<(), JmxError> {
        self.flush(&table.keyspace, &[&table.table]).await?;
        self.transport().upgrade_sstables(self.peer(), table).await
    }

    pub async fn snapshots(self) -> Result<Vec<Snapshot>, JmxError> {
        self.transport().snapshots(self.peer()).await
    }

    pub async fn clear(self, snapshot: &Snapshot) -> Result<(), JmxError> {
        let Snapshot { tag, table, .. } = snapshot;

        // Without a tag the server would clear every snapshot.
        if tag.is_empty() {
            return Err(JmxError::failed(self.address, "a snapshot has no name"));
        }
        self.transport()
            .clear_snapshot(self.peer(), tag, &table.keyspace)
            .await
    }

    /// The saved caches hold partition keys until they are next written.
    pub async fn rewrite_saved_caches(self) -> Result<(), JmxError> {
        self.invoke(CACHES, "invalidateKeyCache", &[], LONG_TIMEOUT)
            .await?;
        self.invoke(CACHES, "saveCaches", &[], LONG_TIMEOUT).await
    }

    pub async fn has_incremental_backups(self) -> Result<bool, JmxError> {
        let enabled = self
            .read(STORAGE_SERVICE, "IncrementalBackupsEnabled")
            .await?;
        Ok(enabled == "true")
    }
}

/// The node's denylist.
impl Jmx<'_> {
    /// The MBean's `true` says little, so the caller reads the row back.
    pub async fn add_denylist_key(
        self,
        table: &TableName,
        key: &KeyArgument,
    ) -> Result<(), JmxError> {
        self.invoke_with_key("denylistKey", table, key.as_str())
            .await
    }

    /// The MBean's `true` says little, so the caller checks that the row is gone.
    pub async fn remove_denylist_key(
        self,
        table: &TableName,
        key: &KeyArgument,
    ) -> Result<(), JmxError> {
        self.invoke_with_key("removeDenylistKey", table, key.as_str())
            .await
    }

    pub async fn load_denylist(self) -> Result<(), JmxError> {
        self.invoke(STORAGE_PROXY, "loadPartitionDenylist", &[], SHORT_TIMEOUT)
            .await
    }

    /// Removing a key that is not listed makes the node read that one table's keys again.
    pub async fn load_denylist_of(
        self,
        table: &TableName,
        unlisted_key: &str,
    ) -> Result<(), JmxError> {
        self.invoke_with_key("removeDenylistKey", table, unlisted_key)
            .await
    }

    /// How often the node has tried to load the list, and how often it has succeeded.
    pub async fn denylist_loads(self) -> Result<(Option<u64>, Option<u64>), JmxError> {
        let (attempts, successes) = try_join!(
            self.read(STORAGE_PROXY, "PartitionDenylistLoadAttempts"),
            self.read(STORAGE_PROXY, "PartitionDenylistLoadSuccesses")
        )?;
        Ok((attempts.parse().ok(), successes.parse().ok()))
    }

    /// How many requests the node has refused as their coordinator since it started, in all tables.
    pub async fn denylist_refusals(self, refused: Refused) -> Result<u64, JmxError> {
        let metric = match refused {
            Refused::All => "TotalRejected",
            Refused::Reads => "ReadRejected",
            Refused::Writes => "WriteRejected",
            Refused::RangeReads => "RangeReadRejected",
        };
        let bean = format!("{DENYLIST_METRICS},name={metric}");

        self.read_number(&bean, "Count").await
    }

    /// Calls an operation that changes nothing, which a read-only login may not do either.
    pub async fn try_denylist_operation(self) -> Result<(), JmxError> {
        let table = TableName::new("system", "local");
        self.invoke_with_key("isKeyDenylisted", &table, "local")
            .await
    }

    pub async fn set_denylist(self, attribute: &str, value: &Value) -> Result<(), JmxError> {
        self.transport()
            .write(self.peer(), STORAGE_PROXY, attribute, value)
            .await
    }

    async fn invoke_with_key(
        self,
        operation: &str,
        table: &TableName,
        key: &str,
    ) -> Result<(), JmxError> {
        let arguments = [table.keyspace.as_str(), table.table.as_str(), key];
        self.invoke(STORAGE_PROXY, operation, &arguments, SHORT_TIMEOUT)
            .await
    }
}
