//! The MBean operations that we need, by Jolokia or by nodetool.

mod jolokia;
mod keys;
mod nodetool;
mod tables;

use std::{net::IpAddr, time::Duration};

use cassmask_model::{Code, Error, cql::TableName};
use serde_json::{Value, json};

use crate::{config::JmxConfig, verifier::WRONG_NAME_HINT};

pub use keys::{KeyArgument, UnsafeKey};

const STORAGE: &str = "org.apache.cassandra.db:type=StorageService";
const PROXY: &str = "org.apache.cassandra.db:type=StorageProxy";
const CACHES: &str = "org.apache.cassandra.db:type=Caches";
const QUICK: Duration = Duration::from_secs(20);
const SLOW: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, thiserror::Error)]
pub enum JmxError {
    #[error("JMX on {0} cannot be reached: {1}")]
    Unreachable(IpAddr, String),
    #[error("JMX on {0} failed: {1}")]
    Failed(IpAddr, String),
    #[error("JMX for {0} leads to another node")]
    WrongNode(IpAddr),
    #[error("JMX on {0} is refused: {1}; in `jmx`, {WRONG_NAME_HINT}")]
    WrongName(IpAddr, String),
}

impl From<JmxError> for Error {
    fn from(error: JmxError) -> Self {
        let code = if matches!(error, JmxError::Unreachable(..)) {
            Code::Unreachable
        } else {
            Code::Failed
        };
        Self::new(code, error.to_string())
            .hint("check `jmx` in the configuration; `{address}` stands for each node's address")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Snapshot {
    pub tag: String,
    pub table: TableName,
    /// By its node's clock, in milliseconds. Old snapshots do not say.
    pub created_at: Option<i64>,
}

impl Snapshot {
    fn new(tag: &str, table: TableName, created_at: &str) -> Self {
        let created_at = created_at
            .parse::<jiff::Timestamp>()
            .ok()
            .map(|time| time.as_millisecond());
        Self {
            tag: tag.into(),
            table,
            created_at,
        }
    }

    /// By its node's clock, in milliseconds, if the server named it: `truncated-TIME-TABLE`.
    pub fn taken_at(&self) -> Option<i64> {
        self.tag.split('-').nth(1)?.parse().ok()
    }
}

pub struct Sampled {
    /// `keyspace.table`
    pub table: String,
    /// In the MBean's syntax.
    pub key: String,
    pub is_write: bool,
    pub count: u64,
}

/// JMX on one node.
#[derive(Clone, Copy)]
pub struct Jmx<'a> {
    pub config: &'a JmxConfig,
    pub address: IpAddr,
}

impl Jmx<'_> {
    async fn read(self, bean: &str, attribute: &str) -> Result<String, JmxError> {
        Ok(match self.config {
            JmxConfig::Jolokia { .. } => {
                match self
                    .post(
                        json!({"type": "read", "mbean": bean, "attribute": attribute}),
                        QUICK,
                    )
                    .await?
                {
                    Value::String(text) => text,
                    other => other.to_string(),
                }
            }
            JmxConfig::Nodetool(_) => self
                .sjk(bean, &["-mg", "-f", attribute], QUICK)
                .await?
                .trim()
                .into(),
        })
    }

    /// `operation` may end in its signature, which Jolokia needs for one that is overloaded.
    async fn call(
        self,
        bean: &str,
        operation: &str,
        arguments: Value,
        timeout: Duration,
    ) -> Result<(), JmxError> {
        if let JmxConfig::Jolokia { .. } = self.config {
            return self
                .post(json!({"type": "exec", "mbean": bean, "operation": operation, "arguments": arguments}), timeout)
                .await
                .map(drop);
        }
        let word = |value: &Value| match value {
            Value::Array(items) => items
                .iter()
                .filter_map(Value::as_str)
                .collect::<Vec<_>>()
                .join(","),
            other => other.as_str().unwrap_or_default().into(),
        };
        let arguments: Vec<String> = arguments
            .as_array()
            .into_iter()
            .flatten()
            .map(word)
            .collect();
        let mut words = vec![
            "-mc",
            "-op",
            operation.split('(').next().unwrap_or(operation),
        ];
        words.extend(
            (!arguments.is_empty())
                .then_some("-a")
                .into_iter()
                .chain(arguments.iter().map(String::as_str)),
        );
        self.sjk(bean, &words, timeout).await.map(drop)
    }

    /// With a tunnel or a fixed URL, every address could lead to the same node.
    pub async fn confirm(self, host_id: uuid::Uuid) -> Result<(), JmxError> {
        if self
            .read(STORAGE, "LocalHostId")
            .await?
            .contains(&host_id.to_string())
        {
            Ok(())
        } else {
            Err(JmxError::WrongNode(self.address))
        }
    }

    pub async fn flush(self, keyspace: &str, tables: &[&str]) -> Result<(), JmxError> {
        match self.config {
            JmxConfig::Nodetool(_) => self
                .nodetool(&[&["flush", "--", keyspace], tables].concat(), SLOW)
                .await
                .map(drop),
            JmxConfig::Jolokia { .. } => {
                self.call(
                    STORAGE,
                    "forceKeyspaceFlush(java.lang.String,[Ljava.lang.String;)",
                    json!([keyspace, tables]),
                    SLOW,
                )
                .await
            }
        }
    }

    pub async fn snapshots(self) -> Result<Vec<Snapshot>, JmxError> {
        match self.config {
            JmxConfig::Nodetool(_) => self.listed_snapshots().await,
            JmxConfig::Jolokia { .. } => self.snapshot_details().await,
        }
    }

    pub async fn clear(self, snapshot: &Snapshot) -> Result<(), JmxError> {
        let Snapshot { tag, table, .. } = snapshot;
        // Without a tag the server would clear every snapshot.
        if tag.is_empty() {
            return Err(JmxError::Failed(
                self.address,
                "a snapshot has no name".into(),
            ));
        }
        match self.config {
            JmxConfig::Nodetool(_) => self
                .nodetool(&["clearsnapshot", "-t", tag, "--", &table.keyspace], SLOW)
                .await
                .map(drop),
            JmxConfig::Jolokia { .. } => {
                self.call(
                    STORAGE,
                    "clearSnapshot(java.lang.String,[Ljava.lang.String;)",
                    json!([tag, [table.keyspace]]),
                    SLOW,
                )
                .await
            }
        }
    }

    /// The saved caches hold partition keys until they are next written.
    pub async fn rewrite_saved_caches(self) -> Result<(), JmxError> {
        self.call(CACHES, "invalidateKeyCache", json!([]), SLOW)
            .await?;
        self.call(CACHES, "saveCaches", json!([]), SLOW).await
    }

    pub async fn has_incremental_backups(self) -> Result<bool, JmxError> {
        Ok(self.read(STORAGE, "IncrementalBackupsEnabled").await? == "true")
    }

    pub async fn load_denylist(self) -> Result<(), JmxError> {
        self.call(PROXY, "loadPartitionDenylist", json!([]), QUICK)
            .await
    }

    /// Removing a key that is not listed makes the node read that one table's keys again.
    pub async fn load_denylist_of(
        self,
        table: &TableName,
        unlisted_key: &str,
    ) -> Result<(), JmxError> {
        self.call(
            PROXY,
            "removeDenylistKey",
            json!([table.keyspace, table.table, unlisted_key]),
            QUICK,
        )
        .await
    }

    /// Attempts and successes.
    pub async fn denylist_loads(self) -> Result<(Option<u64>, Option<u64>), JmxError> {
        let (attempts, successes) = futures::try_join!(
            self.read(PROXY, "PartitionDenylistLoadAttempts"),
            self.read(PROXY, "PartitionDenylistLoadSuccesses")
        )?;
        Ok((attempts.parse().ok(), successes.parse().ok()))
    }

    pub async fn set_denylist(self, attribute: &str, value: &Value) -> Result<(), JmxError> {
        match self.config {
            JmxConfig::Nodetool(_) => {
                self.sjk(PROXY, &["-ms", "-f", attribute, "-v", &value.to_string()], QUICK).await.map(drop)
            }
            JmxConfig::Jolokia { .. } => self
                .post(json!({"type": "write", "mbean": PROXY, "attribute": attribute, "value": value}), QUICK)
                .await
                .map(drop),
        }
    }

    /// The node's busiest partitions over the next while.
    pub async fn sample(self, duration: Duration, limit: usize) -> Result<Vec<Sampled>, JmxError> {
        match self.config {
            JmxConfig::Nodetool(_) => self.top_partitions(duration, limit).await,
            JmxConfig::Jolokia { .. } => self.sample_partitions(duration, limit).await,
        }
    }
}

/// A child that dies when it is given up on, and cannot speak to systemd in our name.
pub fn command(program: &str) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(program);
    command
        .kill_on_drop(true)
        .env_remove("NOTIFY_SOCKET")
        .env_remove("WATCHDOG_USEC");
    command
}
