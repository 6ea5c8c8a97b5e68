//! Gives up an interrupted run, and drops what it left in the cluster.

use std::sync::Arc;

use cassmask_engine::{
    attempt,
    run::{
        log::RunLog,
        record::RunRecord,
        report::{Outcome, Run, State},
    },
};
use cassmask_model::{Code, Error, text::list};
use jiff::Timestamp;

use super::runner::Runner;

pub async fn abandon(runner: &Runner, id: &str, force: bool, user: &str) -> Result<Run, Error> {
    let record = runner.lock_registry().find(id)?;
    let config = runner.config.get();
    let incomplete = incomplete_tables(&record.run);

    match record.run.state {
        State::Interrupted if force || record.is_uncommitted_copy() => {}
        State::Interrupted => return Err(needs_force(id, &incomplete)),
        State::Queued | State::Running => {
            let message = format!("run {id} is {}", record.run.state);
            let hint = "use `run cancel`, or wait until it is interrupted";
            return Err(Error::new(Code::Refused, message).hint(hint));
        }
        State::Succeeded | State::Skipped | State::Failed | State::Cancelled => {
            return Ok(record.run);
        }
    }

    let _held_locks = runner.locks.take(&config, &record, None).await;
    let log = activate_if_interrupted(runner, id)?;
    let result = attempt::abandon(&runner.environment(&config), &log).await;

    let mut record = log.read(RunRecord::clone);
    if result.is_ok() {
        mark_abandoned(&mut record.run, user, &incomplete);
    }

    // Even if this failed, the daemon must not resume a run that the operator wants to give up.
    let needs_operator = true;
    runner
        .lock_registry()
        .record_end(&log, record, needs_operator);

    result?;
    Ok(log.run())
}

/// The names of the tables that lack rows, as a message lists them.
fn incomplete_tables(run: &Run) -> String {
    let tables = run.tables.iter();
    let incomplete = tables.filter(|table| table.outcome == Outcome::Incomplete);
    list(incomplete.map(|table| &table.name))
}

fn needs_force(id: &str, incomplete: &str) -> Error {
    if incomplete.is_empty() {
        let message =
            format!("run {id} has yet to clean up, and its snapshots may hold unmasked rows");
        let hint = "the daemon goes on by itself when the cluster allows; \
                    to give that up, add --force";
        return Error::new(Code::Refused, message).hint(hint);
    }

    let message = format!(
        "abandoning run {id} drops its staging, which may be the only copy of the rows of \
         {incomplete}: those rows will be lost"
    );
    let hint = "`run resume` finishes the run instead; \
                if you will restore those tables, add --force";
    Error::new(Code::Refused, message).hint(hint)
}

/// The run may have been resumed while its keyspaces were awaited, so its state is read again.
fn activate_if_interrupted(runner: &Runner, id: &str) -> Result<Arc<RunLog>, Error> {
    let mut registry = runner.lock_registry();
    let record = registry.find(id)?;

    let state = record.run.state;
    if state != State::Interrupted {
        let message = format!("run {id} has gone on meanwhile, and is {state}");
        return Err(Error::new(Code::Refused, message));
    }

    let entry = registry.active.entry(record.number);
    Ok(entry.or_insert_with(|| runner.new_log(record)).clone())
}

fn mark_abandoned(run: &mut Run, user: &str, incomplete: &str) {
    let reason = if incomplete.is_empty() {
        format!("it was abandoned by {user}")
    } else if run.source.is_some() {
        format!("it was abandoned by {user}; run the job again to fill {incomplete}")
    } else {
        format!("it was abandoned by {user}; restore {incomplete}")
    };

    run.state = State::Cancelled;
    run.reason = Some(reason);
    run.error = None;
    run.finished_at = Some(Timestamp::now());
}
