//! Describes each job: its schedule, its next firing and its last run.

use cassmask_engine::run::report::{Run, State};
use cassmask_model::{Error, cql::name};
use cassmask_schemas::job::Job;

use crate::{config::JobConfig, services::Services, wire};

/// How many of a job's newest runs are searched for the one to show.
const RUNS_SEARCHED: usize = 50;

pub fn describe_all(services: &Services) -> Result<Vec<Job>, Error> {
    let config = services.config.get();
    let jobs = config.jobs.values();
    jobs.map(|job| describe(services, job)).collect()
}

pub fn describe(services: &Services, job: &JobConfig) -> Result<Job, Error> {
    let paused = services.scheduler.is_paused(job)?;
    let runs = services.runs.list(Some(&job.name), None, RUNS_SEARCHED)?;

    let next_run = if paused {
        None
    } else {
        services.scheduler.next_firing(job)
    };
    let schedule = job.schedule.as_ref();

    Ok(Job {
        name: job.name.clone(),
        cluster: job.cluster.clone(),
        keyspace: name::show(&job.keyspace),
        output: job.output.as_ref().map(|output| output.pattern.clone()),
        schedule: schedule.map(|schedule| schedule.text.clone()),
        timezone: schedule.map(|schedule| schedule.zone_name().to_owned()),
        paused,
        next_run,
        last_run: last_run(&runs).cloned().map(wire::run),
    })
}

/// The run that is still open, or else the one that ended last.
///
/// That is not always the newest: a firing that was missed during a run has a higher number, and
/// must not hide how the run ended.
fn last_run(runs: &[Run]) -> Option<&Run> {
    let open = runs
        .iter()
        .find(|run| run.state.is_active() || run.state == State::Interrupted);
    open.or_else(|| runs.iter().max_by_key(|run| run.finished_at))
}
