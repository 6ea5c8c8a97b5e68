//! A run as it is stored: its report, and what recovery needs beside the manifests.

use std::collections::BTreeSet;

use cassmask_model::{Finding, cql::TableName};
use serde::{Deserialize, Serialize};

use super::report::{Outcome, Run, State, Table};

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
    /// A copy has written and verified every table, and has only to clean up.
    #[serde(default)]
    pub is_copied: bool,
    /// Why the rules that the run was given may not be the latest.
    #[serde(skip)]
    pub stale_rules: Option<Finding>,
}

impl RunRecord {
    /// Whether a table of a run in place is incomplete.
    pub fn awaits_staged_rows(&self) -> bool {
        let is_in_place = self.run.source.is_none();
        let is_incomplete = |table: &Table| table.outcome == Outcome::Incomplete;
        is_in_place && self.run.tables.iter().any(is_incomplete)
    }

    /// Whether the run has yet to end, or to clean up.
    pub fn is_open(&self) -> bool {
        let state = self.run.state;
        state.is_active() || state == State::Interrupted || !self.stagings.is_empty()
    }
}
