//! Goes back to runs that a crash or a failure left open, as soon as their cluster allows.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use cassmask_cassandra::cql::Cluster;
use cassmask_engine::{
    attempt,
    failure::{Cause, Failure},
    run::{
        record::RunRecord,
        report::State,
        verdict::{conclude, is_touched},
    },
};
use cassmask_model::Finding;

use super::{backoff::Backoff, runner::Runner, service::Runs};
use crate::store::StoreError;

const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// Relaunches or fails each run that was active when the daemon last stopped.
///
/// This comes before any request is served, so that none sees an active run without a task.
pub fn after_restart(runs: &Runs) -> Result<(), StoreError> {
    let runner = &runs.runner;

    for record in runner.store.open_runs()? {
        if !record.run.state.is_active() {
            continue;
        }
        if must_go_on(&record) {
            runner.relaunch(&mut runner.lock_registry(), record, false);
        } else {
            fail_stopped_run(runner, record);
        }
    }
    Ok(())
}

/// A copy always goes on, and a run in place does once it may have changed a table.
pub(super) fn must_go_on(record: &RunRecord) -> bool {
    let is_copy = record.run.source.is_some();
    let is_under_way = record.has_truncate_intent || record.options.take_over || is_touched(record);
    is_copy || is_under_way
}

fn fail_stopped_run(runner: &Arc<Runner>, mut record: RunRecord) {
    let message = "the daemon stopped during the run";
    let failure = Failure::permanent(message.into(), "run the job again");
    conclude(&mut record, Err(failure));
    runner.lock_registry().save_or_keep(&record);

    let task_runner = runner.clone();
    runner.tasks.spawn(async move {
        let config = task_runner.config.get();
        let job = config.jobs.get(&record.run.job);
        task_runner.run_on_finish(job, &record.run).await;
    });
}

/// When an open run may next be tried.
struct NextTry {
    not_before: Instant,
    backoff: Backoff,
}

impl NextTry {
    fn at_once() -> Self {
        Self {
            not_before: Instant::now(),
            backoff: Backoff::default(),
        }
    }

    fn is_due(&self) -> bool {
        self.not_before <= Instant::now()
    }

    fn postpone(&mut self) {
        self.not_before = Instant::now() + self.backoff.next_pause();
    }
}

/// Resumes interrupted runs and cleans up after ended ones, for as long as the daemon runs.
pub async fn watch_open_runs(runs: Arc<Runs>) {
    let runner = &runs.runner;
    let mut next_tries: HashMap<u64, NextTry> = HashMap::new();

    loop {
        let idle = save_and_list_idle_runs(runner);

        // A run keeps its backoff while it is being tried.
        next_tries.retain(|number, _| {
            let is_idle = idle.iter().any(|record| record.number == *number);
            is_idle || runner.lock_registry().active.contains_key(number)
        });

        for record in idle {
            let next_try = next_tries
                .entry(record.number)
                .or_insert_with(NextTry::at_once);
            if next_try.is_due() && is_cluster_ready(runner, &record.run.cluster).await {
                next_try.postpone();
                resume_or_clean_up(runner, &record.run.id);
            }
        }

        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn save_and_list_idle_runs(runner: &Runner) -> Vec<RunRecord> {
    let mut registry = runner.lock_registry();
    registry.save_unsaved();
    registry.idle_open_runs()
}

/// Whether the cluster may still be masked, and all of its nodes answer.
pub(super) async fn is_cluster_ready(runner: &Runner, name: &str) -> bool {
    let Some(config) = runner.config.get().clusters.get(name).cloned() else {
        return false;
    };
    if !config.maskable {
        return false;
    }
    let Ok(cluster) = Cluster::connect(&config).await else {
        return false;
    };

    let answers = cluster.node_versions().await;
    answers.iter().all(|(_, answer)| answer.is_ok())
}

/// The run may have changed while its cluster was asked, so its record is read again.
fn resume_or_clean_up(runner: &Arc<Runner>, id: &str) {
    let mut registry = runner.lock_registry();
    let Ok(record) = registry.find(id) else {
        return;
    };

    let number = record.number;
    if registry.active.contains_key(&number) || registry.cleaning_up.contains(&number) {
        return;
    }

    if record.run.state == State::Interrupted {
        runner.relaunch(&mut registry, record, false);
    } else if record.is_open() {
        registry.cleaning_up.insert(number);
        let halt = runner.halt.clone();
        let task = halt.run_until_cancelled_owned(clean_up(runner.clone(), record));
        runner.tasks.spawn(task);
    }
}

/// Removes the staging and claims of a run that has ended.
pub(super) async fn clean_up(runner: Arc<Runner>, record: RunRecord) {
    let config = runner.config.get();
    let _held_locks = runner.locks.take(&config, &record, None).await;

    let current = runner.lock_registry().find(&record.run.id);
    let log = runner.new_log(current.unwrap_or(record));
    let result = attempt::clean_up(&runner.environment(&config), &log).await;

    let mut record = log.read(RunRecord::clone);
    let number = record.number;
    let needs_operator = result
        .as_ref()
        .is_err_and(|failure| failure.cause == Cause::Permanent);
    note_clean_up(&mut record, result);

    let mut registry = runner.lock_registry();
    registry.record_end(&log, record, needs_operator);
    registry.cleaning_up.remove(&number);
}

/// The run's verdict stands, unless the clean-up found that a table is incomplete.
fn note_clean_up(record: &mut RunRecord, result: Result<(), Failure>) {
    if record.awaits_staged_rows() {
        conclude(record, result);
    } else if let Err(failure) = result {
        let cause = &failure.error.message;
        tracing::warn!("cannot clean up after run {} yet: {cause}", record.number);
    } else if record.stagings.is_empty() {
        let message = "what the run left in the cluster has since been cleaned up";
        record.run.findings.push(Finding::warning(message));
    }
}
