//! The checks of a copy job, in their order.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cassmask_model::{
    Finding,
    cql::{KeyspaceSchema, TableName, TableSchema, name},
    secret::Secret,
};
use cassmask_rules::plan::{ColumnPlan, TableAction, TablePlan, Treatment};

use super::{
    access, checks::Checks, copy_input::CopySource, copy_schema, copy_source, copy_target,
    in_place::Checked, nodes, schema,
};
pub use super::{copy_changes::SchemaChanges, copy_source::denied_in_source, origins::Origins};
use crate::{
    cluster::ClusterHandle,
    failure::Failure,
    run::report::{Outcome, Step},
};

/// The keyspaces of a copy, by their names in the target.
#[derive(Default)]
struct Keyspaces {
    /// Each keyspace as it will be after the copy. The rules are bound to these.
    expected: BTreeMap<String, KeyspaceSchema>,
    /// The keyspaces that exist on both sides.
    pairs: BTreeMap<String, KeyspacePair>,
}

struct KeyspacePair {
    source: KeyspaceSchema,
    target: KeyspaceSchema,
}

pub async fn check(
    checks: &mut Checks<'_>,
    live_source: Option<&ClusterHandle>,
    secret: &Secret,
) -> Result<(Checked, Origins), Failure> {
    let handle = checks.handle;
    let _timer = handle.log.step(Step::Check, None);

    let source = CopySource::open(checks, live_source).await?;
    let mut origins = Origins::default();
    let keyspaces = read_keyspaces(checks, &source, &mut origins).await?;
    let plans = schema::plan_tables(checks, &keyspaces.expected, secret);
    for plan in &plans {
        handle.log.report_columns(plan);
        check_rules(checks, plan, origins.tables.contains_key(&plan.schema.name));
    }
    origins.backup = source.open_tables(checks, &plans, &origins).await?;

    let mut tasks = Vec::new();
    if !nodes::check_target(checks).await {
        return Ok((Checked { plans, tasks }, origins));
    }

    for pair in keyspaces.pairs.into_values() {
        access::check_writable(checks, &pair.target).await?;
        if let Some(source) = live_source {
            copy_source::check_keyspace(checks, source, &pair.source, &mut origins).await?;
        }

        let mut own_tables = BTreeSet::new();
        let keyspace = pair.target.name.clone();
        for plan in plans
            .iter()
            .filter(|plan| plan.schema.name.keyspace == keyspace)
        {
            let table = &plan.schema.name;
            let origin = origins.tables.get(table);
            if let Some(origin) = origin {
                source.check_table(checks, origin, plan).await?;
            } else if plan.action != TableAction::Empty {
                handle.log.set_outcome(table, Outcome::Kept);
                continue;
            }

            let existing = pair.target.tables.get(&table.table);
            let mut task = access::prepare_task(checks, plan.clone(), existing).await?;
            if let Some(existing) = existing {
                origins
                    .target_tables
                    .insert(table.clone(), existing.fingerprint());
                if copy_target::check(checks, &mut task, existing, origin.is_some(), secret).await?
                {
                    own_tables.insert(table.table.clone());
                }
            }
            tasks.push(task);
        }

        let from = source.describe(pair.source).await?;
        let to = copy_schema::describe(handle, pair.target).await?;
        let changes = copy_schema::check(checks, &from, &to, &plans, &own_tables).await?;
        origins.schema_changes.insert(keyspace, changes);
    }
    Ok((Checked { plans, tasks }, origins))
}

async fn read_keyspaces(
    checks: &mut Checks<'_>,
    source: &CopySource<'_>,
    origins: &mut Origins,
) -> Result<Keyspaces, Failure> {
    let target = checks.handle;
    let job = checks.job;
    let names = job.rules.ruleset.keyspaces();
    let is_one_cluster = source.shares_a_node_with(target);

    let mut keyspaces = Keyspaces::default();
    for name in &names {
        let is_read = names.iter().any(|other| job.source_name(other) == name);
        if is_one_cluster && is_read {
            checks.refuse(
                format!("keyspace {} is both source and target", name::show(name)),
                "copy to another keyspace or cluster, or remove `source` to mask in place",
            );
        }

        let in_source = source.keyspace(checks, job.source_name(name)).await?;
        let in_target = schema::require_keyspace(checks, target, name).await?;
        let Some(in_source) = in_source else { continue };

        for table in in_source.user_tables() {
            let copied_to = TableName::new(name, &table.name.table);
            origins.tables.insert(copied_to, table.clone());
        }

        let expected = schema_after_copy(name, &in_source, in_target.as_ref());
        keyspaces.expected.insert(name.clone(), expected);

        if let Some(in_target) = in_target {
            let pair = KeyspacePair {
                source: in_source,
                target: in_target,
            };
            keyspaces.pairs.insert(name.clone(), pair);
        }
    }
    Ok(keyspaces)
}

/// The source's tables under the target's name, and the tables that only the target has.
pub fn schema_after_copy(
    name: &str,
    source: &KeyspaceSchema,
    target: Option<&KeyspaceSchema>,
) -> KeyspaceSchema {
    let mut tables = BTreeMap::new();
    for table in source.user_tables() {
        let renamed = TableSchema {
            name: TableName::new(name, &table.name.table),
            ..TableSchema::clone(table)
        };
        tables.insert(table.name.table.clone(), Arc::new(renamed));
    }

    if let Some(target) = target {
        for table in target.user_tables() {
            tables
                .entry(table.name.table.clone())
                .or_insert_with(|| table.clone());
        }
    }

    KeyspaceSchema {
        name: name.to_owned(),
        tables,
        ..source.clone()
    }
}

/// Checks what a copy needs of the ruleset, beyond what a run in place does.
fn check_rules(checks: &mut Checks<'_>, plan: &TablePlan, is_in_source: bool) {
    let table = &plan.schema.name;

    if !is_in_source && plan.action == TableAction::Mask {
        checks.refuse(
            format!(
                "only the target has {table}, and a copy masks only what it reads from its source"
            ),
            "drop the table, or give it a `truncate_table` task, or list its columns under `keep`",
        );
    }
    if !is_in_source && plan.action == TableAction::Keep {
        let message = format!("only the target has {table}, which is left as it is");
        checks.add(Finding::warning(message));
    }
    checks.findings.extend(undecided_others(plan));
}

pub fn undecided_others(plan: &TablePlan) -> Vec<Finding> {
    let table = &plan.schema.name;

    let mut findings = Vec::new();
    for filter in plan.filters.iter().filter(|filter| filter.others.is_none()) {
        let message = format!(
            "the task does not say what becomes of the rows of {table} that `where` does not select"
        );
        let hint = "add `others: drop` to leave them out of the copy, \
            or `others: keep` to copy them unmasked";
        findings.push(Finding::error(message).at(&filter.place).hint(hint));
    }
    findings
}

/// For a column whose values stay, and whose server-side mask does not.
pub fn lost_server_mask(plan: &TablePlan, column: &ColumnPlan) -> Finding {
    let message = format!(
        "the source masks {}.{} on the server, and the target cannot, so everyone there sees its values",
        plan.schema.name, column.name
    );
    if column.treatment == Treatment::Unlisted {
        Finding::error(message).hint("give the column a rule, or list it under `keep`")
    } else {
        Finding::warning(message).hint("give the column a rule")
    }
}
