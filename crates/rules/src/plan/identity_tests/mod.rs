//! Tests of `identities`, `subset` and `exempt`, on tables that are held in memory.

mod exempt;
mod masks;
mod refusals;
mod subset;

use std::{
    collections::{BTreeMap, HashSet},
    io::ErrorKind,
    sync::Arc,
};

use cassmask_model::{
    Finding,
    cql::{KeyspaceSchema, TableName, TableSchema},
    row::{Row, Scanned},
    secret::Secret,
    testing::{row, show, table},
};

use super::{Masked, Masker, Plan, RowError, TablePlan};
use crate::{identities::HomeRow, ruleset::Ruleset};

/// A table's name, its columns and its rows. A name without a keyspace is in `shop`.
type Table<'a> = (&'a str, &'a str, &'a [&'a str]);

fn name_of(table: &str) -> TableName {
    let (keyspace, table) = table.split_once('.').unwrap_or(("shop", table));
    TableName::new(keyspace, table)
}

fn plan(tables: &[Table<'_>], text: &str) -> Plan {
    let mut keyspaces = BTreeMap::<String, KeyspaceSchema>::new();
    for (name, columns, _) in tables {
        let name = name_of(name);
        let keyspace = keyspaces.entry(name.keyspace.clone()).or_default();
        let key = name.table.clone();
        let schema = TableSchema {
            name,
            ..table(columns)
        };
        keyspace.tables.insert(key, Arc::new(schema));
    }

    let mut files = |_: &str| Err(ErrorKind::NotFound.into());
    let text = format!("version: '1.0'\n{text}");
    let ruleset = Ruleset::parse("r.yaml", text.as_bytes(), "shop", &mut files);
    Plan::new(&ruleset, &keyspaces, &Secret::placeholder(), 0, &mut files)
}

fn plan_of<'a>(plan: &'a Plan, table: &str) -> &'a Arc<TablePlan> {
    let mut tables = plan.tables.iter();
    let is_wanted = |plan: &&Arc<TablePlan>| plan.schema.name == name_of(table);
    tables.find(is_wanted).unwrap()
}

/// A job whose identities are resolved, as the engine resolves them.
struct Job {
    tables: Vec<(Arc<TablePlan>, Vec<Row>)>,
    warnings: Vec<Finding>,
}

impl Job {
    #[track_caller]
    fn new(tables: &[Table<'_>], text: &str) -> Self {
        let plan = plan(tables, text);
        let has_error = plan.findings.iter().any(Finding::is_error);
        assert!(!has_error, "{:?}", plan.findings);

        let mut job = Self {
            tables: Vec::new(),
            warnings: plan.findings.clone(),
        };
        for (name, _, rows) in tables {
            let table = plan_of(&plan, name);
            let rows = rows.iter().map(|text| row(&table.schema, text));
            job.tables.push((table.clone(), rows.collect()));
        }
        job.resolve();
        job
    }

    fn rows(&self) -> impl Iterator<Item = (&TablePlan, &Row)> {
        let tables = self.tables.iter();
        tables.flat_map(|(plan, rows)| rows.iter().map(move |row| (plan.as_ref(), row)))
    }

    fn resolve(&mut self) {
        let identities = self.tables[0].0.identities.job.clone();
        let exempt = self
            .rows()
            .flat_map(|(plan, row)| plan.identities.exempt_keys(row).unwrap());
        let warnings = identities.resolve_exempt(exempt.collect());
        self.warnings.extend(warnings);

        let mut homes: Vec<HomeRow> = self
            .rows()
            .filter_map(|(plan, row)| plan.identities.home_row(row).unwrap())
            .collect();
        let mut staying = HashSet::new();
        for _ in 0..=homes.len() {
            staying = homes.iter().flat_map(|row| row.gives.clone()).collect();
            homes.retain(|row| row.needs.iter().all(|key| staying.contains(key)));
        }
        identities.resolve_subset(Arc::new(staying));
    }

    /// The rows that stay in the table at this index, masked at write time 9.
    fn try_mask(&self, table: usize) -> Result<Vec<Masked>, RowError> {
        let (plan, rows) = &self.tables[table];
        let mut masker = Masker::new(plan.clone(), 9);

        let mut masked = Vec::new();
        for row in rows {
            if !plan.identities.cuts(row)? {
                let row = row.clone();
                masked.extend(masker.mask(&Scanned { row, selected: 0 })?);
            }
        }
        Ok(masked)
    }

    fn shown(&self, table: usize) -> Vec<String> {
        let schema = &self.tables[table].0.schema;
        let rows = self.try_mask(table).unwrap();
        rows.iter()
            .map(|masked| show(schema, &masked.row))
            .collect()
    }

    /// One column of `shown`, without the run's write time.
    fn column(&self, table: usize, position: usize) -> Vec<String> {
        let cell_of = |row: &String| {
            let cell = row.split('|').nth(position).unwrap_or_default();
            cell.trim_end_matches("@9").to_owned()
        };
        self.shown(table).iter().map(cell_of).collect()
    }
}
