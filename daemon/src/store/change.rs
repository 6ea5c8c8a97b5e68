//! The denylist's records as they are stored. These types are the file's format, so they change apart from the API's.

use std::{collections::BTreeMap, ops::Not};

use cassmask_model::{Code, Finding};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ChangeRecord {
    pub id: u64,
    pub change: Change,
    /// The write time of the change's statement, so that a replay changes nothing.
    pub written: i64,
    /// The MBean writes the row, which then has no TTL, and a write time that we do not know.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub through_mbean: bool,
    /// The key was denied for longer already, so its block keeps its author and its reason.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub keeps_earlier_block: bool,
}

impl ChangeRecord {
    pub fn is_pending(&self) -> bool {
        matches!(self.change.stage, Stage::Recorded | Stage::Stored)
    }
}

/// What we know about a row of the denylist that we wrote.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Block {
    pub added: ChangeRecord,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Change {
    pub change_id: Option<u64>,
    pub action: Action,
    #[serde(flatten)]
    pub partition: Partition,
    pub author: String,
    pub reason: Option<String>,
    #[serde(rename = "at")]
    pub made_at: Timestamp,
    pub until: Option<Timestamp>,
    pub stage: Stage,
    pub error: Option<Failure>,
    pub nodes: Vec<NodeResult>,
    pub milliseconds: Option<u64>,
    pub warnings: Vec<Finding>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Partition {
    pub keyspace: String,
    pub table: String,
    /// `keyspace.table`, quoted as CQL needs.
    pub name: String,
    pub key: Vec<String>,
    pub hex: String,
    pub token: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Add,
    Remove,
    Expire,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Planned,
    Recorded,
    Stored,
    Enforced,
    Superseded,
    Failed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    pub code: Code,
    pub message: String,
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change_id: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

/// What the probes of one node showed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NodeResult {
    pub address: String,
    #[serde(rename = "standing")]
    pub state: NodeState,
    pub detail: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    InStep,
    OutOfStep,
    Off,
    Down,
    Unreachable,
}

/// A change to one of the nodes' switches or limits.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SettingChange {
    pub setting: String,
    /// None if the setting was forgotten.
    pub value: Option<Value>,
    pub author: String,
    pub reason: Option<String>,
    pub made_at: Timestamp,
    pub stage: Stage,
    pub error: Option<Failure>,
}

/// The switches and limits that were set through us.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RememberedSettings {
    pub values: BTreeMap<String, Value>,
    /// The generation of each node, by host id, when it was given all the values. None if it lacks one.
    pub generations: BTreeMap<Uuid, Option<i64>>,
}

/// How many of our probes a node has refused in one generation, that is, since it started.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProbeCounts {
    pub node: Uuid,
    pub generation: i64,
    pub reads: i64,
    pub writes: i64,
}
