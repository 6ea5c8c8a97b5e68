//! Checks the side effects of TRUNCATE: it destroys denylisted partitions, and writes a snapshot.

use cassmask_model::{
    Finding,
    cql::{TableName, TableSchema, name},
    text::{count, list},
};

use super::checks::Checks;
use crate::{
    claims::erase::clear_command,
    job::{OnDenylisted, Snapshots},
};

const MOST_TOKENS_SHOWN: usize = 20;

/// A denylisted partition cannot be read, so it cannot be written back.
pub fn check_denied_partitions(checks: &mut Checks<'_>, table: &TableName, tokens: &[i64]) {
    if tokens.is_empty() {
        return;
    }
    let partitions = describe_denied(tokens);

    match checks.job.on_denylisted {
        OnDenylisted::Drop => checks.add(Finding::warning(format!(
            "{table} loses {partitions}, as `on_denylisted: drop` allows"
        ))),
        OnDenylisted::Refuse => checks.refuse(
            format!(
                "{table} has {partitions}, which cannot be read, and which TRUNCATE would destroy"
            ),
            "lift the block with `cassmaskctl denylist remove`, \
             or accept the loss with `on_denylisted: drop`",
        ),
    }
}

pub fn describe_denied(tokens: &[i64]) -> String {
    let partitions = count(tokens.len(), "denylisted partition");
    let shown = list(tokens.iter().take(MOST_TOKENS_SHOWN));
    format!("{partitions} (token {shown})")
}

/// Checks what becomes of the snapshot of a table that may hold originals.
pub fn check_snapshot(checks: &mut Checks<'_>, schema: &TableSchema) {
    let handle = checks.handle;
    let keyspace = &schema.name.keyspace;

    if checks.job.snapshots == Snapshots::Keep {
        let message = format!(
            "TRUNCATE may leave snapshots of the earlier rows in keyspace {}, which are not erased",
            name::show(keyspace)
        );
        checks.add_once(Finding::warning(message).hint(clear_command(keyspace)));
    } else if handle.cluster.config.jmx.is_none() && handle.takes_snapshots(schema) {
        let message = "TRUNCATE may write a snapshot of the unmasked rows, \
            and without JMX it can be neither erased nor ruled out";
        let hint = "configure `jmx` for the cluster; \
            or turn auto_snapshot off and let the role read system_views.settings; \
            or set `snapshots: keep` and clear them yourself";
        checks.add_once(Finding::error(message).hint(hint));
    }
}
