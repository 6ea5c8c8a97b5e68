//! Binds a ruleset to keyspaces, and finds all that is wrong with it at once.

mod checks;
mod condition;
mod fit;
mod masker;
mod operand;
mod rule;
mod table;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

use cassmask_model::{
    Finding,
    cql::{KeyspaceSchema, TableName, name},
    secret::Secret,
    suggest,
    text::count,
};
use rule::RuleBinder;

use crate::{
    masks::{Binder, Files},
    ruleset::Ruleset,
    yaml::Node,
};

pub use checks::readable;
pub use fit::Limits;
pub use masker::{Masked, Masker, RowError};
pub use table::{ColumnPlan, Filter, Others, TableAction, TablePlan, Treatment};

pub struct Plan {
    /// Every table of the job's keyspaces, those with tasks first and in their order.
    pub tables: Vec<Arc<TablePlan>>,
    /// With an error among them, the tables must not be run.
    pub findings: Vec<Finding>,
}

impl Plan {
    /// `now` is the run's start in milliseconds. A keyspace that is missing from `keyspaces` is the caller's to report.
    pub fn new<'a>(
        ruleset: &Ruleset,
        keyspaces: &BTreeMap<String, KeyspaceSchema>,
        secret: &'a Secret,
        now: i64,
        files: &'a mut Files<'a>,
    ) -> Self {
        let mut binder = Binder::new(secret, now, files);
        binder.findings = ruleset.findings.clone();
        let tasks = ruleset
            .tasks
            .iter()
            .map(|task| (&task.table, task.node.get("table").unwrap_or(&task.node)));
        for (table, node) in tasks.chain(ruleset.keep.iter().map(|keep| (&keep.table, &keep.node)))
        {
            binder.findings.extend(
                keyspaces
                    .get(&table.keyspace)
                    .and_then(|keyspace| missing(keyspace, table, node)),
            );
        }
        let mut schemas: Vec<_> = keyspaces
            .values()
            .flat_map(KeyspaceSchema::user_tables)
            .collect();
        schemas.sort_by_key(|schema| {
            ruleset
                .tasks
                .iter()
                .position(|task| task.table == schema.name)
                .unwrap_or(usize::MAX)
        });
        let tables: Vec<_> = schemas
            .iter()
            .map(|schema| Arc::new(TablePlan::bind(&mut binder, ruleset, schema)))
            .collect();
        bind_without_schema(&mut binder, ruleset, |table| {
            schemas.iter().all(|schema| schema.name != *table)
        });
        Self {
            tables,
            findings: distinct(binder.findings),
        }
    }

    /// Refuses the columns that nobody has decided on, and gives the lines that would keep them.
    pub fn unlisted(&self, ruleset: &Ruleset) -> Option<Finding> {
        let open: Vec<_> = self
            .tables
            .iter()
            .filter(|table| !table.unlisted.is_empty() && !ruleset.is_partial)
            .collect();
        let line = |table: &&Arc<TablePlan>| {
            let columns: Vec<_> = table
                .unlisted
                .iter()
                .map(|column| yaml_word(column))
                .collect();
            format!(
                "\n  {}: [{}]",
                table_word(&table.schema.name, &ruleset.keyspace),
                columns.join(", ")
            )
        };
        let names = open.iter().flat_map(|table| {
            table
                .unlisted
                .iter()
                .map(|column| format!("{}.{column}", table.schema.name))
        });
        let names: Vec<_> = names.collect();
        let some =
            names[..names.len().min(5)].join(", ") + if names.len() > 5 { ", ..." } else { "" };
        let lines: String = open.iter().map(line).collect();
        (!open.is_empty()).then(|| {
            Finding::error(format!("no rule and no line under `keep` covers {}: {some}", count(names.len(), "column")))
                .hint(format!("mask those that hold personal data, and add the others to the ruleset:\nkeep:{lines}"))
        })
    }
}

/// Everything that can be said about a ruleset without a cluster.
pub fn check_offline(ruleset: &Ruleset, now: i64, files: &mut Files<'_>) -> Vec<Finding> {
    let (secret, mut files) = (Secret::placeholder(), |name: &str| files(name));
    let mut binder = Binder::new(&secret, now, &mut files);
    binder.findings = ruleset.findings.clone();
    bind_without_schema(&mut binder, ruleset, |_| true);
    distinct(binder.findings)
}

fn bind_without_schema(
    binder: &mut Binder<'_>,
    ruleset: &Ruleset,
    is_wanted: impl Fn(&TableName) -> bool,
) {
    binder.schema = None;
    for task in ruleset
        .tasks
        .iter()
        .filter(|task| !task.empties && is_wanted(&task.table))
    {
        let (skip_defaults, (exempt, uses, named)) =
            (ruleset.skip_defaults.as_ref(), Default::default());
        RuleBinder {
            binder,
            task: &task.node,
            skip_defaults,
            exempt,
            uses,
            named,
        }
        .bind();
    }
}

fn missing(keyspace: &KeyspaceSchema, table: &TableName, node: &Node) -> Option<Finding> {
    if keyspace.tables.contains_key(&table.table) {
        return None;
    }
    Some(match keyspace.base_of(&table.table) {
        Some(base) => node
            .error(format!("{table} is a materialized view"))
            .hint(format!(
                "name its base table {} instead; the view follows",
                base.name
            )),
        None => {
            let known = keyspace
                .user_tables()
                .map(|known| known.name.table.as_str());
            node.error(format!("table {table} does not exist"))
                .hint(suggest::name_hint(&table.table, known))
        }
    })
}

fn distinct(findings: Vec<Finding>) -> Vec<Finding> {
    let mut seen = std::collections::HashSet::new();
    findings
        .into_iter()
        .filter(|it| seen.insert((it.message.clone(), it.place.clone())))
        .collect()
}

/// A name as `name::show` gives it, quoted as YAML needs.
pub(crate) fn yaml_word(shown: &str) -> String {
    let is_bare = shown
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '.')
        && shown != "null";
    if is_bare {
        shown.to_owned()
    } else {
        serde_json::Value::from(shown).to_string()
    }
}

pub(crate) fn table_word(table: &TableName, own_keyspace: &str) -> String {
    yaml_word(&if table.keyspace == own_keyspace {
        name::show(&table.table)
    } else {
        table.to_string()
    })
}
