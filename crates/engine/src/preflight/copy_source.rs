//! Checks that every row of a copy's source can be read.

use std::sync::Arc;

use cassmask_cassandra::cql::{figures::Figure, ledger::name as ledger_name};
use cassmask_model::{
    Finding,
    cql::{KeyspaceSchema, TableName, TableSchema},
};
use cassmask_rules::plan::{TableAction, TablePlan};

use super::{access, checks::Checks, origins::Origins, truncation::describe_denied};
use crate::{
    claims::{ledger, manifest::Manifest},
    cluster::ClusterHandle,
    failure::{During, Failure},
    job::OnDenylisted,
};

pub async fn check_keyspace(
    checks: &mut Checks<'_>,
    source: &ClusterHandle,
    keyspace: &KeyspaceSchema,
    origins: &mut Origins,
) -> Result<(), Failure> {
    // The tables of a keyspace have the same replicas, so one table stands for all.
    let Some(table) = keyspace.user_tables().next() else {
        // The first copy into a keyspace creates its tables only once they are staged.
        return check_ledger(checks, source, keyspace, origins).await;
    };

    let answers = source.cluster.node_versions().await;
    let are_all_up = answers.iter().all(|(_, answer)| answer.is_ok());
    let answer = if are_all_up && !source.cluster.config.direct {
        source.cluster.try_select(table, false).await
    } else {
        source.cluster.try_each_replica_set(table).await
    };
    if !access::check_probe(checks, source, answer, "SELECT", &keyspace.name) {
        return Ok(());
    }

    check_ledger(checks, source, keyspace, origins).await?;

    if source.page_rows.is_none()
        && source.largest_partition(&table.name).await.is_none()
        && are_all_up
    {
        let message = "the source does not show the sizes of its partitions, \
            so it is read slowly, in small pages";
        let view = Figure::LargestPartition.view();
        let grant = source.cluster.grant("SELECT", view);
        checks.add_once(Finding::warning(message).hint(grant));
    }
    Ok(())
}

/// Refuses the tables that a job of ours has left incomplete, and notes the others' generations.
async fn check_ledger(
    checks: &mut Checks<'_>,
    source: &ClusterHandle,
    keyspace: &KeyspaceSchema,
    origins: &mut Origins,
) -> Result<(), Failure> {
    let entries = ledger::read(&source.cluster, &keyspace.name, source.retry())
        .await
        .during("read the claims in", &keyspace.name)?;

    for (table, entry) in entries {
        let name = TableName::new(&keyspace.name, &table);
        let is_being_copied = entry.manifest.as_ref().is_some_and(|held| held.copies);
        let counts = is_being_copied || keyspace.tables.contains_key(&table);
        if counts && entry.shows_incomplete_table() {
            refuse_incomplete(checks, &name, entry.manifest.as_ref());
        } else if let Some(receipt) = entry.receipt {
            origins.generations.insert(name, receipt.generation);
        }
    }
    Ok(())
}

fn refuse_incomplete(checks: &mut Checks<'_>, name: &TableName, manifest: Option<&Manifest>) {
    if let Some(Manifest { run, job, .. }) = manifest {
        checks.refuse_for_now(
            format!("the source's table {name} is being written by run {run} of job {job}"),
            "let that run finish first",
        );
        return;
    }

    let ledger = ledger_name(&name.keyspace);
    let table = &name.table;
    checks.refuse(
        format!("the source's table {name} was left incomplete by the last job that wrote it"),
        format!(
            "run that job again; or, if the table has been restored since: \
             DELETE FROM {ledger} WHERE table_name = '{table}';"
        ),
    );
}

pub async fn check_table(
    checks: &mut Checks<'_>,
    source: &ClusterHandle,
    origin: &Arc<TableSchema>,
    plan: &TablePlan,
) -> Result<(), Failure> {
    access::check_readable(checks, source, origin, plan, false).await?;

    if plan.action != TableAction::Empty {
        let denied = source.denied_tokens(origin).await?;
        if let Some(finding) = denied_in_source(&origin.name, &denied, checks.job.on_denylisted) {
            checks.add(finding);
        }
    }
    Ok(())
}

/// What to say about a source table's denylisted partitions, if it has any.
pub fn denied_in_source(
    table: &TableName,
    tokens: &[i64],
    policy: OnDenylisted,
) -> Option<Finding> {
    if tokens.is_empty() {
        return None;
    }
    let partitions = describe_denied(tokens);

    let finding = match policy {
        OnDenylisted::Drop => Finding::warning(format!("{table} is copied without {partitions}")),
        OnDenylisted::Refuse => {
            let message = format!("{table} has {partitions}, which cannot be read");
            let hint =
                "lift the block, or accept a copy without those rows with `on_denylisted: drop`";
            Finding::error(message).hint(hint)
        }
    };
    Some(finding)
}
