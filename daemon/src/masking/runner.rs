//! The task that carries a run: it queues, attempts, retries, records and tells.

use std::{sync::Arc, time::Duration};

use cassmask_schemas::{
    Code, Error, Finding,
    run::{Run, State, Step},
};
use futures::FutureExt;
use jiff::Timestamp;

use super::{
    Masking, Registry,
    attempt::attempt,
    failure::{Cause, Failure},
    journal::Journal,
    verdict::{conclude, is_touched},
};
use crate::{
    config::{Config, JobConfig},
    lock,
    store::RunRecord,
};

/// How a run is to be carried out.
pub struct Order {
    pub config: Arc<Config>,
    /// None if the run's job is gone, or now writes elsewhere.
    pub job: Option<JobConfig>,
    pub force: bool,
    /// Until when a passing failure that changed nothing is tried again.
    pub retry_until: Option<Timestamp>,
}

impl Masking {
    /// `before` is the state in which the run was last reported.
    pub(super) async fn carry(self: Arc<Self>, journal: Arc<Journal>, order: Order, before: State) {
        let work = std::panic::AssertUnwindSafe(Box::pin(self.persist(&journal, &order))).catch_unwind();
        let result = match self.halt.run_until_cancelled(work).await {
            Some(Ok(result)) => result,
            Some(Err(_)) => Err(Error::new(Code::Internal, "the run crashed; the daemon's log says where").into()),
            None => Err(Failure { cause: Cause::Cancelled, ..Failure::lasting("the daemon was stopped".into(), "") }),
        };
        let mut record = journal.read(RunRecord::clone);
        let may_pass = result.as_ref().is_err_and(|failure| failure.cause != Cause::Lasting);
        let needs_a_person = record.awaits_staged_rows() && !may_pass;
        conclude(&mut record, result);
        let run = record.run.clone();
        match &run.error {
            Some(error) => tracing::error!("run {} of job {}: {}: {}", run.id, run.job, run.state, error.message),
            None => tracing::info!("run {} of job {}: {}", run.id, run.job, run.state),
        }
        self.settle(&journal, record, needs_a_person);
        if run.state != before {
            self.tell(order.job.as_ref(), &run).await;
        }
    }

    /// On disk first, so that nobody is told of an end that a crash could undo.
    pub(super) fn settle(&self, journal: &Journal, record: RunRecord, needs_a_person: bool) {
        let mut registry = lock(&self.registry);
        let number = record.number;
        self.save_or_hold(&mut registry, &record);
        _ = if needs_a_person { registry.parked.insert(number) } else { registry.parked.remove(&number) };
        registry.active.remove(&number);
        journal.update(|it| *it = record);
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
        registry.unsaved.retain(|_, record| self.store.save_run(record).is_err());
    }

    async fn persist(&self, journal: &Arc<Journal>, order: &Order) -> Result<(), Failure> {
        let mut pause = Duration::from_secs(2);
        loop {
            let record = journal.read(RunRecord::clone);
            let turn = self.locks.take(&order.config, &record, order.job.as_ref());
            let turn = journal.cancel.run_until_cancelled(turn).await.ok_or_else(Failure::cancelled)?;
            journal.update(|record| record.run.state = State::Running);
            journal.save();
            let failure = match attempt(&order.config, order.job.as_ref(), journal, &self.store, order.force).await {
                Err(failure)
                    if failure.cause == Cause::Passing
                        && (record.run.source.is_some() || !journal.read(is_touched)) =>
                {
                    failure
                }
                result => return result,
            };
            drop(turn);
            if order.retry_until.is_none_or(|until| Timestamp::now() + pause > until) {
                return Err(failure);
            }
            tracing::warn!("will try again: {}", failure.error.message);
            let _timer = journal.step(Step::Check, None);
            journal.pace.note(format!("another try, because {}", failure.error.message), pause);
            journal.cancel.run_until_cancelled(tokio::time::sleep(pause)).await.ok_or_else(Failure::cancelled)?;
            journal.update(|record| record.run.findings.retain(|finding| !finding.is_error()));
            pause = (pause * 2).min(Duration::from_secs(60));
        }
    }

    /// Runs `on_finish`. Its failure goes on the run's record and into `status`, since nobody else would hear of it.
    pub(super) async fn tell(&self, job: Option<&JobConfig>, run: &Run) {
        let Some((program, arguments)) = job.and_then(|job| job.file.on_finish.split_first()) else { return };
        let result = crate::on_finish::run(program, arguments, run).await;
        let message = result.err().map(|error| format!("the `on_finish` command {program} failed: {error}"));

        let failure = message.as_ref().map(|message| {
            Finding::error(format!("after run {} of job {}, {message}", run.id, run.job))
                .hint("the daemon's log has its output; this goes away when the command next succeeds")
        });
        if let Err(error) = self.store.save_on_finish_failure(&run.job, failure.as_ref()) {
            tracing::error!("cannot save how `on_finish` ended: {error}");
        }

        let Some(message) = message else { return };
        tracing::error!("{message}");
        let registry = lock(&self.registry);
        if let Some(mut record) =
            self.find(&registry, &run.id).ok().filter(|record| !registry.active.contains_key(&record.number))
        {
            record.run.findings.push(Finding::warning(message));
            _ = self.store.save_run(&record);
        }
    }
}
