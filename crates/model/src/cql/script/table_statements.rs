//! What follows the name in CREATE TABLE and ALTER TABLE.

use super::{
    cursor::Cursor,
    dependents::{PrimaryKey, Properties},
    table::{ColumnDefinition, Table},
    types::read_type,
};
use crate::{
    Finding,
    cql::{ColumnKind, TableName, UdtSources, name},
    suggest,
};

/// A column's old name and its new one.
pub type Rename = (String, String);

pub fn create(
    cursor: &mut Cursor<'_>,
    name: TableName,
    types: &UdtSources,
) -> Result<Table, Finding> {
    let start = *cursor;
    let mut table = Table {
        name,
        id: None,
        columns: Vec::new(),
        compact: false,
        options: Default::default(),
        dropped: Vec::new(),
        indexes: Vec::new(),
    };

    let Some(key) = read_columns(cursor, &mut table, types)? else {
        return Err(start.error(format!("{} has no PRIMARY KEY", table.name)));
    };
    let properties = Properties::read(cursor)?;

    let partition = key
        .partition
        .iter()
        .map(|name| (name, ColumnKind::Partition));
    let clustering = key
        .clustering
        .iter()
        .map(|name| (name, ColumnKind::Clustering));
    for (name, kind) in partition.chain(clustering) {
        // Moving each key column to the end puts them in the key's order.
        let mut column = table.columns.remove(find(&start, &table, name)?);
        column.kind = kind;
        column.descending = properties.descending.contains(name);
        table.columns.push(column);
    }
    table.sort_columns();

    table.id = properties.id;
    table.compact = properties.compact;
    table.options = properties.options;
    Ok(table)
}

/// Adds the columns in the brackets to the table, and returns the key that is given among them.
fn read_columns(
    cursor: &mut Cursor<'_>,
    table: &mut Table,
    types: &UdtSources,
) -> Result<Option<PrimaryKey>, Finding> {
    let mut key = None;

    cursor.expect("(")?;
    while !cursor.accept(")") {
        let place = *cursor;
        let mut given = None;
        if cursor.accept("PRIMARY KEY") {
            given = Some(PrimaryKey::read(cursor)?);
        } else {
            let name = add_column(cursor, table, types, false)?;
            if cursor.accept("PRIMARY KEY") {
                given = Some(PrimaryKey {
                    partition: vec![name],
                    clustering: Vec::new(),
                });
            }
        }

        if key.is_some() && given.is_some() {
            return Err(place.error(format!("{} has a PRIMARY KEY already", table.name)));
        }
        key = key.or(given);

        if !cursor.accept(",") && !cursor.next.is(")") {
            return Err(cursor.expected("`,` or `)`"));
        }
    }
    Ok(key)
}

/// Returns the column's name.
fn add_column(
    cursor: &mut Cursor<'_>,
    table: &mut Table,
    types: &UdtSources,
    may_exist: bool,
) -> Result<String, Finding> {
    let place = *cursor;
    let name = cursor.name()?;
    let declared = read_type(cursor, types)?;
    let kind = if cursor.accept("STATIC") {
        ColumnKind::Static
    } else {
        ColumnKind::Regular
    };
    let mask = read_mask(cursor)?;

    if table.position(&name).is_none() {
        table.columns.push(ColumnDefinition {
            name: name.clone(),
            kind,
            declared,
            descending: false,
            mask,
        });
    } else if !may_exist {
        let message = format!(
            "column `{}` is in {} already",
            name::show(&name),
            table.name
        );
        return Err(place.error(message));
    }
    Ok(name)
}

fn read_mask(cursor: &mut Cursor<'_>) -> Result<Option<String>, Finding> {
    if !cursor.accept("MASKED WITH") {
        return Ok(None);
    }
    if cursor.accept("DEFAULT") {
        return Ok(Some("system.mask_default()".into()));
    }

    let first = cursor.next;
    cursor.qualified_name()?;
    cursor.skip_brackets()?;
    Ok(Some(cursor.text_since(first).to_owned()))
}

/// Returns the columns that were renamed, which the table's views must follow.
pub fn alter(
    cursor: &mut Cursor<'_>,
    table: &mut Table,
    types: &UdtSources,
) -> Result<Vec<Rename>, Finding> {
    if cursor.accept("RENAME") {
        return rename_columns(cursor, table);
    }

    if cursor.accept("ADD") {
        add_columns(cursor, table, types)?;
    } else if cursor.accept("DROP COMPACT STORAGE") {
        table.compact = false;
    } else if cursor.accept("DROP") {
        drop_columns(cursor, table)?;
    } else if cursor.accept("ALTER") {
        alter_mask(cursor, table)?;
    } else if cursor.accept("WITH") {
        table.options.read_all(cursor)?;
    } else {
        return Err(cursor.expected("ADD, DROP, RENAME, ALTER or WITH"));
    }
    Ok(Vec::new())
}

fn add_columns(
    cursor: &mut Cursor<'_>,
    table: &mut Table,
    types: &UdtSources,
) -> Result<(), Finding> {
    let may_exist = cursor.accept("IF NOT EXISTS");
    let has_brackets = cursor.accept("(");

    add_column(cursor, table, types, may_exist)?;
    while cursor.accept(",") {
        add_column(cursor, table, types, may_exist)?;
    }
    if has_brackets {
        cursor.expect(")")?;
    }

    table.sort_columns();
    Ok(())
}

fn drop_columns(cursor: &mut Cursor<'_>, table: &mut Table) -> Result<(), Finding> {
    let may_be_missing = cursor.accept("IF EXISTS");
    let has_brackets = cursor.accept("(");
    let place = *cursor;
    let names = cursor.names()?;
    if has_brackets {
        cursor.expect(")")?;
    }

    let mut dropped_at = None;
    if cursor.accept("USING TIMESTAMP") {
        let place = *cursor;
        let micros = cursor.constant()?.parse();
        dropped_at = Some(micros.map_err(|_| place.error("the timestamp is not a number"))?);
    }

    for name in names {
        if may_be_missing && table.position(&name).is_none() {
            continue;
        }
        let position = find(&place, table, &name)?;
        if table.columns[position].is_key() {
            let name = name::show(&name);
            return Err(place.error(format!("the key column `{name}` cannot be dropped")));
        }
        table.drop_column(position, dropped_at);
    }
    Ok(())
}

fn rename_columns(cursor: &mut Cursor<'_>, table: &mut Table) -> Result<Vec<Rename>, Finding> {
    let may_be_missing = cursor.accept("IF EXISTS");
    let mut renames = Vec::new();

    loop {
        let place = *cursor;
        let from = cursor.name()?;
        cursor.expect("TO")?;
        let to = cursor.name()?;

        if !may_be_missing || table.position(&from).is_some() {
            let position = find(&place, table, &from)?;
            if !table.columns[position].is_key() || table.position(&to).is_some() {
                let message = "only a key column can be renamed, and only to a name that is free";
                return Err(place.error(message));
            }
            table.columns[position].name = to.clone();
            renames.push((from, to));
        }
        if !cursor.accept("AND") {
            return Ok(renames);
        }
    }
}

fn alter_mask(cursor: &mut Cursor<'_>, table: &mut Table) -> Result<(), Finding> {
    let may_be_missing = cursor.accept("IF EXISTS");
    let place = *cursor;
    let name = cursor.name()?;

    if cursor.next.is("TYPE") {
        return Err(cursor
            .error("Cassandra no longer lets a column's type be altered")
            .hint("give the column its last type where it is created"));
    }
    let mask = read_mask(cursor)?;
    if mask.is_none() {
        cursor.expect("DROP MASKED")?;
    }

    if !may_be_missing || table.position(&name).is_some() {
        let position = find(&place, table, &name)?;
        table.columns[position].mask = mask;
    }
    Ok(())
}

/// The position of a column that the statement at `place` names.
pub fn find(place: &Cursor<'_>, table: &Table, column: &str) -> Result<usize, Finding> {
    table.position(column).ok_or_else(|| {
        let known = table.columns.iter().map(|known| known.name.as_str());
        let message = format!("column `{}` is not in {}", name::show(column), table.name);
        place.error(message).hint(suggest::name_hint(column, known))
    })
}
