//! Chooses the tables to mask, so that all tables of the job still join afterwards.

use cassmask_model::{Finding, secret::Secret, text::list};
use cassmask_rules::plan::TableAction;

use super::survey::{SurveyedTable, survey_table};
use crate::{
    claims::claim::TableTask,
    evidence::receipt::{Freshness, Neighbours},
    failure::Failure,
    job::OnChanged,
    preflight::checks::Checks,
    run::report::Outcome,
};

const RESTORE_ALL: &str = "restore all of the tables, and run the job again";

const CHANGED_TABLE_HINT: &str = "masked rows cannot be told from unmasked ones that were added, \
    and masking twice breaks joins. Restore the table and run again; \
    or set `on_changed: keep` to leave it as it is; \
    or `on_changed: mask` to mask every table once more. \
    If you know that every table was restored, run with --expect-fresh; \
    --assume-fresh masks them even if masked rows are found";

/// What every table is held to. Tables join only if all were masked as often, under one secret.
struct Goal {
    /// How often each table is to have been masked after this run.
    depth: u32,
    secret_fingerprint: String,
    /// The user has said that every table was restored.
    expects_fresh: bool,
}

/// Returns the tables to work on. The others get their outcome, or are refused.
pub async fn choose_tables(
    checks: &mut Checks<'_>,
    tasks: Vec<TableTask>,
    secret: &Secret,
) -> Result<Vec<TableTask>, Failure> {
    let expects_fresh = checks.handle.log.read(|record| record.options.expect_fresh);

    let mut tables = Vec::new();
    for task in tasks {
        if let Some(table) = survey_table(checks, task, secret).await? {
            tables.push(table);
        }
    }
    settle_doubts(&mut tables, expects_fresh, checks.job.on_changed);

    let least_depths = tables.iter().filter_map(SurveyedTable::least_depth);
    let goal = Goal {
        depth: least_depths.max().unwrap_or(1),
        secret_fingerprint: secret.fingerprint(),
        expects_fresh,
    };
    refuse_mixtures(checks, &tables, &goal);

    let mut chosen = Vec::new();
    for table in tables {
        if let Some(task) = choose(checks, table, &goal) {
            chosen.push(task);
        }
    }
    Ok(chosen)
}

/// Decides each doubtful table by the others, and works out how often each can end up masked.
fn settle_doubts(tables: &mut [SurveyedTable], expects_fresh: bool, policy: OnChanged) {
    let neighbours = neighbours(tables, expects_fresh);
    let may_remask = policy == OnChanged::Mask;

    for table in tables {
        table.freshness = table.freshness.settle(neighbours);

        if table.task.plan.action == TableAction::Mask {
            let receipt = table.task.earlier.as_ref();
            let depth = receipt.map_or(0, |receipt| receipt.depth);
            table.depths = table.freshness.depths(depth, may_remask);
        }
    }
}

/// What the tables that are not in doubt say of those that are.
fn neighbours(tables: &[SurveyedTable], expects_fresh: bool) -> Neighbours {
    let is_still_masked = |table: &SurveyedTable| !table.is_done && table.holds_masked_rows();
    let was_restored = |table: &SurveyedTable| table.is_restored || table.is_done;

    if tables.iter().any(is_still_masked) {
        Neighbours::Masked
    } else if expects_fresh || tables.iter().any(was_restored) {
        Neighbours::Restored
    } else {
        Neighbours::Silent
    }
}

/// Refuses a run after which the tables would not join, or that finds masked rows unexpectedly.
fn refuse_mixtures(checks: &mut Checks<'_>, tables: &[SurveyedTable], goal: &Goal) {
    let write_time = checks.handle.log.write_time();
    let masked_before = names(tables, |table| {
        let receipt = table.receipt_if_done();
        table.holds_masked_rows() && receipt.is_none_or(|receipt| receipt.written != write_time)
    });
    if goal.expects_fresh && !masked_before.is_empty() {
        let message = format!(
            "--expect-fresh was given, but masked rows are in {}",
            list(&masked_before)
        );
        let hint = "check that the restore has finished, and has replaced every table";
        checks.refuse(message, hint);
        return;
    }

    let depth = goal.depth;
    let masked_less_often = names(tables, |table| {
        table.greatest_depth().is_some_and(|most| most < depth)
    });
    if !masked_less_often.is_empty() {
        let masked_most_often = names(tables, |table| table.least_depth() == Some(depth));
        let message = format!(
            "{} would end up masked {depth} times and {} less often, so they would no longer join",
            list(&masked_most_often),
            list(&masked_less_often)
        );
        checks.refuse(message, RESTORE_ALL);
        return;
    }

    let fresh = names(tables, |table| table.freshness == Freshness::Fresh);
    let under_other_secret = names(tables, |table| {
        let receipt = table.receipt_if_done();
        receipt.is_some_and(|receipt| receipt.secret != goal.secret_fingerprint)
    });
    if !fresh.is_empty() && !under_other_secret.is_empty() {
        let message = format!(
            "{} was masked under another secret, so {} would not join it",
            list(&under_other_secret),
            list(&fresh)
        );
        let hint = "bring the old secret back as `secret_file`, or restore all of the tables";
        checks.refuse(message, hint);
    }
}

/// The names of the wanted tables, among those that rules mask.
fn names(tables: &[SurveyedTable], is_wanted: impl Fn(&SurveyedTable) -> bool) -> Vec<String> {
    tables
        .iter()
        .filter(|table| table.task.plan.action == TableAction::Mask && is_wanted(table))
        .map(|table| table.task.plan.schema.name.to_string())
        .collect()
}

/// Returns the table's task if the run is to work on it.
fn choose(checks: &mut Checks<'_>, table: SurveyedTable, goal: &Goal) -> Option<TableTask> {
    let may_remask = checks.job.on_changed == OnChanged::Mask;
    let is_one_masking_behind = table.greatest_depth() == Some(goal.depth);

    match table.freshness {
        Freshness::Fresh => {
            warn_of_new_secret(checks, &table.task, goal);
            Some(table.task)
        }
        Freshness::Doubtful { .. } => Some(table.task),
        Freshness::Unchanged | Freshness::Changed(_) if may_remask && is_one_masking_behind => {
            mask_again(checks, table.task)
        }
        _ if table.is_done => None,
        Freshness::Indifferent if goal.expects_fresh => Some(table.task),
        Freshness::Unchanged | Freshness::Indifferent => {
            let name = &table.task.plan.schema.name;
            checks.handle.log.set_outcome(name, Outcome::StillMasked);
            None
        }
        Freshness::Changed(why) => {
            leave_changed_table(checks, &table.task, why);
            None
        }
    }
}

fn warn_of_new_secret(checks: &mut Checks<'_>, task: &TableTask, goal: &Goal) {
    if let Some(receipt) = &task.earlier
        && receipt.secret != goal.secret_fingerprint
        && receipt.evidence.changed
    {
        let name = &task.plan.schema.name;
        checks.add(Finding::warning(format!(
            "{name} was last masked under another secret, so its values will differ from then"
        )));
    }
}

fn mask_again(checks: &mut Checks<'_>, mut task: TableTask) -> Option<TableTask> {
    if task.plan.may_drop_rows() {
        let name = &task.plan.schema.name;
        let message = format!(
            "{name} cannot be masked again, \
             since its `where` would drop rows by their masked values"
        );
        checks.refuse(message, RESTORE_ALL);
        return None;
    }

    task.is_remasked = true;
    Some(task)
}

fn leave_changed_table(checks: &mut Checks<'_>, task: &TableTask, why: &str) {
    let name = &task.plan.schema.name;

    match checks.job.on_changed {
        // `refuse_mixtures` has said why the table cannot be masked again.
        OnChanged::Mask => {}
        OnChanged::Keep => {
            let message = format!("{name} is left as it is, and may hold unmasked rows: {why}");
            checks.add(Finding::warning(message));
            checks.handle.log.set_outcome(name, Outcome::Changed);
        }
        OnChanged::Refuse => {
            checks.refuse(format!("{name} has changed: {why}"), CHANGED_TABLE_HINT);
        }
    }
}
