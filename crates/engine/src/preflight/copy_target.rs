//! Whose rows a copy would replace. It destroys only those of an earlier copy, unless it is told otherwise.

use std::sync::Arc;

use cassmask_cassandra::cql::scan::Level;
use cassmask_model::{cql::TableSchema, secret::Secret, text::shell_word};

use super::checks::Checks;
use crate::{
    claims::claim::TableTask, cluster::sample, evidence::receipt::Receipt, failure::Failure,
};

/// For a table that the target has already. One that the source lacks is here only because a task empties it.
pub async fn check(
    checks: &mut Checks<'_>,
    task: &mut TableTask,
    table: &Arc<TableSchema>,
    is_in_source: bool,
    secret: &Secret,
) -> Result<(), Failure> {
    let handle = checks.handle;
    let has_rows = sample::has_rows(handle, table, &task.denied).await?;
    let copied = match &task.earlier {
        Some(receipt) if is_of_a_copy(checks, receipt, table)? => Some(receipt),
        _ => None,
    };

    let mut may_hold_originals = has_rows && copied.is_none();
    let mut is_foreign = may_hold_originals;
    if let Some(receipt) = copied {
        let is_as_left = receipt.table == Some(handle.table_state(table).await?);
        if has_rows && receipt.originals.is_some() {
            let rows = sample::rows(handle, table, Level::All).await?;
            let found = sample::survey(handle, table, rows, receipt, secret);
            may_hold_originals = receipt.finds_originals(&found.signs);
            // Someone has emptied the copy, and restored originals in its place.
            is_foreign =
                may_hold_originals && !is_as_left && !receipt.finds_masked_rows(&found.survey);
        }
        task.masked_since = receipt
            .masked_since
            .filter(|_| is_as_left && !may_hold_originals);
    }

    let may_overwrite = handle.log.read(|record| record.options.overwrite);
    if is_foreign && is_in_source && !may_overwrite {
        checks.refuse(
            format!("{} holds rows that no copy wrote, and a copy would destroy them", table.name),
            format!(
                "check that `keyspace` and `source` are not swapped; if those rows may go, run `cassmaskctl job run {} --overwrite` once",
                shell_word(&checks.job.name)
            ),
        );
    }
    if may_hold_originals {
        handle
            .log
            .update(|record| _ = record.overwritten.insert(table.name.clone()));
    }

    checks.truncation(task, table, may_hold_originals);
    Ok(())
}

/// A receipt of version 1 does not say who wrote it, or of which table. The job's history does.
fn is_of_a_copy(
    checks: &Checks<'_>,
    receipt: &Receipt,
    table: &TableSchema,
) -> Result<bool, Failure> {
    if let Some(state) = receipt.table.filter(|_| receipt.has_guessed_expiries()) {
        return Ok(receipt.is_copy && state.id == table.id);
    }

    let runs = checks.handle.state.runs_of(&checks.job.name)?;
    Ok(runs.iter().any(|record| {
        record.run.source.is_some() && record.run.started_at.as_microsecond() == receipt.written
    }))
}
