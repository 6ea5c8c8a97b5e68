//! A job that masks tables where they are.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_core::{
    cql::name,
    plan::{Action, TablePlan},
    secret::Secret,
};
use cassmask_schemas::{
    run::{Outcome, Step},
    text::list,
};

use super::{
    check::Checks,
    claim::Assignment,
    erase,
    failure::{During, Failure},
    site::Site,
    wave::Wave,
};
use crate::config::{JobConfig, file::Snapshots};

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
    drop(timer);
    if surveys && checks.refusal().is_none() {
        assignments = checks.choose(assignments, &secret.fingerprint()).await?;
    }
    Ok(Checked { plans, assignments })
}

pub async fn run(
    site: &Site,
    job: &JobConfig,
    Checked { plans, mut assignments }: Checked,
    secret: &Secret,
) -> Result<(), Failure> {
    let erases_snapshots = job.file.snapshots == Snapshots::Erase && site.cluster.config.jmx.is_some();
    while let Some(keyspace) = assignments.first().map(|it| it.plan.schema.name.keyspace.clone()) {
        site.cluster.create_ledger(&keyspace, site.pace()).await.during("create the ledger in", &keyspace)?;
        let of_keyspace = assignments.extract_if(.., |it| it.plan.schema.name.keyspace == keyspace).collect();
        Wave::mask_all(site, of_keyspace, &secret.fingerprint(), erases_snapshots).await?;
    }
    for TablePlan { schema, action, .. } in plans.iter().map(|plan| &**plan) {
        if *action == Action::Keep && !schema.dropped.is_empty() {
            let columns = list(schema.dropped.iter().map(|(column, _)| name::show(column)));
            site.journal.may_remain(format!(
                "cells of the dropped columns {columns} in the files of {}, which was not rewritten",
                schema.name
            ));
        }
        if *action != Action::Keep && schema.cdc {
            site.journal
                .may_remain(format!("change data of {} in cdc_raw, until its consumer deletes it", schema.name));
        }
    }
    erase::name_the_rest(site).await;
    Ok(())
}
