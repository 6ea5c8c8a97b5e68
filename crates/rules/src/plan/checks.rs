//! Checks across the rules of one table.

use cassmask_model::{
    Finding,
    cql::{ColumnKind, TableSchema, name},
};

use super::rule::{KeptColumn, RuleSummary};

/// A row carries one bit per filter.
const MAX_FILTERS: usize = 64;

/// A static cell is masked once per partition, so it can depend on no single row, and no row on it.
pub fn statics(schema: &TableSchema, rules: &[RuleSummary]) -> Vec<Finding> {
    let kind = |position: usize| schema.columns[position].kind;

    let mut findings = Vec::new();
    for rule in rules {
        let column = column_name(schema, rule.position);
        let is_static = kind(rule.position) == ColumnKind::Static;

        for &read in &rule.reads {
            let other = column_name(schema, read);
            match kind(read) {
                ColumnKind::Clustering | ColumnKind::Regular if is_static => {
                    let message = format!(
                        "the rule for the static column `{column}` refers to `{other}`, \
                         which differs from row to row"
                    );
                    let hint = "refer only to partition key and static columns, \
                                in `if` and `hash_columns` too";
                    findings.push(rule.node.error(message).hint(hint));
                }
                ColumnKind::Static if !is_static && is_masked(rules, read) => {
                    let message = format!(
                        "the rule for `{column}` refers to the static column `{other}`, \
                         which another rule masks"
                    );
                    let hint = "refer to the partition key instead";
                    findings.push(rule.node.error(message).hint(hint));
                }
                _ => {}
            }
        }

        let masks_key_in_same_rule = |other: &RuleSummary| {
            other.outermost.place == rule.outermost.place
                && kind(other.position) == ColumnKind::Partition
        };
        if is_static && rules.iter().any(masks_key_in_same_rule) {
            let message = format!(
                "one rule masks both the static column `{column}` and a partition key column"
            );
            let hint = "give each a rule of its own";
            findings.push(rule.outermost.error(message).hint(hint));
        }
    }
    findings
}

/// The leak search cannot see an original in its hash, so a column is hashed only once it is masked.
pub fn early_digests(schema: &TableSchema, rules: &[RuleSummary]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, rule) in rules.iter().enumerate() {
        let (earlier, later) = rules.split_at(index);
        for &read in &rule.digested {
            if is_masked(earlier, read) || !is_masked(later, read) {
                continue;
            }

            let other = column_name(schema, read);
            let message = format!("`digest` would hash the original of `{other}`");
            let hint = format!("put this rule after the rule for `{other}`");
            findings.push(rule.node.error(message).hint(hint));
        }
    }
    findings
}

/// `"*"` covers no static column, so each of those needs a decision of its own.
pub fn wildcard(
    schema: &TableSchema,
    rules: &[RuleSummary],
    named: &[usize],
    kept: &[KeptColumn<'_>],
) -> Vec<Finding> {
    let Some(wildcard) = rules.iter().find(|rule| rule.is_wildcard) else {
        return Vec::new();
    };

    let mut findings = Vec::new();
    for position in schema.range(ColumnKind::Static) {
        if named.contains(&position) || kept.iter().any(|kept| kept.position == position) {
            continue;
        }

        let column = column_name(schema, position);
        let message = format!("\"*\" does not mask the static column `{column}`");
        let hint = "give it a rule of its own, or list it under `keep`";
        findings.push(wildcard.node.error(message).hint(hint));
    }
    findings
}

/// Warns of each rule of a task that masks a column again. Two conditional rules may be exclusive.
pub fn duplicates(
    schema: &TableSchema,
    earlier_tasks: &[RuleSummary],
    task: &[RuleSummary],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, rule) in task.iter().enumerate() {
        let masks_same_cells = |other: &RuleSummary| {
            other.position == rule.position
                && !other.keeps
                && !(other.is_conditional && rule.is_conditional)
        };
        let mut earlier = earlier_tasks.iter().chain(&task[..index]);
        if rule.keeps || !earlier.any(masks_same_cells) {
            continue;
        }

        let column = column_name(schema, rule.position);
        let message = format!(
            "column `{column}` of {} is masked more than once",
            schema.name
        );
        let hint = "if that is meant, set `disable_warning_on_duplicate_rules: true`";
        findings.push(Finding::warning(message).at(&rule.node.place).hint(hint));
    }
    findings
}

pub fn masked_and_kept(
    schema: &TableSchema,
    rules: &[RuleSummary],
    kept: &[KeptColumn<'_>],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for kept in kept.iter().filter(|kept| is_masked(rules, kept.position)) {
        let column = column_name(schema, kept.position);
        let message = format!("column `{column}` is both masked and under `keep`");
        findings.push(kept.node.error(message).hint("remove one of the two"));
    }
    findings
}

pub fn maskable(schema: &TableSchema, rules: &[RuleSummary], filters: usize) -> Vec<Finding> {
    let table = &schema.name;
    let mut findings = readable(schema);

    let masks_data = |rule: &RuleSummary| !schema.columns[rule.position].is_key();
    if schema.is_counter() && rules.iter().any(masks_data) {
        let message = format!("{table} is a counter table, whose counters cannot be masked");
        let hint = "empty it with a `truncate_table` task, or list them under `keep`";
        findings.push(Finding::error(message).hint(hint));
    }
    if filters > MAX_FILTERS {
        let message = format!("{table} has more than {MAX_FILTERS} tasks with `where`");
        findings.push(Finding::error(message).hint("use `if` rules"));
    }
    findings
}

/// The reasons why the table's rows cannot be read and written back exactly.
pub fn readable(schema: &TableSchema) -> Vec<Finding> {
    let table = &schema.name;
    let mut findings = Vec::new();

    for column in &schema.columns {
        if column.ty.is_unsupported() {
            let message = format!(
                "column `{}` of {table} has the unsupported type {}",
                name::show(&column.name),
                column.declared
            );
            let hint = "drop the column, or empty the table with a `truncate_table` task";
            findings.push(Finding::error(message).hint(hint));
        }
    }

    if schema.compact {
        let message = format!("{table} uses COMPACT STORAGE, which is not supported");
        let hint = format!("run ALTER TABLE {table} DROP COMPACT STORAGE");
        findings.push(Finding::error(message).hint(hint));
    }
    findings
}

fn is_masked(rules: &[RuleSummary], position: usize) -> bool {
    rules.iter().any(|rule| rule.position == position)
}

fn column_name(schema: &TableSchema, position: usize) -> String {
    name::show(&schema.columns[position].name)
}
