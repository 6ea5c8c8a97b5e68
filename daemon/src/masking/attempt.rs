//! One attempt at a run, from connecting to its last step.

use std::sync::Arc;

use cassmask_core::secret::Secret;
use cassmask_schemas::{Code, Error, run::Step};

use super::{
    check::Checks,
    copy, copy_check,
    failure::{Cause, Failure},
    in_place,
    journal::Journal,
    recover::recover,
    remains,
    site::Site,
    verdict::is_touched,
};
use crate::{
    config::{Config, JobConfig},
    store::Store,
};

/// A job's clusters, connected.
pub struct Sites {
    pub target: Site,
    pub source: Option<Site>,
}

impl Sites {
    pub async fn target(
        config: &Config,
        job: Option<&JobConfig>,
        journal: &Arc<Journal>,
        store: &Arc<Store>,
    ) -> Result<Site, Failure> {
        let cluster = config.cluster(Some(&journal.read(|record| record.run.cluster.clone())))?;
        Site::open(cluster, journal, store, job).await
    }

    pub async fn with_source(target: Site, config: &Config, job: &JobConfig) -> Result<Self, Failure> {
        let Some((cluster, _)) = job.source() else { return Ok(Self { target, source: None }) };
        let rate =
            job.file.source.as_ref().and_then(|source| source.max_rows_per_second).or(job.file.max_rows_per_second);
        let source = Site::open(config.cluster(Some(cluster))?, &target.journal, &target.store, Some(job)).await?;
        Ok(Self { source: Some(Site { is_live: true, rate, ..source }), target })
    }

    /// Every check, with the plan that they were made on.
    pub async fn check(
        &self,
        checks: &mut Checks<'_>,
        secret: &Secret,
        surveys: bool,
    ) -> Result<(in_place::Checked, Option<copy_check::Origins>), Failure> {
        match &self.source {
            Some(source) => {
                copy_check::check(checks, source, secret).await.map(|(checked, origins)| (checked, Some(origins)))
            }
            None => in_place::check(checks, secret, surveys).await.map(|checked| (checked, None)),
        }
    }
}

/// Finishes what earlier runs left, and then does the job, if it is still configured.
pub async fn attempt(
    config: &Config,
    job: Option<&JobConfig>,
    journal: &Arc<Journal>,
    store: &Arc<Store>,
    force: bool,
) -> Result<(), Failure> {
    let timer = journal.step(Step::Check, None);
    let site = match Sites::target(config, job, journal, store).await {
        Ok(site) => site,
        Err(failure) => {
            let findings = job.map_or(&[][..], |job| &job.rules.findings);
            journal.found(findings.to_vec());
            return Err(Failure::refusal(findings, Cause::Lasting)
                .filter(|_| !journal.read(is_touched))
                .unwrap_or(failure));
        }
    };
    drop(timer);
    let has_leftovers = || journal.read(|record| !record.stagings.is_empty());
    let (take_over, had_leftovers) = (journal.read(|record| record.options.take_over), has_leftovers());
    if site.cluster.config.maskable {
        // What stands in the way of a mere look at the ledger, the checks will name along with all else.
        match recover(&site, take_over, force).await {
            Err(failure) if had_leftovers || has_leftovers() || failure.cause == Cause::Cancelled => {
                return Err(failure);
            }
            _ => {}
        }
    }
    if journal.read(|record| record.is_copied) {
        remains::name_all(&site).await;
        return Ok(());
    }

    let job = job.ok_or_else(|| {
        Error::new(Code::Refused, "the job is no longer configured as it was")
            .hint("its tables are whole; run the job as it is now")
    })?;
    let secret = store.secret(config.secret.as_ref())?;
    let sites = Sites::with_source(site, config, job).await?;
    let (site, mut checks) = (&sites.target, Checks::new(&sites.target, job));
    checks.findings.extend(journal.read(|record| record.stale_rules.clone()));
    let checked = site.unless_cancelled(sites.check(&mut checks, &secret, true)).await;
    journal.found(checks.findings.clone());
    let (mut checked, origins) = checks.refusal().map_or(checked, Err)?;
    let done = async {
        super::recover::evict(site, &mut checked.assignments).await?;
        match sites.source.as_ref().zip(origins) {
            Some((source, origins)) => copy::run(site, source, job, checked, origins, &secret).await?,
            None => in_place::run(site, job, checked, &secret).await?,
        }
        remains::name_all(site).await;
        Ok(())
    };
    done.await.map_err(|failure: Failure| Failure {
        error: Error {
            code: if failure.error.code == Code::Internal { Code::Internal } else { Code::Failed },
            ..*failure.error
        }
        .into(),
        ..failure
    })
}
