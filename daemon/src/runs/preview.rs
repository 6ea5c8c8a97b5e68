//! What can be said about a job or a keyspace by reading alone.

use cassmask_engine::preflight::preview::{self, JobPlan, PlanOptions};
use cassmask_model::{Code, Error, Finding, cql::name};
use cassmask_rules::discover::Discovery;
use cassmask_schemas::job::Discover;

use super::service::Runs;
use crate::config::JobConfig;

/// Makes a job's checks, without reading its rows.
pub async fn examine(runs: &Runs, job: &JobConfig) -> Result<Vec<Finding>, Error> {
    let config = runs.runner.config.get();
    let environment = runs.runner.environment(&config);
    preview::examine(&environment, &job.for_engine()).await
}

pub async fn plan(runs: &Runs, job: &str, shows_originals: bool) -> Result<JobPlan, Error> {
    let runner = &runs.runner;
    let config = runner.config.refresh();
    let job = config.job(job)?;

    let has_unfinished_run = runs
        .unfinished()?
        .iter()
        .any(|run| run.cluster == job.file.cluster && run.job == job.name);
    let options = PlanOptions {
        scans_tables: !has_unfinished_run,
        shows_originals,
    };

    let environment = runner.environment(&config);
    let mut plan = preview::plan(&environment, &job.for_engine(), options).await?;
    if let Some(unloaded_edits) = runner.config.unloaded_edits() {
        plan.findings.insert(0, unloaded_edits);
    }
    Ok(plan)
}

pub async fn discover(runs: &Runs, request: Discover) -> Result<Discovery, Error> {
    let config = runs.runner.config.refresh();
    let keyspace = name::parse(&request.keyspace)
        .map_err(|error| Error::new(Code::Usage, error.to_string()))?;
    let job = match &request.job {
        Some(name) => Some(config.job(name)?),
        None => None,
    };
    let cluster_name = request.cluster.as_deref().or(job.map(cluster_read_by));
    let cluster = config.cluster(cluster_name)?;

    let environment = runs.runner.environment(&config);
    let job = job.map(JobConfig::for_engine);
    let ruleset = request.ruleset.as_deref();
    preview::discover(
        &environment,
        &cluster.name,
        &keyspace,
        ruleset,
        job.as_ref(),
    )
    .await
}

fn cluster_read_by(job: &JobConfig) -> &str {
    match job.source() {
        Some((source_cluster, _)) => source_cluster,
        None => &job.file.cluster,
    }
}
