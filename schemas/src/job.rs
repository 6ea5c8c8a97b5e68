//! Jobs, and the work that comes before their first run.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Duration, Finding,
    method::method,
    run::{Column, Run},
};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    pub name: String,
    /// Empty for a job that writes to `output`.
    pub cluster: String,
    pub keyspace: String,
    /// Where the job writes a masked backup, as the configuration has it.
    pub output: Option<String>,
    pub schedule: Option<String>,
    pub timezone: Option<String>,
    pub paused: bool,
    #[schemars(with = "Option<String>")]
    pub next_run: Option<Timestamp>,
    /// Without its tables.
    pub last_run: Option<Run>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Freshness {
    pub ok: bool,
    /// The last run that succeeded or found every table still masked.
    pub run: Option<String>,
    #[schemars(with = "Option<String>")]
    pub finished_at: Option<Timestamp>,
    /// How many rows were read, in all tables together, in search of originals.
    pub sampled_rows: u64,
    /// Where that run wrote a masked backup. Its files are checked, and no rows are sampled.
    pub output: Option<String>,
    /// The errors among them are the reasons for a no.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct JobPlan {
    pub job: String,
    pub findings: Vec<Finding>,
    pub tables: Vec<PlannedTable>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PlannedTable {
    pub name: String,
    /// `mask`, `empty` or `keep`.
    pub action: String,
    pub estimated_rows: u64,
    /// How many of those rows a copy keeps. Only when the ruleset has a `subset`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimated_rows_staying: Option<u64>,
    pub estimated_staging_bytes: u64,
    /// What the table, its staging and its snapshot take together on the fullest node. 0 unless it is masked in place.
    pub estimated_peak_bytes: u64,
    pub columns: Vec<PlannedColumn>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PlannedColumn {
    #[serde(flatten)]
    pub column: Column,
    pub samples: Vec<Sample>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    pub masked: String,
    /// Only when `show_originals` was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Discovery {
    /// A ruleset, as YAML.
    pub ruleset: String,
    pub columns: Vec<DiscoveredColumn>,
    pub findings: Vec<Finding>,
    /// Only when `update` was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update: Option<RulesetUpdate>,
}

/// The existing ruleset with the proposal inserted. The daemon writes no file: the caller does.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RulesetUpdate {
    /// The path of the job's ruleset. Null for a ruleset that came with the request.
    pub file: Option<String>,
    pub before: String,
    pub after: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DiscoveredColumn {
    pub table: String,
    pub column: String,
    pub verdict: Verdict,
    pub evidence: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Personal,
    Doubtful,
    Harmless,
}

method! {
    /// Lists the jobs with their last result and next firing.
    Read "job.list" List {} -> Vec<Job>
}

method! {
    /// Starts a job and returns its run at once. If it has an active or interrupted run, that one goes on instead.
    Write "job.run" Start {
        job: String,
        /// Refuse unless every table is unmasked.
        #[serde(default)]
        expect_fresh: bool,
        /// Finish tables that a daemon with another `state_dir` left incomplete.
        #[serde(default)]
        take_over: bool,
        /// Mask every table, whatever the receipts say.
        #[serde(default)]
        assume_fresh: bool,
        /// Let a copy replace tables whose rows no copy has written.
        #[serde(default)]
        overwrite: bool,
    } -> Run
}

method! {
    /// Runs every check of a job and masks a sample in memory. Writes nothing.
    Write "job.plan" Plan {
        job: String,
        #[serde(default)]
        show_originals: bool,
    } -> JobPlan
}

method! {
    /// Says whether the job's last run, within `max_age`, left every table masked, and a sample shows that they still are.
    Read "job.check" Check { job: String, max_age: Duration } -> Freshness
}

method! {
    /// Stops a job's schedule from firing.
    Write "job.pause" Pause { job: String } -> Job
}

method! {
    /// Lets a job's schedule fire again.
    Write "job.unpause" Unpause { job: String } -> Job
}

method! {
    /// Samples keyspaces and proposes a ruleset.
    Write "keyspace.discover" Discover {
        /// The keyspace that the ruleset's job reads. Default: the first of `keyspaces`, or the job's.
        keyspace: Option<String>,
        cluster: Option<String>,
        /// A ruleset's text: only what it leaves undecided is proposed.
        ruleset: Option<String>,
        /// The same, with the ruleset of this job.
        job: Option<String>,
        /// More keyspaces for the same ruleset.
        keyspaces: Option<Vec<String>>,
        /// Also return the existing ruleset with the proposal inserted.
        update: Option<bool>,
    } -> Discovery
}
