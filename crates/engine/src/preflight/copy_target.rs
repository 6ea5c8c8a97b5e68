//! Checks whose rows a copy would replace. Unless told otherwise, it destroys only an earlier copy.

use std::sync::Arc;

use cassmask_cassandra::cql::scan::Level;
use cassmask_model::{
    cql::{TableName, TableSchema},
    secret::Secret,
    text::shell_word,
};

use super::{access, checks::Checks, truncation};
use crate::{
    claims::claim::TableTask,
    cluster::{ClusterHandle, sample},
    evidence::receipt::Receipt,
    failure::Failure,
};

/// What a table of the target holds before the copy.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    /// The table is empty, or holds an earlier copy with no sign of originals.
    NoOriginals,
    /// The table holds an earlier copy, with originals among its rows.
    CopyWithOriginals,
    /// The table holds rows that no copy wrote.
    Foreign,
}

/// Checks a table that the target has already. If the source lacks it, a task empties it.
/// Returns whether the table is the job's own, so that its schema may be changed.
pub async fn check(
    checks: &mut Checks<'_>,
    task: &mut TableTask,
    table: &Arc<TableSchema>,
    is_in_source: bool,
    secret: &Secret,
) -> Result<bool, Failure> {
    let handle = checks.handle;
    let may_overwrite = handle.log.read(|record| record.options.overwrite);

    let answer = handle.cluster.try_select(table, true).await;
    if !access::check_probe(checks, handle, answer, "SELECT", &table.name.keyspace) {
        // The run is refused already, and a difference in the schema would be a false second cause.
        return Ok(true);
    }
    let has_rows = sample::has_rows(handle, table, &task.denied).await?;

    let mut is_own = may_overwrite;
    let contents = match &task.earlier {
        Some(receipt) if is_of_a_copy(checks, receipt, table)? => {
            is_own = true;
            let is_as_left = receipt.table == Some(handle.table_state(table).await?);
            let contents = if has_rows && receipt.originals.is_some() {
                sample_earlier_copy(handle, table, receipt, is_as_left, secret).await?
            } else {
                Contents::NoOriginals
            };

            if is_as_left && contents == Contents::NoOriginals {
                task.masked_since = receipt.masked_since;
            }
            contents
        }
        _ if has_rows => Contents::Foreign,
        _ => Contents::NoOriginals,
    };

    if contents == Contents::Foreign && is_in_source && !may_overwrite {
        refuse_foreign_rows(checks, &table.name);
    }

    truncation::check_denied_partitions(checks, &table.name, &task.denied);
    if contents != Contents::NoOriginals {
        handle.log.update(|record| {
            record.overwritten.insert(table.name.clone());
        });
        truncation::check_snapshot(checks, table);
    }
    Ok(is_own)
}

/// `is_as_left` says that nobody has truncated or replaced the table since the receipt.
async fn sample_earlier_copy(
    handle: &ClusterHandle,
    table: &Arc<TableSchema>,
    receipt: &Receipt,
    is_as_left: bool,
    secret: &Secret,
) -> Result<Contents, Failure> {
    let rows = sample::rows(handle, table, Level::All).await?;
    let found = sample::survey(handle, table, rows, receipt, secret);

    if !receipt.finds_originals(&found.signs) {
        Ok(Contents::NoOriginals)
    } else if is_as_left || receipt.finds_masked_rows(&found.survey) {
        Ok(Contents::CopyWithOriginals)
    } else {
        // Someone has emptied the copy, and restored originals in its place.
        Ok(Contents::Foreign)
    }
}

fn refuse_foreign_rows(checks: &mut Checks<'_>, table: &TableName) {
    let job = shell_word(&checks.job.name);
    checks.refuse(
        format!("{table} holds rows that no copy wrote, and a copy would destroy them"),
        format!(
            "check that `keyspace` and `source` are not swapped; \
             if those rows may go, run `cassmaskctl job run {job} --overwrite` once"
        ),
    );
}

fn is_of_a_copy(
    checks: &Checks<'_>,
    receipt: &Receipt,
    table: &TableSchema,
) -> Result<bool, Failure> {
    if receipt.has_guessed_expiries()
        && let Some(state) = receipt.table
    {
        return Ok(receipt.is_copy && state.id == table.id);
    }

    // A receipt of version 1 does not say what kind of run wrote it, but the job's history does.
    let records = checks.handle.state.runs_of(&checks.job.name)?;
    Ok(records.iter().any(|record| {
        record.run.source.is_some() && record.run.started_at.as_microsecond() == receipt.written
    }))
}
