//! Reads a job's keyspaces, and checks its rules against them.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_model::{
    Finding,
    cql::{KeyspaceSchema, name},
    secret::Secret,
    suggest,
};
use cassmask_rules::plan::{Plan, TableAction, TablePlan};
use tokio::task::block_in_place;

use super::checks::Checks;
use crate::{
    cluster::ClusterHandle,
    failure::{During, Failure},
    job::{Rules, Unlisted},
};

/// What a job reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Cluster,
    Backup,
}

/// The keyspace's schema. If the keyspace does not exist, the checks get an error.
pub async fn require_keyspace(
    checks: &mut Checks<'_>,
    handle: &ClusterHandle,
    keyspace: &str,
) -> Result<Option<KeyspaceSchema>, Failure> {
    let schema = read_keyspace(handle, keyspace).await?;
    if schema.is_none() {
        checks.add(missing_keyspace(handle, keyspace).await);
    }
    Ok(schema)
}

pub async fn read_keyspace(
    handle: &ClusterHandle,
    keyspace: &str,
) -> Result<Option<KeyspaceSchema>, Failure> {
    handle
        .retry()
        .run("the schema", |_| handle.cluster.keyspace(keyspace))
        .await
        .during("read the schema of", keyspace)
}

pub async fn missing_keyspace(handle: &ClusterHandle, keyspace: &str) -> Finding {
    let known = handle.cluster.keyspace_names().await.unwrap_or_default();
    let suggestion = suggest::name_hint(keyspace, known.iter().map(String::as_str));

    let message = format!(
        "keyspace {} does not exist in cluster {}",
        name::show(keyspace),
        handle.cluster.config.name
    );
    Finding::error(message).hint(format!("create it, or correct its name; {suggestion}"))
}

/// Binds the job's rules to these keyspaces, and gives a plan for each of their tables.
pub fn plan_tables(
    checks: &mut Checks<'_>,
    keyspaces: &BTreeMap<String, KeyspaceSchema>,
    secret: &Secret,
) -> Vec<Arc<TablePlan>> {
    let job = checks.job;
    let now_millis = checks.handle.log.write_time() / 1000;
    let route = match job.backup() {
        Some(_) => Route::Backup,
        None => Route::Cluster,
    };
    let plan = block_in_place(|| {
        bind(
            &job.rules,
            job.unlisted,
            route,
            keyspaces,
            secret,
            now_millis,
        )
    });

    checks.findings.extend(plan.findings);
    plan.tables
}

/// The plan, with every finding that follows from the rules and the schema alone.
pub fn bind(
    rules: &Rules,
    unlisted: Unlisted,
    route: Route,
    keyspaces: &BTreeMap<String, KeyspaceSchema>,
    secret: &Secret,
    now_millis: i64,
) -> Plan {
    let mut files = |name: &str| rules.file(name);
    let mut plan = Plan::new(&rules.ruleset, keyspaces, secret, now_millis, &mut files);
    if route == Route::Cluster {
        plan.findings.extend(plan.counter_tables());
    }

    if unlisted == Unlisted::Refuse
        && let Some(finding) = plan.unlisted(&rules.ruleset)
    {
        plan.findings.push(finding);
    }

    let keeps_all = plan
        .tables
        .iter()
        .all(|table| table.action == TableAction::Keep);
    if rules.is_sound() && keeps_all {
        let warning = Finding::warning("no rule masks any table")
            .hint("`cassmaskctl discover` proposes rules for a keyspace");
        plan.findings.push(warning);
    }
    plan
}
