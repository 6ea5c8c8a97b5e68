//! `status`: the clusters, the jobs and whatever is wrong, on one screen.

use cassmask_schemas::{
    Access, Error, Finding,
    job::Job,
    run::{Run, State},
    service::{ClusterStatus, DaemonStatus},
};
use futures::future::try_join_all;

use super::jobs;
use crate::{config::JobConfig, runs::on_finish, services::Services, wire};

struct ClusterReport {
    status: ClusterStatus,
    problems: Vec<Finding>,
}

pub async fn status(services: &Services, access: Access) -> Result<DaemonStatus, Error> {
    let config = services.config.refresh();
    let names = config.clusters.keys();
    let reports = try_join_all(names.map(|name| cluster_report(services, name, access))).await?;
    let jobs = jobs::describe_all(services)?;

    let mut problems = Finding::all(services.config.problems());
    if let Err(error) = services.store.secret(config.secret.as_ref()) {
        problems.push(error.into_finding().into());
    }

    let mut clusters = Vec::new();
    for report in reports {
        clusters.push(report.status);
        problems.extend(report.problems);
    }
    for job in config.jobs.values() {
        problems.extend(job_problems(services, job)?);
    }
    let runs = runs_to_report(services, &jobs)?;
    problems.extend(runs.iter().filter_map(run_problem));

    Ok(DaemonStatus {
        version: env!("CARGO_PKG_VERSION").into(),
        started_at: services.started_at,
        clusters,
        jobs,
        problems,
    })
}

async fn cluster_report(
    services: &Services,
    name: &str,
    access: Access,
) -> Result<ClusterReport, Error> {
    let denylist = services.denylists.get(Some(name))?;
    let cluster = match denylist.cluster().await {
        Ok(cluster) => cluster,
        Err(error) => return Ok(unreachable_cluster(name, error)),
    };

    let (answers, (), ()) = tokio::join!(
        cluster.node_versions(),
        denylist.probe_nodes(),
        denylist.survey()
    );

    let mut problems = Vec::new();
    for (node, answer) in &answers {
        if let Err(error) = answer {
            let address = node.address;
            let message = format!("in cluster {name}, node {address} does not answer: {error}");
            problems.push(Finding::error(message));
        }
    }
    let nodes_answering = answers.len() - problems.len();

    problems.extend(denylist.problems(access));
    problems.extend(denylist.obstacles());

    let status = ClusterStatus {
        name: name.to_owned(),
        connected: nodes_answering > 0,
        version: Some(cluster.version.clone()),
        nodes: cluster.nodes().len(),
        nodes_answering,
        denied_keys: denylist.health().keys,
    };
    Ok(ClusterReport { status, problems })
}

fn unreachable_cluster(name: &str, error: Error) -> ClusterReport {
    let status = ClusterStatus {
        name: name.to_owned(),
        connected: false,
        version: None,
        nodes: 0,
        nodes_answering: 0,
        denied_keys: None,
    };
    ClusterReport {
        status,
        problems: vec![error.into_finding()],
    }
}

fn job_problems(services: &Services, job: &JobConfig) -> Result<Vec<Finding>, Error> {
    let mut problems = Vec::new();
    for finding in &job.rules.findings {
        if finding.is_error() {
            problems.push(Finding {
                message: format!("job {} cannot run: {}", job.name, finding.message),
                ..finding.clone().into()
            });
        }
    }

    if job.file.on_finish.is_empty() {
        return Ok(problems);
    }
    if let Some(cannot_start) = on_finish::check(job) {
        problems.push(cannot_start.into());
    }
    if let Some(last_failure) = services.store.on_finish_failure(&job.name)? {
        problems.push(last_failure.into());
    }
    Ok(problems)
}

/// Each job's last run, and then every other run that is unfinished.
fn runs_to_report(services: &Services, jobs: &[Job]) -> Result<Vec<Run>, Error> {
    let unfinished = services.runs.unfinished()?;
    let last_runs = jobs.iter().filter_map(|job| job.last_run.as_ref());
    let last_ids: Vec<&String> = last_runs.map(|run| &run.id).collect();

    let mut runs = Vec::new();
    for id in &last_ids {
        if let Ok(run) = services.runs.show(id) {
            runs.push(wire::run(run));
        }
    }
    for run in unfinished {
        if !last_ids.contains(&&run.id) {
            runs.push(wire::run(run));
        }
    }
    Ok(runs)
}

fn run_problem(run: &Run) -> Option<Finding> {
    let subject = format!("run {} of job {}", run.id, run.job);

    if let Some(error) = &run.error {
        let message = format!("{subject} ended as {}: {}", run.state, error.message);
        let hint = format!("`cassmaskctl run show {}` has the details", run.id);
        return Some(Finding::error(message).hint(hint));
    }

    let message = match (run.state, &run.reason) {
        (State::Cancelled, Some(reason)) => format!("{subject} did not finish: {reason}"),
        (State::Skipped, Some(reason)) if !run.left_all_masked() => {
            format!("{subject} was skipped: {reason}")
        }
        _ => {
            let awaited = run.progress.as_ref()?.waiting_for.as_ref()?;
            format!("{subject} is waiting for {awaited}")
        }
    };
    Some(Finding::warning(message))
}
