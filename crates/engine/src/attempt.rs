//! One attempt at a run, from connecting to its last step.

use std::sync::Arc;

use cassmask_model::{Code, Error};

use crate::preflight::clusters::Clusters;
use crate::{
    cluster::ClusterHandle,
    copy,
    environment::Environment,
    failure::{Cause, Failure},
    in_place::{self, recover::recover},
    job::Job,
    preflight::checks::Checks,
    run::{log::RunLog, report::Step, verdict::is_touched},
    verify::remains,
};

/// Finishes what earlier runs left, and then does the job, if it is still configured.
pub async fn attempt(
    environment: &Environment,
    job: Option<&Job>,
    log: &Arc<RunLog>,
    force: bool,
) -> Result<(), Failure> {
    let timer = log.step(Step::Check, None);
    let handle = match open_target(environment, job, log).await {
        Ok(handle) => handle,
        Err(failure) => {
            let findings = job.map_or(&[][..], |job| &job.rules.findings);
            log.found(findings.to_vec());
            return Err(Failure::refusal(findings, Cause::Permanent)
                .filter(|_| !log.read(is_touched))
                .unwrap_or(failure));
        }
    };
    drop(timer);
    let has_leftovers = || log.read(|record| !record.stagings.is_empty());
    let (take_over, had_leftovers) = (log.read(|record| record.options.take_over), has_leftovers());
    if handle.cluster.config.maskable {
        // What stands in the way of a mere look at the ledger, the checks will name along with all else.
        match recover(&handle, take_over, force).await {
            Err(failure)
                if had_leftovers || has_leftovers() || failure.cause == Cause::Cancelled =>
            {
                return Err(failure);
            }
            _ => {}
        }
    }
    if log.read(|record| record.is_copied) {
        remains::name_all(&handle).await;
        return Ok(());
    }

    let job = job.ok_or_else(|| {
        Error::new(Code::Refused, "the job is no longer configured as it was")
            .hint("its tables are whole; run the job as it is now")
    })?;
    let secret = environment.secret.clone()?;
    let clusters = Clusters::with_source(handle, environment, job).await?;
    let (handle, mut checks) = (&clusters.target, Checks::new(&clusters.target, job));
    checks
        .findings
        .extend(log.read(|record| record.stale_rules.clone()));
    let checked = handle
        .unless_cancelled(clusters.check(&mut checks, &secret, true))
        .await;
    log.found(checks.findings.clone());
    let (mut checked, origins) = checks.refusal().map_or(checked, Err)?;
    let done = async {
        crate::in_place::recover::evict(handle, &mut checked.tasks).await?;
        match clusters.source.as_ref().zip(origins) {
            Some((source, origins)) => {
                copy::run(handle, source, job, checked, origins, &secret).await?
            }
            None => in_place::run(handle, job, checked, &secret).await?,
        }
        remains::name_all(handle).await;
        Ok(())
    };
    done.await.map_err(|failure: Failure| Failure {
        error: Error {
            code: if failure.error.code == Code::Internal {
                Code::Internal
            } else {
                Code::Failed
            },
            ..*failure.error
        }
        .into(),
        ..failure
    })
}

/// Finishes or rolls back what a run that has ended left in its cluster.
pub async fn clean_up(environment: &Environment, log: &Arc<RunLog>) -> Result<(), Failure> {
    let handle = open_target(environment, None, log).await?;
    recover(&handle, false, false).await
}

/// Drops the run's staging and claims, and leaves its tables as they are.
pub async fn abandon(environment: &Environment, log: &Arc<RunLog>) -> Result<(), Failure> {
    let handle = open_target(environment, None, log).await?;
    in_place::recover::abandon(&handle).await
}

async fn open_target(
    environment: &Environment,
    job: Option<&Job>,
    log: &Arc<RunLog>,
) -> Result<ClusterHandle, Failure> {
    let cluster = log.read(|record| record.run.cluster.clone());
    ClusterHandle::open(environment, &cluster, log, job).await
}
