//! `job check`: whether a job's tables are masked now, and not only were at the end of some run.

use std::time::Duration;

use cassmask_engine::{
    run::report::{Run, State},
    verify::job_check::{RUN_IT, sample_tables},
};
use cassmask_model::{Error, Finding};
use cassmask_schemas::{Duration as WireDuration, Finding as WireFinding, job::Freshness};
use jiff::Timestamp;

use super::{record::has_same_location, service::Runs};
use crate::config::JobConfig;

/// How many runs are read from the store at once.
const RUNS_PER_PAGE: usize = 50;

pub async fn check(runs: &Runs, job: &str, max_age: Duration) -> Result<Freshness, Error> {
    let runner = &runs.runner;
    let config = runner.config.refresh();
    let job = config.job(job)?;
    let last_masked = runner.store.last_masked(&job.name)?;
    let last_masked = last_masked.map(|record| record.run);

    let mut findings = history_findings(runs, job, last_masked.as_ref(), max_age)?;
    let mut sampled_rows = 0;
    if let (true, Some(run)) = (findings.is_empty(), &last_masked) {
        let sampled =
            sample_tables(&runner.environment(&config), &job.for_run(run.started_at)).await?;
        sampled_rows = sampled.rows;

        // A run may have begun while the tables were sampled.
        findings = history_findings(runs, job, last_masked.as_ref(), max_age)?;
        findings.extend(sampled.findings);
    }

    Ok(Freshness {
        ok: !findings.iter().any(Finding::is_error),
        finished_at: last_masked.as_ref().and_then(|run| run.finished_at),
        output: last_masked.as_ref().and_then(|run| run.output.clone()),
        run: last_masked.map(|run| run.id),
        sampled_rows,
        findings: WireFinding::all(findings),
    })
}

/// Every reason to answer no that the daemon knows without asking the cluster.
fn history_findings(
    runs: &Runs,
    job: &JobConfig,
    last_masked: Option<&Run>,
    max_age: Duration,
) -> Result<Vec<Finding>, Error> {
    let mut findings = job.rules.findings.clone();
    findings.retain(Finding::is_error);

    if let Some(unloaded_edits) = runs.runner.config.unloaded_edits() {
        findings.push(unloaded_edits);
    }
    if let Some(run) = unsuccessful_run(runs, job)? {
        findings.push(describe_unsuccessful(run));
    }

    let Some(last_masked) = last_masked else {
        findings.push(Finding::error("no run has left every table masked").hint(RUN_IT));
        return Ok(findings);
    };
    let id = &last_masked.id;

    if !ended_within(last_masked, max_age) {
        let message = format!("run {id} ended more than {} ago", WireDuration(max_age));
        findings.push(Finding::error(message).hint(RUN_IT));
    }
    if !has_same_location(job, last_masked) {
        let written = if job.output.is_some() {
            "output"
        } else {
            "cluster"
        };
        let message = format!("the job's {written}, keyspace or source has changed since run {id}");
        findings.push(Finding::error(message).hint(RUN_IT));
    }
    Ok(findings)
}

fn ended_within(run: &Run, max_age: Duration) -> bool {
    let Some(finished_at) = run.finished_at else {
        return false;
    };
    let age = Timestamp::now().duration_since(finished_at);
    age.unsigned_abs() <= max_age
}

/// The job's active or interrupted run, or else its newest, if that left a table unmasked.
fn unsuccessful_run(runs: &Runs, job: &JobConfig) -> Result<Option<Run>, Error> {
    let unfinished = runs.unfinished()?.into_iter().find(|run| {
        run.job == job.name && (run.state.is_active() || run.state == State::Interrupted)
    });
    let newest = newest_run(runs, job)?.filter(|run| !run.left_all_masked());
    Ok(unfinished.or(newest))
}

fn describe_unsuccessful(run: Run) -> Finding {
    let Run { id, state, .. } = &run;
    let has_ended = run.finished_at.is_some();
    let verb = if has_ended { "ended as" } else { "is" };

    let error_message = run.error.as_ref().map(|error| &error.message);
    let message = match error_message.or(run.reason.as_ref()) {
        Some(cause) => format!("run {id} {verb} {state}: {cause}"),
        None => format!("run {id} {verb} {state}"),
    };
    Finding::error(message).hint(format!("`cassmaskctl run show {id}` has the details"))
}

/// A missed firing is passed over: it says nothing of the tables, and `max_age` covers it.
fn newest_run(runs: &Runs, job: &JobConfig) -> Result<Option<Run>, Error> {
    let store = &runs.runner.store;
    let mut before = None;

    loop {
        let page = store.runs(Some(&job.name), before, RUNS_PER_PAGE)?;
        if let Some(record) = page.iter().find(|record| !is_missed_firing(&record.run)) {
            return runs.show(&record.run.id).map(Some);
        }

        let Some(oldest) = page.last() else {
            return Ok(None);
        };
        before = Some(oldest.number);
    }
}

fn is_missed_firing(run: &Run) -> bool {
    run.state == State::Skipped && run.steps.is_empty()
}
