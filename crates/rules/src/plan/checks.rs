//! Checks across the rules of one table.

use cassmask_model::{
    Finding,
    cql::{ColumnKind, TableSchema, name},
};

use super::rule::Use;
use crate::yaml::Node;

/// A row carries one bit per filter.
const MAX_FILTERS: usize = 64;

/// A static cell is masked once per partition, so it can depend on no single row, and no row on it.
pub fn statics(schema: &TableSchema, uses: &[Use]) -> Vec<Finding> {
    let kind = |position: usize| schema.columns[position].kind;
    let shown = |position: usize| name::show(&schema.columns[position].name);
    let mut findings = Vec::new();
    for rule in uses {
        let (own, is_static) = (
            shown(rule.position),
            kind(rule.position) == ColumnKind::Static,
        );
        for read in rule.reads.iter().copied() {
            let is_masked_static =
                kind(read) == ColumnKind::Static && uses.iter().any(|it| it.position == read);
            if is_static && matches!(kind(read), ColumnKind::Clustering | ColumnKind::Regular) {
                let message = format!(
                    "the rule for the static column `{own}` refers to `{}`, which differs from row to row",
                    shown(read)
                );
                findings.push(
                    rule.node
                        .error(message)
                        .hint("refer only to partition key and static columns, in `if` and `hash_columns` too"),
                );
            } else if !is_static && is_masked_static {
                let message = format!(
                    "the rule for `{own}` refers to the static column `{}`, which another rule masks",
                    shown(read)
                );
                findings.push(
                    rule.node
                        .error(message)
                        .hint("refer to the partition key instead"),
                );
            }
        }
        let with_key = |other: &Use| {
            other.outermost.place == rule.outermost.place
                && kind(other.position) == ColumnKind::Partition
        };
        if is_static && uses.iter().any(with_key) {
            let message =
                format!("one rule masks both the static column `{own}` and a partition key column");
            findings.push(
                rule.outermost
                    .error(message)
                    .hint("give each a rule of its own"),
            );
        }
    }
    findings
}

pub fn wildcard(
    schema: &TableSchema,
    uses: &[Use],
    named: &[usize],
    kept: &[(usize, &Node)],
) -> Vec<Finding> {
    let Some(wildcard) = uses.iter().find(|it| it.is_wildcard) else {
        return Vec::new();
    };
    let is_open =
        |position: &usize| !named.contains(position) && kept.iter().all(|(it, _)| it != position);
    let refuse = |position: usize| {
        let message = format!(
            "\"*\" does not mask the static column `{}`",
            name::show(&schema.columns[position].name)
        );
        wildcard
            .node
            .error(message)
            .hint("give it a rule of its own, or list it under `keep`")
    };
    schema
        .range(ColumnKind::Static)
        .filter(is_open)
        .map(refuse)
        .collect()
}

pub fn duplicates(schema: &TableSchema, earlier: &[Use], task: &[Use]) -> Vec<Finding> {
    let repeats = |(index, rule): &(usize, &Use)| {
        let clashes = |other: &Use| {
            other.position == rule.position
                && !other.keeps
                && !(other.is_conditional && rule.is_conditional)
        };
        !rule.keeps && earlier.iter().chain(&task[..*index]).any(clashes)
    };
    let warn = |(_, rule): (usize, &Use)| {
        let column = name::show(&schema.columns[rule.position].name);
        Finding::warning(format!(
            "column `{column}` of {} is masked more than once",
            schema.name
        ))
        .at(&rule.node.place)
        .hint("if that is meant, set `disable_warning_on_duplicate_rules: true`")
    };
    task.iter().enumerate().filter(repeats).map(warn).collect()
}

pub fn maskable(schema: &TableSchema, filters: usize) -> Vec<Finding> {
    let mut findings = readable(schema);
    if schema.is_counter() {
        let message = format!("{} is a counter table, which cannot be masked", schema.name);
        findings.push(
            Finding::error(message)
                .hint("empty it with a `truncate_table` task, or list it under `keep`"),
        );
    }
    if filters > MAX_FILTERS {
        findings.push(
            Finding::error(format!(
                "{} has more than {MAX_FILTERS} tasks with `where`",
                schema.name
            ))
            .hint("use `if` rules"),
        );
    }
    findings
}

/// Whether the table's rows can be read and written back exactly.
pub fn readable(schema: &TableSchema) -> Vec<Finding> {
    let unsupported = schema
        .columns
        .iter()
        .filter(|column| column.ty.is_unsupported())
        .map(|column| {
            let message = format!(
                "column `{}` of {} has the unsupported type {}",
                name::show(&column.name),
                schema.name,
                column.declared
            );
            Finding::error(message)
                .hint("drop the column, or empty the table with a `truncate_table` task")
        });
    let compact = schema.compact.then(|| {
        Finding::error(format!(
            "{} uses COMPACT STORAGE, which is not supported",
            schema.name
        ))
        .hint(format!(
            "run ALTER TABLE {} DROP COMPACT STORAGE",
            schema.name
        ))
    });
    unsupported.chain(compact).collect()
}
