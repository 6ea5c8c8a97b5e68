//! A job that masks tables where they are.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_core::{
    cql::TableName,
    plan::{Action, TablePlan},
    secret::Secret,
};
use cassmask_schemas::{
    Finding,
    run::{Outcome, Step},
};

use super::{
    check::Checks,
    claim::Assignment,
    failure::{During, Failure},
    room,
    site::Site,
    wave::Wave,
};
use crate::{
    cassandra::figures::Figure,
    config::{JobConfig, file::Snapshots},
};

pub struct Checked {
    /// Every table of the job.
    pub plans: Vec<Arc<TablePlan>>,
    pub assignments: Vec<Assignment>,
}

/// `surveys` is off for `doctor`, which reads no rows.
pub async fn check(checks: &mut Checks<'_>, secret: &Secret, surveys: bool) -> Result<Checked, Failure> {
    let site = checks.site;
    let timer = site.journal.step(Step::Check, None);
    let mut keyspaces = BTreeMap::new();
    for keyspace in checks.job.rules.ruleset.keyspaces() {
        keyspaces.extend(checks.keyspace(site, &keyspace).await?.map(|schema| (keyspace, schema)));
    }
    let (plans, mut assignments) = (checks.plan(&keyspaces, secret), Vec::new());
    for plan in &plans {
        site.journal.table(&plan.schema.name, |table| {
            table.columns = plan.columns.clone();
            table.outcome = if plan.action == Action::Keep && table.outcome == Outcome::Untouched {
                Outcome::Kept
            } else {
                table.outcome
            };
        });
    }
    if !checks.cluster().await {
        return Ok(Checked { plans, assignments });
    }
    for keyspace in keyspaces
        .values()
        .filter(|it| plans.iter().any(|plan| plan.action != Action::Keep && plan.schema.name.keyspace == it.name))
    {
        checks.writable(keyspace).await?;
    }
    for plan in plans.iter().filter(|plan| plan.action != Action::Keep) {
        checks.readable(site, &plan.schema, plan, true).await?;
        let assignment = checks.assign(plan.clone(), Some(&plan.schema)).await?;
        checks.truncation(&assignment, &plan.schema, true);
        assignments.push(assignment);
    }
    if let Some(first) = assignments.iter().find(|it| it.plan.action == Action::Mask) {
        check_write_counts(checks, &first.plan.schema.name).await;
    }
    drop(timer);

    if surveys && checks.refusal().is_none() {
        assignments = checks.choose(assignments, secret).await?;
    }

    let masked = assignments.iter().filter(|it| it.plan.action == Action::Mask);
    let tables: Vec<_> = masked.map(|it| &it.plan.schema.name).collect();
    if !tables.is_empty() {
        let keeps_snapshots = checks.job.file.snapshots == Snapshots::Keep;
        checks.findings.extend(room::check_disks(site, &tables, keeps_snapshots).await);
    }
    Ok(Checked { plans, assignments })
}

async fn check_write_counts(checks: &mut Checks<'_>, table: &TableName) {
    let site = checks.site;
    // What else stands in the way of reading them, the other checks name.
    let Ok(counts) = site.write_counts(table).await else { return };

    if counts.0.len() < site.cluster.nodes().len() {
        let message = "not every node's write counts can be read, so a write during the last scan could be lost unseen";
        let hint = match site.cluster.config.direct {
            true => "configure `jmx` for the cluster".into(),
            false => site.cluster.grant("SELECT", Figure::Writes.view()),
        };
        checks.findings.push(Finding::warning(message).hint(hint));
    }
}

pub async fn run(
    site: &Site,
    job: &JobConfig,
    Checked { mut assignments, .. }: Checked,
    secret: &Secret,
) -> Result<(), Failure> {
    let erases_snapshots = job.file.snapshots == Snapshots::Erase && site.cluster.config.jmx.is_some();
    while let Some(keyspace) = assignments.first().map(|it| it.plan.schema.name.keyspace.clone()) {
        site.cluster.create_ledger(&keyspace, site.pace()).await.during("create the ledger in", &keyspace)?;
        let of_keyspace = assignments.extract_if(.., |it| it.plan.schema.name.keyspace == keyspace).collect();
        Wave::mask_all(site, of_keyspace, secret, erases_snapshots).await?;
    }
    Ok(())
}
