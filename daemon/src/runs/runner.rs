//! Executes each run in a task: waits for its keyspaces, attempts it, retries, and records its end.

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use cassmask_engine::{
    attempt::attempt,
    environment::Environment,
    failure::{Cause, Failure},
    run::{
        log::RunLog,
        record::RunRecord,
        report::{Run, State, Step},
        verdict::{conclude, is_touched},
    },
};
use cassmask_model::{Code, Error, Finding, system::lock};
use futures::FutureExt;
use jiff::Timestamp;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

use super::{
    backoff::Backoff, locks::Locks, on_finish, record::has_same_location, registry::Registry,
};
use crate::{
    config::{Config, JobConfig, live::LiveConfig},
    store::{Store, StoreError},
    wire,
};

pub struct Runner {
    pub store: Arc<Store>,
    pub config: Arc<LiveConfig>,
    pub locks: Locks,
    pub tasks: TaskTracker,
    /// Cancelling this drops every run where it stands, which the manifests make safe.
    pub halt: CancellationToken,
    registry: Mutex<Registry>,
}

/// What a run is executed with.
pub struct RunSettings {
    pub config: Arc<Config>,
    /// None if the run's job is gone, or now writes elsewhere.
    pub job: Option<JobConfig>,
    pub force: bool,
    /// Until this time, a transient failure that changed nothing is tried again.
    pub retry_until: Option<Timestamp>,
}

impl Runner {
    pub fn new(store: Arc<Store>, config: Arc<LiveConfig>) -> Result<Self, StoreError> {
        let registry = Registry::load(store.clone())?;

        Ok(Self {
            store,
            config,
            locks: Locks::default(),
            tasks: TaskTracker::new(),
            halt: CancellationToken::new(),
            registry: Mutex::new(registry),
        })
    }

    pub fn lock_registry(&self) -> MutexGuard<'_, Registry> {
        lock(&self.registry)
    }

    pub fn environment(&self, config: &Config) -> Environment {
        Environment {
            clusters: config.clusters.clone(),
            state: self.store.clone(),
            secret: self.store.secret(config.secret.as_ref()),
            render_report: |run| cassmask_report::html::report(&wire::run(run)),
        }
    }

    /// A log that saves the run's record to the store.
    pub fn new_log(&self, record: RunRecord) -> Arc<RunLog> {
        Arc::new(RunLog::new(record, Some(self.store.clone())))
    }

    /// Makes the run active, and starts its task.
    pub fn launch(
        self: &Arc<Self>,
        registry: &mut Registry,
        mut record: RunRecord,
        settings: RunSettings,
    ) -> Run {
        let number = record.number;
        let reported_state = record.run.state;
        record.run.state = State::Queued;
        record.stale_rules = self.config.unloaded_edits();

        let span = tracing::info_span!("run", job = record.run.job, run = record.run.id);
        let is_new = record.run.tables.is_empty();
        let verb = if is_new { "starts" } else { "goes on" };
        span.in_scope(|| tracing::info!("run {number} of job {} {verb}", record.run.job));

        let log = self.new_log(record);
        registry.active.insert(number, log.clone());

        let task = self.clone().execute(log.clone(), settings, reported_state);
        self.tasks.spawn(task.instrument(span));
        log.run()
    }

    /// Launches an interrupted run again, with the configuration that is in force now.
    pub fn relaunch(
        self: &Arc<Self>,
        registry: &mut Registry,
        mut record: RunRecord,
        force: bool,
    ) -> Run {
        let config = self.config.get();
        let is_same_job = |job: &&JobConfig| match record.run.source {
            Some(_) => has_same_location(job, &record.run),
            None => job.cluster == record.run.cluster && job.source.is_none(),
        };
        let job = config
            .jobs
            .get(&record.run.job)
            .filter(is_same_job)
            .cloned();
        if let Some(job) = &job {
            record.keyspaces.extend(job.rules.ruleset.keyspaces());
            if record.is_uncommitted_copy() {
                record.run.ruleset_hash = Some(job.rules.hash.clone());
            }
        }

        clear_error_findings(&mut record);
        record.run.error = None;
        record.run.reason = None;
        record.run.finished_at = None;

        let settings = RunSettings {
            config,
            job,
            force,
            retry_until: record.retry_until,
        };
        self.launch(registry, record, settings)
    }

    /// `on_finish` runs only if the run ends in another state than it was last reported in.
    async fn execute(
        self: Arc<Self>,
        log: Arc<RunLog>,
        settings: RunSettings,
        reported_state: State,
    ) {
        let result = self.attempt_until_halted(&log, &settings).await;

        let mut record = log.read(RunRecord::clone);
        let may_succeed_later = result
            .as_ref()
            .is_err_and(|failure| failure.cause != Cause::Permanent);
        let needs_operator = record.awaits_staged_rows() && !may_succeed_later;
        conclude(&mut record, result);

        let run = record.run.clone();
        log_end(&run);
        self.lock_registry()
            .record_end(&log, record, needs_operator);

        if run.state != reported_state {
            self.run_on_finish(settings.job.as_ref(), &run).await;
        }
    }

    /// A panic and a halt become failures, so that the run's end is recorded in any case.
    async fn attempt_until_halted(
        &self,
        log: &Arc<RunLog>,
        settings: &RunSettings,
    ) -> Result<(), Failure> {
        let attempts = Box::pin(self.attempt_with_retries(log, settings));
        let attempts = AssertUnwindSafe(attempts).catch_unwind();

        match self.halt.run_until_cancelled(attempts).await {
            Some(Ok(result)) => result,
            Some(Err(_panic)) => {
                let message = "the run crashed; the daemon's log says where";
                Err(Error::new(Code::Internal, message).into())
            }
            None => Err(Failure {
                cause: Cause::Cancelled,
                ..Failure::permanent("the process was stopped".into(), "")
            }),
        }
    }

    async fn attempt_with_retries(
        &self,
        log: &Arc<RunLog>,
        settings: &RunSettings,
    ) -> Result<(), Failure> {
        let job = settings.job.as_ref();
        let mut backoff = Backoff::default();

        loop {
            let record = log.read(RunRecord::clone);
            let locking = self.locks.take(&settings.config, &record, job);
            let Some(held_locks) = log.cancel.run_until_cancelled(locking).await else {
                return Err(Failure::cancelled());
            };

            log.update(|record| record.run.state = State::Running);
            log.save();

            let environment = self.environment(&settings.config);
            let engine_job = job.map(|job| job.for_run(record.run.started_at));
            let result = attempt(&environment, engine_job.as_ref(), log, settings.force).await;
            let Err(failure) = result else {
                return Ok(());
            };

            // A run that has changed a table is interrupted, and resumed when its cluster allows.
            if failure.cause != Cause::Transient || log.read(is_touched) {
                return Err(failure);
            }
            drop(held_locks);

            let pause = backoff.next_pause();
            let has_time = settings
                .retry_until
                .is_some_and(|deadline| Timestamp::now() + pause <= deadline);
            if !has_time {
                return Err(failure);
            }
            pause_before_retry(log, &failure.error.message, pause).await?;
        }
    }

    /// Runs the job's `on_finish` command, if it has one.
    ///
    /// A failure goes on the run's record and into `status`, since nobody else would hear of it.
    pub async fn run_on_finish(&self, job: Option<&JobConfig>, run: &Run) {
        let command = job.and_then(|job| job.file.on_finish.split_first());
        let Some((program, arguments)) = command else {
            return;
        };

        let result = on_finish::run(program, arguments, &wire::run(run.clone())).await;
        let Err(error) = result else {
            self.save_on_finish_failure(&run.job, None);
            return;
        };

        let message = format!("the `on_finish` command {program} failed: {error}");
        let for_status = format!("after run {} of job {}, {message}", run.id, run.job);
        let hint = "the daemon's log has its output; this goes away when the command next succeeds";
        self.save_on_finish_failure(&run.job, Some(&Finding::error(for_status).hint(hint)));

        tracing::error!("{message}");
        self.add_warning_unless_active(&run.id, message);
    }

    fn save_on_finish_failure(&self, job: &str, failure: Option<&Finding>) {
        if let Err(error) = self.store.save_on_finish_failure(job, failure) {
            tracing::error!("cannot save how `on_finish` ended: {error}");
        }
    }

    /// The record of a run that has become active again belongs to its task, and is left alone.
    fn add_warning_unless_active(&self, id: &str, message: String) {
        let registry = self.lock_registry();
        let Ok(mut record) = registry.find(id) else {
            return;
        };
        if registry.active.contains_key(&record.number) {
            return;
        }

        record.run.findings.push(Finding::warning(message));
        _ = self.store.save_run(&record);
    }
}

async fn pause_before_retry(
    log: &Arc<RunLog>,
    cause: &str,
    pause: Duration,
) -> Result<(), Failure> {
    tracing::warn!("will try again: {cause}");
    let _timer = log.step(Step::Check, None);
    log.retry
        .note(format!("another try, because {cause}"), pause);

    let sleeping = tokio::time::sleep(pause);
    if log.cancel.run_until_cancelled(sleeping).await.is_none() {
        return Err(Failure::cancelled());
    }

    log.update(clear_error_findings);
    Ok(())
}

/// The next attempt reports again whichever errors still hold.
fn clear_error_findings(record: &mut RunRecord) {
    record.run.findings.retain(|finding| !finding.is_error());
}

fn log_end(run: &Run) {
    let Run { id, job, state, .. } = run;
    match &run.error {
        Some(error) => tracing::error!("run {id} of job {job}: {state}: {}", error.message),
        None => tracing::info!("run {id} of job {job}: {state}"),
    }
}
