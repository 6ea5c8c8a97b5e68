//! The daemon itself.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Finding, job::Job, method::method};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DaemonStatus {
    pub version: String,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    pub clusters: Vec<ClusterStatus>,
    pub jobs: Vec<Job>,
    /// Everything that needs a person.
    pub problems: Vec<Finding>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ClusterStatus {
    pub name: String,
    pub connected: bool,
    pub version: Option<String>,
    pub nodes: usize,
    pub nodes_answering: usize,
    /// Null until the denylist has been loaded.
    pub denied_keys: Option<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Checkup {
    pub subject: String,
    /// What was checked and is in order.
    pub passed: Vec<String>,
    pub findings: Vec<Finding>,
}

method! {
    /// Returns the clusters, the jobs and whatever is wrong.
    Read "daemon.status" Status {} -> DaemonStatus
}

method! {
    /// Checks every cluster and job, and gives the fix for each finding.
    Read "daemon.doctor" Doctor { cluster: Option<String> } -> Vec<Checkup>
}

method! {
    /// Returns this API as an OpenRPC document.
    Read "rpc.discover" Describe {} -> serde_json::Value
}
