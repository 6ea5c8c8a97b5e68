//! Finds out how fresh one table is, allowing for what this run has done to it already.

use std::ops::RangeInclusive;

use cassmask_model::{cql::name::LEDGER_TABLE, secret::Secret};
use cassmask_rules::plan::TableAction;

use super::scan::{Comparison, Expected, compare_with_receipt};
use crate::{
    claims::{
        claim::TableTask,
        manifest::{Manifest, Phase},
    },
    evidence::receipt::{Freshness, Receipt},
    failure::Failure,
    job::OnChanged,
    preflight::checks::Checks,
    run::{log::RunLog, report::Outcome},
};

const RESTORE_IT: &str = "restore it, and run the job again";

pub struct SurveyedTable {
    pub task: TableTask,
    pub freshness: Freshness,
    /// Something shows that the table was restored.
    pub is_restored: bool,
    /// This run has finished the table already, and nothing has changed it since.
    pub is_done: bool,
    /// How often the table can have been masked after this run, if that bears on joins.
    /// It is known only once no table is in doubt.
    pub depths: Option<RangeInclusive<u32>>,
}

impl SurveyedTable {
    pub fn holds_masked_rows(&self) -> bool {
        matches!(self.freshness, Freshness::Unchanged | Freshness::Changed(_))
    }

    pub fn receipt_if_done(&self) -> Option<&Receipt> {
        if self.is_done {
            self.task.earlier.as_ref()
        } else {
            None
        }
    }

    pub fn least_depth(&self) -> Option<u32> {
        self.depths.as_ref().map(|depths| *depths.start())
    }

    pub fn greatest_depth(&self) -> Option<u32> {
        self.depths.as_ref().map(|depths| *depths.end())
    }
}

/// Returns nothing for a table that is refused because some run has left it unfinished.
pub async fn survey_table(
    checks: &mut Checks<'_>,
    task: TableTask,
    secret: &Secret,
) -> Result<Option<SurveyedTable>, Failure> {
    let log = &checks.handle.log;
    let plan = &task.plan;
    let name = &plan.schema.name;
    let this_runs_receipt = receipt_of_this_run(log, &task);

    if refuse_if_unfinished(checks, &task, this_runs_receipt.is_some()) {
        return Ok(None);
    }

    let Comparison {
        freshness,
        is_restored,
    } = compare(checks, &task, this_runs_receipt, secret).await?;

    let was_left_incomplete = task
        .earlier
        .as_ref()
        .is_some_and(|receipt| receipt.incomplete);
    if let Freshness::Changed(why) = freshness
        && was_left_incomplete
        && checks.job.on_changed != OnChanged::Keep
    {
        checks.refuse(format!("{name} has changed: {why}"), RESTORE_IT);
        return Ok(None);
    }

    let is_as_left = matches!(freshness, Freshness::Unchanged | Freshness::Indifferent);
    let is_done = this_runs_receipt.is_some() && is_as_left;
    let outcome = if !is_done {
        Outcome::Untouched
    } else if plan.action == TableAction::Empty {
        Outcome::Emptied
    } else {
        Outcome::Masked
    };
    log.set_outcome(name, outcome);

    if is_done && this_runs_receipt.is_some_and(|receipt| receipt.rules != plan.fingerprint) {
        let message = format!(
            "{name} is whole again, but masked by the rules as they were when it was staged"
        );
        checks.refuse(message, RESTORE_IT);
    }

    Ok(Some(SurveyedTable {
        task,
        freshness,
        is_restored,
        is_done,
        depths: None,
    }))
}

/// The table's receipt, if recovery or an earlier attempt of this run wrote it.
fn receipt_of_this_run<'a>(log: &RunLog, task: &'a TableTask) -> Option<&'a Receipt> {
    let receipt = task.earlier.as_ref()?;

    let outcome = log.outcome(&task.plan.schema.name);
    let is_reported_done = matches!(outcome, Outcome::Masked | Outcome::Emptied);
    let has_our_write_time = receipt.written == log.write_time() && !receipt.incomplete;
    (is_reported_done || has_our_write_time).then_some(receipt)
}

/// Returns whether the table was refused.
fn refuse_if_unfinished(
    checks: &mut Checks<'_>,
    task: &TableTask,
    has_receipt_of_this_run: bool,
) -> bool {
    let name = &task.plan.schema.name;

    if let Some(manifest) = &task.entry.manifest
        && manifest.phase > Phase::Claimed
    {
        let Manifest { run, job, .. } = manifest;
        checks.refuse(
            format!("run {run} of job {job} has not finished with {name}"),
            format!(
                "`cassmaskctl run show {run}` says what it needs; \
                 run this job when that one has ended"
            ),
        );
        return true;
    }

    if checks.handle.log.outcome(name) == Outcome::Incomplete && !has_receipt_of_this_run {
        checks.refuse(
            format!("{name} is incomplete, and its claim is gone from {LEDGER_TABLE}"),
            "restore the table, then use `run abandon --force`",
        );
        return true;
    }
    false
}

async fn compare(
    checks: &mut Checks<'_>,
    task: &TableTask,
    this_runs_receipt: Option<&Receipt>,
    secret: &Secret,
) -> Result<Comparison, Failure> {
    // The table may have been restored or written to since this run finished it.
    if let Some(receipt) = this_runs_receipt {
        let expected = Expected {
            rules: &receipt.rules,
            secret: &receipt.secret,
        };
        return compare_with_receipt(checks, task, expected, secret).await;
    }

    if checks.handle.log.read(|record| record.options.assume_fresh) {
        return Ok(Comparison {
            freshness: Freshness::Fresh,
            is_restored: true,
        });
    }

    let expected = Expected {
        rules: &task.plan.fingerprint,
        secret: &secret.fingerprint(),
    };
    compare_with_receipt(checks, task, expected, secret).await
}
