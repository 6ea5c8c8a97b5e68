//! The CQL of the statements that write a table, and the clauses that name its key.

use cassmask_model::{
    cql::{Column, CqlType, TableSchema, name::quote},
    row::Layout,
    text::list,
};

const USING_TIMES: &str = "USING TIMESTAMP ? AND TTL ?";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Only an INSERT writes the row marker.
    Insert,
    Update,
    UpdateStatics,
}

pub fn key_list(columns: &[Column]) -> String {
    list(columns.iter().map(|column| quote(&column.name)))
}

/// The condition for a token range, whose two ends are bound.
pub fn in_range(schema: &TableSchema) -> String {
    let key = key_list(schema.partition_key());
    format!("token({key}) > ? AND token({key}) <= ?")
}

pub fn key_condition(columns: &[Column]) -> String {
    let terms: Vec<String> = columns
        .iter()
        .map(|column| format!("{} = ?", quote(&column.name)))
        .collect();
    terms.join(" AND ")
}

/// None if the table has no use for this form. Each form names every column that it could write, and a row leaves
/// unset those that it does not.
pub fn cql(schema: &TableSchema, form: Form) -> Option<String> {
    let layout = Layout::of(schema);
    let regular = &schema.columns[layout.regular];
    let statics = &schema.columns[layout.statics];

    match form {
        Form::Insert => insert(schema, regular),
        Form::Update => update(schema, regular, schema.primary_key()),
        Form::UpdateStatics => update(schema, statics, schema.partition_key()),
    }
}

fn insert(schema: &TableSchema, regular: &[Column]) -> Option<String> {
    if schema.is_counter() {
        return None;
    }

    let mut columns = schema.primary_key().to_vec();
    columns.extend(regular.iter().filter(|column| !column.multi_cell).cloned());

    let table = schema.name.cql();
    let names = key_list(&columns);
    let variables = list(columns.iter().map(|_| "?"));
    Some(format!(
        "INSERT INTO {table} ({names}) VALUES ({variables}) {USING_TIMES}"
    ))
}

fn update(schema: &TableSchema, columns: &[Column], key: &[Column]) -> Option<String> {
    if columns.is_empty() {
        return None;
    }

    let table = schema.name.cql();
    let times = if schema.is_counter() { "" } else { USING_TIMES };
    let assignments = list(columns.iter().map(assignment));
    let condition = key_condition(key);
    Some(format!(
        "UPDATE {table} {times} SET {assignments} WHERE {condition}"
    ))
}

/// Elements are added one by one. Setting a whole collection would write a tombstone, and give its elements one time.
fn assignment(column: &Column) -> String {
    let name = quote(&column.name);
    match &column.ty {
        CqlType::Udt(udt) if column.multi_cell => {
            let fields = udt.fields.iter().map(|(field, _)| quote(field));
            list(fields.map(|field| format!("{name}.{field} = ?")))
        }
        CqlType::Counter => format!("{name} = {name} + ?"),
        _ if column.multi_cell => format!("{name} = {name} + ?"),
        _ => format!("{name} = ?"),
    }
}

/// How many variables the column's assignment has.
pub(super) fn variable_count(column: &Column) -> usize {
    match &column.ty {
        CqlType::Udt(udt) if column.multi_cell => udt.fields.len(),
        _ => 1,
    }
}
