//! A run's record as it is being made.

use std::sync::{Arc, Mutex};

use cassmask_cassandra::cql::Retry;
use cassmask_model::{Finding, cql::TableName, system::lock};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{
    meter::Meter,
    record::RunRecord,
    report::{Outcome, Run, Step, StepTime, Table},
    state::{LocalState, StateError},
};

pub struct RunLog {
    record: watch::Sender<RunRecord>,
    state: Option<Arc<dyn LocalState>>,
    meter: Mutex<Option<Arc<Meter>>>,
    pub retry: Retry,
    pub cancel: CancellationToken,
}

/// Adds its time to the step's when it is dropped.
pub struct Timer<'a> {
    log: &'a RunLog,
    pub meter: Arc<Meter>,
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        let (step, seconds) = (self.meter.step, self.meter.started.elapsed().as_secs_f64());
        self.log.update(|record| {
            match record.run.steps.binary_search_by_key(&step, |it| it.step) {
                Ok(at) => record.run.steps[at].seconds += seconds,
                Err(at) => record.run.steps.insert(at, StepTime { step, seconds }),
            }
        });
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

    /// For work that is no run, and leaves no record.
    pub fn detached() -> Self {
        let run = Run {
            started_at: jiff::Timestamp::now(),
            ..Run::default()
        };
        Self::new(
            RunRecord {
                run,
                ..RunRecord::default()
            },
            None,
        )
    }

    pub fn read<T>(&self, look: impl FnOnce(&RunRecord) -> T) -> T {
        look(&self.record.borrow())
    }

    pub fn update(&self, change: impl FnOnce(&mut RunRecord)) {
        self.record.send_modify(change);
    }

    /// Recovery goes by the manifests, so a run goes on when its history cannot be written.
    pub fn save(&self) {
        _ = self
            .try_save()
            .inspect_err(|error| tracing::error!("cannot save the run's history: {error}"));
    }

    pub fn try_save(&self) -> Result<(), StateError> {
        self.state
            .as_ref()
            .map_or(Ok(()), |state| state.save_run(&self.read(RunRecord::clone)))
    }

    /// The write time of all that the run masks.
    pub fn written(&self) -> i64 {
        self.read(|record| {
            record
                .write_time
                .unwrap_or(record.run.started_at.as_microsecond())
        })
    }

    /// Takes the nodes' time as the run's write time, unless the run has one already.
    pub fn fix_write_time(&self, micros: i64) {
        self.update(|record| {
            if record.write_time.is_none() && !record.has_armed {
                record.write_time = Some(micros);
            }
        });
    }

    pub async fn ended(&self) {
        _ = self
            .record
            .subscribe()
            .wait_for(|record| !record.run.state.is_active())
            .await;
    }

    pub fn run(&self) -> Run {
        let mut run = self.read(|record| record.run.clone());
        let meter = lock(&self.meter).clone().filter(|_| run.state.is_active());
        run.progress = meter.map(|meter| meter.progress(self.retry.waiting_for()));
        run
    }

    pub fn step(&self, step: Step, table: Option<&TableName>) -> Timer<'_> {
        let table = table.map(TableName::to_string);
        tracing::debug!("{step} {}", table.as_deref().unwrap_or_default());
        let meter = Arc::new(Meter::new(step, table));
        *lock(&self.meter) = Some(meter.clone());
        Timer { log: self, meter }
    }

    pub fn table(&self, table: &TableName, change: impl FnOnce(&mut Table)) {
        let name = table.to_string();
        self.update(|RunRecord { run, .. }| {
            let at = run
                .tables
                .iter()
                .position(|it| it.name == name)
                .unwrap_or(run.tables.len());
            if at == run.tables.len() {
                run.tables.push(Table {
                    name,
                    outcome: Outcome::Untouched,
                    rows: 0,
                    rows_masked: 0,
                    rows_dropped: 0,
                    cells_equal: 0,
                    seconds_incomplete: 0.0,
                    columns: Vec::new(),
                });
            }
            change(&mut run.tables[at]);
        });
    }

    pub fn outcome(&self, table: &TableName) -> Outcome {
        let name = table.to_string();
        self.read(|record| {
            record
                .run
                .tables
                .iter()
                .find(|it| it.name == name)
                .map_or(Outcome::Untouched, |it| it.outcome)
        })
    }

    pub fn set_outcome(&self, table: &TableName, outcome: Outcome) {
        self.table(table, |it| it.outcome = outcome);
        self.update(|record| _ = record.presumed.remove(table));
    }

    /// For a table that was found armed. It may have been truncated, but a crash may also still undo its claim.
    pub fn presume_incomplete(&self, table: &TableName) {
        if self.outcome(table) != Outcome::Incomplete {
            self.set_outcome(table, Outcome::Incomplete);
            self.update(|record| _ = record.presumed.insert(table.clone()));
        }
    }

    /// Saved before anything is written to the cluster, which may keep the table and forget the claim that names it.
    pub fn answer_for(&self, staging: &TableName) {
        if !self.read(|record| record.stagings.contains(staging)) {
            self.update(|record| _ = record.stagings.insert(staging.clone()));
            self.save();
        }
    }

    pub fn found(&self, findings: impl IntoIterator<Item = Finding>) {
        self.update(|record| {
            findings
                .into_iter()
                .for_each(|finding| add_once(&mut record.run.findings, finding))
        });
    }

    pub fn erased(&self, what: String) {
        self.update(|record| add_once(&mut record.run.erased, what));
    }

    pub fn may_remain(&self, what: String) {
        self.update(|record| add_once(&mut record.run.may_remain, what));
    }
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
