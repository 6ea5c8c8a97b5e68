//! What can be said about a job or a keyspace by reading alone.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_cassandra::cql::{
    figures::Figure,
    scan::{self, Level},
};
use cassmask_model::{
    Code, Error, Finding,
    cql::{TableName, TableSchema, Value},
    row::{Cell, Layout, Scanned, StaticSplitter},
    secret::Secret,
};
use cassmask_rules::{
    discover::{self, Discovery, Sample},
    plan::{self, Masker, Plan, TableAction, TablePlan},
    ruleset::Ruleset,
};

use super::checks::Checks;
use crate::{
    cluster::{ClusterHandle, room},
    environment::Environment,
    failure::{Cause, During, Failure},
    job::Job,
    run::log::RunLog,
};

use super::clusters::Clusters;
use crate::run::report::Column;

const RANGES: usize = 16;
const ROWS_PER_RANGE: usize = 40;
const SHOWN: usize = 3;

/// What a run would do.
pub struct JobPlan {
    pub findings: Vec<Finding>,
    pub tables: Vec<PlannedTable>,
}

pub struct PlannedTable {
    pub name: String,
    pub action: TableAction,
    pub estimated_rows: u64,
    pub estimated_staging_bytes: u64,
    pub estimated_peak_bytes: u64,
    pub columns: Vec<PlannedColumn>,
}

pub struct PlannedColumn {
    pub column: Column,
    pub samples: Vec<MaskedValue>,
}

pub struct MaskedValue {
    pub masked: String,
    /// Only if originals were asked for.
    pub original: Option<String>,
}

#[derive(Clone, Copy)]
pub struct PlanOptions {
    /// Whether tables that have a receipt are scanned. While a run is at work on them, that would say nothing.
    pub surveys: bool,
    pub shows_originals: bool,
}

/// Rows from all round the ring, and a guess at how many the table has.
async fn sample(
    handle: &ClusterHandle,
    schema: &Arc<TableSchema>,
) -> Result<(Sample, u64), Failure> {
    if !plan::readable(schema).is_empty() {
        return Ok((
            Sample {
                schema: schema.clone(),
                rows: Vec::new(),
            },
            0,
        ));
    }
    let settings = scan::Settings {
        step_rows: ROWS_PER_RANGE,
        ..handle.scan_settings(&[], Level::LocalQuorum)
    };
    let scanner = handle.scanner(schema, settings).await?;
    let layout = Layout::of(schema);

    let ranges = scanner.ranges(RANGES, &handle.denied_tokens(schema).await);
    let mut parts = Vec::new();
    for range in &ranges {
        parts.push(
            scanner
                .first_rows(*range, handle.retry())
                .await
                .during("read", &schema.name)?,
        );
    }

    let read = |(range, (rows, is_whole)): (
        &cassmask_model::token::Range,
        &(Vec<cassmask_model::row::Row>, bool),
    )| {
        let reached = rows
            .last()
            .filter(|_| !is_whole)
            .map(|last| cassmask_model::token::of(&layout.partition_key(&last.cells)));
        reached.unwrap_or(range.last).abs_diff(range.after) as f64
    };
    let share = ranges.iter().zip(&parts).map(read).sum::<f64>() / u64::MAX as f64;
    let rows: Vec<_> = parts.into_iter().flat_map(|(rows, _)| rows).collect();
    let estimate = (rows.len() as f64 / share.max(1e-12)).round() as u64;
    Ok((
        Sample {
            schema: schema.clone(),
            rows,
        },
        estimate,
    ))
}

fn describe(
    plan: &Arc<TablePlan>,
    sample: &Sample,
    rows: u64,
    shows_originals: bool,
    findings: &mut Vec<Finding>,
) -> PlannedTable {
    let mut columns: Vec<_> = plan
        .columns
        .iter()
        .map(|column| PlannedColumn {
            column: column.into(),
            samples: Vec::new(),
        })
        .collect();
    let layout = Layout::of(&plan.schema);
    let (mut splitter, mut masker, mut scanned) = (
        StaticSplitter::new(layout.clone()),
        Masker::new(plan.clone(), 0),
        Vec::new(),
    );
    // As if each `where` selected them: a row that one leaves out must not show here unmasked.
    sample.rows.iter().for_each(|row| {
        splitter.push(
            Scanned {
                row: row.clone(),
                selected: u64::MAX,
            },
            &mut scanned,
        )
    });
    splitter.finish(&mut scanned);
    let mut packer = crate::pipeline::block::Packer::default();
    for original in scanned.iter().filter(|_| plan.action == TableAction::Mask) {
        let masked = match masker.mask(original) {
            Ok(masked) => masked,
            Err(error) => {
                let token = cassmask_model::token::of(&layout.partition_key(&original.row.cells));
                let message = format!(
                    "in a sampled row of {} at token {token}, {error}",
                    plan.schema.name
                );
                findings.push(match plan.filters.is_empty() {
                    true => Finding::error(message).hint("a run would stop at this row"),
                    false => Finding::warning(message)
                        .hint("a run would stop at this row, if it is selected"),
                });
                break;
            }
        };
        let Some(masked) = masked else { continue };
        packer.push(&masked.row);
        for at in layout.key(&masked.row).chain(layout.own(&masked.row)) {
            let ty = &plan.schema.columns[at].ty;
            let text = |cell: &Cell| match cell
                .bytes(ty)
                .and_then(|bytes| Value::decode(ty, bytes.as_deref()))
            {
                Ok(value) if !value.is_null() => value.text().chars().take(200).collect(),
                _ => "null".to_owned(),
            };
            let (old, new) = (text(&original.row.cells[at]), text(&masked.row.cells[at]));
            if columns[at].column.masked && old != new && columns[at].samples.len() < SHOWN {
                columns[at].samples.push(MaskedValue {
                    masked: new,
                    original: shows_originals.then_some(old),
                });
            }
        }
    }
    let bytes = if packer.has_rows() {
        packer.size() as f64 / sample.rows.len() as f64 * rows as f64
    } else {
        0.0
    };
    PlannedTable {
        name: plan.schema.name.to_string(),
        action: plan.action,
        estimated_rows: rows,
        estimated_staging_bytes: bytes as u64,
        estimated_peak_bytes: 0,
        columns,
    }
}

/// What a run in place takes of the fullest node's disk. Where the nodes do not say, staging stands for the table's size.
async fn peak_bytes(handle: &ClusterHandle, table: &TableName, staging_bytes: u64) -> u64 {
    let mut size = 0;
    for node in handle.cluster.nodes() {
        size = size.max(
            handle
                .figure(&node, table, Figure::DiskBytes)
                .await
                .ok()
                .flatten()
                .unwrap_or(0),
        );
    }
    room::PEAK_TIMES_SIZE * if size == 0 { staging_bytes } else { size }
}

async fn connect(environment: &Environment, job: &Job) -> Result<Clusters, Failure> {
    let target = ClusterHandle::open(
        environment,
        &job.cluster,
        &Arc::new(RunLog::detached()),
        Some(job),
    )
    .await?;
    Clusters::with_source(target, environment, job).await
}

/// A job's checks, without reading its rows.
pub async fn examine(environment: &Environment, job: &Job) -> Result<Vec<Finding>, Error> {
    let clusters = connect(environment, job).await?;
    let mut checks = Checks::new(&clusters.target, job);
    clusters
        .check(&mut checks, &Secret::placeholder(), false)
        .await?;
    Ok(checks.findings)
}

pub async fn plan(
    environment: &Environment,
    job: &Job,
    options: PlanOptions,
) -> Result<JobPlan, Error> {
    let clusters = connect(environment, job).await?;
    let secret = environment.secret.clone()?;
    let mut checks = Checks::new(&clusters.target, job);
    let (checked, origins) = clusters
        .check(&mut checks, &secret, options.surveys)
        .await?;
    let (mut findings, mut samples, mut tables) = (checks.findings, Vec::new(), Vec::new());
    for plan in &checked.plans {
        let origin = origins
            .as_ref()
            .and_then(|origins| origins.tables.get(&plan.schema.name));
        let (handle, schema) = clusters
            .source
            .as_ref()
            .zip(origin)
            .unwrap_or((&clusters.target, &plan.schema));
        let (sample, rows) = match sample(handle, schema).await {
            Ok(sampled) => sampled,
            Err(failure) => {
                findings.push(failure.error.into_finding());
                (
                    Sample {
                        schema: schema.clone(),
                        rows: Vec::new(),
                    },
                    0,
                )
            }
        };
        let mut table = tokio::task::block_in_place(|| {
            describe(plan, &sample, rows, options.shows_originals, &mut findings)
        });
        if origins.is_some() {
            table.estimated_staging_bytes = 0;
        } else if plan.action == TableAction::Mask {
            table.estimated_peak_bytes = peak_bytes(
                &clusters.target,
                &schema.name,
                table.estimated_staging_bytes,
            )
            .await;
        }
        tables.push(table);
        samples.push(sample);
    }
    let plans: Vec<&TablePlan> = checked.plans.iter().map(|plan| &**plan).collect();
    findings.extend(tokio::task::block_in_place(|| {
        discover::review(&plans, &samples)
    }));
    Ok(JobPlan { findings, tables })
}

/// Proposes rules for what the ruleset in `text`, or else the job's, leaves undecided.
pub async fn discover(
    environment: &Environment,
    cluster: &str,
    keyspace: &str,
    text: Option<&str>,
    job: Option<&Job>,
) -> Result<Discovery, Error> {
    let handle =
        ClusterHandle::open(environment, cluster, &Arc::new(RunLog::detached()), None).await?;
    let schema = super::checks::keyspace(&handle, keyspace)
        .await?
        .map_err(|it| Error {
            hint: it.hint,
            ..Error::new(Code::Refused, it.message)
        })?;
    let (mut samples, mut findings) = (Vec::new(), Vec::new());
    for table in schema.user_tables() {
        samples.push(sample(&handle, table).await?.0);
    }
    // Text that came with the request has no folder, so it can name no file of ours.
    let mut files = |name: &str| {
        job.map_or(Err(std::io::ErrorKind::NotFound.into()), |job| {
            job.rules.file(name)
        })
    };
    let ruleset = match (text, job) {
        (Some(text), _) => Ruleset::parse("ruleset", text.as_bytes(), keyspace, &mut files),
        (None, Some(job)) => job.rules.ruleset.moved_to(keyspace),
        (None, None) => Ruleset::default(),
    };
    if let Some(refusal) = Failure::refusal(&ruleset.findings, Cause::Permanent) {
        return Err(refusal.into());
    }
    tokio::task::block_in_place(|| {
        let decided = Plan::new(
            &ruleset,
            &BTreeMap::from([(keyspace.to_owned(), schema)]),
            &Secret::placeholder(),
            0,
            &mut files,
        )
        .tables;
        let is_open = |table: &TableSchema, at: usize| {
            decided.iter().any(|it| {
                it.schema.name == table.name && it.unlisted.contains(&it.columns[at].name)
            })
        };
        let discovery = discover::propose(&samples, is_open);
        let undecided = discovery
            .columns
            .iter()
            .filter(|it| it.verdict == discover::Verdict::Doubtful)
            .count();
        findings.extend((undecided > 0).then(|| {
            Finding::warning(format!(
                "{} undecided; see the end of the ruleset",
                cassmask_model::text::count(undecided, "column")
            ))
        }));
        Ok(Discovery {
            findings,
            ..discovery
        })
    })
}
