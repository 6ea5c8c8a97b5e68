//! What can be said about a job or a keyspace by reading alone.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_core::{
    cql::{TableName, TableSchema, Value, name},
    discover::{self, Sample},
    plan::{self, Action, Masker, Plan, TablePlan},
    row::{Cell, Layout, Scanned, StaticSplitter},
    ruleset::Ruleset,
    secret::Secret,
};
use cassmask_schemas::{
    Code, Error, Finding,
    job::{self, Discovery, JobPlan, PlannedColumn, PlannedTable},
};

use super::{
    Masking,
    attempt::Sites,
    check::Checks,
    failure::{Cause, During, Failure},
    journal::Journal,
    room,
    site::Site,
};
use crate::{
    cassandra::{
        figures::Figure,
        scan::{self, Level},
    },
    config::JobConfig,
};

const RANGES: usize = 16;
const ROWS_PER_RANGE: usize = 40;
const SHOWN: usize = 3;

/// Rows from all round the ring, and a guess at how many the table has.
async fn sample(site: &Site, schema: &Arc<TableSchema>) -> Result<(Sample, u64), Failure> {
    if !plan::readable(schema).is_empty() {
        return Ok((Sample { schema: schema.clone(), rows: Vec::new() }, 0));
    }
    let settings = scan::Settings { step_rows: ROWS_PER_RANGE, ..site.scan_settings(&[], Level::LocalQuorum) };
    let scanner = site.scanner(schema, settings).await?;
    let layout = Layout::of(schema);

    let ranges = scanner.ranges(RANGES, &site.denied_tokens(schema).await);
    let mut parts = Vec::new();
    for range in &ranges {
        parts.push(scanner.first_rows(*range, site.pace()).await.during("read", &schema.name)?);
    }

    let read = |(range, (rows, is_whole)): (&crate::cassandra::ring::Range, &(Vec<cassmask_core::row::Row>, bool))| {
        let reached = rows
            .last()
            .filter(|_| !is_whole)
            .map(|last| crate::cassandra::ring::token(&layout.partition_key(&last.cells)));
        reached.unwrap_or(range.last).abs_diff(range.after) as f64
    };
    let share = ranges.iter().zip(&parts).map(read).sum::<f64>() / u64::MAX as f64;
    let rows: Vec<_> = parts.into_iter().flat_map(|(rows, _)| rows).collect();
    let estimate = (rows.len() as f64 / share.max(1e-12)).round() as u64;
    Ok((Sample { schema: schema.clone(), rows }, estimate))
}

fn describe(
    plan: &Arc<TablePlan>,
    sample: &Sample,
    rows: u64,
    shows_originals: bool,
    findings: &mut Vec<Finding>,
) -> PlannedTable {
    let mut columns: Vec<_> =
        plan.columns.iter().map(|column| PlannedColumn { column: column.clone(), samples: Vec::new() }).collect();
    let layout = Layout::of(&plan.schema);
    let (mut splitter, mut masker, mut scanned) =
        (StaticSplitter::new(layout.clone()), Masker::new(plan.clone(), 0), Vec::new());
    // As if each `where` selected them: a row that one leaves out must not show here unmasked.
    sample.rows.iter().for_each(|row| splitter.push(Scanned { row: row.clone(), selected: u64::MAX }, &mut scanned));
    splitter.finish(&mut scanned);
    let mut packer = cassmask_core::block::Packer::default();
    for original in scanned.iter().filter(|_| plan.action == Action::Mask) {
        let masked = match masker.mask(original) {
            Ok(masked) => masked,
            Err(error) => {
                let token = crate::cassandra::ring::token(&layout.partition_key(&original.row.cells));
                let message = format!("in a sampled row of {} at token {token}, {error}", plan.schema.name);
                findings.push(match plan.filters.is_empty() {
                    true => Finding::error(message).hint("a run would stop at this row"),
                    false => Finding::warning(message).hint("a run would stop at this row, if it is selected"),
                });
                break;
            }
        };
        let Some(masked) = masked else { continue };
        packer.push(&masked.row);
        for at in layout.key(&masked.row).chain(layout.own(&masked.row)) {
            let ty = &plan.schema.columns[at].ty;
            let text = |cell: &Cell| match cell.bytes(ty).and_then(|bytes| Value::decode(ty, bytes.as_deref())) {
                Ok(value) if !value.is_null() => value.text().chars().take(200).collect(),
                _ => "null".to_owned(),
            };
            let (old, new) = (text(&original.row.cells[at]), text(&masked.row.cells[at]));
            if columns[at].column.masked && old != new && columns[at].samples.len() < SHOWN {
                columns[at].samples.push(job::Sample { masked: new, original: shows_originals.then_some(old) });
            }
        }
    }
    let action = match plan.action {
        Action::Mask => "mask",
        Action::Empty => "empty",
        Action::Keep => "keep",
    };
    let bytes = if packer.has_rows() { packer.size() as f64 / sample.rows.len() as f64 * rows as f64 } else { 0.0 };
    PlannedTable {
        name: plan.schema.name.to_string(),
        action: action.into(),
        estimated_rows: rows,
        estimated_staging_bytes: bytes as u64,
        estimated_peak_bytes: 0,
        columns,
    }
}

/// What a run in place takes of the fullest node's disk. Where the nodes do not say, staging stands for the table's size.
async fn peak_bytes(site: &Site, table: &TableName, staging_bytes: u64) -> u64 {
    let mut size = 0;
    for node in site.cluster.nodes() {
        size = size.max(site.figure(&node, table, Figure::DiskBytes).await.ok().flatten().unwrap_or(0));
    }
    room::PEAK_TIMES_SIZE * if size == 0 { staging_bytes } else { size }
}

impl Masking {
    async fn sites(&self, job: &JobConfig) -> Result<Sites, Failure> {
        let config = self.config.get();
        let target = Site::open(
            config.cluster(Some(&job.file.cluster))?,
            &Arc::new(Journal::detached()),
            &self.store,
            Some(job),
        )
        .await?;
        Sites::with_source(target, &config, job).await
    }

    /// A job's checks, without reading its rows.
    pub async fn examine(&self, job: &JobConfig) -> Result<Vec<Finding>, Error> {
        let sites = self.sites(job).await?;
        let mut checks = Checks::new(&sites.target, job);
        sites.check(&mut checks, &Secret::placeholder(), false).await?;
        Ok(checks.findings)
    }

    pub async fn plan(&self, job: &str, shows_originals: bool) -> Result<JobPlan, Error> {
        let config = self.config.refresh();
        let job = config.job(job)?;
        let (sites, secret) = (self.sites(job).await?, self.store.secret(config.secret.as_ref())?);
        let mut checks = Checks::new(&sites.target, job);
        checks.findings.extend(self.config.unloaded_edits());
        let is_busy = self.unfinished()?.iter().any(|run| run.cluster == job.file.cluster && run.job == job.name);
        let (checked, origins) = sites.check(&mut checks, &secret, !is_busy).await?;
        let (mut findings, mut samples, mut tables) = (checks.findings, Vec::new(), Vec::new());
        for plan in &checked.plans {
            let origin = origins.as_ref().and_then(|origins| origins.tables.get(&plan.schema.name));
            let (site, schema) = sites.source.as_ref().zip(origin).unwrap_or((&sites.target, &plan.schema));
            let (sample, rows) = match sample(site, schema).await {
                Ok(sampled) => sampled,
                Err(failure) => {
                    findings.push(failure.error.into_finding());
                    (Sample { schema: schema.clone(), rows: Vec::new() }, 0)
                }
            };
            let mut table =
                tokio::task::block_in_place(|| describe(plan, &sample, rows, shows_originals, &mut findings));
            if origins.is_some() {
                table.estimated_staging_bytes = 0;
            } else if plan.action == Action::Mask {
                table.estimated_peak_bytes =
                    peak_bytes(&sites.target, &schema.name, table.estimated_staging_bytes).await;
            }
            tables.push(table);
            samples.push(sample);
        }
        let plans: Vec<&TablePlan> = checked.plans.iter().map(|plan| &**plan).collect();
        findings.extend(tokio::task::block_in_place(|| discover::review(&plans, &samples)));
        Ok(JobPlan { job: job.name.clone(), findings, tables })
    }

    pub async fn discover(&self, request: job::Discover) -> Result<Discovery, Error> {
        let config = self.config.refresh();
        let keyspace = name::parse(&request.keyspace).map_err(|error| Error::new(Code::Usage, error.to_string()))?;
        let job = request.job.as_deref().map(|job| config.job(job)).transpose()?;
        let of_job = job.map(|job| job.source().map_or(job.file.cluster.as_str(), |(cluster, _)| cluster));
        let journal = Arc::new(Journal::detached());
        let site =
            Site::open(config.cluster(request.cluster.as_deref().or(of_job))?, &journal, &self.store, None).await?;
        let schema = super::check::keyspace(&site, &keyspace)
            .await?
            .map_err(|it| Error { hint: it.hint, ..Error::new(Code::Refused, it.message) })?;
        let (mut samples, mut findings) = (Vec::new(), Vec::new());
        for table in schema.user_tables() {
            samples.push(sample(&site, table).await?.0);
        }
        // Text that came with the request has no folder, so it can name no file of ours.
        let mut files = |name: &str| job.map_or(Err(std::io::ErrorKind::NotFound.into()), |job| job.rules.file(name));
        let ruleset = match (&request.ruleset, job) {
            (Some(text), _) => Ruleset::parse("ruleset", text.as_bytes(), &keyspace, &mut files),
            (None, Some(job)) => job.rules.ruleset.moved_to(&keyspace),
            (None, None) => Ruleset::default(),
        };
        if let Some(refusal) = Failure::refusal(&ruleset.findings, Cause::Lasting) {
            return Err(refusal.into());
        }
        tokio::task::block_in_place(|| {
            let decided =
                Plan::new(&ruleset, &BTreeMap::from([(keyspace, schema)]), &Secret::placeholder(), 0, &mut files)
                    .tables;
            let is_open = |table: &TableSchema, at: usize| {
                decided.iter().any(|it| it.schema.name == table.name && it.unlisted.contains(&it.columns[at].name))
            };
            let discovery = discover::propose(&samples, is_open);
            let undecided = discovery.columns.iter().filter(|it| it.verdict == job::Verdict::Doubtful).count();
            findings.extend((undecided > 0).then(|| {
                Finding::warning(format!(
                    "{} undecided; see the end of the ruleset",
                    cassmask_schemas::text::count(undecided, "column")
                ))
            }));
            Ok(Discovery { findings, ..discovery })
        })
    }
}
