//! One attempt at a run, from connecting to its last step.

use std::sync::Arc;

use cassmask_model::{Code, Error, secret::Secret};

use crate::{
    cluster::ClusterHandle,
    copy::Copier,
    environment::Environment,
    failure::{Cause, Failure},
    identities,
    in_place::{self, recover},
    job::Job,
    job_tables::JobTables,
    leaks::LeakSearch,
    output,
    preflight::{checks::Checks, clusters::Clusters, copy::Origins, in_place::Checked},
    run::{log::RunLog, record::RunRecord, report::Step, verdict::is_touched},
    verify::remains,
};

/// Finishes what earlier runs left, and then does the job, if it is still configured.
pub async fn attempt(
    environment: &Environment,
    job: Option<&Job>,
    log: &Arc<RunLog>,
    force: bool,
) -> Result<(), Failure> {
    if log.read(|record| record.run.output.is_some()) {
        return match job.map(|job| (job, &job.output)) {
            Some((job, Some(output))) => output::run(environment, job, output, log).await,
            _ => Err(reconfigured(
                "nothing was published; run the job as it is now",
            )),
        };
    }
    let target = connect(environment, job, log).await?;

    if target.cluster.config.maskable {
        recover_leftovers(&target, force).await?;
    }
    if log.read(RunRecord::has_finished_copy) {
        remains::name_all(&target).await;
        return Ok(());
    }

    let Some(job) = job else {
        return Err(reconfigured(
            "its tables are whole; run the job as it is now",
        ));
    };
    let secret = environment.secret.clone()?;
    let clusters = Clusters::with_source(target, environment, job).await?;

    let (checked, origins) = check(&clusters, job, &secret).await?;
    let tables = JobTables {
        clusters: &clusters,
        origins: origins.as_ref(),
    };
    let search = gather_originals(&tables, job, &checked, &secret).await;
    let search = search.map_err(as_failed_run)?;

    let Err(failure) = write(&tables, job, checked, &search, &secret).await else {
        return Ok(());
    };
    let explained = async { Err(search.explain(as_failed_run(failure), &tables).await) };
    clusters.target.unless_cancelled(explained).await
}

fn reconfigured(hint: &str) -> Failure {
    let message = "the job is no longer configured as it was";
    Error::new(Code::Refused, message).hint(hint).into()
}

/// Finishes or rolls back what a run that has ended left in its cluster.
pub async fn clean_up(environment: &Environment, log: &Arc<RunLog>) -> Result<(), Failure> {
    let target = open_target(environment, None, log).await?;
    recover::recover(&target, false, false).await
}

/// Drops the run's staging and claims, and leaves its tables as they are.
pub async fn abandon(environment: &Environment, log: &Arc<RunLog>) -> Result<(), Failure> {
    let target = open_target(environment, None, log).await?;
    recover::abandon(&target).await
}

async fn open_target(
    environment: &Environment,
    job: Option<&Job>,
    log: &Arc<RunLog>,
) -> Result<ClusterHandle, Failure> {
    let cluster = log.read(|record| record.run.cluster.clone());
    ClusterHandle::open(environment, &cluster, log, job).await
}

/// Opens the target. If that fails, errors in the rules come first, since no retry mends them.
async fn connect(
    environment: &Environment,
    job: Option<&Job>,
    log: &Arc<RunLog>,
) -> Result<ClusterHandle, Failure> {
    let _timer = log.step(Step::Check, None);
    let failure = match open_target(environment, job, log).await {
        Ok(target) => return Ok(target),
        Err(failure) => failure,
    };

    let findings = match job {
        Some(job) => job.rules.findings.as_slice(),
        None => &[],
    };
    log.add_findings(findings.to_vec());

    // A run that has changed a table can no longer be refused.
    if log.read(is_touched) {
        return Err(failure);
    }
    Err(Failure::refusal(findings, Cause::Permanent).unwrap_or(failure))
}

async fn recover_leftovers(target: &ClusterHandle, force: bool) -> Result<(), Failure> {
    let has_leftovers = || target.log.read(|record| !record.stagings.is_empty());
    let take_over = target.log.read(|record| record.options.take_over);
    let had_leftovers = has_leftovers();

    let Err(failure) = recover::recover(target, take_over, force).await else {
        return Ok(());
    };
    if had_leftovers || has_leftovers() || failure.cause == Cause::Cancelled {
        return Err(failure);
    }

    // Recovery only failed to read the ledger. The checks will name the cause with all the others.
    Ok(())
}

async fn check(
    clusters: &Clusters,
    job: &Job,
    secret: &Secret,
) -> Result<(Checked, Option<Origins>), Failure> {
    let target = &clusters.target;
    let mut checks = Checks::new(target, job);
    if let Some(finding) = target.log.read(|record| record.stale_rules.clone()) {
        checks.add(finding);
    }

    let checking = clusters.check(&mut checks, secret, true);
    let result = target.unless_cancelled(checking).await;
    target.log.add_findings(checks.findings.clone());

    match checks.refusal() {
        Some(refusal) => Err(refusal),
        None => result,
    }
}

async fn gather_originals(
    tables: &JobTables<'_>,
    job: &Job,
    checked: &Checked,
    secret: &Secret,
) -> Result<Arc<LeakSearch>, Failure> {
    let target = &tables.clusters.target;
    let scratch = target.state.scratch_folder().to_owned();

    // Which values are exempt, and so no originals, follows from the identities.
    resolve_identities(tables.clusters, checked, tables.origins).await?;

    let gathering = async {
        let searched = tables.list(checked).await?;
        LeakSearch::gather(job, searched, tables, secret, &target.log, scratch).await
    };
    Ok(Arc::new(target.unless_cancelled(gathering).await?))
}

async fn write(
    tables: &JobTables<'_>,
    job: &Job,
    mut checked: Checked,
    search: &Arc<LeakSearch>,
    secret: &Secret,
) -> Result<(), Failure> {
    let target = &tables.clusters.target;
    for task in &mut checked.tasks {
        task.search = Some(search.clone());
    }

    match Copier::of(tables.clusters, tables.origins, job, secret) {
        Some(copier) => copier.run(checked.tasks, search.finish(tables)).await?,
        None => {
            recover::evict(target, &mut checked.tasks).await?;
            in_place::run(target, job, checked, secret, search, tables).await?;
        }
    }

    remains::name_all(target).await;
    Ok(())
}

async fn resolve_identities(
    clusters: &Clusters,
    checked: &Checked,
    origins: Option<&Origins>,
) -> Result<(), Failure> {
    let reading = clusters.reading(origins);
    let resolving = identities::resolve(&checked.plans, &reading);
    let resolution = clusters.target.unless_cancelled(resolving).await?;
    clusters.target.log.add_findings(resolution.warnings);
    Ok(())
}

/// Once the checks have passed, whatever stops the run is a failure of it, unless it is our bug or
/// a refusal by the leak search.
fn as_failed_run(mut failure: Failure) -> Failure {
    let is_refusal = failure.error.code == Code::Refused && !failure.error.findings.is_empty();
    if failure.error.code != Code::Internal && !is_refusal {
        failure.error.code = Code::Failed;
    }
    failure
}
