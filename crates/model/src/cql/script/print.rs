//! Writes the statements that create tables again, laid out as DESCRIBE does, so that `ddl` can move them.

use super::{
    dependents::{IndexDefinition, PrimaryKey, ViewDefinition},
    keyspace::Keyspace,
    names::identifier,
    options::Options,
    table::{ColumnDefinition, Table},
    tokens::tokens,
};
use crate::{
    cql::{ColumnKind, ddl::Definition},
    text::list,
};

/// The statements that create these tables of the keyspace as they now are, in an order that runs:
/// the types that they use, and then each table with its indexes and views.
///
/// Ids and dropped columns are left out.
pub fn definitions<'a>(
    keyspace: &Keyspace,
    tables: impl IntoIterator<Item = &'a Table>,
) -> Vec<Definition> {
    let define = |kind: &str, name: &str, cql: String| Definition {
        kind: kind.to_owned(),
        name: name.to_owned(),
        cql,
    };
    let mut types = Vec::new();
    let mut others = Vec::new();

    for table in tables {
        for column in &table.columns {
            add_used_types(keyspace, &column.declared, &mut Vec::new(), &mut types);
        }

        others.push(define(
            "table",
            &table.name.table,
            create_table(keyspace, table),
        ));
        for index in &table.indexes {
            others.push(define(
                "index",
                &index.name,
                create_index(keyspace, table, index),
            ));
        }
        for (name, view) in keyspace.views_of(table) {
            others.push(define(
                "materialized_view",
                name,
                create_view(keyspace, name, view),
            ));
        }
    }

    let types = types
        .iter()
        .map(|name| define("type", name, create_type(keyspace, name)));
    types.chain(others).collect()
}

/// Adds each type after those that it uses. `begun` guards against a type that uses itself.
fn add_used_types(
    keyspace: &Keyspace,
    declared: &str,
    begun: &mut Vec<String>,
    used: &mut Vec<String>,
) {
    for name in tokens(declared).filter_map(|token| token.name()) {
        let Some(fields) = keyspace.types.get(&name) else {
            continue;
        };
        if used.contains(&name) || begun.contains(&name) {
            continue;
        }

        begun.push(name.clone());
        for (_, declared) in fields {
            add_used_types(keyspace, declared, begun, used);
        }
        used.push(name);
    }
}

fn qualified(keyspace: &Keyspace, name: &str) -> String {
    format!("{}.{}", identifier(&keyspace.name), identifier(name))
}

fn identifiers(names: &[String]) -> String {
    list(names.iter().map(|name| identifier(name)))
}

fn create_type(keyspace: &Keyspace, name: &str) -> String {
    let fields: Vec<String> = keyspace.types[name]
        .iter()
        .map(|(field, declared)| format!("    {} {declared}", identifier(field)))
        .collect();

    let name = qualified(keyspace, name);
    format!("CREATE TYPE {name} (\n{}\n);", fields.join(",\n"))
}

fn create_table(keyspace: &Keyspace, table: &Table) -> String {
    let mut key = PrimaryKey::default();
    let mut descending = Vec::new();
    let mut lines = String::new();

    for column in &table.columns {
        match column.kind {
            ColumnKind::Partition => key.partition.push(column.name.clone()),
            ColumnKind::Clustering => key.clustering.push(column.name.clone()),
            ColumnKind::Static | ColumnKind::Regular => {}
        }
        if column.descending {
            descending.push(column.name.clone());
        }
        lines += &format!("    {},\n", column_definition(column));
    }

    let name = qualified(keyspace, &table.name.table);
    let properties = with_clause(table.compact, &key, &descending, &table.options);
    let key = primary_key(&key);
    format!("CREATE TABLE {name} (\n{lines}    {key}\n){properties};")
}

fn column_definition(column: &ColumnDefinition) -> String {
    let mut text = format!("{} {}", identifier(&column.name), column.declared);
    if column.kind == ColumnKind::Static {
        text += " static";
    }
    if let Some(mask) = &column.mask {
        text += &format!(" MASKED WITH {mask}");
    }
    text
}

fn primary_key(key: &PrimaryKey) -> String {
    let mut columns = format!("({})", identifiers(&key.partition));
    if !key.clustering.is_empty() {
        columns += &format!(", {}", identifiers(&key.clustering));
    }
    format!("PRIMARY KEY ({columns})")
}

fn with_clause(
    is_compact: bool,
    key: &PrimaryKey,
    descending: &[String],
    options: &Options,
) -> String {
    let mut clauses = Vec::new();
    if is_compact {
        clauses.push("COMPACT STORAGE".to_owned());
    }
    if !descending.is_empty() {
        let orders = key.clustering.iter().map(|column| {
            let order = if descending.contains(column) {
                "DESC"
            } else {
                "ASC"
            };
            format!("{} {order}", identifier(column))
        });
        clauses.push(format!("CLUSTERING ORDER BY ({})", list(orders)));
    }
    clauses.extend(options.clauses());

    if clauses.is_empty() {
        return String::new();
    }
    format!(" WITH {}", clauses.join("\n    AND "))
}

fn create_index(keyspace: &Keyspace, table: &Table, index: &IndexDefinition) -> String {
    let name = identifier(&index.name);
    let table = qualified(keyspace, &table.name.table);
    let target = &index.target;

    let mut text = match &index.class {
        Some(class) => {
            let class = class.replace('\'', "''");
            format!("CREATE CUSTOM INDEX {name} ON {table} ({target}) USING '{class}'")
        }
        None => format!("CREATE INDEX {name} ON {table} ({target})"),
    };
    for clause in index.options.clauses() {
        text += &format!(" WITH {clause}");
    }
    text + ";"
}

fn create_view(keyspace: &Keyspace, name: &str, view: &ViewDefinition) -> String {
    let selected = if view.selected.is_empty() {
        "*".to_owned()
    } else {
        identifiers(&view.selected)
    };

    format!(
        "CREATE MATERIALIZED VIEW {} AS\n    SELECT {selected}\n    FROM {}\n    WHERE {}\n    {}{};",
        qualified(keyspace, name),
        qualified(keyspace, &view.base),
        view.condition,
        primary_key(&view.key),
        with_clause(false, &view.key, &view.descending, &view.options),
    )
}
