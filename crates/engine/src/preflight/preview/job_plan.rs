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
    job::{BackupSettings, Job, Output},
    output,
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
    let secret = Secret::placeholder();
    if let (Some(settings), Some(output)) = (job.backup(), &job.output) {
        let mut findings = output::checks::check(job, settings, &secret, &RunLog::detached())
            .await?
            .findings;
        findings.extend(output::checks::overlap(settings, output));
        return Ok(findings);
    }

    let clusters = connect(environment, job).await?;
    let mut checks = Checks::new(&clusters.target, job);
    clusters.check(&mut checks, &secret, false).await?;
    Ok(checks.findings)
}

/// Makes a job's checks, and masks a sample of each table.
pub async fn plan(
    environment: &Environment,
    job: &Job,
    options: PlanOptions,
) -> Result<JobPlan, Error> {
    if let (Some(settings), Some(output)) = (job.backup(), &job.output) {
        return plan_output(environment, job, settings, output, options).await;
    }
    let clusters = connect(environment, job).await?;
    let secret = environment.secret.clone()?;

    let mut checks = Checks::new(&clusters.target, job);
    let (checked, origins) = clusters
        .check(&mut checks, &secret, options.scans_tables)
        .await?;
    let mut findings = checks.findings;

    let mut samples = Vec::new();
    for plan in &checked.plans {
        let sampled = sample_table(&clusters, origins.as_ref(), plan).await;
        samples.push(or_empty(sampled, plan, &mut findings));
    }
    let reading = clusters.reading(origins.as_ref());
    let mut job_plan =
        describe_all(job, &checked.plans, samples, &reading, findings, options).await;

    for (plan, table) in checked.plans.iter().zip(&mut job_plan.tables) {
        if origins.is_none() && plan.action == TableAction::Mask {
            let staging_bytes = table.estimated_staging_bytes;
            table.estimated_peak_bytes =
                peak_bytes(&clusters.target, &plan.schema.name, staging_bytes).await;
        }
    }
    Ok(job_plan)
}

/// For a job that masks a backup into files.
async fn plan_output(
    environment: &Environment,
    job: &Job,
    settings: &BackupSettings,
    output: &Output,
    options: PlanOptions,
) -> Result<JobPlan, Error> {
    let secret = environment.secret.clone()?;
    let log = Arc::new(RunLog::detached());

    let mut checked = output::checks::check(job, settings, &secret, &log).await?;
    checked.tables.cut(1).await?;
    let mut findings = checked.findings.clone();
    findings.extend(output::obstacle(job, settings, output, &secret, &checked).await?);

    let mut samples = Vec::new();
    for plan in &checked.plans {
        let sampled = TableSample::of_backup(&checked.tables, plan).await;
        samples.push(or_empty(sampled, plan, &mut findings));
    }
    let reading = checked
        .tables
        .reading(&log, environment.state.scratch_folder());
    let mut job_plan =
        describe_all(job, &checked.plans, samples, &reading, findings, options).await;

    for table in &mut job_plan.tables {
        table.estimated_staging_bytes = 0;
    }
    Ok(job_plan)
}

async fn describe_all(
    job: &Job,
    plans: &[Arc<TablePlan>],
    samples: Vec<TableSample>,
    reading: &Reading<'_>,
    mut findings: Vec<Finding>,
    options: PlanOptions,
) -> JobPlan {
    let is_resolved = resolve_identities(job, plans, reading, &mut findings).await;
    let shows_subset = is_resolved && job.rules.ruleset.identities.subset.is_some();

    let mut tables = Vec::new();
    for (plan, sampled) in plans.iter().zip(&samples) {
        let mut table =
            block_in_place(|| describe(plan, sampled, options.shows_originals, &mut findings));
        if shows_subset && let Err(failure) = count_staying(plan, reading, &mut table).await {
            findings.push(failure.error.into_finding());
        }
        tables.push(table);
    }

    // A ruleset that could not be read seems to keep everything.
    if !job.rules.ruleset.is_partial {
        let plans: Vec<&TablePlan> = plans.iter().map(Arc::as_ref).collect();
        let samples: Vec<_> = samples.into_iter().map(|sampled| sampled.sample).collect();
        findings.extend(block_in_place(|| discover::review(&plans, &samples)));
    }
    JobPlan { findings, tables }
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
        Ok(resolution) => {
            findings.extend(resolution.warnings);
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

/// Samples the table that a run would read.
async fn sample_table(
    clusters: &Clusters,
    origins: Option<&Origins>,
    plan: &TablePlan,
) -> Result<TableSample, Failure> {
    let origin = origins.and_then(|origins| origins.tables.get(&plan.schema.name));
    let backup = origins.and_then(|origins| origins.backup.as_ref());

    match (origin, backup, &clusters.source) {
        (Some(_), Some(backup), _) => TableSample::of_backup(backup, plan).await,
        (Some(origin), None, Some(source)) => TableSample::read(source, origin).await,
        _ => TableSample::read(&clusters.target, &plan.schema).await,
    }
}

/// A failure to sample becomes a finding.
fn or_empty(
    sampled: Result<TableSample, Failure>,
    plan: &TablePlan,
    findings: &mut Vec<Finding>,
) -> TableSample {
    sampled.unwrap_or_else(|failure| {
        findings.push(failure.error.into_finding());
        TableSample::empty(&plan.schema)
    })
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
