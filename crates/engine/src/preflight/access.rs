//! Checks that our role can read and write the keyspaces and tables of a job.

use std::sync::Arc;

use cassmask_cassandra::cql::CqlError;
use cassmask_model::{
    Finding,
    cql::{KeyspaceSchema, TableSchema, name},
    text::list,
};
use cassmask_rules::plan::{self, TableAction, TablePlan};

use super::checks::Checks;
use crate::{
    claims::{
        claim::TableTask,
        ledger,
        manifest::{Manifest, Phase},
    },
    cluster::ClusterHandle,
    failure::{During, Failure},
};

/// Turns the server's refusal of a probe into an error. Returns whether the probe passed.
pub fn check_probe(
    checks: &mut Checks<'_>,
    handle: &ClusterHandle,
    answer: Result<(), CqlError>,
    permission: &str,
    keyspace: &str,
) -> bool {
    let resource = keyspace_resource(keyspace);

    match answer {
        Ok(()) | Err(CqlError::Denylisted(_)) => return true,
        Err(CqlError::Unauthorized(_)) => {
            let cluster = &handle.cluster.config.name;
            let message = format!("the role lacks {permission} on {resource} in cluster {cluster}");
            let grant = handle.cluster.grant(permission, &resource);
            checks.add_once(Finding::error(message).hint(grant));
        }
        Err(CqlError::Guardrail(name)) => {
            let message = format!("the guardrail {name} forbids what a run does in {resource}");
            let hint = "relax it while the job runs, or use a superuser";
            checks.add_once(Finding::error(message).hint(hint));
        }
        Err(error) => {
            let hint = "every replica must be up, \
                and the replication factor no higher than the number of nodes";
            let finding = Finding::error(format!("cannot use {resource}: {error}")).hint(hint);
            if error.is_transient() && !checks.findings.contains(&finding) {
                checks.add_transient(finding);
            } else {
                checks.add_once(finding);
            }
        }
    }
    false
}

/// The keyspace as GRANT names it.
fn keyspace_resource(keyspace: &str) -> String {
    format!("KEYSPACE {}", name::show(keyspace))
}

/// Checks what writing to this keyspace needs, and reads its ledger.
pub async fn check_writable(
    checks: &mut Checks<'_>,
    keyspace: &KeyspaceSchema,
) -> Result<(), Failure> {
    let handle = checks.handle;
    let name = &keyspace.name;

    let created = handle.cluster.try_create(name).await;
    check_probe(checks, handle, created, "CREATE", name);
    let dropped = handle.cluster.try_drop(name).await;
    check_probe(checks, handle, dropped, "DROP", name);

    if !keyspace.durable_writes && handle.cluster.config.jmx.is_none() {
        let message = format!(
            "keyspace {} has durable_writes off, so without JMX its rows cannot be put on disk",
            name::show(name)
        );
        let hint = "configure `jmx` for the cluster, or turn durable_writes on";
        checks.refuse(message, hint);
    }

    check_ledger(checks, name).await
}

async fn check_ledger(checks: &mut Checks<'_>, keyspace: &str) -> Result<(), Failure> {
    let handle = checks.handle;
    let entries = match ledger::read(&handle.cluster, keyspace, handle.retry()).await {
        Err(error @ (CqlError::Unauthorized(_) | CqlError::Guardrail(_))) => {
            check_probe(checks, handle, Err(error), "SELECT", keyspace);
            return Ok(());
        }
        answer => answer.during("read the claims in", keyspace)?,
    };

    for (table, entry) in &entries {
        if let Some(manifest) = &entry.manifest
            && manifest.phase > Phase::Claimed
        {
            report_unfinished_run(checks, keyspace, table, manifest);
        }
    }
    checks.ledgers.insert(keyspace.to_owned(), entries);
    Ok(())
}

fn report_unfinished_run(
    checks: &mut Checks<'_>,
    keyspace: &str,
    table: &str,
    manifest: &Manifest,
) {
    let Manifest { run, job, .. } = manifest;
    let message = format!("{keyspace}.{table} is in the middle of run {run} of job {job}");

    if manifest.owner == checks.handle.state.id() {
        let hint = format!("`cassmaskctl run show {run}` says how it stands");
        checks.warn(message, hint);
    } else {
        checks.refuse(
            message + ", on a daemon with another state_dir",
            "let that daemon finish; if it is gone for good, add --take-over",
        );
    }
}

/// Checks that the leak search may read a table that the run does not write.
pub async fn check_searchable(checks: &mut Checks<'_>, schema: &TableSchema) {
    let handle = checks.handle;
    let answer = handle.cluster.try_select(schema, true).await;
    check_probe(checks, handle, answer, "SELECT", &schema.name.keyspace);
}

/// Checks that the table's rows can be read in full, and as they are stored.
pub async fn check_readable(
    checks: &mut Checks<'_>,
    handle: &ClusterHandle,
    schema: &Arc<TableSchema>,
    plan: &TablePlan,
    needs_every_replica: bool,
) -> Result<(), Failure> {
    let answer = handle.cluster.try_select(schema, needs_every_replica).await;
    let may_select = check_probe(checks, handle, answer, "SELECT", &schema.name.keyspace);
    if !may_select || plan.action == TableAction::Empty {
        return Ok(());
    }

    check_server_masks(checks, handle, schema).await?;
    if plan::readable(schema).is_empty() {
        check_filters(checks, handle, schema, plan).await?;
    }
    if !handle.cluster.has_element_times() {
        warn_of_lost_element_times(checks, schema);
    }
    if schema.time_windowed {
        checks.add(time_windows_warning(plan));
    }
    Ok(())
}

async fn check_server_masks(
    checks: &mut Checks<'_>,
    handle: &ClusterHandle,
    schema: &TableSchema,
) -> Result<(), Failure> {
    if handle.is_masked_by_server(schema).await? {
        let message = format!(
            "{} has columns that the server masks, and the role lacks UNMASK: \
             the masked forms would replace the data",
            schema.name
        );
        let resource = keyspace_resource(&schema.name.keyspace);
        checks.refuse(message, handle.cluster.grant("UNMASK", &resource));
    }
    Ok(())
}

/// Has the server judge each `where` of the table.
async fn check_filters(
    checks: &mut Checks<'_>,
    handle: &ClusterHandle,
    schema: &Arc<TableSchema>,
    plan: &TablePlan,
) -> Result<(), Failure> {
    for filter in &plan.filters {
        match handle.try_filter(schema, &filter.cql).await {
            Ok(()) | Err(CqlError::Denylisted(_)) => {}
            Err(error) if error.is_transient() => {
                return Err(error).during("try the `where` on", &schema.name);
            }
            Err(error) => checks.add(
                Finding::error(format!("`where` cannot be used: {error}"))
                    .at(&filter.place)
                    .hint("it is a CQL condition, run with ALLOW FILTERING"),
            ),
        }
    }
    Ok(())
}

fn warn_of_lost_element_times(checks: &mut Checks<'_>, schema: &TableSchema) {
    let columns: Vec<_> = schema
        .columns
        .iter()
        .filter(|column| column.multi_cell)
        .map(|column| name::show(&column.name))
        .collect();
    if columns.is_empty() {
        return;
    }

    let message = format!(
        "Cassandra 4.1 does not show the write times of elements, so those of {} are lost in: {}",
        schema.name,
        list(columns)
    );
    let hint = "they get the TTL that the row's other cells share, or else the table's default";
    checks.warn(message, hint);
}

pub fn time_windows_warning(plan: &TablePlan) -> Finding {
    let message = format!(
        "{} uses TimeWindowCompactionStrategy, and its rows are written back in no order of time: \
         they will share files in the newest window, which stay until their last row expires",
        plan.schema.name
    );
    let hint = "leave room on disk for old rows to outstay their windows";
    Finding::warning(message).hint(hint)
}

/// Makes the task for a table, and checks that the table can be written to if it exists already.
pub async fn prepare_task(
    checks: &mut Checks<'_>,
    plan: Arc<TablePlan>,
    existing: Option<&Arc<TableSchema>>,
) -> Result<TableTask, Failure> {
    let handle = checks.handle;
    let table = &plan.schema.name;
    let (entry, earlier) = checks.entry_and_receipt(table)?;

    let mut denied = Vec::new();
    if let Some(schema) = existing {
        let now = handle.clock.micros();
        let answer = handle.cluster.try_modify(schema, now).await;
        check_probe(checks, handle, answer, "MODIFY", &table.keyspace);
        denied = handle.denied_tokens(schema).await?;
    }

    Ok(TableTask {
        plan,
        entry,
        denied,
        earlier,
        is_remasked: false,
        masked_since: None,
        search: None,
    })
}
