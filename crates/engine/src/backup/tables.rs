//! The tables of a backup that a job reads, each under the name that it gets and with the job's `where` for it.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use async_trait::async_trait;
use cassmask_cassandra::cql::Clock;
use cassmask_model::{
    Code, Error, Finding,
    cql::{
        Condition, TableName, TableSchema,
        script::{CONDITION_FORMS, parse_condition},
    },
    row::{Row, WriteTime},
};
use cassmask_rules::plan::{TableAction, TablePlan};
use cassmask_sstable::Split;

use super::{Backup, BackupTable};
use crate::{
    failure::{Failure, blocking},
    identities::{Reading, Sources},
    leaks::{JobTable, Reader},
    pipeline::{Pass, Source, sources::sstables::SsTableSource},
    run::log::RunLog,
};

struct Table {
    files: BackupTable,
    fingerprint: String,
    conditions: Arc<[Condition]>,
    splits: Arc<[Split]>,
    /// The numbers of the splits that this process reads.
    own_splits: Vec<usize>,
}

impl Table {
    fn set_splits(&mut self, splits: Arc<[Split]>) {
        self.own_splits = (0..splits.len()).collect();
        self.splits = splits;
    }
}

pub struct BackupTables {
    tables: BTreeMap<TableName, Table>,
    /// The run's write time. One instant decides what has expired, for all tables and attempts.
    now: WriteTime,
}

impl BackupTables {
    /// `origins` has the backup's schema for each table that has one. A table that is emptied is not opened.
    /// Whatever keeps a table from being read goes to `findings`.
    pub async fn open(
        backup: Arc<Backup>,
        plans: &[Arc<TablePlan>],
        origins: &BTreeMap<TableName, Arc<TableSchema>>,
        now: WriteTime,
        findings: &mut Vec<Finding>,
    ) -> Result<Self, Failure> {
        let mut tables = BTreeMap::new();

        for plan in plans
            .iter()
            .filter(|plan| plan.action != TableAction::Empty)
        {
            let Some(origin) = origins.get(&plan.schema.name).cloned() else {
                continue;
            };
            let conditions = conditions_of(plan, now, findings);

            let backup = backup.clone();
            let opening = blocking(move || {
                Ok(Table {
                    files: backup.open_table(&origin)?,
                    fingerprint: backup.fingerprint(&origin)?,
                    conditions,
                    splits: Arc::default(),
                    own_splits: Vec::new(),
                })
            });
            match opening.await {
                Ok(table) => {
                    tables.insert(plan.schema.name.clone(), table);
                }
                Err(failure) if failure.error.code == Code::Refused => {
                    findings.push(failure.error.into_finding());
                }
                Err(failure) => return Err(failure),
            }
        }
        Ok(Self { tables, now })
    }

    /// Cuts each table into splits. This or `set_splits` comes before any is read.
    pub async fn cut(&mut self, shards: u64) -> Result<(), Failure> {
        for table in self.tables.values_mut() {
            let files = table.files.clone();
            table.set_splits(blocking(move || Ok(files.splits(shards)?)).await?);
        }
        Ok(())
    }

    pub fn splits(&self) -> impl Iterator<Item = (&TableName, &[Split])> {
        let tables = self.tables.iter();
        tables.map(|(name, table)| (name, &*table.splits))
    }

    pub fn set_splits(&mut self, table: &TableName, splits: Arc<[Split]>) {
        if let Some(table) = self.tables.get_mut(table) {
            table.set_splits(splits);
        }
    }

    /// Deals the splits of all tables out in turn, and keeps those of one shard.
    pub fn keep_shard(&mut self, shard: usize, shards: usize) {
        let mut dealt = 0;
        for table in self.tables.values_mut() {
            table
                .own_splits
                .retain(|number| (dealt + number) % shards == shard);
            dealt += table.splits.len();
        }
    }

    /// The numbers of the splits that are read, and how many the table has.
    pub fn split_numbers(&self, table: &TableName) -> (Vec<usize>, usize) {
        let table = self.tables.get(table);
        let numbers = table.map(|table| (table.own_splits.clone(), table.splits.len()));
        numbers.unwrap_or_default()
    }

    /// Changes when the table's files do. It is empty for a table that is not read.
    pub fn fingerprint(&self, table: &TableName) -> &str {
        self.tables
            .get(table)
            .map_or("", |table| &table.fingerprint)
    }

    pub fn clock(&self) -> Clock {
        Clock::starting_at_millis(self.now / 1000)
    }

    pub fn reading<'a>(&'a self, log: &'a Arc<RunLog>, scratch: &'a Path) -> Reading<'a> {
        Reading {
            sources: Box::new(self),
            log,
            scratch,
            clock: self.clock(),
        }
    }

    fn now_seconds(&self) -> u32 {
        (self.now / 1_000_000) as u32
    }

    /// The table's rows, each with the verdict of every `where`.
    pub fn source(&self, name: &TableName) -> Result<SsTableSource, Failure> {
        let Some(table) = self.tables.get(name) else {
            let message = format!("the backup gives no rows of {name}, the home of an identity");
            let hint =
                "put a column of a table first that the backup has, and that no task empties";
            return Err(Error::new(Code::Refused, message).hint(hint).into());
        };

        let splits = table.own_splits.iter().map(|number| table.splits[*number]);
        Ok(SsTableSource {
            conditions: table.conditions.clone(),
            ..table.files.source(splits.collect(), self.now_seconds())
        })
    }

    /// Some rows, and how many the table may have. A table that is not read has none.
    pub async fn sample(&self, table: &TableName) -> Result<(Vec<Row>, u64), Failure> {
        let Some(table) = self.tables.get(table) else {
            return Ok((Vec::new(), 0));
        };

        let files = table.files.clone();
        let now = self.now_seconds();
        blocking(move || Ok(files.sample(now)?)).await
    }
}

/// Each `where` of the table. One that we cannot evaluate becomes a finding.
pub fn conditions_of(
    plan: &TablePlan,
    now: WriteTime,
    findings: &mut Vec<Finding>,
) -> Arc<[Condition]> {
    let mut conditions = Vec::new();
    for filter in &plan.filters {
        match parse_condition(&filter.cql, &plan.schema, now / 1000) {
            Ok(condition) => conditions.push(condition),
            Err(cause) => findings.push(
                Finding::error(format!("`where` cannot be used: {}", cause.message))
                    .at(&filter.place)
                    .hint(cause.hint.unwrap_or(CONDITION_FORMS.into())),
            ),
        }
    }
    conditions.into()
}

#[async_trait]
impl Sources for &BackupTables {
    async fn open(&self, plan: &TablePlan) -> Result<Box<dyn Source>, Failure> {
        Ok(Box::new(self.source(&plan.schema.name)?))
    }
}

#[async_trait]
impl Reader for BackupTables {
    async fn pass(&self, table: &JobTable, columns: &[bool]) -> Result<Pass, Failure> {
        let mut source = self.source(table.name())?;

        let wanted = (0..columns.len()).filter(|position| columns[*position]);
        let compared = source.conditions.iter().flat_map(Condition::columns);
        source.columns = Some(wanted.chain(compared).collect());

        Ok(Pass::new(
            &table.plan.schema,
            Box::new(source),
            self.clock(),
        ))
    }
}
