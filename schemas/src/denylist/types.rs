//! What the `denylist.*` methods take and return.

use std::collections::BTreeMap;

use cassmask_model::{
    cql::key::Key as ModelKey,
    text::{is_unprintable, shell_word},
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Duration, Error, Finding, words::display_as_words};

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
    /// This and `key` are empty for a caller who may only read.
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

    /// Leaves only the token of the key, which may be personal data.
    pub fn withhold_key(&mut self) {
        self.key.clear();
        self.hex.clear();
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
    /// The change that made the block. Null for a row that someone else wrote.
    pub change_id: Option<u64>,
    /// The whole cluster's, since no node counts by key. Null without JMX.
    pub refusals: Option<Refusals>,
}

/// The requests that nodes have refused since they started, for any key, less cassmask's probes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Refusals {
    /// How many nodes' counters are summed here.
    pub nodes: usize,
    pub total: u64,
    /// The parts of `total`. Null under nodetool, where each would take seconds to read.
    pub reads: Option<u64>,
    pub writes: Option<u64>,
    pub range_reads: Option<u64>,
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
    /// A later change to the same key, or the block's own expiry, came first.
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SettingAction {
    Set,
    /// The setting is no longer set again on a node that restarts.
    Unset,
}

display_as_words!(Action, SettingAction, Stage, Standing);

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

/// A change to one of the nodes' switches or limits. It has no id, and `syncId` does not wait for it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SettingChange {
    pub action: SettingAction,
    pub setting: String,
    /// A boolean or a number. Null for `unset`.
    pub value: Value,
    pub author: String,
    pub reason: Option<String>,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub stage: Stage,
    pub error: Option<Error>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum LogEntry {
    Key(Box<Change>),
    Setting(Box<SettingChange>),
}

impl LogEntry {
    pub fn at(&self) -> Timestamp {
        match self {
            Self::Key(change) => change.at,
            Self::Setting(change) => change.at,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    /// Whether the key is listed, and every live node was seen to refuse it.
    pub denied: bool,
    #[serde(flatten)]
    pub partition: Partition,
    /// Why a key that is listed, or that some node refuses, is not denied.
    pub detail: Option<String>,
    pub nodes: Vec<NodeAnswer>,
    /// The whole cluster's, since no node counts by key. Null without JMX.
    pub refusals: Option<Refusals>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NodeAnswer {
    pub address: String,
    /// Null if that is not known, because the node is down or its probe got no answer.
    pub refuses: Option<bool>,
    pub detail: Option<String>,
}

/// The names that `denylist.set` takes.
pub const SETTING_NAMES: [&str; 6] = [
    "enabled",
    "writes",
    "reads",
    "range_reads",
    "max_keys_per_table",
    "max_keys_total",
];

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

impl Settings {
    /// Whether the node serves both reads and writes of a listed partition.
    pub fn blocks_nothing(&self) -> bool {
        !self.enabled || (!self.reads && !self.writes)
    }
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
    pub refusals: Option<Refusals>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DenylistStatus {
    pub keys: usize,
    pub last_change: u64,
    pub last_processed: u64,
    /// The daemon's own counters.
    pub load_attempts: u64,
    pub load_successes: u64,
    /// The settings that are set again on a node that restarts.
    pub remembered: BTreeMap<String, Value>,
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
