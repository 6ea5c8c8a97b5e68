//! Scans one table, and compares what it holds with its receipt.

use std::sync::Arc;

use cassmask_model::{
    Finding,
    cql::{TableName, TableSchema},
    secret::Secret,
};
use cassmask_rules::plan::TableAction;

use crate::{
    claims::claim::TableTask,
    cluster::{ClusterHandle, Scan, sample},
    evidence::{
        digest::Purpose,
        originals::{Originals, Recognizer, Signs},
        receipt::{Found, Freshness, Receipt},
    },
    failure::Failure,
    pipeline::Totals,
    preflight::checks::Checks,
    run::{log::Timer, report::Step},
};

/// The fingerprints that a receipt must have for its table to count as unchanged.
pub struct Expected<'a> {
    pub rules: &'a str,
    pub secret: &'a str,
}

pub struct Comparison {
    pub freshness: Freshness,
    /// Something shows that the table was restored.
    pub is_restored: bool,
}

impl Comparison {
    fn without_sign_of_restore(freshness: Freshness) -> Self {
        Self {
            freshness,
            is_restored: false,
        }
    }
}

pub fn lost_all_rows(table: &TableName) -> Finding {
    let message = format!("{table} has lost all of its rows since it was masked");
    let hint = "if they were not meant to expire or be deleted, check the last restore";
    Finding::warning(message).hint(hint)
}

pub async fn compare_with_receipt(
    checks: &mut Checks<'_>,
    task: &TableTask,
    expected: Expected<'_>,
    secret: &Secret,
) -> Result<Comparison, Failure> {
    let Some(receipt) = &task.earlier else {
        return Ok(Comparison::without_sign_of_restore(Freshness::Fresh));
    };
    let handle = checks.handle;
    let schema = &task.plan.schema;
    let timer = handle.log.step(Step::Check, Some(&schema.name));

    if task.plan.action == TableAction::Empty {
        let freshness = freshness_of_emptied_table(handle, task, receipt, expected.rules).await?;
        return Ok(Comparison::without_sign_of_restore(freshness));
    }

    let found = scan_table(handle, task, schema, receipt, secret, &timer).await?;
    handle
        .log
        .table(&schema.name, |table| table.rows = found.rows);
    if found.rows == 0 && receipt.had_rows() {
        checks.add(lost_all_rows(&schema.name));
    }

    let freshness = receipt.decide(&found, expected.rules, expected.secret);
    if matches!(freshness, Freshness::Unchanged | Freshness::Indifferent) {
        complete_old_receipt(handle, receipt, schema, &found.signs).await?;
    }

    // Only a restore of the whole keyspace takes the ledger with it.
    let has_lost_ledger = task.entry.receipt.is_none();
    let is_restored = match freshness {
        Freshness::Fresh => found.signs.show_originals(),
        Freshness::Doubtful { .. } => has_lost_ledger,
        Freshness::Unchanged | Freshness::Indifferent | Freshness::Changed(_) => false,
    };
    Ok(Comparison {
        freshness,
        is_restored,
    })
}

/// A table with a `truncate_table` task needs no work while it is still empty.
async fn freshness_of_emptied_table(
    handle: &ClusterHandle,
    task: &TableTask,
    receipt: &Receipt,
    rules: &str,
) -> Result<Freshness, Failure> {
    let schema = &task.plan.schema;
    let has_rows = sample::has_rows(handle, schema, &task.denied).await?;
    if has_rows || receipt.rules != rules || receipt.incomplete {
        return Ok(Freshness::Fresh);
    }

    complete_old_receipt(handle, receipt, schema, &Signs::default()).await?;
    Ok(Freshness::Indifferent)
}

/// Reads every row from every replica.
async fn scan_table(
    handle: &ClusterHandle,
    task: &TableTask,
    schema: &Arc<TableSchema>,
    receipt: &Receipt,
    secret: &Secret,
    timer: &Timer<'_>,
) -> Result<Found, Failure> {
    let source = handle
        .table(schema, Scan::of_every_replica(&task.denied))
        .await?;
    let pass = handle
        .reading(schema, source, receipt.salt, Purpose::Written)
        .guess_expiries(receipt.has_guessed_expiries())
        .find_evidence(handle.examiner(receipt, schema))
        .find_originals(Some(Recognizer::new(secret, receipt, schema)));

    let Totals {
        digest,
        survey,
        signs,
        rows,
        ..
    } = handle.run(pass, timer).await?.totals;
    Ok(Found {
        digest,
        survey,
        signs,
        rows,
    })
}

/// Adds what `job check` needs to a receipt of version 1, whose table is still as its run left it.
async fn complete_old_receipt(
    handle: &ClusterHandle,
    receipt: &Receipt,
    schema: &TableSchema,
    signs: &Signs,
) -> Result<(), Failure> {
    if receipt.originals.is_some() {
        return Ok(());
    }

    let completed = Receipt {
        originals: Some(Originals::of_masked_table(signs, schema)),
        table: Some(handle.table_state(schema).await?),
        ..receipt.clone()
    };
    let cluster = &handle.cluster.config.name;
    let state = &handle.state;
    state.save_receipt(cluster, &schema.name, &completed)?;
    Ok(())
}
