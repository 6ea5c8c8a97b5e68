//! `job check`: whether a job's tables are masked now, and not only were at the end of some run.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_cassandra::cql::scan::Level;
use cassmask_model::{Error, Finding, cql::KeyspaceSchema, secret::Secret};
use cassmask_rules::plan::{TableAction, TablePlan};

use crate::{
    claims::{
        ledger,
        manifest::{Manifest, Phase},
    },
    cluster::{ClusterHandle, sample},
    environment::Environment,
    evidence::{
        digest::Digest,
        receipt::{Found, Receipt},
    },
    failure::{During, Failure},
    job::Job,
    output,
    preflight::{checks::Checks, freshness::lost_all_rows, nodes, schema},
    run::log::RunLog,
};

pub const RUN_IT: &str = "run the job";

/// What the samples of a job's tables have shown.
pub struct Sampled {
    pub rows: u64,
    /// The errors among the findings are the reasons for a no.
    pub findings: Vec<Finding>,
}

/// What the sample of one table shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Contents {
    Masked,
    Empty,
    Originals,
    /// The table was emptied or made anew since the run, and holds rows that the run did not write.
    Refilled,
    /// The table holds only rows from after the run, as when the masked ones have expired.
    OnlyNewRows,
    /// The receipt is of version 1, which cannot tell new or refilled rows from exempt ones.
    Unknown,
}

struct SampledTable<'a> {
    plan: &'a TablePlan,
    receipt: Receipt,
    contents: Contents,
}

pub async fn sample_tables(environment: &Environment, job: &Job) -> Result<Sampled, Error> {
    if let Some(output) = &job.output {
        let findings = output::verify(environment, job, &output.location).await?;
        return Ok(Sampled { rows: 0, findings });
    }

    let log = Arc::new(RunLog::detached());
    let handle = ClusterHandle::open(environment, &job.cluster, &log, Some(job)).await?;
    let secret = environment.secret.clone()?;

    let mut checks = Checks::new(&handle, job);
    let rows = check_tables(&mut checks, &secret).await?;
    Ok(Sampled {
        rows,
        findings: checks.findings,
    })
}

/// Compares today's rules, schema and rows with the receipts. Returns how many rows it has read.
async fn check_tables(checks: &mut Checks<'_>, secret: &Secret) -> Result<u64, Failure> {
    let handle = checks.handle;
    let why = "every replica is read, since a restore may have reached only one";
    if !nodes::check_all_up(checks, why).await {
        return Ok(0);
    }

    let keyspaces = read_keyspaces_and_ledgers(checks).await?;
    let plans = schema::plan_tables(checks, &keyspaces, secret);
    // Warnings about the rules belong to `job plan`.
    checks.findings.retain(Finding::is_error);

    let mut sampled_rows = 0;
    let mut tables = Vec::new();
    for plan in &plans {
        let Some(receipt) = current_receipt(checks, plan, secret)? else {
            continue;
        };
        let rows = sample::rows(handle, &plan.schema, Level::All).await?;
        let found = sample::survey(handle, &plan.schema, rows, &receipt, secret);
        sampled_rows += found.rows;

        let contents = classify(handle, plan, &receipt, &found).await?;
        tables.push(SampledTable {
            plan,
            receipt,
            contents,
        });
    }

    let is_any_masked = tables
        .iter()
        .any(|table| table.contents == Contents::Masked);
    for table in &tables {
        if let Some(finding) = judge(table, is_any_masked) {
            checks.add(finding);
        }
    }
    Ok(sampled_rows)
}

async fn read_keyspaces_and_ledgers(
    checks: &mut Checks<'_>,
) -> Result<BTreeMap<String, KeyspaceSchema>, Failure> {
    let handle = checks.handle;

    let mut keyspaces = BTreeMap::new();
    for name in checks.job.rules.ruleset.keyspaces() {
        let Some(mut keyspace) = schema::require_keyspace(checks, handle, &name).await? else {
            continue;
        };
        let entries = ledger::read(&handle.cluster, &name, handle.retry())
            .await
            .during("read the claims in", &name)?;

        for (table, schema) in &mut keyspace.tables {
            let receipt = entries.get(table).and_then(|entry| entry.receipt.as_ref());
            for column in receipt
                .iter()
                .flat_map(|receipt| &receipt.dropped_in_source)
            {
                Arc::make_mut(schema).dropped.push((column.clone(), 0));
            }
        }

        checks.ledgers.insert(name.clone(), entries);
        keyspaces.insert(name, keyspace);
    }
    Ok(keyspaces)
}

/// The table's receipt, if it is for today's rules. A table that needs one and has none is refused.
fn current_receipt(
    checks: &mut Checks<'_>,
    plan: &TablePlan,
    secret: &Secret,
) -> Result<Option<Receipt>, Failure> {
    let table = &plan.schema.name;
    let (entry, receipt) = checks.entry_and_receipt(table)?;

    let cause = match (&entry.manifest, &receipt) {
        (Some(manifest), _) if manifest.phase > Phase::Claimed || manifest.copies => {
            let Manifest { run, job, .. } = manifest;
            format!("run {run} of job {job} has not finished with {table}")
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

async fn classify(
    handle: &ClusterHandle,
    plan: &TablePlan,
    receipt: &Receipt,
    found: &Found,
) -> Result<Contents, Failure> {
    if found.rows == 0 {
        return Ok(Contents::Empty);
    }

    // An old receipt does not say whether the run left old cells in masked columns. The plan does.
    let can_tell_originals = receipt.originals.is_some() || masks_every_row(plan);
    if can_tell_originals && found.signs.show_originals() {
        return Ok(Contents::Originals);
    }
    if receipt.finds_masked_rows(&found.survey) {
        return Ok(Contents::Masked);
    }

    let has_cell_of_the_run = found.signs.has_cell_of_the_run;
    let Some(state_after_run) = receipt.table else {
        if plan.action == TableAction::Empty && !has_cell_of_the_run {
            return Ok(Contents::OnlyNewRows);
        }
        return Ok(Contents::Unknown);
    };
    if state_after_run != handle.table_state(&plan.schema).await? {
        return Ok(Contents::Refilled);
    }

    // A table that only loses rows to the subset has nothing to show but the lack of those.
    let is_only_cut = plan.action == TableAction::Mask
        && plan.identities.is_cut()
        && receipt.masked_columns.is_empty();
    if has_cell_of_the_run || is_only_cut || (plan.masks_key() && receipt.had_rows()) {
        Ok(Contents::Masked)
    } else {
        Ok(Contents::OnlyNewRows)
    }
}

fn masks_every_row(plan: &TablePlan) -> bool {
    let has_conditions = plan
        .columns
        .iter()
        .any(|column| column.treatment.is_conditional());
    plan.filters.is_empty() && !has_conditions
}

/// What is to be said about one table. `is_any_masked` is about all tables of the job.
fn judge(sampled: &SampledTable<'_>, is_any_masked: bool) -> Option<Finding> {
    let SampledTable { plan, receipt, .. } = sampled;
    let table = &plan.schema.name;
    let is_emptied = plan.action == TableAction::Empty;
    let may_have_expired = receipt.had_rows() && receipt.digest == Digest::default();

    let cause = match sampled.contents {
        Contents::Empty if plan.identities.is_cut() => return None,
        Contents::Empty if receipt.had_rows() && !is_emptied => return Some(lost_all_rows(table)),
        Contents::Masked if receipt.originals.is_none() => {
            let message = format!(
                "the receipt of {table} is from an earlier release, \
                 so originals among its masked rows may go unseen"
            );
            return Some(Finding::warning(message).hint("the next run completes it"));
        }
        Contents::Masked | Contents::Empty => return None,
        Contents::OnlyNewRows if is_emptied || (may_have_expired && is_any_masked) => return None,

        Contents::Originals => format!("original rows are back in {table}"),
        Contents::Refilled => {
            format!("{table} was emptied and filled again, with rows that are not masked ones")
        }
        Contents::OnlyNewRows => format!(
            "every sampled row of {table} is newer than the last run, so it may be an original"
        ),
        Contents::Unknown => format!(
            "the receipt of {table} is from an earlier release, and the sample has no masked row"
        ),
    };

    let hint = "run the job, which masks a restored table and says what to do about a changed one";
    Some(Finding::error(cause).hint(hint))
}
