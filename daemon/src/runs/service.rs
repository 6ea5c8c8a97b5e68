//! What the rest of the daemon can ask of runs: to start, show, cancel, resume and stop them.

use std::{sync::Arc, time::Duration};

use cassmask_engine::run::{
    log::RunLog,
    record::Options,
    report::{Run, State},
};
use cassmask_model::{Code, Error, Severity};
use jiff::Timestamp;
use tokio::time::timeout;

use super::{
    abandon::abandon,
    record::new_record,
    runner::{RunSettings, Runner},
};
use crate::{
    config::{JobConfig, live::LiveConfig},
    store::{Store, StoreError},
};

/// Who a scheduled run is recorded as started by.
const SCHEDULE: &str = "schedule";
/// How long a stop waits for rollbacks, and for tables that are nearly done.
const STOP_GRACE: Duration = Duration::from_secs(20);
/// How long a stop then waits for the halted runs to be recorded.
pub(super) const HALT_GRACE: Duration = Duration::from_secs(5);

pub struct Runs {
    pub(super) runner: Arc<Runner>,
}

/// What starts a run.
pub enum Trigger {
    User { name: String, options: Options },
    Schedule { retry_until: Timestamp },
}

impl Runs {
    pub fn new(store: Arc<Store>, config: Arc<LiveConfig>) -> Result<Self, StoreError> {
        let runner = Arc::new(Runner::new(store, config)?);
        Ok(Self { runner })
    }

    /// Starts a run. If the job has an active or interrupted run, that one goes on instead.
    pub fn start(&self, job: &str, trigger: Trigger) -> Result<Run, Error> {
        let runner = &self.runner;
        let config = runner.config.refresh();
        let job = config.job(job)?.clone();
        let (started_by, options, retry_until) = match trigger {
            Trigger::User { name, options } => (name, options, None),
            Trigger::Schedule { retry_until } => {
                (SCHEDULE.into(), Options::default(), Some(retry_until))
            }
        };

        let copy_retry_until = job.source.as_ref().and(retry_until);

        let mut registry = runner.lock_registry();
        if runner.tasks.is_closed() {
            return Err(Error::new(Code::Unreachable, "the daemon is stopping"));
        }
        if let Some(active) = registry.active_of_job(&job.name) {
            return join_active_run(active, &options);
        }

        let interrupted = registry
            .open_runs()?
            .into_iter()
            .find(|record| record.run.job == job.name && record.run.state == State::Interrupted);
        if let Some(mut record) = interrupted {
            record.options.expect_fresh |= options.expect_fresh;
            record.options.take_over |= options.take_over;
            record.options.assume_fresh |= options.assume_fresh;
            record.options.overwrite |= options.overwrite;
            record.retry_until = copy_retry_until;
            return Ok(runner.relaunch(&mut registry, record, false));
        }

        // The configuration in force is sound, so errors in the files on disk are only warnings.
        let mut findings = runner.config.problems();
        for finding in &mut findings {
            finding.severity = Severity::Warning;
        }
        let mut record = new_record(registry.next_number(), &job, &started_by, options);
        record.run.findings = findings;
        record.retry_until = copy_retry_until;
        registry.save_new(&record)?;

        let settings = RunSettings {
            config,
            job: Some(job),
            force: false,
            retry_until,
        };
        Ok(runner.launch(&mut registry, record, settings))
    }

    /// Records a firing that led to no run.
    pub fn skip(&self, job: &JobConfig, reason: String) -> Result<(), StoreError> {
        tracing::warn!(job = job.name, "job {}: {reason}", job.name);

        let mut registry = self.runner.lock_registry();
        let mut record = new_record(registry.next_number(), job, SCHEDULE, Options::default());
        record.run.state = State::Skipped;
        record.run.reason = Some(reason);
        record.run.finished_at = Some(Timestamp::now());
        registry.save_new(&record)?;

        let runner = self.runner.clone();
        let job = job.clone();
        let on_finish = async move { runner.run_on_finish(Some(&job), &record.run).await };
        self.runner.tasks.spawn(on_finish);
        Ok(())
    }

    /// The runs that are active or interrupted, or that have left something in a cluster.
    pub fn unfinished(&self) -> Result<Vec<Run>, Error> {
        let records = self.runner.lock_registry().open_runs()?;
        Ok(records.into_iter().map(|record| record.run).collect())
    }

    pub fn show(&self, id: &str) -> Result<Run, Error> {
        let record = self.runner.lock_registry().find(id)?;
        Ok(record.run)
    }

    /// Lists runs newest first, without their tables.
    pub fn list(
        &self,
        job: Option<&str>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<Run>, Error> {
        let stored = self.runner.store.runs(job, before, limit)?;

        let registry = self.runner.lock_registry();
        let runs = stored.into_iter().map(|record| Run {
            tables: Vec::new(),
            ..registry.current_run(record)
        });
        Ok(runs.collect())
    }

    /// Returns the run when it has ended, or as it is when the time is up.
    pub async fn wait(&self, id: &str, longest: Option<Duration>) -> Result<Run, Error> {
        let active = self.runner.lock_registry().active_by_id(id);
        let Some(log) = active else {
            return self.show(id);
        };

        _ = timeout(longest.unwrap_or(Duration::MAX), log.ended()).await;
        Ok(log.run())
    }

    pub fn cancel(&self, id: &str, user: &str) -> Result<Run, Error> {
        let registry = self.runner.lock_registry();
        let record = registry.find(id)?;
        if record.run.state == State::Interrupted {
            let message = format!("run {id} is interrupted, and its tables are not done with");
            let hint = "`run resume` finishes it; `run abandon` gives it up";
            return Err(Error::new(Code::Refused, message).hint(hint));
        }

        if let Some(log) = registry.active.get(&record.number) {
            request_cancel(log, format!("it was cancelled by {user}"));
        }
        Ok(record.run)
    }

    pub fn resume(&self, id: &str, force: bool) -> Result<Run, Error> {
        // The cause may have been mended in the configuration a moment ago.
        self.runner.config.refresh();

        let mut registry = self.runner.lock_registry();
        let record = registry.find(id)?;
        match record.run.state {
            // Only `abandon` makes a run active and leaves it interrupted.
            State::Interrupted if registry.active.contains_key(&record.number) => {
                let message = format!("run {id} is being abandoned");
                let hint = "`run abandon --force` waits for that to end";
                Err(Error::new(Code::Refused, message).hint(hint))
            }
            State::Interrupted => Ok(self.runner.relaunch(&mut registry, record, force)),
            State::Failed | State::Cancelled => {
                let Run { state, job, .. } = record.run;
                let message = format!("run {id} ended as {state}, and left nothing to resume");
                let hint = format!("start a new one with `cassmaskctl job run {job}`");
                Err(Error::new(Code::Refused, message).hint(hint))
            }
            State::Queued | State::Running | State::Succeeded | State::Skipped => Ok(record.run),
        }
    }

    pub async fn abandon(&self, id: &str, force: bool, user: &str) -> Result<Run, Error> {
        abandon(&self.runner, id, force, user).await
    }

    /// Stops every run, because the daemon is stopping.
    ///
    /// Runs that have touched nothing roll back. The others get a moment to finish, and otherwise
    /// go on at the next start.
    pub async fn stop(&self) {
        let runner = &self.runner;
        runner.tasks.close();
        for log in runner.lock_registry().active.values() {
            request_cancel(log, "the daemon was stopped".into());
        }
        _ = timeout(STOP_GRACE, runner.tasks.wait()).await;

        runner.halt.cancel();
        _ = timeout(HALT_GRACE, runner.tasks.wait()).await;

        runner.lock_registry().save_unsaved();
    }
}

/// The active run stands in for a new one, unless the new one was to check more.
fn join_active_run(active: &RunLog, options: &Options) -> Result<Run, Error> {
    if options.expect_fresh && !active.read(|record| record.options.expect_fresh) {
        let id = active.run().id;
        let message = format!("run {id} of this job is already going, without --expect-fresh");
        let hint = "it may have met the restore halfway: cancel it, or wait for it";
        return Err(Error::new(Code::Refused, message).hint(hint));
    }
    Ok(active.run())
}

pub(super) fn request_cancel(log: &RunLog, reason: String) {
    log.update(|record| record.run.reason = Some(reason));
    log.cancel.cancel();
}
