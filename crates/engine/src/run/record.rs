//! A run as it is stored: its report, and what recovery needs to know beside the manifests.

use std::collections::BTreeSet;

use cassmask_model::{Finding, cql::TableName};
use serde::{Deserialize, Serialize};

use super::report::{Outcome, Run, State};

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
    /// Tables that count as incomplete only because they were found armed: no TRUNCATE is known to have been sent.
    pub presumed: BTreeSet<TableName>,
    /// Armed tables that it gave up on before sending a TRUNCATE, each with its staging. Their claims may not show that.
    pub spared: BTreeSet<(TableName, String)>,
    /// It has come so close to a TRUNCATE that after a crash it must go on.
    pub has_armed: bool,
    /// Of all that it masks, in microseconds by the nodes' clock. None where that is the run's start by the daemon's.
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
    /// A table of a run in place is incomplete.
    pub fn awaits_staged_rows(&self) -> bool {
        self.run.source.is_none()
            && self
                .run
                .tables
                .iter()
                .any(|table| table.outcome == Outcome::Incomplete)
    }

    pub fn is_open(&self) -> bool {
        !self.stagings.is_empty()
            || self.run.state.is_active()
            || self.run.state == State::Interrupted
    }
}
