//! `job plan` and `doctor`: a job's checks, without its run.

use std::sync::Arc;

use cassmask_model::{Error, Finding, cql::TableName, secret::Secret};
use cassmask_rules::{
    discover,
    plan::{TableAction, TablePlan},
};
use tokio::task::block_in_place;

use super::{
    sampling::TableSample,
    table_plan::{PlannedTable, describe},
};
use crate::{
    cluster::{ClusterHandle, room},
    environment::Environment,
    failure::Failure,
    identities::{self, Reading},
    job::Job,
    preflight::{checks::Checks, clusters::Clusters, origins::Origins},
    run::log::RunLog,
};

/// What a run would do.
pub struct JobPlan {
    pub findings: Vec<Finding>,
    pub tables: Vec<PlannedTable>,
}

#[derive(Clone, Copy)]
pub struct PlanOptions {
    /// Whether to scan the tables that have a receipt. A scan says nothing while a run is at work.
    pub scans_tables: bool,
    pub shows_originals: bool,
}

/// Makes a job's checks, without scanning its tables.
pub async fn examine(environment: &Environment, job: &Job) -> Result<Vec<Finding>, Error> {
    let clusters = connect(environment, job).await?;

    let mut checks = Checks::new(&clusters.target, job);
    let secret = Secret::placeholder();
    clusters.check(&mut checks, &secret, false).await?;
    Ok(checks.findings)
}

/// Makes a job's checks, and masks a sample of each table.
pub async fn plan(
    environment: &Environment,
    job: &Job,
    options: PlanOptions,
) -> Result<JobPlan, Error> {
    let clusters = connect(environment, job).await?;
    let secret = environment.secret.clone()?;

    let mut checks = Checks::new(&clusters.target, job);
    let (checked, origins) = clusters
        .check(&mut checks, &secret, options.scans_tables)
        .await?;
    let mut findings = checks.findings;

    let sources = clusters.sources(origins.as_ref());
    let reading = sources.reading();
    let is_resolved = resolve_identities(job, &checked.plans, &reading, &mut findings).await;
    let shows_subset = is_resolved && job.rules.ruleset.identities.subset.is_some();

    let mut samples = Vec::new();
    let mut tables = Vec::new();
    for plan in &checked.plans {
        let sampled = sample_table(&clusters, origins.as_ref(), plan, &mut findings).await;
        let mut table =
            block_in_place(|| describe(plan, &sampled, options.shows_originals, &mut findings));

        if origins.is_none() && plan.action == TableAction::Mask {
            let staging_bytes = table.estimated_staging_bytes;
            table.estimated_peak_bytes =
                peak_bytes(&clusters.target, &plan.schema.name, staging_bytes).await;
        }

        if shows_subset && let Err(failure) = count_staying(plan, &reading, &mut table).await {
            findings.push(failure.error.into_finding());
        }

        tables.push(table);
        samples.push(sampled.sample);
    }

    let plans: Vec<&TablePlan> = checked.plans.iter().map(Arc::as_ref).collect();
    // A ruleset that could not be read seems to keep everything.
    if !job.rules.ruleset.is_partial {
        findings.extend(block_in_place(|| discover::review(&plans, &samples)));
    }
    Ok(JobPlan { findings, tables })
}

async fn connect(environment: &Environment, job: &Job) -> Result<Clusters, Failure> {
    let log = Arc::new(RunLog::detached());
    let target = ClusterHandle::open(environment, &job.cluster, &log, Some(job)).await?;
    Clusters::with_source(target, environment, job).await
}

/// Reads the home tables as a run would. Returns whether that was done.
async fn resolve_identities(
    job: &Job,
    plans: &[Arc<TablePlan>],
    reading: &Reading<'_>,
    findings: &mut Vec<Finding>,
) -> bool {
    let is_subset_in_place = job.source.is_none() && job.rules.ruleset.identities.subset.is_some();
    if is_subset_in_place || !job.rules.is_sound() {
        return false;
    }

    match identities::resolve(plans, reading).await {
        Ok(warnings) => {
            findings.extend(warnings);
            true
        }
        Err(failure) => {
            findings.push(failure.error.into_finding());
            false
        }
    }
}

/// Fills in how many of the table's rows stay. Both numbers become exact if the table is small.
async fn count_staying(
    plan: &Arc<TablePlan>,
    reading: &Reading<'_>,
    table: &mut PlannedTable,
) -> Result<(), Failure> {
    if plan.action == TableAction::Empty {
        table.estimated_rows_staying = Some(0);
        return Ok(());
    }
    if !plan.identities.is_cut() && !plan.may_drop_rows() {
        table.estimated_rows_staying = Some(table.estimated_rows);
        return Ok(());
    }

    let count = identities::count_staying(plan, reading).await?;
    if count.is_whole_table || count.read > table.estimated_rows {
        table.estimated_rows = count.read;
    }
    let share = count.staying as f64 / count.read.max(1) as f64;
    table.estimated_rows_staying = Some((share * table.estimated_rows as f64).round() as u64);
    Ok(())
}

/// Samples the table that a run would read. If that fails, the failure becomes a finding.
async fn sample_table(
    clusters: &Clusters,
    origins: Option<&Origins>,
    plan: &TablePlan,
    findings: &mut Vec<Finding>,
) -> TableSample {
    let origin = origins.and_then(|origins| origins.tables.get(&plan.schema.name));
    let (handle, schema) = match (&clusters.source, origin) {
        (Some(source), Some(origin)) => (source, origin),
        _ => (&clusters.target, &plan.schema),
    };

    match TableSample::read(handle, schema).await {
        Ok(sampled) => sampled,
        Err(failure) => {
            findings.push(failure.error.into_finding());
            TableSample::empty(schema)
        }
    }
}

/// How much of the fullest node's disk a run in place takes.
async fn peak_bytes(handle: &ClusterHandle, table: &TableName, staging_bytes: u64) -> u64 {
    let mut size = 0;
    for node in handle.cluster.nodes() {
        size = size.max(room::table_bytes(handle, &node, table).await);
    }

    // Where the nodes do not say, the size of staging stands for that of the table.
    if size == 0 {
        size = staging_bytes;
    }
    room::PEAK_TIMES_SIZE * size
}
