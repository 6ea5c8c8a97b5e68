//! Stepping into a run: cancelling, resuming or abandoning it, and stopping them all.

use std::{sync::Arc, time::Duration};

use cassmask_engine::run::{
    log::RunLog,
    record::RunRecord,
    report::{Outcome, Run, State},
};
use cassmask_model::{Code, Error, system::lock, text::list};
use jiff::Timestamp;

use super::Runs;

/// How long a stop waits for rollbacks and for tables that are nearly done.
const STOP_GRACE: Duration = Duration::from_secs(20);

impl Runs {
    pub fn cancel(&self, id: &str, by: &str) -> Result<Run, Error> {
        let registry = lock(&self.registry);
        let record = self.find(&registry, id)?;
        if record.run.state == State::Interrupted {
            let hint = "`run resume` finishes it; `run abandon` gives it up";
            return Err(Error::new(
                Code::Refused,
                format!("run {id} is interrupted, and its tables are not done with"),
            )
            .hint(hint));
        }
        if let Some(log) = registry.active.get(&record.number) {
            log.update(|record| record.run.reason = Some(format!("it was cancelled by {by}")));
            log.cancel.cancel();
        }
        Ok(record.run)
    }

    pub fn resume(self: &Arc<Self>, id: &str, force: bool) -> Result<Run, Error> {
        // The cause may have been mended in the configuration a moment ago.
        self.config.refresh();
        let mut registry = lock(&self.registry);
        let record = self.find(&registry, id)?;
        match record.run.state {
            State::Interrupted => Ok(self.relaunch(&mut registry, record, force)),
            State::Failed | State::Cancelled => Err(Error::new(
                Code::Refused,
                format!(
                    "run {id} ended as {}, and left nothing to resume",
                    record.run.state
                ),
            )
            .hint(format!(
                "start a new one with `cassmaskctl job run {}`",
                record.run.job
            ))),
            _ => Ok(record.run),
        }
    }

    pub async fn abandon(self: &Arc<Self>, id: &str, force: bool, by: &str) -> Result<Run, Error> {
        let (record, config) = (self.find(&lock(&self.registry), id)?, self.config.get());
        let incomplete = list(
            record
                .run
                .tables
                .iter()
                .filter(|it| it.outcome == Outcome::Incomplete)
                .map(|it| &it.name),
        );
        match record.run.state {
            State::Interrupted if force => {}
            State::Interrupted if incomplete.is_empty() => {
                let message = format!(
                    "run {id} has yet to clean up, and its snapshots may hold unmasked rows"
                );
                return Err(Error::new(Code::Refused, message)
                    .hint("the daemon goes on by itself when the cluster allows; to give that up, add --force"));
            }
            State::Interrupted => {
                let message = format!(
                    "abandoning run {id} drops its staging, which may be the only copy of the rows of {incomplete}: those rows will be lost"
                );
                return Err(Error::new(Code::Refused, message)
                    .hint("`run resume` finishes the run instead; if you will restore those tables, add --force"));
            }
            State::Queued | State::Running => {
                return Err(
                    Error::new(Code::Refused, format!("run {id} is {}", record.run.state))
                        .hint("use `run cancel`, or wait until it is interrupted"),
                );
            }
            _ => return Ok(record.run),
        }
        let _turn = self.locks.take(&config, &record, None).await;
        let log = {
            let mut registry = lock(&self.registry);
            let record = self.find(&registry, id)?;
            if record.run.state != State::Interrupted {
                return Err(Error::new(
                    Code::Refused,
                    format!(
                        "run {id} has gone on meanwhile, and is {}",
                        record.run.state
                    ),
                ));
            }
            registry
                .active
                .entry(record.number)
                .or_insert(Arc::new(RunLog::new(record, Some(self.store.clone()))))
                .clone()
        };
        let result = cassmask_engine::attempt::abandon(&self.environment(&config), &log).await;
        let mut record = log.read(RunRecord::clone);
        if result.is_ok() {
            let advice = if incomplete.is_empty() {
                String::new()
            } else {
                format!("; restore {incomplete}")
            };
            record.run.reason = Some(format!("it was abandoned by {by}{advice}"));
            (record.run.state, record.run.error, record.run.finished_at) =
                (State::Cancelled, None, Some(Timestamp::now()));
        }
        self.settle(&log, record, true);
        Ok(result.map(|()| log.run())?)
    }

    /// Runs that have touched nothing roll back. The others get a moment to finish, and go on at the next start.
    pub async fn stop(&self) {
        self.tasks.close();
        for log in lock(&self.registry).active.values() {
            log.update(|record| record.run.reason = Some("the daemon was stopped".into()));
            log.cancel.cancel();
        }
        _ = tokio::time::timeout(STOP_GRACE, self.tasks.wait()).await;
        self.halt.cancel();
        _ = tokio::time::timeout(STOP_GRACE / 4, self.tasks.wait()).await;
        self.save_held(&mut lock(&self.registry));
    }
}
