//! The partition denylist, as `cassmaskctl` sees it.

use cassmask_model::{
    cql::key::Key as ModelKey,
    text::{is_unprintable, shell_word},
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, Error, Finding, method::method, words::display_as_words};

/// A partition key, in one of three spellings.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    /// One value per partition key column.
    Parts(Vec<String>),
    /// The MBean's syntax, as logs and nodetool print it.
    KeyString(String),
    /// The serialised key.
    Hex(String),
}

impl From<Key> for ModelKey {
    fn from(key: Key) -> Self {
        match key {
            Key::Parts(parts) => Self::Parts(parts),
            Key::KeyString(text) => Self::KeyString(text),
            Key::Hex(hex) => Self::Hex(hex),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Partition {
    pub keyspace: String,
    pub table: String,
    /// `keyspace.table`, quoted as CQL needs.
    pub name: String,
    /// One value per partition key column; empty if the bytes are no key of the table.
    pub key: Vec<String>,
    pub hex: String,
    pub token: String,
}

impl Partition {
    /// The arguments that name this partition to `cassmaskctl denylist`.
    pub fn arguments(&self) -> String {
        let table = shell_word(&self.name);
        if self.key.is_empty() || self.key.iter().any(|part| needs_hex(part)) {
            return format!("{table} --hex 0x{}", self.hex);
        }

        let parts: Vec<_> = self.key.iter().map(|part| shell_word(part)).collect();
        format!("{table} {}", parts.join(" "))
    }
}

/// Whether a part of a key cannot be typed, or would be taken for an option.
fn needs_hex(part: &str) -> bool {
    let looks_like_option = part
        .strip_prefix('-')
        .is_some_and(|rest| rest.parse::<u128>().is_err());
    looks_like_option || part.chars().any(is_unprintable)
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    #[serde(flatten)]
    pub partition: Partition,
    pub reason: Option<String>,
    /// Null for a row that someone else wrote.
    pub author: Option<String>,
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
    /// Why the row blocks nothing, if so.
    pub problem: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Add,
    Remove,
    /// A timed block ran out.
    Expire,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// A dry run: nothing was changed.
    Planned,
    Recorded,
    Stored,
    Enforced,
    /// A later change to the same key came first.
    Superseded,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// Seen to do what the list says.
    InStep,
    OutOfStep,
    /// Its denylist is switched off.
    Off,
    /// The cluster knows it to be down.
    Down,
    /// Not known to be down, and could not be asked.
    Unreachable,
}

display_as_words!(Action, Stage, Standing);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeStanding {
    pub address: String,
    pub standing: Standing,
    pub detail: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// Null in a dry run.
    pub change_id: Option<u64>,
    pub action: Action,
    #[serde(flatten)]
    pub partition: Partition,
    pub author: String,
    pub reason: Option<String>,
    #[schemars(with = "String")]
    pub at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
    pub stage: Stage,
    pub error: Option<Error>,
    pub nodes: Vec<NodeStanding>,
    pub milliseconds: Option<u64>,
    pub warnings: Vec<Finding>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub denied: bool,
    #[serde(flatten)]
    pub partition: Partition,
    /// Why a listed key is not denied.
    pub detail: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    pub enabled: bool,
    pub writes: bool,
    pub reads: bool,
    pub range_reads: bool,
    pub max_keys_per_table: usize,
    pub max_keys_total: usize,
    pub refresh: Duration,
    pub consistency: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NodeStatus {
    #[serde(flatten)]
    pub node: NodeStanding,
    /// Null if the node did not answer, or the role may not read `system_views.settings`.
    pub settings: Option<Settings>,
    /// The node's own counters; null without JMX.
    pub load_attempts: Option<u64>,
    pub load_successes: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DenylistStatus {
    pub keys: usize,
    pub last_change: u64,
    pub last_processed: u64,
    pub nodes: Vec<NodeStatus>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct HotPartition {
    #[serde(flatten)]
    pub partition: Partition,
    /// Summed over the replicas.
    pub reads: u64,
    pub writes: u64,
    /// The command that would block it.
    pub command: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct HotPartitions {
    pub partitions: Vec<HotPartition>,
    pub warnings: Vec<Finding>,
}

method! {
    /// Denies a partition, and returns when every live node was seen to refuse it.
    Write "denylist.add" Add {
        /// `keyspace.table`, folded to lower case unless in double quotes.
        table: String,
        key: Key,
        cluster: Option<String>,
        reason: Option<String>,
        /// Lift the block after this long.
        duration: Option<Duration>,
        /// Return once the change is stored.
        #[serde(default)]
        no_wait: bool,
        /// Default: 30s.
        timeout: Option<Duration>,
        #[serde(default)]
        dry_run: bool,
        /// Go ahead although lookups by index will fail.
        #[serde(default)]
        force: bool,
    } -> Change
}

method! {
    /// Allows a partition again, and returns when every live node was seen to serve it.
    Write "denylist.remove" Remove {
        table: String,
        key: Key,
        cluster: Option<String>,
        #[serde(default)]
        no_wait: bool,
        /// Default: 30s.
        timeout: Option<Duration>,
    } -> Change
}

method! {
    /// Says whether a partition is denied.
    Read "denylist.check" Check { table: String, key: Key, cluster: Option<String> } -> Answer
}

method! {
    /// Lists the denylist's rows, whoever wrote them.
    Read "denylist.list" List { table: Option<String>, cluster: Option<String> } -> Vec<Entry>
}

method! {
    /// Reloads the daemon's snapshot and every node.
    Write "denylist.reload" Reload {
        cluster: Option<String>,
        /// Reload nodes that cannot read the list, which lifts their blocks.
        #[serde(default)]
        force: bool,
    } -> DenylistStatus
}

method! {
    /// Probes every node, and returns its switches, limits and counters.
    Read "denylist.status" Status { cluster: Option<String> } -> DenylistStatus
}

method! {
    /// Lists changes, newest first.
    Read "denylist.log" Log {
        cluster: Option<String>,
        /// Default: 50. At most 1000.
        limit: Option<usize>,
    } -> Vec<Change>
}

method! {
    /// Changes a setting on every node until its restart, and reads it back.
    Write "denylist.set" Set {
        /// `enabled`, `writes`, `reads`, `range_reads`, `max_keys_per_table` or `max_keys_total`.
        setting: String,
        value: String,
        cluster: Option<String>,
    } -> DenylistStatus
}

method! {
    /// Samples the busiest partitions on all nodes.
    Write "denylist.top" Top {
        cluster: Option<String>,
        /// Default: 3s. At most 60s.
        duration: Option<Duration>,
        /// Default: 10. At most 100.
        limit: Option<usize>,
    } -> HotPartitions
}
