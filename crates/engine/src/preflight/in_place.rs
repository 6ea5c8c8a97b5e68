//! The checks of a run in place, in their order.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_cassandra::cql::figures::Figure;
use cassmask_model::{
    cql::{KeyspaceSchema, TableName},
    secret::Secret,
};
use cassmask_rules::plan::{TableAction, TablePlan};

use super::{access, checks::Checks, freshness, nodes, schema, truncation};
use crate::{
    claims::claim::TableTask,
    cluster::{ClusterHandle, room},
    failure::Failure,
    job::Snapshots,
    run::report::{Outcome, Step},
};

/// The work that the checks have found for a run.
pub struct Checked {
    /// Every table of the job.
    pub plans: Vec<Arc<TablePlan>>,
    /// The tables that the run has to write.
    pub tasks: Vec<TableTask>,
}

/// `scans_tables` is off for `doctor`, which reads no rows.
pub async fn check(
    checks: &mut Checks<'_>,
    secret: &Secret,
    scans_tables: bool,
) -> Result<Checked, Failure> {
    let timer = checks.handle.log.step(Step::Check, None);

    refuse_subset(checks);
    let keyspaces = read_keyspaces(checks).await?;
    let plans = schema::plan_tables(checks, &keyspaces, secret);
    for plan in &plans {
        report_plan(checks.handle, plan);
    }

    if !nodes::check_target(checks).await {
        let tasks = Vec::new();
        return Ok(Checked { plans, tasks });
    }

    for keyspace in keyspaces.values() {
        if is_written(keyspace, &plans) {
            access::check_writable(checks, keyspace).await?;
        }
    }
    let mut tasks = Vec::new();
    for plan in &plans {
        if plan.action == TableAction::Keep {
            access::check_searchable(checks, &plan.schema).await;
        } else {
            tasks.push(check_table(checks, plan).await?);
        }
    }
    if let Some(table) = tables_to_mask(&tasks).first() {
        check_write_counts(checks, table).await;
    }

    // Each scan times itself.
    drop(timer);
    if scans_tables && checks.refusal().is_none() {
        tasks = freshness::choose_tables(checks, tasks, secret).await?;
    }

    check_disks(checks, &tables_to_mask(&tasks)).await;
    Ok(Checked { plans, tasks })
}

fn refuse_subset(checks: &mut Checks<'_>) {
    if let Some(subset) = &checks.job.rules.ruleset.identities.subset {
        let message = "a job that masks in place cannot take a subset, since rows would be lost";
        let hint = "give the job a `source` to copy from, or remove `subset`";
        checks.add(subset.node.error(message).hint(hint));
    }
}

async fn read_keyspaces(
    checks: &mut Checks<'_>,
) -> Result<BTreeMap<String, KeyspaceSchema>, Failure> {
    let handle = checks.handle;

    let mut keyspaces = BTreeMap::new();
    for name in checks.job.rules.ruleset.keyspaces() {
        if let Some(keyspace) = schema::require_keyspace(checks, handle, &name).await? {
            keyspaces.insert(name, keyspace);
        }
    }
    Ok(keyspaces)
}

fn report_plan(handle: &ClusterHandle, plan: &TablePlan) {
    handle.log.report_columns(plan);

    handle.log.table(&plan.schema.name, |table| {
        if plan.action == TableAction::Keep && table.outcome == Outcome::Untouched {
            table.outcome = Outcome::Kept;
        }
    });
}

fn is_written(keyspace: &KeyspaceSchema, plans: &[Arc<TablePlan>]) -> bool {
    plans
        .iter()
        .any(|plan| plan.action != TableAction::Keep && plan.schema.name.keyspace == keyspace.name)
}

async fn check_table(checks: &mut Checks<'_>, plan: &Arc<TablePlan>) -> Result<TableTask, Failure> {
    let handle = checks.handle;
    let schema = &plan.schema;

    access::check_readable(checks, handle, schema, plan, true).await?;
    let task = access::prepare_task(checks, plan.clone(), Some(schema)).await?;

    truncation::check_denied_partitions(checks, &schema.name, &task.denied);
    truncation::check_snapshot(checks, schema);
    Ok(task)
}

fn tables_to_mask(tasks: &[TableTask]) -> Vec<&TableName> {
    tasks
        .iter()
        .filter(|task| task.plan.action == TableAction::Mask)
        .map(|task| &task.plan.schema.name)
        .collect()
}

async fn check_write_counts(checks: &mut Checks<'_>, table: &TableName) {
    let handle = checks.handle;
    // If the counts cannot be read at all, another check names the cause.
    let Ok(counts) = handle.write_counts(table).await else {
        return;
    };
    if counts.0.len() >= handle.cluster.nodes().len() {
        return;
    }

    let message = "not every node's write counts can be read, \
        so a write during the last scan could be lost unseen";
    let hint = if handle.cluster.config.direct {
        "configure `jmx` for the cluster".into()
    } else {
        handle.cluster.grant("SELECT", Figure::Writes.view())
    };
    checks.warn(message, hint);
}

async fn check_disks(checks: &mut Checks<'_>, tables: &[&TableName]) {
    if tables.is_empty() {
        return;
    }

    let keeps_snapshots = checks.job.snapshots == Snapshots::Keep;
    let refusals = room::check_disks(checks.handle, tables, keeps_snapshots).await;
    checks.findings.extend(refusals);
}
