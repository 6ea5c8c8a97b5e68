//! What runs need in a process that ends with its command, where no daemon comes back to them.

use cassmask_engine::{
    failure::Failure,
    run::{record::RunRecord, report::State, verdict::conclude},
};
use cassmask_model::{Code, Error};
use jiff::Timestamp;
use tokio::time::timeout;

use super::{
    auto_resume::{clean_up, is_cluster_ready, must_go_on},
    runner::Runner,
    service::{HALT_GRACE, Runs, request_cancel},
};
use crate::store::StoreError;

const DIED: &str = "the process that ran it ended during the run";

/// Shows each run whose process died as ended, and leaves the store as it is.
pub fn show_dead_runs(runs: &Runs) -> Result<(), StoreError> {
    for record in dead_runs(&runs.runner)? {
        runs.runner.lock_registry().keep_unsaved(record);
    }
    Ok(())
}

/// Records the end of each run whose process died, and tells its `on_finish`.
pub async fn record_dead_runs(runs: &Runs) -> Result<(), StoreError> {
    let runner = &runs.runner;
    let config = runner.config.get();

    for record in dead_runs(runner)? {
        runner.store.save_run(&record)?;
        let job = config.jobs.get(&record.run.job);
        runner.run_on_finish(job, &record.run).await;
    }
    Ok(())
}

/// The runs that the store has as active, each with the end that it has come to.
fn dead_runs(runner: &Runner) -> Result<Vec<RunRecord>, StoreError> {
    let mut records = runner.store.open_runs()?;
    records.retain(|record| record.run.state.is_active());

    for record in &mut records {
        if must_go_on(record) {
            mark_interrupted(record);
        } else {
            let failure = Failure::permanent(DIED.into(), "run the job again");
            conclude(record, Err(failure));
        }
    }
    Ok(records)
}

/// Only the manifests in the cluster say how far the run came, so no table is called whole.
fn mark_interrupted(record: &mut RunRecord) {
    let run = &mut record.run;
    let message = format!("{DIED}, so its tables may be incomplete");
    let hint = format!(
        "`cassmaskctl run resume {}` finishes it, and so does running the job again",
        run.id
    );

    run.state = State::Interrupted;
    run.reason = None;
    run.error = Some(Error::new(Code::Incomplete, message).hint(hint));
    run.finished_at = Some(Timestamp::now());
}

/// Tries once to remove the staging and claims that ended runs have left.
pub async fn clean_up_ended_runs(runs: &Runs) {
    let runner = &runs.runner;
    if runner.halt.is_cancelled() {
        return;
    }

    let idle = runner.lock_registry().idle_open_runs();

    for record in idle {
        if record.run.state != State::Interrupted
            && is_cluster_ready(runner, &record.run.cluster).await
        {
            clean_up(runner.clone(), record).await;
        }
    }
}

/// Returns whether there was a run to cancel.
pub fn cancel_active_runs(runs: &Runs) -> bool {
    let registry = runs.runner.lock_registry();
    for log in registry.active.values() {
        request_cancel(log, "it was cancelled by a signal".into());
    }
    !registry.active.is_empty()
}

/// Drops every run where it stands, and waits a moment for that to be recorded.
pub async fn halt(runs: &Runs) {
    runs.runner.halt.cancel();
    _ = timeout(HALT_GRACE, wait_for_tasks(runs)).await;
}

/// Waits until every run has ended, and its `on_finish` too. No run can start afterwards.
pub async fn wait_for_tasks(runs: &Runs) {
    runs.runner.tasks.close();
    runs.runner.tasks.wait().await;
}

/// Tries again to save the ends of runs that the disk did not take.
pub fn save_unsaved(runs: &Runs) {
    runs.runner.lock_registry().save_unsaved();
}
