//! The task that carries a run: it queues, attempts, retries, records and tells.

use std::{sync::Arc, time::Duration};

use cassmask_engine::{
    attempt::attempt,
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

use super::{Registry, Runs};
use crate::config::{Config, JobConfig};

/// How a run is to be carried out.
pub struct Order {
    pub config: Arc<Config>,
    /// None if the run's job is gone, or now writes elsewhere.
    pub job: Option<JobConfig>,
    pub force: bool,
    /// Until when a passing failure that changed nothing is tried again.
    pub retry_until: Option<Timestamp>,
}

impl Runs {
    /// `before` is the state in which the run was last reported.
    pub(super) async fn carry(self: Arc<Self>, log: Arc<RunLog>, order: Order, before: State) {
        let work =
            std::panic::AssertUnwindSafe(Box::pin(self.persist(&log, &order))).catch_unwind();
        let result = match self.halt.run_until_cancelled(work).await {
            Some(Ok(result)) => result,
            Some(Err(_)) => Err(Error::new(
                Code::Internal,
                "the run crashed; the daemon's log says where",
            )
            .into()),
            None => Err(Failure {
                cause: Cause::Cancelled,
                ..Failure::permanent("the daemon was stopped".into(), "")
            }),
        };
        let mut record = log.read(RunRecord::clone);
        let may_pass = result
            .as_ref()
            .is_err_and(|failure| failure.cause != Cause::Permanent);
        let needs_a_person = record.awaits_staged_rows() && !may_pass;
        conclude(&mut record, result);
        let run = record.run.clone();
        match &run.error {
            Some(error) => tracing::error!(
                "run {} of job {}: {}: {}",
                run.id,
                run.job,
                run.state,
                error.message
            ),
            None => tracing::info!("run {} of job {}: {}", run.id, run.job, run.state),
        }
        self.settle(&log, record, needs_a_person);
        if run.state != before {
            self.tell(order.job.as_ref(), &run).await;
        }
    }

    /// On disk first, so that nobody is told of an end that a crash could undo.
    pub(super) fn settle(&self, log: &RunLog, record: RunRecord, needs_a_person: bool) {
        let mut registry = lock(&self.registry);
        let number = record.number;
        self.save_or_hold(&mut registry, &record);
        _ = if needs_a_person {
            registry.parked.insert(number)
        } else {
            registry.parked.remove(&number)
        };
        registry.active.remove(&number);
        log.update(|it| *it = record);
    }

    /// While the disk fails, the record stays in memory.
    pub(super) fn save_or_hold(&self, registry: &mut Registry, record: &RunRecord) {
        match self.store.save_run(record) {
            Ok(()) => _ = registry.unsaved.remove(&record.number),
            Err(error) => {
                tracing::error!("cannot save run {}: {error}", record.number);
                registry.unsaved.insert(record.number, record.clone());
            }
        }
    }

    pub(super) fn save_held(&self, registry: &mut Registry) {
        registry
            .unsaved
            .retain(|_, record| self.store.save_run(record).is_err());
    }

    async fn persist(&self, log: &Arc<RunLog>, order: &Order) -> Result<(), Failure> {
        let mut pause = Duration::from_secs(2);
        loop {
            let record = log.read(RunRecord::clone);
            let turn = self.locks.take(&order.config, &record, order.job.as_ref());
            let turn = log
                .cancel
                .run_until_cancelled(turn)
                .await
                .ok_or_else(Failure::cancelled)?;
            log.update(|record| record.run.state = State::Running);
            log.save();
            let environment = self.environment(&order.config);
            let job = order.job.as_ref().map(JobConfig::for_engine);
            let failure = match attempt(&environment, job.as_ref(), log, order.force).await {
                Err(failure)
                    if failure.cause == Cause::Transient
                        && (record.run.source.is_some() || !log.read(is_touched)) =>
                {
                    failure
                }
                result => return result,
            };
            drop(turn);
            if order
                .retry_until
                .is_none_or(|until| Timestamp::now() + pause > until)
            {
                return Err(failure);
            }
            tracing::warn!("will try again: {}", failure.error.message);
            let _timer = log.step(Step::Check, None);
            log.retry.note(
                format!("another try, because {}", failure.error.message),
                pause,
            );
            log.cancel
                .run_until_cancelled(tokio::time::sleep(pause))
                .await
                .ok_or_else(Failure::cancelled)?;
            log.update(|record| record.run.findings.retain(|finding| !finding.is_error()));
            pause = (pause * 2).min(Duration::from_secs(60));
        }
    }

    /// Runs `on_finish`. Its failure goes on the run's record and into `status`, since nobody else would hear of it.
    pub(super) async fn tell(&self, job: Option<&JobConfig>, run: &Run) {
        let Some((program, arguments)) = job.and_then(|job| job.file.on_finish.split_first())
        else {
            return;
        };
        let result =
            crate::on_finish::run(program, arguments, &crate::wire::run(run.clone())).await;
        let message = result
            .err()
            .map(|error| format!("the `on_finish` command {program} failed: {error}"));

        let failure = message.as_ref().map(|message| {
            Finding::error(format!(
                "after run {} of job {}, {message}",
                run.id, run.job
            ))
            .hint("the daemon's log has its output; this goes away when the command next succeeds")
        });
        if let Err(error) = self
            .store
            .save_on_finish_failure(&run.job, failure.as_ref())
        {
            tracing::error!("cannot save how `on_finish` ended: {error}");
        }

        let Some(message) = message else { return };
        tracing::error!("{message}");
        let registry = lock(&self.registry);
        if let Some(mut record) = self
            .find(&registry, &run.id)
            .ok()
            .filter(|record| !registry.active.contains_key(&record.number))
        {
            record.run.findings.push(Finding::warning(message));
            _ = self.store.save_run(&record);
        }
    }
}
