//! Runs: one execution of a job each.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, Error, Finding, method::method, search::Search, words::display_as_words};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Queued,
    Running,
    Succeeded,
    /// Nothing was to do; see `reason`.
    Skipped,
    /// Failed or refused; see `error`.
    Failed,
    Cancelled,
    /// A table is incomplete, and its staging is kept; or the run has yet to clean up. It goes on when it can.
    Interrupted,
}

impl State {
    pub const ALL: [Self; 7] = [
        Self::Queued,
        Self::Running,
        Self::Succeeded,
        Self::Skipped,
        Self::Failed,
        Self::Cancelled,
        Self::Interrupted,
    ];

    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Check,
    /// Reading the originals that the leak search looks for.
    Gather,
    Claim,
    Stage,
    /// Masking a backup's table into SSTables.
    Mask,
    /// Putting rows with masked keys into their new order.
    Sort,
    /// Searching a table that no pass has masked yet.
    Search,
    Flush,
    ReadBack,
    Rescan,
    /// Making sure, on a resume, that the table holds nothing that staging lacks.
    Inspect,
    Truncate,
    CopyBack,
    /// A copy job's scan of the source and write to the target.
    Copy,
    Verify,
    Receipt,
    DropStaging,
    Erase,
    /// Writing a masked backup's schema, report and manifest.
    Publish,
}

/// Where a table stands in a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The run has not changed it.
    Untouched,
    /// Truncated, and not yet whole again.
    Incomplete,
    Masked,
    /// Emptied by a `truncate_table` task.
    Emptied,
    /// No rule masks it; a copy job copied it as it is.
    Kept,
    /// As an earlier run left it.
    StillMasked,
    /// Changed since it was masked, and left alone under `on_changed: keep`.
    Changed,
}

display_as_words!(State, Step, Outcome);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub id: String,
    pub job: String,
    pub state: State,
    /// Empty for a run that writes to `output`.
    pub cluster: String,
    pub keyspace: String,
    /// What a copy reads: `cluster/keyspace`, or a keyspace and the locations of a backup.
    pub source: Option<String>,
    /// The name of the backup that was read.
    pub backup: Option<String>,
    /// The location that a masked backup is written to.
    pub output: Option<String>,
    /// The step of a backup in shards that the run did, if that publishes nothing.
    pub part: Option<String>,
    /// `schedule`, or the user who asked.
    pub started_by: String,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub finished_at: Option<Timestamp>,
    /// Why the run was skipped or cancelled.
    pub reason: Option<String>,
    pub error: Option<Error>,
    pub findings: Vec<Finding>,
    pub progress: Option<Progress>,
    pub steps: Vec<StepTime>,
    pub tables: Vec<Table>,
    /// BLAKE3 of the ruleset and of every file that it reads.
    pub ruleset_hash: Option<String>,
    /// What the run removed from the nodes' disks.
    pub erased: Vec<String>,
    /// Where original values may still be.
    pub may_remain: Vec<String>,
    /// The leak search. Null for a run that did not get that far.
    #[serde(default)]
    pub search: Option<Search>,
}

impl Run {
    /// Whether the run ended by finding or leaving every table masked. One in which no rule masks any has not.
    pub fn left_all_masked(&self) -> bool {
        let is_still_masked =
            |table: &Table| matches!(table.outcome, Outcome::StillMasked | Outcome::Kept);
        let has_rules = self
            .tables
            .iter()
            .any(|table| table.outcome != Outcome::Kept);

        match self.state {
            State::Succeeded => has_rules,
            State::Skipped => has_rules && self.tables.iter().all(is_still_masked),
            State::Queued
            | State::Running
            | State::Failed
            | State::Cancelled
            | State::Interrupted => false,
        }
    }

    /// Whether every table that has rules was empty, so that there was nothing to mask.
    pub fn found_no_rows(&self) -> bool {
        self.tables
            .iter()
            .filter(|table| table.outcome != Outcome::Kept)
            .all(Table::is_found_empty)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub step: Step,
    pub table: Option<String>,
    pub rows: u64,
    pub rows_per_second: u64,
    /// How much of the step is done, from 0 to 1.
    pub fraction: f64,
    pub seconds_left: Option<u64>,
    /// What holds the run up, if something does.
    pub waiting_for: Option<String>,
    /// Only a step that reads a backup has this.
    pub bytes: Option<ByteProgress>,
}

/// The bytes of a table's data files, as they are stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ByteProgress {
    pub done: u64,
    pub total: u64,
    pub per_second: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepTime {
    pub step: Step,
    pub seconds: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Table {
    /// `keyspace.table`
    pub name: String,
    pub outcome: Outcome,
    pub rows: u64,
    /// Rows that a rule applied to. The others are exempt, through `where`, `if`, `skip` or `exempt`.
    pub rows_masked: u64,
    /// Rows that were left out, under `others: drop` or by the subset. They count among `rows`.
    #[serde(default)]
    pub rows_dropped: u64,
    /// Those of the dropped rows that the subset left out.
    #[serde(default)]
    pub rows_cut: u64,
    /// Those of the exempt rows that are the home of a value under `exempt`.
    #[serde(default)]
    pub rows_exempted: u64,
    /// Values of masked columns that came out as they were, in rows that a rule applied to.
    #[serde(default)]
    pub cells_equal: u64,
    /// From TRUNCATE to the last row written.
    pub seconds_incomplete: f64,
    pub columns: Vec<Column>,
}

impl Table {
    pub fn is_found_empty(&self) -> bool {
        matches!(self.outcome, Outcome::Masked | Outcome::StillMasked) && self.rows == 0
    }

    pub fn rows_exempt(&self) -> u64 {
        self.rows
            .saturating_sub(self.rows_masked + self.rows_dropped)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub cql_type: String,
    pub masked: bool,
    /// The masks' names, `keep`, `unlisted` or `emptied`. For a column with `fields`, each path with its treatment.
    pub treatment: String,
    /// Empty unless the ruleset treats parts of the column apart.
    #[serde(default)]
    pub fields: Vec<Field>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Field {
    /// The column and the path inside it, such as `ship.name`.
    pub path: String,
    pub masked: bool,
    pub treatment: String,
}

method! {
    /// Lists runs, newest first, without their tables.
    Read "run.list" List {
        job: Option<String>,
        /// Default: 20. At most 1000.
        limit: Option<usize>,
        /// Only runs older than this one.
        before: Option<String>,
    } -> Vec<Run>
}

method! {
    /// Returns one run as it stands.
    Read "run.show" Show { id: String } -> Run
}

method! {
    /// Returns the run when it is neither queued nor running, or as it stands when the timeout passes.
    Read "run.wait" Wait { id: String, timeout: Option<Duration> } -> Run
}

method! {
    /// Returns the record of a run that has ended, from which `cassmaskctl run report` is rendered.
    Read "run.report" Report { id: String } -> Run
}

method! {
    /// Asks a run to stop. A table that is already truncated is finished first.
    Write "run.cancel" Cancel { id: String } -> Run
}

method! {
    /// Continues an interrupted run.
    Write "run.resume" Resume {
        id: String,
        /// Discard whatever others wrote to an incomplete table.
        #[serde(default)]
        force: bool,
    } -> Run
}

method! {
    /// Gives up an interrupted run: drops its staging and its claims, and leaves the tables as they are.
    Write "run.abandon" Abandon {
        id: String,
        /// Needed while staging may be the only copy of some rows.
        #[serde(default)]
        force: bool,
    } -> Run
}
