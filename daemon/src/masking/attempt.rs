//! One attempt at a run, from connecting to the verdict.

use std::sync::Arc;

use cassmask_core::secret::Secret;
use cassmask_schemas::{
    Code, Error,
    run::{Outcome, State, Step},
    text::list,
};
use jiff::Timestamp;

use super::{
    check::Checks,
    copy, copy_check,
    failure::{Cause, Failure},
    in_place,
    journal::Journal,
    recover::recover,
    site::Site,
};
use crate::{
    config::{Config, JobConfig},
    store::{RunRecord, Store},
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
        Site::open(cluster, journal, store, job.and_then(|job| job.file.max_rows_per_second)).await
    }

    pub async fn with_source(target: Site, config: &Config, job: &JobConfig) -> Result<Self, Failure> {
        let Some((cluster, _)) = job.source() else { return Ok(Self { target, source: None }) };
        let rate =
            job.file.source.as_ref().and_then(|source| source.max_rows_per_second).or(job.file.max_rows_per_second);
        let source = Site::open(config.cluster(Some(cluster))?, &target.journal, &target.store, rate).await?;
        Ok(Self { source: Some(Site { is_live: true, ..source }), target })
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
    let job = job.ok_or_else(|| {
        Error::new(Code::Refused, "the job is no longer configured as it was")
            .hint("its tables are whole; run the job as it is now")
    })?;
    let secret = store.secret(config.secret.as_ref())?;
    let sites = Sites::with_source(site, config, job).await?;
    let (site, mut checks) = (&sites.target, Checks::new(&sites.target, job));
    let checked = site.unless_cancelled(sites.check(&mut checks, &secret, true)).await;
    journal.found(checks.findings.clone());
    let (mut checked, origins) = checks.refusal().map_or(checked, Err)?;
    let done = async {
        super::recover::evict(site, &mut checked.assignments).await?;
        match sites.source.as_ref().zip(origins) {
            Some((source, origins)) => copy::run(site, source, job, checked, origins, &secret).await,
            None => in_place::run(site, job, checked, &secret).await,
        }
    };
    done.await.map_err(|failure| Failure {
        error: Error {
            code: if failure.error.code == Code::Internal { Code::Internal } else { Code::Failed },
            ..*failure.error
        }
        .into(),
        ..failure
    })
}

pub fn is_touched(record: &RunRecord) -> bool {
    record
        .run
        .tables
        .iter()
        .any(|table| matches!(table.outcome, Outcome::Incomplete | Outcome::Masked | Outcome::Emptied))
}

/// Writes the end of the run into its record.
pub fn conclude(record: &mut RunRecord, result: Result<(), Failure>) {
    let (touched, awaits_staged_rows) = (is_touched(record), record.awaits_staged_rows());
    let run = &mut record.run;
    let those = |outcome| {
        run.tables.iter().filter(|table| table.outcome == outcome).map(|table| table.name.as_str()).collect::<Vec<_>>()
    };
    let (incomplete, changed) = (those(Outcome::Incomplete), those(Outcome::Changed));
    let (state, reason, error) = match result {
        _ if awaits_staged_rows => {
            let cause = result
                .err()
                .unwrap_or_else(|| Failure::lasting("its rules no longer mask it".into(), "use `run abandon`"));
            let hint = match cause.cause {
                Cause::Lasting => cause
                    .error
                    .hint
                    .unwrap_or(format!("remove the cause, then use `cassmaskctl run resume {}`", run.id)),
                _ => "the daemon goes on by itself as soon as it can".into(),
            };
            let message = format!(
                "{}. Incomplete, with the masked rows kept in staging: {}",
                cause.error.message,
                list(incomplete)
            );
            (State::Interrupted, None, Some(Error::new(Code::Incomplete, message).hint(hint)))
        }
        Err(failure) if failure.cause == Cause::Cancelled => {
            (State::Cancelled, run.reason.clone().or(Some("it was cancelled".into())), None)
        }
        Err(Failure { error, .. }) => {
            (State::Failed, None, Some(Error { code: if touched { Code::Failed } else { error.code }, ..*error }))
        }
        Ok(()) if !changed.is_empty() => {
            let others = Some(list(those(Outcome::Masked)))
                .filter(|it| !it.is_empty())
                .map(|it| format!("; fresh, and now masked: {it}"));
            (
                State::Skipped,
                Some(format!(
                    "changed since they were masked, and kept as they are: {}{}",
                    list(changed),
                    others.unwrap_or_default()
                )),
                None,
            )
        }
        Ok(()) if touched || run.source.is_some() => (State::Succeeded, None, None),
        Ok(()) if those(Outcome::StillMasked).is_empty() => {
            (State::Skipped, Some("no rule masks any table".into()), None)
        }
        Ok(()) => (State::Skipped, Some("every table is still masked".into()), None),
    };
    (run.state, run.reason, run.error, run.finished_at) = (state, reason, error, Some(Timestamp::now()));
}
