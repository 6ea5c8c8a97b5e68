//! `job check`: whether a job's tables are masked now, and not only were at the end of some run.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use cassmask_core::{
    manifest::Phase,
    plan::{Action, TablePlan},
    receipt::{Found, Receipt},
    secret::Secret,
};
use cassmask_schemas::{
    Error, Finding,
    job::Freshness,
    run::{Run, State},
};
use jiff::Timestamp;

use super::{
    Masking, blank_record,
    check::Checks,
    failure::{During, Failure},
    journal::Journal,
    sample,
    site::Site,
    standing::lost_all_rows,
};
use crate::{cassandra::scan::Level, config::JobConfig, store::Options};

const RUN_IT: &str = "run the job";
/// How many runs are read at once while looking for the last one that was more than a missed firing.
const RUNS_AT_ONCE: usize = 50;

/// What the sample of one table shows.
#[derive(Debug, PartialEq, Eq)]
enum Look {
    Masked,
    Empty,
    Originals,
    /// It was emptied or made anew since the run, and holds rows that the run did not write.
    Refilled,
    /// It holds only rows from after the run, as when the masked ones have expired.
    OnlyNewRows,
}

impl Masking {
    pub async fn check(&self, job: &str, max_age: Duration) -> Result<Freshness, Error> {
        let config = self.config.refresh();
        let job = config.job(job)?;
        let last = self.store.last_masked(&job.name)?.map(|record| record.run);

        let mut findings = self.history_findings(job, last.as_ref(), max_age)?;
        let mut sampled_rows = 0;
        if findings.is_empty() {
            let journal = Arc::new(Journal::detached());
            let site = Site::open(config.cluster(Some(&job.file.cluster))?, &journal, &self.store, Some(job)).await?;
            let mut checks = Checks::new(&site, job);
            sampled_rows = look_at_tables(&mut checks, &self.store.secret(config.secret.as_ref())?).await?;

            // A run may have begun while the tables were sampled.
            findings = self.history_findings(job, last.as_ref(), max_age)?;
            findings.extend(checks.findings);
        }

        Ok(Freshness {
            ok: !findings.iter().any(Finding::is_error),
            finished_at: last.as_ref().and_then(|run| run.finished_at),
            run: last.map(|run| run.id),
            sampled_rows,
            findings,
        })
    }

    /// Every reason for a no that the daemon knows without the cluster.
    fn history_findings(&self, job: &JobConfig, last: Option<&Run>, max_age: Duration) -> Result<Vec<Finding>, Error> {
        let mut findings: Vec<Finding> = job.rules.findings.iter().filter(|it| it.is_error()).cloned().collect();
        findings.extend(self.config.unloaded_edits());

        let unfinished = self
            .unfinished()?
            .into_iter()
            .find(|run| run.job == job.name && (run.state.is_active() || run.state == State::Interrupted));
        let newest = self.newest_run(job)?.filter(|run| !run.left_all_masked());
        if let Some(run) = unfinished.or(newest) {
            let verb = if run.finished_at.is_some() { "ended as" } else { "is" };
            let cause = run.error.map(|error| error.message).or(run.reason).map(|cause| format!(": {cause}"));
            let message = format!("run {} {verb} {}{}", run.id, run.state, cause.unwrap_or_default());
            findings.push(Finding::error(message).hint(format!("`cassmaskctl run show {}` has the details", run.id)));
        }

        let Some(last) = last else {
            findings.push(Finding::error("no run has left every table masked").hint(RUN_IT));
            return Ok(findings);
        };
        if last.finished_at.is_none_or(|at| Timestamp::now().duration_since(at).unsigned_abs() > max_age) {
            let message = format!("run {} ended more than {} ago", last.id, cassmask_schemas::Duration(max_age));
            findings.push(Finding::error(message).hint(RUN_IT));
        }
        let today = blank_record(0, job, "", Options::default()).run;
        if (&today.cluster, &today.keyspace, &today.source) != (&last.cluster, &last.keyspace, &last.source) {
            let message = format!("the job's cluster, keyspace or source has changed since run {}", last.id);
            findings.push(Finding::error(message).hint(RUN_IT));
        }
        Ok(findings)
    }

    /// A missed firing is passed over: it says nothing of the tables, and `max_age` covers it.
    fn newest_run(&self, job: &JobConfig) -> Result<Option<Run>, Error> {
        let mut before = None;
        loop {
            let records = self.store.runs(Some(&job.name), before, RUNS_AT_ONCE)?;
            let Some(oldest) = records.last() else { return Ok(None) };
            before = Some(oldest.number);

            let is_missed_firing = |run: &Run| run.state == State::Skipped && run.steps.is_empty();
            if let Some(record) = records.into_iter().find(|record| !is_missed_firing(&record.run)) {
                return self.show(&record.run.id).map(Some);
            }
        }
    }
}

/// Holds today's rules, schema and rows against the receipts. Returns how many rows it has read.
async fn look_at_tables(checks: &mut Checks<'_>, secret: &Secret) -> Result<u64, Failure> {
    let site = checks.site;
    if !checks.nodes_are_up("every replica is read, since a restore may have reached only one").await {
        return Ok(0);
    }

    let mut keyspaces = BTreeMap::new();
    for name in checks.job.rules.ruleset.keyspaces() {
        let Some(keyspace) = checks.keyspace(site, &name).await? else { continue };
        let ledger = site.cluster.ledger(&name, site.pace()).await.during("read the claims in", &name)?;
        checks.ledgers.insert(name.clone(), ledger);
        keyspaces.insert(name, keyspace);
    }
    let plans = checks.plan(&keyspaces, secret);
    checks.findings.retain(Finding::is_error);

    let mut sampled_rows = 0;
    let mut looks = Vec::new();
    for plan in &plans {
        let Some(receipt) = current_receipt(checks, plan, secret)? else { continue };
        let rows = sample::rows(site, &plan.schema, Level::All).await?;
        let found = sample::survey(site, &plan.schema, rows, &receipt, secret);
        sampled_rows += found.rows;
        looks.push((plan, look(site, plan, &receipt, &found).await?, receipt.had_rows()));
    }

    let has_masked_rows = looks.iter().any(|(_, look, _)| *look == Look::Masked);
    for (plan, look, had_rows) in looks {
        let table = &plan.schema.name;
        match look {
            Look::Empty if had_rows && plan.action == Action::Mask => checks.findings.push(lost_all_rows(table)),
            Look::Masked | Look::Empty => {}
            Look::Originals => checks.refuse(format!("original rows are back in {table}"), RUN_IT),
            Look::Refilled => {
                checks.refuse(
                    format!("{table} was emptied and filled again, with rows that are not masked ones"),
                    RUN_IT,
                );
            }
            Look::OnlyNewRows if has_masked_rows || !had_rows || plan.action == Action::Empty => {}
            Look::OnlyNewRows => {
                checks.refuse(format!("every sampled row of {table} is newer than its masking"), RUN_IT);
            }
        }
    }
    Ok(sampled_rows)
}

/// The table's receipt, if it vouches for today's rules. Where one is needed and does not, that is a finding.
fn current_receipt(checks: &mut Checks<'_>, plan: &TablePlan, secret: &Secret) -> Result<Option<Receipt>, Failure> {
    let table = &plan.schema.name;
    let (entry, receipt) = checks.entry(table)?;

    let cause = match (&entry.manifest, &receipt) {
        (Some(manifest), _) if manifest.phase > Phase::Claimed || manifest.copies => {
            format!("run {} of job {} has not finished with {table}", manifest.run, manifest.job)
        }
        (_, Some(receipt)) if receipt.incomplete => format!("the last run on {table} left it incomplete"),
        _ if plan.action == Action::Keep => return Ok(None),
        (_, None) => format!("no run has masked {table}"),
        (_, Some(receipt)) if receipt.rules != plan.fingerprint => {
            format!("the rules of {table} have changed since it was masked")
        }
        (_, Some(receipt)) if receipt.secret != secret.fingerprint() => {
            format!("{table} was masked under another secret")
        }
        (_, Some(_)) => return Ok(receipt),
    };
    checks.refuse(cause, RUN_IT);
    Ok(None)
}

async fn look(site: &Site, plan: &TablePlan, receipt: &Receipt, found: &Found) -> Result<Look, Failure> {
    let has_masked_rows = receipt.finds_masked_rows(&found.survey);

    Ok(if found.rows == 0 {
        Look::Empty
    } else if receipt.finds_originals(&found.signs) {
        Look::Originals
    } else if has_masked_rows {
        Look::Masked
    } else if receipt.table != Some(site.table_state(&plan.schema).await?) {
        Look::Refilled
    } else if found.signs.has_cell_of_the_run || plan.masks_key() {
        Look::Masked
    } else {
        Look::OnlyNewRows
    })
}
