//! A run's record as it is being made.

use std::sync::{Arc, Mutex};

use cassmask_cassandra::cql::Retry;
use cassmask_model::{Finding, cql::TableName, system::lock};
use cassmask_rules::plan::TablePlan;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::{debug, error};

use super::{
    meter::Meter,
    record::RunRecord,
    report::{Column, Outcome, Run, Step, Table},
    state::{LocalState, StateError},
};
use crate::failure::Failure;

pub struct RunLog {
    record: watch::Sender<RunRecord>,
    /// Where the record is saved. Work that is no run has no such place.
    state: Option<Arc<dyn LocalState>>,
    /// The meter of the step that began last.
    meter: Mutex<Option<Arc<Meter>>>,
    pub retry: Retry,
    pub cancel: CancellationToken,
}

/// Times one step, and adds that time to the run's report when it is dropped.
pub struct Timer<'a> {
    log: &'a RunLog,
    pub meter: Arc<Meter>,
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        let step = self.meter.step;
        let seconds = self.meter.started.elapsed().as_secs_f64();
        self.log.update(|record| record.run.add_time(step, seconds));
    }
}

impl RunLog {
    pub fn new(record: RunRecord, state: Option<Arc<dyn LocalState>>) -> Self {
        Self {
            record: watch::Sender::new(record),
            state,
            meter: Mutex::default(),
            retry: Retry::default(),
            cancel: CancellationToken::new(),
        }
    }

    /// A log for work that is no run, and leaves no record.
    pub fn detached() -> Self {
        let mut record = RunRecord::default();
        record.run.started_at = Timestamp::now();
        Self::new(record, None)
    }

    pub fn read<T>(&self, look: impl FnOnce(&RunRecord) -> T) -> T {
        look(&self.record.borrow())
    }

    pub fn update(&self, change: impl FnOnce(&mut RunRecord)) {
        self.record.send_modify(change);
    }

    /// Recovery goes by the manifests, so a run goes on when its history cannot be written.
    pub fn save(&self) {
        if let Err(error) = self.try_save() {
            error!("cannot save the run's history: {error}");
        }
    }

    pub fn try_save(&self) -> Result<(), StateError> {
        let Some(state) = &self.state else {
            return Ok(());
        };
        let record = self.read(RunRecord::clone);
        state.save_run(&record)
    }

    /// The write time of all that the run masks, in microseconds.
    pub fn write_time(&self) -> i64 {
        self.read(|record| match record.write_time {
            Some(micros) => micros,
            None => record.run.started_at.as_microsecond(),
        })
    }

    /// Takes the nodes' time as the run's write time, unless the run has one already.
    pub fn fix_write_time(&self, micros: i64) {
        self.update(|record| {
            if record.write_time.is_none() && !record.has_truncate_intent {
                record.write_time = Some(micros);
            }
        });
    }

    /// Drops the work where it stands if the run is cancelled.
    pub async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let result = self.cancel.run_until_cancelled(work).await;
        result.unwrap_or_else(|| Err(Failure::cancelled()))
    }

    /// Lists the table in the report, with the treatment of each column.
    pub fn report_columns(&self, plan: &TablePlan) {
        self.table(&plan.schema.name, |table| {
            table.columns = plan.columns.iter().map(Column::from).collect();
        });
    }

    /// Waits until the run is neither queued nor running.
    pub async fn ended(&self) {
        let mut changes = self.record.subscribe();
        let has_ended = |record: &RunRecord| !record.run.state.is_active();
        // The wait fails only if the sender is gone, and `self` holds the sender.
        let _ = changes.wait_for(has_ended).await;
    }

    /// The run's report as it stands, with the progress of its current step.
    pub fn run(&self) -> Run {
        let mut run = self.read(|record| record.run.clone());
        let meter = lock(&self.meter).clone();

        run.progress = match meter {
            Some(meter) if run.state.is_active() => Some(meter.progress(self.retry.waiting_for())),
            _ => None,
        };
        run
    }

    /// Begins a step, which lasts until the timer is dropped.
    pub fn step(&self, step: Step, table: Option<&TableName>) -> Timer<'_> {
        let table = table.map(TableName::to_string);
        debug!("{step} {}", table.as_deref().unwrap_or_default());

        let meter = Arc::new(Meter::new(step, table));
        *lock(&self.meter) = Some(meter.clone());
        Timer { log: self, meter }
    }

    /// Changes what the report says about a table, and adds the table if it is not there yet.
    pub fn table(&self, table: &TableName, change: impl FnOnce(&mut Table)) {
        let name = table.to_string();

        self.update(|record| {
            let tables = &mut record.run.tables;
            match tables.iter_mut().find(|reported| reported.name == name) {
                Some(reported) => change(reported),
                None => {
                    let mut reported = Table::untouched(name);
                    change(&mut reported);
                    tables.push(reported);
                }
            }
        });
    }

    pub fn outcome(&self, table: &TableName) -> Outcome {
        let name = table.to_string();

        self.read(|record| {
            let tables = &record.run.tables;
            match tables.iter().find(|reported| reported.name == name) {
                Some(reported) => reported.outcome,
                None => Outcome::Untouched,
            }
        })
    }

    pub fn set_outcome(&self, table: &TableName, outcome: Outcome) {
        self.table(table, |reported| reported.outcome = outcome);
        self.update(|record| {
            record.presumed.remove(table);
        });
    }

    /// Reports a table as incomplete because its claim shows the intent to truncate it.
    /// The table may have been truncated, but a crash may also still undo that claim.
    pub fn presume_incomplete(&self, table: &TableName) {
        if self.outcome(table) == Outcome::Incomplete {
            return;
        }

        self.set_outcome(table, Outcome::Incomplete);
        self.update(|record| {
            record.presumed.insert(table.clone());
        });
    }

    /// Saves the name of a staging table before anything is written to the cluster.
    /// A node that crashes may keep the table, and forget the claim that names it.
    pub fn record_staging(&self, staging: &TableName) {
        if self.read(|record| record.stagings.contains(staging)) {
            return;
        }

        self.update(|record| {
            record.stagings.insert(staging.clone());
        });
        self.save();
    }

    /// Adds findings to the report.
    pub fn add_findings(&self, findings: impl IntoIterator<Item = Finding>) {
        self.update(|record| {
            for finding in findings {
                add_once(&mut record.run.findings, finding);
            }
        });
    }

    /// Reports something that the run has removed from the nodes' disks.
    pub fn erased(&self, what: String) {
        self.update(|record| add_once(&mut record.run.erased, what));
    }

    /// Reports a place where original values may still be.
    pub fn may_remain(&self, place: String) {
        self.update(|record| add_once(&mut record.run.may_remain, place));
    }
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
