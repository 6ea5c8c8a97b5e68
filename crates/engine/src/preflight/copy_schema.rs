//! Checks that the schema of a copy's target can follow that of its source.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cassmask_model::{
    Finding,
    cql::{KeyspaceSchema, TableSchema, name},
    text::{list, shell_word},
};
use cassmask_rules::plan::{TableAction, TablePlan};

use super::{
    access,
    checks::Checks,
    copy::lost_server_mask,
    copy_changes::{Follower, Masks, SchemaChanges, Side},
    copy_difference::{self, TableChange, TypeChanges, dropped_columns},
};
use crate::{
    cluster::ClusterHandle,
    failure::{During, Failure},
};

pub async fn describe(handle: &ClusterHandle, schema: KeyspaceSchema) -> Result<Side, Failure> {
    let request = |_| handle.cluster.definitions(&schema.name);
    let answer = handle.retry().run("the schema", request).await;

    Ok(Side {
        definitions: answer.during("describe", &schema.name)?,
        schema,
    })
}

/// `own_tables` are those of the target that the job may alter and drop. Any other must fit already.
pub async fn check(
    checks: &mut Checks<'_>,
    source: &Side,
    target: &Side,
    plans: &[Arc<TablePlan>],
    own_tables: &BTreeSet<String>,
) -> Result<SchemaChanges, Failure> {
    let types = TypeChanges::between(&source.schema.udts, &target.schema.udts);
    check_replaced_types(checks, &source.schema, &target.schema, &types, own_tables);

    let mut masks = BTreeMap::new();
    for plan in plans {
        let name = &plan.schema.name;
        let table = source.schema.tables.get(&name.table);
        let Some(table) = table.filter(|_| name.keyspace == target.schema.name) else {
            continue;
        };
        let existing = target.schema.tables.get(&name.table);

        check_version(checks, table, existing.map(AsRef::as_ref));
        let kept_masks = masks_to_keep(checks, plan, source.masks_of(&name.table));
        if let Some(existing) = existing {
            check_unmask(checks, plan, existing, &kept_masks).await?;
            if !own_tables.contains(&name.table) {
                refuse_difference(checks, table, existing);
            }
        }
        masks.insert(name.table.clone(), kept_masks);
    }

    let follower = Follower {
        source,
        target,
        types: &types,
        own_tables,
        masks: &masks,
        is_target_5_0: is_target_5_0(checks),
    };
    let changes = follower.changes();

    check_grants(checks, &target.schema, &changes, &types).await;
    for (table, change) in &changes.changed_tables {
        let sides = [&source.schema, &target.schema].map(|side| side.tables.get(table));
        if let [Some(in_source), Some(in_target)] = sides {
            warn_of_losses(checks, in_source, in_target, *change);
        }
    }
    Ok(changes)
}

/// Cassandra shows the write times of elements from 5.0 on.
fn is_target_5_0(checks: &Checks<'_>) -> bool {
    checks.handle.cluster.has_element_times()
}

/// A type can be dropped only together with all that uses it.
fn check_replaced_types(
    checks: &mut Checks<'_>,
    source: &KeyspaceSchema,
    target: &KeyspaceSchema,
    types: &TypeChanges,
    own_tables: &BTreeSet<String>,
) {
    let mut users = types.replaced.clone();
    users.retain(|udt| !source.udts.contains_key(udt));

    for table in target.user_tables() {
        let name = &table.name.table;
        let is_made_anew = own_tables.contains(name) && source.tables.contains_key(name);
        if types.is_replaced_in(table) && !is_made_anew {
            users.push(table.name.to_string());
        }
    }
    if users.is_empty() {
        return;
    }

    let mut differing = types.replaced.clone();
    differing.retain(|udt| {
        let fields = source.udts.get(udt).zip(target.udts.get(udt));
        fields.is_some_and(|(in_source, in_target)| in_source != in_target)
    });
    let message = format!(
        "type {} differs from its source, and is used by {}, which no copy made",
        list(differing),
        list(&users)
    );
    checks.refuse(
        message,
        "alter the target's type to match, or drop what uses it",
    );
}

fn check_version(checks: &mut Checks<'_>, source: &TableSchema, existing: Option<&TableSchema>) {
    let has_vector = source.columns.iter().any(|column| column.ty.has_vector());
    let has_storage_attached_index = source.indexes.iter().any(|index| index.storage_attached);
    if (has_vector || has_storage_attached_index) && !is_target_5_0(checks) {
        let message = format!(
            "{} has a vector or a storage-attached index, which Cassandra 4.1 lacks",
            source.name
        );
        checks.refuse(message, "copy to Cassandra 5.0");
    }

    let needs_views = !source.views.is_empty()
        && existing
            .is_none_or(|table| table.views != source.views || table.shape() != source.shape());
    if needs_views && checks.handle.is_off("materialized_views_enabled") {
        let message = format!(
            "{} has a materialized view, and the target's nodes create none",
            source.name
        );
        checks.refuse(message, "set materialized_views_enabled: true on them");
    }
}

fn refuse_difference(checks: &mut Checks<'_>, source: &TableSchema, target: &TableSchema) {
    let table = &target.name;
    let job = shell_word(&checks.job.name);
    let hint = format!(
        "no copy made {table}, so alter it to match, or drop it, \
         or run `cassmaskctl job run {job} --overwrite` once"
    );

    if source.shape() != target.shape() || source.compact != target.compact {
        let difference = copy_difference::describe(source, target);
        let message = format!("{table} differs from its source: {difference}");
        checks.refuse(message, &hint);
    } else if let Some(column) = copy_difference::readded_column(source, target) {
        let message = format!(
            "column `{column}` of {table} was dropped and added again, \
             so it would discard cells with older write times"
        );
        checks.refuse(message, &hint);
    }
}

/// A column keeps its server-side mask, unless the rules replace every value in it.
fn masks_to_keep(checks: &mut Checks<'_>, plan: &TablePlan, mut masks: Masks) -> Masks {
    let can_mask = is_target_5_0(checks) && !checks.handle.is_off("dynamic_data_masking_enabled");

    let mut kept = Masks::new();
    for (column, planned) in plan.schema.columns.iter().zip(&plan.columns) {
        let Some(mask) = masks.remove(&column.name) else {
            continue;
        };
        let is_emptied = plan.action == TableAction::Empty;
        if is_emptied || (planned.masked && !planned.treatment.is_conditional()) {
            continue;
        }

        // A copy does not create the source's own functions.
        if can_mask && mask.starts_with("system.") {
            kept.insert(column.name.clone(), mask);
            continue;
        }

        checks.add(lost_server_mask(plan, planned));
    }
    kept
}

/// The copy is read back, so our role must see past the masks. It does in a table that it creates.
async fn check_unmask(
    checks: &mut Checks<'_>,
    plan: &TablePlan,
    existing: &TableSchema,
    kept_masks: &Masks,
) -> Result<(), Failure> {
    if plan.action == TableAction::Empty {
        return Ok(());
    }
    let handle = checks.handle;

    let mut after_copy = existing.clone();
    for column in &mut after_copy.columns {
        column.server_masked |= !kept_masks.is_empty();
    }
    if handle.is_masked_by_server(&after_copy).await? {
        let table = &existing.name;
        let message = format!(
            "the server masks columns of {table}, and the role lacks UNMASK to verify the copy"
        );
        let resource = format!("KEYSPACE {}", name::show(&table.keyspace));
        checks.refuse(message, handle.cluster.grant("UNMASK", &resource));
    }
    Ok(())
}

async fn check_grants(
    checks: &mut Checks<'_>,
    target: &KeyspaceSchema,
    changes: &SchemaChanges,
    types: &TypeChanges,
) {
    let handle = checks.handle;
    let keyspace = &target.name;

    for table in target.user_tables() {
        if changes.changed_tables.contains_key(&table.name.table) {
            let answer = handle.cluster.try_alter_table(&table.name).await;
            access::check_probe(checks, handle, answer, "ALTER", keyspace);
        }
    }
    if !types.added_fields.is_empty() {
        let answer = handle.cluster.try_alter_type(keyspace).await;
        access::check_probe(checks, handle, answer, "ALTER", keyspace);
    }
}

fn warn_of_losses(
    checks: &mut Checks<'_>,
    source: &TableSchema,
    target: &TableSchema,
    change: TableChange,
) {
    let table = &target.name;
    let dropped: Vec<String> = dropped_columns(source, target)
        .map(|column| name::show(&column.name))
        .collect();

    if !dropped.is_empty() {
        let columns = list(dropped);
        let message =
            format!("the copy drops from {table} what its source no longer has: {columns}");
        checks.add(Finding::warning(message));
    }
    if change == TableChange::Replace {
        checks.warn(
            format!("{table} cannot be altered to follow its source, so it is created anew"),
            "grants on the table itself, and indexes and views that the source lacks, go with it",
        );
    }
}
