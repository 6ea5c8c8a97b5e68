//! Works out the statements that make a keyspace of a copy's target follow its source. No I/O.
//!
//! A statement that takes nothing from the last copy runs before the commit, where a failure does
//! no harm. The others run after it, and all of them run again if that is cut off at any point.

use std::collections::{BTreeMap, BTreeSet};

use cassmask_model::cql::{
    ColumnKind, KeyspaceSchema, TableName, TableSchema,
    ddl::{Definition, for_keyspace, server_masks},
    name::quote,
};

use super::copy_difference::{TableChange, TypeChanges, dropped_columns, table_change};

/// Server-side masks, by column.
pub type Masks = BTreeMap<String, String>;

/// One keyspace, of the source or of the target.
pub struct Side {
    pub schema: KeyspaceSchema,
    /// In an order in which they can be created.
    pub definitions: Vec<Definition>,
}

impl Side {
    fn definition(&self, kind: &str, name: &str) -> Option<&Definition> {
        let mut definitions = self.definitions.iter();
        definitions.find(|definition| definition.kind == kind && definition.name == name)
    }

    pub fn masks_of(&self, table: &str) -> Masks {
        let definition = self.definition("table", table);
        definition.map_or_else(Masks::new, |table| server_masks(&table.cql))
    }
}

#[derive(Default)]
pub struct SchemaChanges {
    additions: Vec<String>,
    trials: Vec<Trial>,
    pub after_commit: Vec<String>,
    /// The tables that the target has already, and that a statement changes.
    pub changed_tables: BTreeMap<String, TableChange>,
}

/// A table that changes after the commit. It is first created under another name, since the server
/// might refuse it.
struct Trial {
    /// The CREATE TABLE, from after its opening parenthesis.
    body: String,
    masks: Masks,
}

impl SchemaChanges {
    /// The statements that leave the last copy as it is. They may create and drop `scratch`.
    pub fn harmless(&self, scratch: &TableName) -> Vec<String> {
        let scratch = scratch.cql();
        let drop_scratch = format!("DROP TABLE IF EXISTS {scratch}");

        let mut statements = self.additions.clone();
        for Trial { body, masks } in &self.trials {
            statements.push(drop_scratch.clone());
            statements.push(format!("CREATE TABLE {scratch} ({body}"));
            statements.extend(set_masks(&scratch, masks));
        }
        if !self.trials.is_empty() {
            statements.push(drop_scratch);
        }
        statements
    }
}

fn set_masks(table: &str, masks: &Masks) -> Vec<String> {
    let set_mask = |(column, mask): (&String, &String)| {
        let column = quote(column);
        format!("ALTER TABLE {table} ALTER {column} MASKED WITH {mask}")
    };
    masks.iter().map(set_mask).collect()
}

pub struct Follower<'a> {
    pub source: &'a Side,
    pub target: &'a Side,
    pub types: &'a TypeChanges,
    /// The tables of the target that are the job's to alter and to drop.
    pub own_tables: &'a BTreeSet<String>,
    /// By table, the masks that the target is to have.
    pub masks: &'a BTreeMap<String, Masks>,
    pub is_target_5_0: bool,
}

impl Follower<'_> {
    pub fn changes(&self) -> SchemaChanges {
        let mut changes = SchemaChanges::default();
        let mut table_drops = Vec::new();

        self.follow_types(&mut changes);
        for table in self.source.schema.user_tables() {
            self.follow_table(table, &mut changes, &mut table_drops);
        }

        let drop_type = |name: &String| format!("DROP TYPE IF EXISTS {}", self.in_target(name));
        let type_drops = self.types.replaced.iter().map(drop_type).collect();
        changes.after_commit = [table_drops, type_drops, changes.after_commit].concat();
        changes
    }

    fn follow_types(&self, changes: &mut SchemaChanges) {
        let definitions = self.source.definitions.iter();
        for Definition { name, .. } in definitions.filter(|definition| definition.kind == "type") {
            if self.types.replaced.contains(name) {
                changes.after_commit.extend(self.create("type", name));
            } else if !self.target.schema.udts.contains_key(name) {
                changes.additions.extend(self.create("type", name));
            }

            let udt = self.in_target(name);
            for (field, ty) in self.types.added_fields.get(name).into_iter().flatten() {
                let field = quote(field);
                let add_field = format!("ALTER TYPE {udt} ADD IF NOT EXISTS {field} {ty}");
                changes.after_commit.push(add_field);
            }
        }
    }

    fn follow_table(
        &self,
        source: &TableSchema,
        changes: &mut SchemaChanges,
        drops: &mut Vec<String>,
    ) {
        let name = &source.name.table;
        let existing = self.target.schema.tables.get(name).map(AsRef::as_ref);

        let change = match existing {
            Some(target) if self.own_tables.contains(name) => {
                table_change(source, target, self.types)
            }
            // The new table may use a type that is about to change.
            None if self.types.has_any() => TableChange::Replace,
            Some(_) | None => TableChange::Add,
        };

        let mut statements = Vec::new();
        let remaining = match (change, existing) {
            (TableChange::Add, _) => existing.cloned(),
            (TableChange::Alter, Some(target)) => {
                statements = self.alter_columns(source, target);
                Some(self.drop_what_differs(source, target, drops))
            }
            (TableChange::Alter | TableChange::Replace, _) => {
                self.drop_table(source, existing, drops);
                None
            }
        };
        statements.extend(self.add_what_lacks(source, remaining.as_ref()));
        if statements.is_empty() && change == TableChange::Add {
            return;
        }

        if existing.is_some() {
            changes.changed_tables.insert(name.clone(), change);
        }
        if change == TableChange::Add {
            changes.additions.extend(statements);
        } else {
            changes.after_commit.extend(statements);
            changes.trials.extend(self.trial(source));
        }
    }

    /// Creates the table unless it is `remaining`, and then its masks, indexes and views.
    fn add_what_lacks(&self, source: &TableSchema, remaining: Option<&TableSchema>) -> Vec<String> {
        let name = &source.name.table;
        let mut statements = Vec::new();
        let mut masks = self.masks.get(name).cloned().unwrap_or_default();

        if remaining.is_some() {
            let present = self.target.masks_of(name);
            masks.retain(|column, mask| present.get(column) != Some(mask));
        } else {
            statements.extend(self.create("table", name));
        }
        statements.extend(set_masks(&self.in_target(name), &masks));

        let indexes = remaining.map_or(&[][..], |table| &table.indexes);
        for index in &source.indexes {
            if !indexes.iter().any(|present| present.name == index.name) {
                statements.extend(self.create("index", &index.name));
            }
        }

        let views = remaining.map_or(&[][..], |table| &table.views);
        for view in &source.views {
            if !views.iter().any(|present| present.name == view.name) {
                statements.extend(self.create("materialized_view", &view.name));
            }
        }
        statements
    }

    fn alter_columns(&self, source: &TableSchema, target: &TableSchema) -> Vec<String> {
        let alter = format!("ALTER TABLE {}", target.name.cql());
        let mut statements = Vec::new();

        for column in dropped_columns(source, target) {
            statements.push(format!("{alter} DROP IF EXISTS {}", quote(&column.name)));
        }
        for column in dropped_columns(target, source) {
            let name = quote(&column.name);
            let mut add_column = format!("{alter} ADD IF NOT EXISTS {name} {}", column.declared);
            if column.kind == ColumnKind::Static {
                add_column += " static";
            }
            statements.push(add_column);
        }

        if source.default_ttl != target.default_ttl {
            let seconds = source.default_ttl;
            statements.push(format!("{alter} WITH default_time_to_live = {seconds}"));
        }
        statements
    }

    /// Drops the indexes and views that stand in the way, and returns the table without them.
    fn drop_what_differs(
        &self,
        source: &TableSchema,
        target: &TableSchema,
        drops: &mut Vec<String>,
    ) -> TableSchema {
        let mut remaining = target.clone();

        // No column can be dropped from under any view. The source's views may select a new one.
        let drops_columns = dropped_columns(source, target).next().is_some();
        let is_in_source = |name: &str| source.views.iter().any(|view| view.name == name);
        remaining
            .views
            .retain(|view| !drops_columns && !is_in_source(&view.name));
        let views = source.views.iter().chain(&target.views);
        let dropped_views = views.filter(|view| !remaining.views.contains(view));
        drops.extend(self.drop_views(dropped_views.map(|view| &view.name)));

        for index in &target.indexes {
            let mut in_source = source.indexes.iter();
            let differs = in_source.any(|other| other.name == index.name && other != index);
            if differs || source.position(&index.column).is_none() {
                drops.push(format!(
                    "DROP INDEX IF EXISTS {}",
                    self.in_target(&index.name)
                ));
                remaining.indexes.retain(|other| other != index);
            }
        }
        remaining
    }

    fn drop_table(
        &self,
        source: &TableSchema,
        existing: Option<&TableSchema>,
        drops: &mut Vec<String>,
    ) {
        let views = existing
            .into_iter()
            .chain([source])
            .flat_map(|table| &table.views);
        drops.extend(self.drop_views(views.map(|view| &view.name)));

        let table = self.in_target(&source.name.table);
        drops.push(format!("DROP TABLE IF EXISTS {table}"));
    }

    fn drop_views<'v>(&self, names: impl Iterator<Item = &'v String>) -> Vec<String> {
        let drop_view = |name: &String| {
            let view = self.in_target(name);
            format!("DROP MATERIALIZED VIEW IF EXISTS {view}")
        };
        BTreeSet::from_iter(names)
            .into_iter()
            .map(drop_view)
            .collect()
    }

    /// None if the table needs a type that cannot be there until after the commit.
    fn trial(&self, source: &TableSchema) -> Option<Trial> {
        if self.types.is_replaced_in(source) {
            return None;
        }
        let name = &source.name.table;

        let statement = self.create("table", name)?;
        let (_, body) = statement.split_once('(')?;
        Some(Trial {
            body: body.to_owned(),
            masks: self.masks.get(name).cloned().unwrap_or_default(),
        })
    }

    fn create(&self, kind: &str, name: &str) -> Option<String> {
        let definition = self.source.definition(kind, name)?;
        let from = &self.source.schema.name;
        let to = &self.target.schema.name;
        Some(for_keyspace(&definition.cql, from, to, self.is_target_5_0))
    }

    fn in_target(&self, name: &str) -> String {
        TableName::new(&self.target.schema.name, name).cql()
    }
}
