//! What a run in place needs of its cluster.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_cassandra::cql::figures::Figure;
use cassmask_model::{Finding, cql::TableName, secret::Secret};
use cassmask_rules::plan::{TableAction, TablePlan};

use crate::{
    claims::claim::TableTask,
    cluster::room,
    failure::Failure,
    job::Snapshots,
    preflight::checks::Checks,
    run::report::{Outcome, Step},
};

pub struct Checked {
    /// Every table of the job.
    pub plans: Vec<Arc<TablePlan>>,
    pub tasks: Vec<TableTask>,
}

/// `surveys` is off for `doctor`, which reads no rows.
pub async fn check(
    checks: &mut Checks<'_>,
    secret: &Secret,
    surveys: bool,
) -> Result<Checked, Failure> {
    let handle = checks.handle;
    let timer = handle.log.step(Step::Check, None);
    let mut keyspaces = BTreeMap::new();
    for keyspace in checks.job.rules.ruleset.keyspaces() {
        keyspaces.extend(
            checks
                .keyspace(handle, &keyspace)
                .await?
                .map(|schema| (keyspace, schema)),
        );
    }
    let (plans, mut tasks) = (checks.plan(&keyspaces, secret), Vec::new());
    for plan in &plans {
        handle.log.table(&plan.schema.name, |table| {
            table.columns = plan.columns.iter().map(Into::into).collect();
            table.outcome =
                if plan.action == TableAction::Keep && table.outcome == Outcome::Untouched {
                    Outcome::Kept
                } else {
                    table.outcome
                };
        });
    }
    if !checks.cluster().await {
        return Ok(Checked { plans, tasks });
    }
    for keyspace in keyspaces.values().filter(|it| {
        plans
            .iter()
            .any(|plan| plan.action != TableAction::Keep && plan.schema.name.keyspace == it.name)
    }) {
        checks.writable(keyspace).await?;
    }
    for plan in plans.iter().filter(|plan| plan.action != TableAction::Keep) {
        checks.readable(handle, &plan.schema, plan, true).await?;
        let task = checks.assign(plan.clone(), Some(&plan.schema)).await?;
        checks.truncation(&task, &plan.schema, true);
        tasks.push(task);
    }
    if let Some(first) = tasks.iter().find(|it| it.plan.action == TableAction::Mask) {
        check_write_counts(checks, &first.plan.schema.name).await;
    }
    drop(timer);

    if surveys && checks.refusal().is_none() {
        tasks = checks.choose(tasks, secret).await?;
    }

    let masked = tasks
        .iter()
        .filter(|it| it.plan.action == TableAction::Mask);
    let tables: Vec<_> = masked.map(|it| &it.plan.schema.name).collect();
    if !tables.is_empty() {
        let keeps_snapshots = checks.job.snapshots == Snapshots::Keep;
        checks
            .findings
            .extend(room::check_disks(handle, &tables, keeps_snapshots).await);
    }
    Ok(Checked { plans, tasks })
}

async fn check_write_counts(checks: &mut Checks<'_>, table: &TableName) {
    let handle = checks.handle;
    // What else stands in the way of reading them, the other checks name.
    let Ok(counts) = handle.write_counts(table).await else {
        return;
    };

    if counts.0.len() < handle.cluster.nodes().len() {
        let message = "not every node's write counts can be read, so a write during the last scan could be lost unseen";
        let hint = match handle.cluster.config.direct {
            true => "configure `jmx` for the cluster".into(),
            false => handle.cluster.grant("SELECT", Figure::Writes.view()),
        };
        checks.findings.push(Finding::warning(message).hint(hint));
    }
}
