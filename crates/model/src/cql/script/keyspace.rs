//! A keyspace as its statements define it, and the schema that a node would report for it.

use std::{collections::BTreeMap, sync::Arc};

use super::{dependents::ViewDefinition, options::Options, table::Table};
use crate::cql::{KeyspaceSchema, TableSchema, UdtSources};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Keyspace {
    pub name: String,
    /// None if the text uses the keyspace and does not create it, as a snapshot's does.
    pub options: Option<Options>,
    pub types: UdtSources,
    pub tables: BTreeMap<String, Table>,
    pub views: BTreeMap<String, ViewDefinition>,
}

impl Keyspace {
    pub fn schema(&self) -> KeyspaceSchema {
        let options = self.options.as_ref();
        let durable_writes = options.and_then(|options| options.flag("durable_writes"));

        let mut tables = BTreeMap::new();
        for (name, table) in &self.tables {
            tables.insert(name.clone(), Arc::new(self.table_schema(table)));
        }

        KeyspaceSchema {
            name: self.name.clone(),
            durable_writes: durable_writes.unwrap_or(true),
            tables,
            udts: self.types.clone(),
        }
    }

    /// An id or a drop time that the text does not give is zero.
    pub fn table_schema(&self, table: &Table) -> TableSchema {
        let options = &table.options;
        let default_ttl = options.text("default_time_to_live");
        let compaction = options.map("compaction");
        let id = table.id.unwrap_or_default();

        let columns = table.columns.iter();
        let columns = columns.map(|column| column.resolve(&self.types)).collect();
        let views = self.views_of(table).map(|(name, view)| view.resolve(name));
        let dropped = table.dropped.iter().map(|dropped| {
            let time = dropped.dropped_at.unwrap_or(0);
            (dropped.column.name.clone(), time)
        });

        TableSchema {
            default_ttl: default_ttl.and_then(|text| text.parse().ok()).unwrap_or(0),
            compact: table.compact,
            cdc: options.flag("cdc").unwrap_or(false),
            time_windowed: compaction
                .get("class")
                .is_some_and(|class| class.ends_with("TimeWindowCompactionStrategy")),
            auto_snapshot: options.flag("allow_auto_snapshot").unwrap_or(true),
            indexes: table.indexes.iter().map(|index| index.resolve()).collect(),
            views: views.collect(),
            dropped: dropped.collect(),
            ..TableSchema::new(table.name.clone(), id, columns)
        }
    }

    pub(super) fn views_of<'a>(
        &'a self,
        table: &'a Table,
    ) -> impl Iterator<Item = (&'a String, &'a ViewDefinition)> {
        let views = self.views.iter();
        views.filter(|(_, view)| view.base == table.name.table)
    }

    pub(super) fn has_index(&self, name: &str) -> bool {
        let mut indexes = self.tables.values().flat_map(|table| &table.indexes);
        indexes.any(|index| index.name == name)
    }

    /// The name that the server gives an index that has none.
    pub(super) fn free_index_name(&self, table: &str, column: &str) -> String {
        let mut stem = if column.is_empty() {
            format!("{table}_idx")
        } else {
            format!("{table}_{column}_idx")
        };
        stem.retain(|c| c.is_ascii_alphanumeric() || c == '_');

        let mut name = stem.clone();
        let mut number = 0;
        while self.has_index(&name) {
            number += 1;
            name = format!("{stem}_{number}");
        }
        name
    }
}
