//! `job check`: whether a job's tables are masked now, and not only were at the end of some run.

use std::time::Duration;

use cassmask_engine::{
    run::{
        record::Options,
        report::{Run, State},
    },
    verify::job_check::{self, RUN_IT},
};
use cassmask_model::{Error, Finding};
use cassmask_schemas::job::Freshness;
use jiff::Timestamp;

use super::{Runs, blank_record};
use crate::config::JobConfig;

/// How many runs are read at once while looking for the last one that was more than a missed firing.
const RUNS_AT_ONCE: usize = 50;

impl Runs {
    pub async fn check(&self, job: &str, max_age: Duration) -> Result<Freshness, Error> {
        let config = self.config.refresh();
        let job = config.job(job)?;
        let last = self.store.last_masked(&job.name)?.map(|record| record.run);

        let mut findings = self.history_findings(job, last.as_ref(), max_age)?;
        let mut sampled_rows = 0;
        if findings.is_empty() {
            let sampled =
                job_check::sample_tables(&self.environment(&config), &job.for_engine()).await?;
            sampled_rows = sampled.rows;

            // A run may have begun while the tables were sampled.
            findings = self.history_findings(job, last.as_ref(), max_age)?;
            findings.extend(sampled.findings);
        }

        Ok(Freshness {
            ok: !findings.iter().any(Finding::is_error),
            finished_at: last.as_ref().and_then(|run| run.finished_at),
            run: last.map(|run| run.id),
            sampled_rows,
            findings: cassmask_schemas::Finding::all(findings),
        })
    }

    /// Every reason for a no that the daemon knows without the cluster.
    fn history_findings(
        &self,
        job: &JobConfig,
        last: Option<&Run>,
        max_age: Duration,
    ) -> Result<Vec<Finding>, Error> {
        let mut findings: Vec<Finding> = job
            .rules
            .findings
            .iter()
            .filter(|it| it.is_error())
            .cloned()
            .collect();
        findings.extend(self.config.unloaded_edits());

        let unfinished = self.unfinished()?.into_iter().find(|run| {
            run.job == job.name && (run.state.is_active() || run.state == State::Interrupted)
        });
        let newest = self.newest_run(job)?.filter(|run| !run.left_all_masked());
        if let Some(run) = unfinished.or(newest) {
            let verb = if run.finished_at.is_some() {
                "ended as"
            } else {
                "is"
            };
            let cause = run
                .error
                .map(|error| error.message)
                .or(run.reason)
                .map(|cause| format!(": {cause}"));
            let message = format!(
                "run {} {verb} {}{}",
                run.id,
                run.state,
                cause.unwrap_or_default()
            );
            findings.push(
                Finding::error(message)
                    .hint(format!("`cassmaskctl run show {}` has the details", run.id)),
            );
        }

        let Some(last) = last else {
            findings.push(Finding::error("no run has left every table masked").hint(RUN_IT));
            return Ok(findings);
        };
        if last
            .finished_at
            .is_none_or(|at| Timestamp::now().duration_since(at).unsigned_abs() > max_age)
        {
            let message = format!(
                "run {} ended more than {} ago",
                last.id,
                cassmask_schemas::Duration(max_age)
            );
            findings.push(Finding::error(message).hint(RUN_IT));
        }
        let today = blank_record(0, job, "", Options::default()).run;
        if (&today.cluster, &today.keyspace, &today.source)
            != (&last.cluster, &last.keyspace, &last.source)
        {
            let message = format!(
                "the job's cluster, keyspace or source has changed since run {}",
                last.id
            );
            findings.push(Finding::error(message).hint(RUN_IT));
        }
        Ok(findings)
    }

    /// A missed firing is passed over: it says nothing of the tables, and `max_age` covers it.
    fn newest_run(&self, job: &JobConfig) -> Result<Option<Run>, Error> {
        let mut before = None;
        loop {
            let records = self.store.runs(Some(&job.name), before, RUNS_AT_ONCE)?;
            let Some(oldest) = records.last() else {
                return Ok(None);
            };
            before = Some(oldest.number);

            let is_missed_firing = |run: &Run| run.state == State::Skipped && run.steps.is_empty();
            if let Some(record) = records
                .into_iter()
                .find(|record| !is_missed_firing(&record.run))
            {
                return self.show(&record.run.id).map(Some);
            }
        }
    }
}
