//! Compares the schema of a copy's target with that of its source.

use cassmask_cassandra::cql::ddl::Definition;
use cassmask_model::{
    cql::{KeyspaceSchema, TableSchema, name},
    text::list,
};

use super::checks::Checks;
use crate::{
    cluster::ClusterHandle,
    failure::{During, Failure},
};

const COPIED_KINDS: [&str; 4] = ["type", "table", "index", "materialized_view"];

/// The types, tables, indexes and views that the copy has to create in the target.
pub async fn missing(
    source: &ClusterHandle,
    source_keyspace: &str,
    target: &ClusterHandle,
    target_keyspace: &str,
) -> Result<Vec<Definition>, Failure> {
    let present = definitions(target, target_keyspace).await?;
    let mut wanted = definitions(source, source_keyspace).await?;

    wanted.retain(|definition| {
        let is_copied = COPIED_KINDS.contains(&definition.kind.as_str())
            && !name::is_our_table(&definition.name);
        let is_present = present
            .iter()
            .any(|other| other.kind == definition.kind && other.name == definition.name);
        is_copied && !is_present
    });
    Ok(wanted)
}

async fn definitions(handle: &ClusterHandle, keyspace: &str) -> Result<Vec<Definition>, Failure> {
    let answer = handle.cluster.definitions(keyspace).await;
    answer.during("describe", keyspace)
}

/// Refuses whatever in the target could not take the source's rows as they are.
pub fn compare(checks: &mut Checks<'_>, source: &KeyspaceSchema, target: &KeyspaceSchema) {
    compare_types(checks, source, target);

    for table in source.user_tables() {
        check_version(checks, table);
        if let Some(existing) = target.tables.get(&table.name.table) {
            compare_tables(checks, table, existing);
        }
    }
}

fn compare_types(checks: &mut Checks<'_>, source: &KeyspaceSchema, target: &KeyspaceSchema) {
    for (udt, source_fields) in &source.udts {
        let Some(target_fields) = target.udts.get(udt) else {
            continue;
        };
        if source_fields == target_fields {
            continue;
        }

        let describe = |(field, cql_type): &(_, _)| format!("{field} {cql_type}");
        let message = format!(
            "type {udt} differs: the source has ({}), the target ({})",
            list(source_fields.iter().map(describe)),
            list(target_fields.iter().map(describe))
        );
        checks.refuse(message, "alter or drop the target's type");
    }
}

fn check_version(checks: &mut Checks<'_>, source: &TableSchema) {
    let has_vector = source.columns.iter().any(|column| column.ty.has_vector());
    let has_storage_attached_index = source.indexes.iter().any(|index| index.storage_attached);
    // Cassandra shows the write times of elements from 5.0 on.
    let is_target_5_0 = checks.handle.cluster.has_element_times();

    if (has_vector || has_storage_attached_index) && !is_target_5_0 {
        let message = format!(
            "{} has a vector or a storage-attached index, which Cassandra 4.1 lacks",
            source.name
        );
        checks.refuse(message, "copy to Cassandra 5.0");
    }
}

fn compare_tables(checks: &mut Checks<'_>, source: &TableSchema, target: &TableSchema) {
    let table = &target.name;
    let hint = format!("alter {table} to match, or drop it: the job then creates it");

    if source.shape() != target.shape() || source.compact != target.compact {
        let difference = describe_difference(source, target);
        let message = format!("{table} differs from its source: {difference}");
        checks.refuse(message, &hint);
    }

    for (column, dropped_at) in &target.dropped {
        let is_added_again = target.position(column).is_some();
        let is_dropped_as_late_in_source = source
            .dropped
            .iter()
            .any(|(other, other_dropped_at)| other == column && other_dropped_at >= dropped_at);

        if is_added_again && !is_dropped_as_late_in_source {
            let message = format!(
                "column `{column}` of {table} was dropped and added again, \
                 so it would discard cells with older write times"
            );
            checks.refuse(message, &hint);
        }
    }
}

fn describe_difference(source: &TableSchema, target: &TableSchema) -> String {
    let mut differences = Vec::new();
    for (side, table, other) in [("source", source, target), ("target", target, source)] {
        let other_columns = other.shape();
        let mut columns = table.shape();
        columns.retain(|column| !other_columns.contains(column));

        if !columns.is_empty() {
            differences.push(format!("only the {side} has {}", list(columns)));
        }
    }

    if differences.is_empty() {
        return "in the order of its key, or in its storage".into();
    }
    differences.join("; ")
}
