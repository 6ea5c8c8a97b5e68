//! `job check`: whether a job's tables are masked now, and not only were at the end of some run.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_cassandra::cql::scan::Level;
use cassmask_model::{Error, Finding, secret::Secret};
use cassmask_rules::plan::{TableAction, TablePlan};

use crate::environment::Environment;
use crate::evidence::digest::Digest;
use crate::{
    claims::manifest::Phase,
    cluster::{ClusterHandle, sample},
    evidence::receipt::{Found, Receipt},
    failure::{During, Failure},
    job::Job,
    preflight::{checks::Checks, freshness::lost_all_rows},
    run::log::RunLog,
};

pub const RUN_IT: &str = "run the job";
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
    /// Its receipt is of version 1, which cannot tell the last two apart from exempt rows.
    Unknown,
}

/// What a look at a job's tables has found.
pub struct Sampled {
    pub rows: u64,
    /// The errors among them are the reasons for a no.
    pub findings: Vec<Finding>,
}

pub async fn sample_tables(environment: &Environment, job: &Job) -> Result<Sampled, Error> {
    let handle = ClusterHandle::open(
        environment,
        &job.cluster,
        &Arc::new(RunLog::detached()),
        Some(job),
    )
    .await?;
    let mut checks = Checks::new(&handle, job);

    let rows = look_at_tables(&mut checks, &environment.secret.clone()?).await?;
    Ok(Sampled {
        rows,
        findings: checks.findings,
    })
}

/// Holds today's rules, schema and rows against the receipts. Returns how many rows it has read.
async fn look_at_tables(checks: &mut Checks<'_>, secret: &Secret) -> Result<u64, Failure> {
    let handle = checks.handle;
    if !checks
        .nodes_are_up("every replica is read, since a restore may have reached only one")
        .await
    {
        return Ok(0);
    }

    let mut keyspaces = BTreeMap::new();
    for name in checks.job.rules.ruleset.keyspaces() {
        let Some(keyspace) = checks.keyspace(handle, &name).await? else {
            continue;
        };
        let ledger = crate::claims::ledger::read(&handle.cluster, &name, handle.retry())
            .await
            .during("read the claims in", &name)?;
        checks.ledgers.insert(name.clone(), ledger);
        keyspaces.insert(name, keyspace);
    }
    let plans = checks.plan(&keyspaces, secret);
    checks.findings.retain(Finding::is_error);

    let mut sampled_rows = 0;
    let mut looks = Vec::new();
    for plan in &plans {
        let Some(receipt) = current_receipt(checks, plan, secret)? else {
            continue;
        };
        let rows = sample::rows(handle, &plan.schema, Level::All).await?;
        let found = sample::survey(handle, &plan.schema, rows, &receipt, secret);
        sampled_rows += found.rows;
        looks.push((plan, look(handle, plan, &receipt, &found).await?, receipt));
    }

    let has_masked_rows = looks.iter().any(|(_, look, _)| *look == Look::Masked);
    for (plan, look, receipt) in looks {
        let table = &plan.schema.name;
        let is_emptied = plan.action == TableAction::Empty;
        let may_have_expired = receipt.had_rows() && receipt.digest == Digest::default();

        let cause = match look {
            Look::Empty if receipt.had_rows() && !is_emptied => {
                checks.findings.push(lost_all_rows(table));
                continue;
            }
            Look::Masked if receipt.originals.is_none() => {
                let message = format!(
                    "the receipt of {table} is from an earlier release, so originals among its masked rows may go unseen"
                );
                checks
                    .findings
                    .push(Finding::warning(message).hint("the next run completes it"));
                continue;
            }
            Look::Masked | Look::Empty => continue,
            Look::OnlyNewRows if is_emptied || (may_have_expired && has_masked_rows) => continue,
            Look::Originals => format!("original rows are back in {table}"),
            Look::Refilled => {
                format!("{table} was emptied and filled again, with rows that are not masked ones")
            }
            Look::OnlyNewRows => {
                format!(
                    "every sampled row of {table} is newer than the last run, so it may be an original"
                )
            }
            Look::Unknown => {
                format!(
                    "the receipt of {table} is from an earlier release, and the sample has no masked row"
                )
            }
        };
        checks.refuse(
            cause,
            "run the job, which masks a restored table and says what to do about a changed one",
        );
    }
    Ok(sampled_rows)
}

/// The table's receipt, if it vouches for today's rules. Where one is needed and does not, that is a finding.
fn current_receipt(
    checks: &mut Checks<'_>,
    plan: &TablePlan,
    secret: &Secret,
) -> Result<Option<Receipt>, Failure> {
    let table = &plan.schema.name;
    let (entry, receipt) = checks.entry(table)?;

    let cause = match (&entry.manifest, &receipt) {
        (Some(manifest), _) if manifest.phase > Phase::Claimed || manifest.copies => {
            format!(
                "run {} of job {} has not finished with {table}",
                manifest.run, manifest.job
            )
        }
        (_, Some(receipt)) if receipt.incomplete => {
            format!("the last run on {table} left it incomplete")
        }
        _ if plan.action == TableAction::Keep => return Ok(None),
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

async fn look(
    handle: &ClusterHandle,
    plan: &TablePlan,
    receipt: &Receipt,
    found: &Found,
) -> Result<Look, Failure> {
    // Without a record of the table, only the plan can say whether the run left old cells in masked columns.
    let masks_every_row = plan.filters.is_empty()
        && plan
            .columns
            .iter()
            .all(|column| !column.treatment.is_conditional());
    let has_originals =
        found.signs.show_originals() && (receipt.originals.is_some() || masks_every_row);

    Ok(if found.rows == 0 {
        Look::Empty
    } else if has_originals {
        Look::Originals
    } else if receipt.finds_masked_rows(&found.survey) {
        Look::Masked
    } else if receipt.table.is_none() {
        if plan.action == TableAction::Empty && !found.signs.has_cell_of_the_run {
            Look::OnlyNewRows
        } else {
            Look::Unknown
        }
    } else if receipt.table != Some(handle.table_state(&plan.schema).await?) {
        Look::Refilled
    } else if found.signs.has_cell_of_the_run || (plan.masks_key() && receipt.had_rows()) {
        Look::Masked
    } else {
        Look::OnlyNewRows
    })
}
