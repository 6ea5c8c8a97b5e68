//! How the types and tables of a copy's target differ from those of its source. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use cassmask_model::{
    cql::{Column, CqlType, TableSchema, UdtSources, name},
    text::list,
};

/// What it takes for a table to be like its source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TableChange {
    /// At most the table itself, masks, indexes or views have to be added.
    Add,
    Alter,
    /// ALTER cannot do it, so the table is dropped and created again.
    Replace,
}

#[derive(Debug, Default)]
pub struct TypeChanges {
    /// By type, the names and types of the fields that the source has appended.
    pub added_fields: BTreeMap<String, Vec<(String, String)>>,
    /// The types that differ in any other way, and those that use one. Each comes before the types
    /// that it uses, so they can be dropped in this order.
    pub replaced: Vec<String>,
}

impl TypeChanges {
    pub fn between(source: &UdtSources, target: &UdtSources) -> Self {
        let mut added_fields = BTreeMap::new();
        let mut replaced = BTreeSet::new();
        for (udt, fields) in source {
            match target.get(udt).map(|known| fields.strip_prefix(&known[..])) {
                None | Some(Some([])) => {}
                Some(Some(added)) => _ = added_fields.insert(udt.clone(), added.to_vec()),
                Some(None) => _ = replaced.insert(udt),
            }
        }

        let uses = |user: &String, used: &String| {
            let sides = [source, target].into_iter();
            let mut fields = sides.filter_map(|side| side.get(user)).flatten();
            fields.any(|(_, declared)| mentions(declared, used))
        };
        while let Some(user) = source
            .keys()
            .chain(target.keys())
            .find(|udt| !replaced.contains(udt) && replaced.iter().any(|used| uses(udt, used)))
        {
            replaced.insert(user);
            added_fields.remove(user);
        }

        let mut in_order = Vec::new();
        while let Some(&first) = replaced.first() {
            let is_unused = |udt: &&String| !replaced.iter().any(|user| uses(user, udt));
            let next = replaced.iter().copied().find(is_unused).unwrap_or(first);
            replaced.remove(next);
            in_order.push(next.clone());
        }

        Self {
            added_fields,
            replaced: in_order,
        }
    }

    pub fn has_any(&self) -> bool {
        !self.added_fields.is_empty() || !self.replaced.is_empty()
    }

    /// Whether a column of the table uses a type that is replaced.
    pub fn is_replaced_in(&self, table: &TableSchema) -> bool {
        let uses_replaced = |column: &Column| {
            let mut replaced = self.replaced.iter();
            replaced.any(|udt| mentions(&column.declared, udt))
        };
        table.columns.iter().any(uses_replaced)
    }
}

/// Whether a type, as the server prints it, names the UDT.
fn mentions(declared: &str, udt: &str) -> bool {
    let mut words = declared.split(['<', '>', ',', ' ']);
    words.any(|word| word == udt) || declared.contains(&name::quote(udt))
}

/// The columns of `before` that `after` lacks.
pub fn dropped_columns<'a>(
    after: &'a TableSchema,
    before: &'a TableSchema,
) -> impl Iterator<Item = &'a Column> {
    let columns = before.columns.iter();
    columns.filter(|column| after.position(&column.name).is_none())
}

pub fn table_change(
    source: &TableSchema,
    target: &TableSchema,
    types: &TypeChanges,
) -> TableChange {
    let uses_replaced_type = types.is_replaced_in(source) || types.is_replaced_in(target);
    if uses_replaced_type || readded_column(source, target).is_some() {
        return TableChange::Replace;
    }

    if source.shape() != target.shape() || source.compact != target.compact {
        return if can_alter_columns(source, target) {
            TableChange::Alter
        } else {
            TableChange::Replace
        };
    }

    let has_other_index = target.indexes.iter().any(|index| {
        let mut in_source = source.indexes.iter();
        in_source.any(|other| other.name == index.name && other != index)
    });
    let has_other_view = target.views.iter().any(|view| {
        let mut in_source = source.views.iter();
        in_source.any(|other| other.name == view.name && other != view)
    });
    if has_other_index || has_other_view || source.default_ttl != target.default_ttl {
        TableChange::Alter
    } else {
        TableChange::Add
    }
}

fn can_alter_columns(source: &TableSchema, target: &TableSchema) -> bool {
    let key_of = |table: &TableSchema| -> Vec<String> {
        table.primary_key().iter().map(Column::shape).collect()
    };
    let is_same_kind_of_table = key_of(source) == key_of(target)
        && source.is_counter() == target.is_counter()
        && !source.compact
        && !target.compact;

    // A UDT that gains a field changes the shape of its columns, and not how they are declared.
    let keeps_its_type = |column: &Column| {
        let position = source.position(&column.name);
        position
            .map(|position| &source.columns[position])
            .is_none_or(|wanted| wanted.kind == column.kind && wanted.declared == column.declared)
    };
    // Cassandra does not drop a column whose type is a UDT that is not frozen.
    let can_be_dropped =
        |column: &Column| !(column.multi_cell && matches!(column.ty, CqlType::Udt(_)));

    is_same_kind_of_table
        && target.columns.iter().all(keeps_its_type)
        && dropped_columns(source, target).all(can_be_dropped)
}

/// A column of the source that the target once dropped. It would discard the cells from before.
pub fn readded_column<'a>(source: &TableSchema, target: &'a TableSchema) -> Option<&'a str> {
    let would_discard_cells = |(column, dropped_at): &&(String, i64)| {
        let is_dropped_as_late_in_source = source
            .dropped
            .iter()
            .any(|(other, other_dropped_at)| other == column && other_dropped_at >= dropped_at);
        let is_back_in_target = target.position(column).is_some();

        source.position(column).is_some() && !(is_back_in_target && is_dropped_as_late_in_source)
    };

    let (column, _) = target.dropped.iter().find(would_discard_cells)?;
    Some(column)
}

/// The difference in the columns, for a message.
pub fn describe(source: &TableSchema, target: &TableSchema) -> String {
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

#[cfg(test)]
mod tests {
    use cassmask_model::testing::table;

    use super::*;

    /// Each type is `name: field type, field type`.
    fn udts(types: &[&str]) -> UdtSources {
        let field = |text: &str| {
            let (name, declared) = text.split_once(' ').unwrap();
            (name.to_owned(), declared.to_owned())
        };
        let udt = |text: &&str| {
            let (name, fields) = text.split_once(": ").unwrap();
            (name.to_owned(), fields.split(", ").map(field).collect())
        };
        types.iter().map(udt).collect()
    }

    #[test]
    fn a_table_is_replaced_only_where_alter_cannot_change_it() {
        let mut target = TableSchema::clone(&table("*id int; a text; b int"));
        target.dropped.push(("old".into(), 5));

        for (source, change) in [
            ("*id int; a text; b int", TableChange::Add),
            ("*id int; a text; b int; c text", TableChange::Alter),
            ("*id int; a text", TableChange::Alter),
            ("*id int; a text; b bigint", TableChange::Replace),
            ("*id text; a text; b int", TableChange::Replace),
            ("*id int; +a text; b int", TableChange::Replace),
            ("*id int; n counter", TableChange::Replace),
            ("*id int; a text; b int; old text", TableChange::Replace),
        ] {
            let found = table_change(&table(source), &target, &TypeChanges::default());
            assert_eq!(found, change, "{source}");
        }
    }

    #[test]
    fn a_type_gains_fields_or_is_replaced_with_all_that_use_it() {
        let target = udts(&["a: x int", "b: y frozen<a>", "c: z int", "ab: v int"]);
        let source = udts(&[
            "a: x text",
            "b: y frozen<a>",
            "c: z int, w frozen<ab>",
            "ab: v int",
            "new: u list<frozen<b>>",
        ]);

        let changes = TypeChanges::between(&source, &target);

        assert_eq!(changes.replaced, ["new", "b", "a"]);
        assert_eq!(changes.added_fields, udts(&["c: w frozen<ab>"]));
        assert!(!TypeChanges::between(&target, &target).has_any());
    }
}
