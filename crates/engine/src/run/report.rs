//! What a run reports. These types are stored with the run, so their fields are a stored format.

use std::fmt;

use cassmask_model::{Error, Finding};
use cassmask_rules::plan::ColumnPlan;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::search::Search;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Queued,
    Running,
    Succeeded,
    /// There was nothing to do; see `reason`.
    Skipped,
    /// The run failed or was refused; see `error`.
    Failed,
    Cancelled,
    /// A table is incomplete and its staging is kept, or the run has yet to stage or to clean up.
    /// The run goes on when it can.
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
    /// A copy job's write of its staged rows to the target.
    Copy,
    Verify,
    Receipt,
    DropStaging,
    Erase,
    /// Writing a masked backup's schema, report and manifest.
    Publish,
}

/// Where a table stands in a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The run has not changed the table.
    Untouched,
    /// The table was truncated, and is not yet whole again.
    Incomplete,
    Masked,
    /// A `truncate_table` task has emptied the table.
    Emptied,
    /// No rule masks the table. A copy job has copied it as it is.
    Kept,
    /// The table is as an earlier run left it.
    StillMasked,
    /// The table has changed since it was masked, and is left alone under `on_changed: keep`.
    Changed,
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_as_words(self, formatter)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_as_words(self, formatter)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_as_words(self, formatter)
    }
}

/// Writes a variant's stored name, with spaces for its underscores.
fn write_as_words(variant: impl Serialize, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    let stored = serde_json::to_value(variant).map_err(|_| fmt::Error)?;
    let name = stored.as_str().ok_or(fmt::Error)?;
    formatter.pad(&name.replace('_', " "))
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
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
    #[serde(default)]
    pub backup: Option<String>,
    /// The location that a masked backup is written to.
    #[serde(default)]
    pub output: Option<String>,
    /// The step of a backup in shards that the run did, if that publishes nothing.
    #[serde(default)]
    pub part: Option<String>,
    /// `schedule`, or the user who asked.
    pub started_by: String,
    pub started_at: Timestamp,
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
    /// None until the originals have been gathered.
    #[serde(default)]
    pub search: Option<Search>,
}

impl Run {
    /// Whether the run ended with every table masked. That needs a rule for at least one table.
    pub fn left_all_masked(&self) -> bool {
        let has_rules = self
            .tables
            .iter()
            .any(|table| table.outcome != Outcome::Kept);
        let needed_no_work =
            |table: &Table| matches!(table.outcome, Outcome::StillMasked | Outcome::Kept);

        match self.state {
            State::Succeeded => has_rules,
            State::Skipped => has_rules && self.tables.iter().all(needed_no_work),
            _ => false,
        }
    }

    /// Whether every table that has rules was empty, so that there was nothing to mask.
    pub fn found_no_rows(&self) -> bool {
        self.tables
            .iter()
            .filter(|table| table.outcome != Outcome::Kept)
            .all(Table::is_found_empty)
    }

    /// Adds to a step's time. The steps stay in the order of `Step`.
    pub(super) fn add_time(&mut self, step: Step, seconds: f64) {
        match self.steps.binary_search_by_key(&step, |time| time.step) {
            Ok(index) => self.steps[index].seconds += seconds,
            Err(index) => self.steps.insert(index, StepTime { step, seconds }),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
    #[serde(default)]
    pub bytes: Option<ByteProgress>,
}

/// The bytes of a table's data files, as they are stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ByteProgress {
    pub done: u64,
    pub total: u64,
    pub per_second: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepTime {
    pub step: Step,
    pub seconds: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
    /// The time from TRUNCATE to the last row written.
    pub seconds_incomplete: f64,
    pub columns: Vec<Column>,
}

impl Table {
    pub(super) fn untouched(name: String) -> Self {
        Self {
            name,
            outcome: Outcome::Untouched,
            rows: 0,
            rows_masked: 0,
            rows_dropped: 0,
            rows_cut: 0,
            rows_exempted: 0,
            cells_equal: 0,
            seconds_incomplete: 0.0,
            columns: Vec::new(),
        }
    }

    pub fn is_found_empty(&self) -> bool {
        matches!(self.outcome, Outcome::Masked | Outcome::StillMasked) && self.rows == 0
    }

    pub fn rows_exempt(&self) -> u64 {
        let not_exempt = self.rows_masked + self.rows_dropped;
        self.rows.saturating_sub(not_exempt)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub cql_type: String,
    pub masked: bool,
    /// The masks' names, `keep`, `unlisted` or `emptied`.
    pub treatment: String,
    /// Empty unless the ruleset treats parts of the column apart.
    #[serde(default)]
    pub fields: Vec<Field>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub path: String,
    pub masked: bool,
    pub treatment: String,
}

impl From<&ColumnPlan> for Column {
    fn from(plan: &ColumnPlan) -> Self {
        let mut fields = Vec::new();
        for field in &plan.fields {
            fields.push(Field {
                path: field.path.clone(),
                masked: field.masked,
                treatment: field.treatment.clone(),
            });
        }

        let treatment = if fields.is_empty() {
            plan.treatment.to_string()
        } else {
            let describe = |field: &Field| format!("{}: {}", field.path, field.treatment);
            fields.iter().map(describe).collect::<Vec<_>>().join("; ")
        };
        Self {
            name: plan.name.clone(),
            cql_type: plan.cql_type.clone(),
            masked: plan.masked,
            treatment,
            fields,
        }
    }
}
