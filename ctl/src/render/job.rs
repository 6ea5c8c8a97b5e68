//! The texts of `job`.

use cassmask_model::text::{count, grouped};
use cassmask_schemas::job::{Freshness, Job, PlannedColumn, PlannedTable, Sample};

use super::{
    layout::{DASH, or_dash, paragraphs, table, time},
    run::treatments,
};

pub fn list(jobs: &[Job]) -> String {
    if jobs.is_empty() {
        return "No job is configured.".into();
    }
    let header = ["JOB", "KEYSPACE", "SCHEDULE", "LAST RUN", "NEXT RUN"];
    table(header, jobs.iter().map(job_row))
}

fn job_row(job: &Job) -> [String; 5] {
    let keyspace = match &job.output {
        Some(output) => format!("{} in {output}", job.keyspace),
        None => format!("{}/{}", job.cluster, job.keyspace),
    };
    let schedule = match (&job.schedule, &job.timezone) {
        (Some(schedule), Some(zone)) => format!("{schedule} {zone}"),
        _ => DASH.into(),
    };
    let last_run = job.last_run.as_ref().map(|run| {
        let when = time(run.finished_at.unwrap_or(run.started_at));
        format!("{}: {}, {when}", run.id, run.state)
    });
    let next_run = if job.paused {
        "paused".into()
    } else {
        or_dash(job.next_run.map(time))
    };

    [
        job.name.clone(),
        keyspace,
        schedule,
        or_dash(last_run),
        next_run,
    ]
}

pub fn paused(job: &Job) -> String {
    format!("Job {} is paused: its schedule does not fire.", job.name)
}

pub fn unpaused(job: &Job) -> String {
    match job.next_run {
        Some(next_run) => format!("Job {} fires next at {}.", job.name, time(next_run)),
        None => format!("Job {} is not paused, and has no schedule.", job.name),
    }
}

pub fn freshness(job: &str, freshness: &Freshness) -> String {
    if let Some(error) = freshness.findings.iter().find(|finding| finding.is_error()) {
        return format!("No: {}.", error.message);
    }
    let (Some(run), Some(finished_at)) = (&freshness.run, freshness.finished_at) else {
        return "No: no run has left every table masked.".into();
    };

    let when = time(finished_at);
    if let Some(output) = &freshness.output {
        return format!(
            "Yes: run {run} of {job} left a masked backup in {output} at {when}, \
             and it still has exactly its files."
        );
    }
    if freshness.sampled_rows == 0 {
        return format!(
            "Yes, but there are no rows to mask: run {run} of {job} ended at {when}, \
             and its tables are empty."
        );
    }
    let rows = count(freshness.sampled_rows, "row");
    format!(
        "Yes: run {run} of {job} left every table masked at {when}, \
         and a sample of {rows} shows no originals."
    )
}

pub fn plan(tables: &[PlannedTable]) -> String {
    paragraphs(tables.iter().map(planned_table))
}

fn planned_table(plan: &PlannedTable) -> String {
    let rows = count(plan.estimated_rows, "row");
    let mut heading = format!("{}: {}, about {rows}", plan.name, plan.action);
    if let Some(staying) = plan.estimated_rows_staying {
        heading += &format!(", of which {} will stay", grouped(staying));
    }
    if plan.estimated_staging_bytes > 0 {
        let staging = grouped(plan.estimated_staging_bytes.div_ceil(1024));
        let peak = grouped(plan.estimated_peak_bytes.div_ceil(1024));
        heading += &format!(", {staging} KiB of staging, {peak} KiB of a node's disk at the peak");
    }

    let header = ["COLUMN", "TYPE", "TREATMENT", "SAMPLES"];
    let columns = table(header, plan.columns.iter().flat_map(column_rows));
    format!("{heading}\n{columns}")
}

/// The samples stand in the column's own row, which is the first.
fn column_rows(planned: &PlannedColumn) -> Vec<[String; 4]> {
    let samples: Vec<_> = planned.samples.iter().map(sample).collect();
    let mut samples = Some(samples.join(" | "));

    let mut rows = Vec::new();
    for [path, cql_type, treatment] in treatments(&planned.column) {
        rows.push([
            path,
            cql_type,
            treatment,
            samples.take().unwrap_or_default(),
        ]);
    }
    rows
}

fn sample(sample: &Sample) -> String {
    match &sample.original {
        Some(original) => format!("{original} -> {}", sample.masked),
        None => sample.masked.clone(),
    }
}
