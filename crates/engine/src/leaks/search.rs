//! One run's leak search, from gathering the originals to the verdict.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use cassmask_model::{Finding, cql::TableName, secret::Secret, system::lock};
use cassmask_rules::{
    leaks::SearchKey,
    plan::fields::{Found, SearchSettings},
};
use tokio::task::block_in_place;

use super::{
    gather::{self, Gathered},
    messages::{self, Fixes},
    report,
    tables::{JobTable, Reader},
};
use crate::{
    failure::{Cause, Failure},
    job::{Job, OnLeak, Unlisted},
    pipeline::{LeakWork, scratch_failure},
    run::{log::RunLog, report::Step},
};

pub struct LeakSearch {
    log: Arc<RunLog>,
    scratch: PathBuf,
    key: SearchKey,
    tables: Vec<JobTable>,
    gathered: Gathered,
    fixes: Fixes,
    on_leak: OnLeak,
    unlisted: Unlisted,
    has_refused: Arc<AtomicBool>,
    /// What is wrong with each table that has been searched whole.
    findings: Mutex<BTreeMap<TableName, Vec<Finding>>>,
}

impl LeakSearch {
    /// Reads the originals of every table. Nothing is written before that is done.
    pub async fn gather(
        job: &Job,
        tables: Vec<JobTable>,
        reader: &dyn Reader,
        secret: &Secret,
        log: &Arc<RunLog>,
        scratch: PathBuf,
    ) -> Result<Self, Failure> {
        let gathering = gather::Gathering {
            job,
            tables: &tables,
            secret,
            log,
            scratch: &scratch,
        };
        let gathered = gathering.run(reader).await?;
        Self::new(job, tables, gathered, secret, log, scratch)
    }

    pub fn new(
        job: &Job,
        tables: Vec<JobTable>,
        gathered: Gathered,
        secret: &Secret,
        log: &Arc<RunLog>,
        scratch: PathBuf,
    ) -> Result<Self, Failure> {
        report::begin(log, &gathered);

        if job.on_leak == OnLeak::Refuse
            && let Some(finding) = messages::cannot_scrub(&tables, &gathered.gone)
        {
            let findings = [finding];
            log.add_findings(findings.clone());
            if let Some(refusal) = Failure::refusal(&findings, Cause::Permanent) {
                return Err(refusal);
            }
        }

        Ok(Self {
            log: log.clone(),
            scratch,
            key: SearchKey::new(secret),
            tables,
            gathered,
            fixes: Fixes::new(job),
            on_leak: job.on_leak,
            unlisted: job.unlisted,
            has_refused: Arc::default(),
            findings: Mutex::default(),
        })
    }

    /// For the pass that masks a table. What it has found then goes to `record`.
    pub fn work(&self) -> LeakWork {
        self.work_on(false)
    }

    fn work_on(&self, is_masked_already: bool) -> LeakWork {
        let index = self.gathered.index.clone();
        LeakWork::Search {
            check_lookups: Arc::new(move || index.check()),
            settings: SearchSettings {
                key: self.key.clone(),
                originals: self.gathered.index.clone(),
                refuses_hits: self.on_leak == OnLeak::Refuse,
                refuses_undecided: self.unlisted == Unlisted::Refuse,
                is_masked_already,
            },
            has_refused: self.has_refused.clone(),
        }
    }

    /// Takes what a pass over all rows of the table has found.
    pub fn record(&self, name: &TableName, mut found: Found) -> Result<(), Failure> {
        self.gathered.index.check().map_err(scratch_failure)?;
        let Some(table) = self.tables.iter().find(|table| table.name() == name) else {
            return Ok(());
        };
        found.hide_rare_keys();

        let origins = &self.gathered.origins;
        let mut findings = messages::hits(table, &found, origins, self.on_leak, &self.fixes);
        if self.unlisted == Unlisted::Refuse {
            findings.extend(messages::undecided(table, &found, &self.fixes));
        }

        let searched = block_in_place(|| report::table(table, found, origins));
        findings.extend(messages::looks_personal(&searched));
        report::add(&self.log, searched);

        lock(&self.findings).insert(name.clone(), findings);
        Ok(())
    }

    /// Searches the tables that no pass has masked yet, and fails if the run must not go on.
    pub async fn finish(&self, reader: &dyn Reader) -> Result<(), Failure> {
        for table in &self.tables {
            let is_searched = lock(&self.findings).contains_key(table.name());
            if !is_searched {
                self.search(table, reader).await?;
            }
        }
        report::end(&self.log);

        let findings: Vec<Finding> = lock(&self.findings).values().flatten().cloned().collect();
        self.log.add_findings(findings.clone());
        match Failure::refusal(&findings, Cause::Permanent) {
            Some(refusal) => Err(refusal),
            None => Ok(()),
        }
    }

    async fn search(&self, table: &JobTable, reader: &dyn Reader) -> Result<(), Failure> {
        let timer = self.log.step(Step::Search, Some(table.name()));
        let pass = reader.pass(table, &table.readable_columns()).await?;

        let work = self.work_on(table.is_masked_already);
        let pass = pass.examine(&table.plan, self.log.write_time(), work);
        let tally = pass.run(&self.log, &timer.meter, &self.scratch).await?;
        self.record(table.name(), tally.totals.found)
    }

    /// A pass that writes stops at its first hit. This turns its failure into one that names all hits of the job.
    pub async fn explain(&self, failure: Failure, reader: &dyn Reader) -> Failure {
        if !self.has_refused.load(Relaxed) || failure.cause == Cause::Cancelled {
            return failure;
        }

        // A table that was clean when it was first searched may have changed since.
        if self.log.read(report::is_whole) {
            let has_error = |findings: &Vec<Finding>| findings.iter().any(Finding::is_error);
            if lock(&self.findings).values().any(has_error) {
                return failure;
            }
            return messages::changed_since_search(failure);
        }

        match self.finish(reader).await {
            Err(refusal) if !refusal.error.findings.is_empty() => refusal,
            Err(_) | Ok(()) => failure,
        }
    }
}
