//! One screen of what is wrong.

use cassmask_schemas::{
    Error, Finding,
    run::{Run, State},
    service::{ClusterStatus, DaemonStatus},
};
use futures::future::try_join_all;

use crate::app::App;

async fn cluster(app: &App, name: &String) -> Result<(ClusterStatus, Vec<Finding>), Error> {
    let denylist = app.denylists.get(Some(name))?;
    let mut status = ClusterStatus {
        name: name.clone(),
        connected: false,
        version: None,
        nodes: 0,
        nodes_answering: 0,
        denied_keys: None,
    };
    let cluster = match denylist.cluster().await {
        Ok(cluster) => cluster,
        Err(error) => return Ok((status, vec![error.into_finding()])),
    };
    let (roll, _) = tokio::join!(cluster.roll_call(), denylist.loads());
    let silent = roll.iter().filter_map(|(node, answer)| {
        Some(Finding::error(format!(
            "in cluster {name}, node {} does not answer: {}",
            node.address,
            answer.as_ref().err()?
        )))
    });
    let (mut problems, health) = (silent.collect::<Vec<_>>(), denylist.health());
    (status.nodes, status.nodes_answering, status.denied_keys) = (
        cluster.nodes().len(),
        roll.len() - problems.len(),
        health.keys,
    );
    (status.connected, status.version) =
        (status.nodes_answering > 0, Some(cluster.version.clone()));
    problems.extend(health.problems);
    Ok((status, problems))
}

fn trouble(run: &Run) -> Option<Finding> {
    let of = format!("run {} of job {}", run.id, run.job);
    let details = format!("`cassmaskctl run show {}` has the details", run.id);
    match (run.state, &run.error, &run.reason) {
        (state, Some(error), _) => {
            Some(Finding::error(format!("{of} ended as {state}: {}", error.message)).hint(details))
        }
        (State::Cancelled, _, Some(reason)) => {
            Some(Finding::warning(format!("{of} did not finish: {reason}")))
        }
        (State::Skipped, _, Some(reason)) if !run.left_all_masked() => {
            Some(Finding::warning(format!("{of} was skipped: {reason}")))
        }
        _ => Some(Finding::warning(format!(
            "{of} is waiting for {}",
            run.progress.as_ref()?.waiting_for.as_ref()?
        ))),
    }
}

pub async fn status(app: &App) -> Result<DaemonStatus, Error> {
    let config = app.config.refresh();
    let (clusters, of_clusters): (Vec<_>, Vec<_>) =
        try_join_all(config.clusters.keys().map(|name| cluster(app, name)))
            .await?
            .into_iter()
            .unzip();
    let (jobs, mut problems) = (app.scheduler.jobs()?, Finding::all(app.config.problems()));
    problems.extend(
        app.store
            .secret(config.secret.as_ref())
            .err()
            .map(|error| error.into_finding().into()),
    );
    problems.extend(of_clusters.into_iter().flatten());
    for job in config.jobs.values() {
        let errors = job.rules.findings.iter().filter(|it| it.is_error());
        problems.extend(errors.map(|it| Finding {
            message: format!("job {} cannot run: {}", job.name, it.message),
            ..it.clone().into()
        }));
        if !job.file.on_finish.is_empty() {
            problems.extend(crate::on_finish::check(job).map(Finding::from));
            problems.extend(app.store.on_finish_failure(&job.name)?.map(Finding::from));
        }
    }
    let last = jobs
        .iter()
        .filter_map(|job| app.runs.show(&job.last_run.as_ref()?.id).ok());
    let others = app.runs.unfinished()?.into_iter().filter(|run| {
        jobs.iter()
            .all(|job| job.last_run.as_ref().is_none_or(|last| last.id != run.id))
    });
    problems.extend(
        last.chain(others)
            .filter_map(|run| trouble(&crate::wire::run(run))),
    );
    Ok(DaemonStatus {
        version: env!("CARGO_PKG_VERSION").into(),
        started_at: app.started_at,
        clusters,
        jobs,
        problems,
    })
}
