//! The plan for all tables of a job's keyspaces.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use cassmask_model::{
    Finding,
    cql::{ColumnKind, KeyspaceSchema, TableName, name},
    secret::Secret,
    suggest,
    text::{count, list},
};

use super::{
    bind_identities, bind_rules::bind_rules, bind_table::bind_table, fields, table::TablePlan,
};
use crate::{
    identities,
    masks::{Binder, Files},
    ruleset::Ruleset,
    yaml::{self, Node},
};

/// How many unlisted columns a message names.
const MAX_NAMED_COLUMNS: usize = 5;

pub struct Plan {
    /// Every table of the job's keyspaces, those with tasks first and in their order.
    pub tables: Vec<Arc<TablePlan>>,
    /// With an error among the findings, the tables must not be run.
    pub findings: Vec<Finding>,
}

impl Plan {
    /// `now` is the run's start in milliseconds.
    ///
    /// A keyspace that is missing from `keyspaces` is the caller's to report.
    pub fn new<'a>(
        ruleset: &Ruleset,
        keyspaces: &BTreeMap<String, KeyspaceSchema>,
        secret: &'a Secret,
        now: i64,
        files: &'a mut Files<'a>,
    ) -> Self {
        let mut binder = Binder::new(secret, now, files);
        binder.findings = ruleset.findings.clone();
        binder.findings.extend(missing_tables(ruleset, keyspaces));

        let mut schemas: Vec<_> = keyspaces
            .values()
            .flat_map(KeyspaceSchema::user_tables)
            .collect();
        schemas.sort_by_key(|schema| {
            let first_task = ruleset
                .tasks
                .iter()
                .position(|task| task.table == schema.name);
            first_task.unwrap_or(usize::MAX)
        });

        let identities = identities::bind(ruleset, &schemas, secret, &mut binder.findings);
        let mut tables = Vec::new();
        for (schema, identities) in schemas.iter().zip(identities) {
            let table = bind_table(&mut binder, ruleset, schema, identities, &schemas);
            tables.push(Arc::new(table));
        }
        let uneven = bind_identities::uneven_masking(ruleset, &tables);
        binder.findings.extend(uneven);

        // A keyspace that is missing has been reported already.
        if ruleset.keyspaces().len() <= keyspaces.len() {
            let findings = fields::unplaced_exceptions(ruleset, &schemas);
            binder.findings.extend(findings);
        }

        // The rules of a missing table may have further mistakes.
        let is_missing = |table: &TableName| schemas.iter().all(|schema| schema.name != *table);
        bind_without_schema(&mut binder, ruleset, is_missing);

        Self {
            tables,
            findings: without_repeats(binder.findings),
        }
    }

    /// Refuses each counter table that has rules, for the routes that read a cluster.
    pub fn counter_tables(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for table in &self.tables {
            let masks_data =
                table.masks_any(ColumnKind::Regular) || table.masks_any(ColumnKind::Static);
            if let Some(place) = &table.first_rule
                && table.schema.is_counter()
                && !masks_data
            {
                let name = &table.schema.name;
                let message = format!("{name} is a counter table, which cannot be masked over CQL");
                let hint = "empty it with a `truncate_table` task, or list it under `keep`, \
                    or mask a backup, which can give it masked keys";
                findings.push(Finding::error(message).at(place).hint(hint));
            }
        }
        findings
    }

    /// Refuses the columns that nobody has decided on, and gives the lines that would keep them.
    pub fn unlisted(&self, ruleset: &Ruleset) -> Option<Finding> {
        if ruleset.is_partial {
            return None;
        }

        let mut names = Vec::new();
        let mut keep_lines = String::new();
        for table in self
            .tables
            .iter()
            .filter(|table| !table.unlisted.is_empty())
        {
            for column in &table.unlisted {
                names.push(format!("{}.{column}", table.schema.name));
            }
            keep_lines += &keep_line(table, &ruleset.keyspace);
        }
        if names.is_empty() {
            return None;
        }

        let total = count(names.len(), "column");
        let mut examples = list(names.iter().take(MAX_NAMED_COLUMNS));
        if names.len() > MAX_NAMED_COLUMNS {
            examples += ", ...";
        }

        let message = format!("no rule and no line under `keep` covers {total}: {examples}");
        let hint = format!(
            "mask those that hold personal data, and add the others to the ruleset:\n\
             keep:{keep_lines}"
        );
        Some(Finding::error(message).hint(hint))
    }
}

/// Everything that can be said about a ruleset without a cluster.
pub fn check_offline(ruleset: &Ruleset, now: i64, files: &mut Files<'_>) -> Vec<Finding> {
    let secret = Secret::placeholder();
    // The closure gives the reader of files the same lifetime as the secret.
    let mut files = |name: &str| files(name);

    let mut binder = Binder::new(&secret, now, &mut files);
    binder.findings = ruleset.findings.clone();
    bind_without_schema(&mut binder, ruleset, |_| true);
    identities::bind_masks_without_schema(&mut binder, ruleset);
    without_repeats(binder.findings)
}

/// Binds the rules of the wanted tables only for the findings that this gives.
fn bind_without_schema(
    binder: &mut Binder<'_>,
    ruleset: &Ruleset,
    is_wanted: impl Fn(&TableName) -> bool,
) {
    binder.schema = None;
    for task in &ruleset.tasks {
        if !task.empties && is_wanted(&task.table) {
            bind_rules(
                binder,
                &task.node,
                ruleset.skip_defaults.as_ref(),
                Vec::new(),
            );
        }
    }
}

fn missing_tables(ruleset: &Ruleset, keyspaces: &BTreeMap<String, KeyspaceSchema>) -> Vec<Finding> {
    let in_tasks = ruleset
        .tasks
        .iter()
        .map(|task| (&task.table, task.node.get("table").unwrap_or(&task.node)));
    let under_keep = ruleset.keep.iter().map(|keep| (&keep.table, &keep.node));
    let columns = ruleset.identities.columns();
    let of_identities = columns.map(|column| (&column.table, &column.node));

    let mut findings = Vec::new();
    for (table, node) in in_tasks.chain(under_keep).chain(of_identities) {
        if let Some(keyspace) = keyspaces.get(&table.keyspace)
            && !keyspace.tables.contains_key(&table.table)
        {
            findings.push(missing_table(keyspace, table, node));
        }
    }
    findings
}

fn missing_table(keyspace: &KeyspaceSchema, table: &TableName, node: &Node) -> Finding {
    if let Some(base) = keyspace.base_of(&table.table) {
        let hint = format!(
            "name its base table {} instead; the view follows",
            base.name
        );
        return node
            .error(format!("{table} is a materialized view"))
            .hint(hint);
    }

    let known = keyspace
        .user_tables()
        .map(|known| known.name.table.as_str());
    node.error(format!("table {table} does not exist"))
        .hint(suggest::name_hint(&table.table, known))
}

fn without_repeats(mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert((finding.message.clone(), finding.place.clone())));
    findings
}

/// The line under `keep` that would cover the table's unlisted columns.
fn keep_line(table: &TablePlan, job_keyspace: &str) -> String {
    let table_name = &table.schema.name;
    let shown = if table_name.keyspace == job_keyspace {
        name::show(&table_name.table)
    } else {
        table_name.to_string()
    };

    let columns = list(table.unlisted.iter().map(|column| yaml::quote_name(column)));
    format!("\n  {}: [{columns}]", yaml::quote_name(&shown))
}
