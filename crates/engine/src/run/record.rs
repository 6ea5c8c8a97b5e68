//! A run as it is stored: its report, and what recovery needs beside the manifests.

use std::collections::BTreeSet;

use cassmask_model::{Finding, cql::TableName};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::report::{Outcome, Run, State, Table};

/// How long a copy goes on with what it has staged, and waits for a cluster to return.
pub const STAGING_LIFETIME: SignedDuration = SignedDuration::from_hours(24);

/// The flags of `job run` that the run was started with.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Options {
    pub expect_fresh: bool,
    pub take_over: bool,
    pub assume_fresh: bool,
    #[serde(default)]
    pub overwrite: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RunRecord {
    pub number: u64,
    pub run: Run,
    pub options: Options,
    pub keyspaces: BTreeSet<String>,
    /// Staging tables that may still be in the cluster, or be named by a claim there.
    pub stagings: BTreeSet<TableName>,
    /// Tables that count as incomplete only because their claims show the intent to truncate them.
    /// No TRUNCATE is known to have been sent.
    pub presumed: BTreeSet<TableName>,
    /// Tables that the run meant to truncate, but gave up on before it sent a TRUNCATE. Each comes
    /// with the name of its staging. Their claims may still show the intent.
    #[serde(rename = "spared")]
    pub cancelled_intents: BTreeSet<(TableName, String)>,
    /// The run has come so close to a TRUNCATE that it must go on after a crash.
    #[serde(rename = "has_armed")]
    pub has_truncate_intent: bool,
    /// The write time of all that the run masks, in microseconds by the nodes' clock.
    /// Where it is missing, the run's start by the daemon's clock stands for it.
    #[serde(default)]
    pub write_time: Option<i64>,
    /// Tables that took a write in the instant before their TRUNCATE.
    #[serde(default)]
    pub lost_writes: BTreeSet<TableName>,
    /// Tables in which a copy replaces rows that may be originals.
    #[serde(default)]
    pub overwritten: BTreeSet<TableName>,
    /// The run's copy is staged and committed, so its recovery is all that is left to do.
    #[serde(default)]
    pub is_copied: bool,
    /// A scheduled copy is tried again until this time, even after a restart of the daemon.
    #[serde(default)]
    pub retry_until: Option<Timestamp>,
    /// The run found its own result at its output.
    #[serde(skip)]
    pub was_published: bool,
    /// Why the rules that the run was given may not be the latest.
    #[serde(skip)]
    pub stale_rules: Option<Finding>,
}

impl RunRecord {
    /// Whether a table is incomplete, and staging has its rows. Early copies had no staging.
    pub fn awaits_staged_rows(&self) -> bool {
        let has_staged = self.run.source.is_none() || self.has_truncate_intent;
        let is_incomplete = |table: &Table| table.outcome == Outcome::Incomplete;
        has_staged && self.run.tables.iter().any(is_incomplete)
    }

    /// Whether the run has replaced every table of its copy.
    pub fn has_finished_copy(&self) -> bool {
        let is_pending =
            |table: &Table| matches!(table.outcome, Outcome::Untouched | Outcome::Incomplete);
        self.is_copied && !self.run.tables.iter().any(is_pending)
    }

    /// Whether the run is a copy that has so far changed no table.
    pub fn is_uncommitted_copy(&self) -> bool {
        self.run.source.is_some() && !self.is_copied && !self.awaits_staged_rows()
    }

    /// Whether the run has yet to end, or to clean up.
    pub fn is_open(&self) -> bool {
        let state = self.run.state;
        state.is_active() || state == State::Interrupted || !self.stagings.is_empty()
    }
}
