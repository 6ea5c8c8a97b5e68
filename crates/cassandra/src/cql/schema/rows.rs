//! Turns the rows of `system_schema` into the model's schemas.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_model::cql::{
    Column, ColumnKind, Index, KeyspaceSchema, TableName, TableSchema, UdtSources, View, name,
};

use crate::cql::record::Record;

/// One keyspace's rows. Each field is named for its table in `system_schema`.
pub struct SchemaRows {
    pub(super) keyspaces: Vec<Record>,
    pub(super) types: Vec<Record>,
    pub(super) views: Vec<Record>,
    pub(super) tables: Vec<Record>,
    pub(super) columns: Vec<Record>,
    pub(super) indexes: Vec<Record>,
    pub(super) dropped_columns: Vec<Record>,
    pub(super) column_masks: Vec<Record>,
}

impl SchemaRows {
    /// The keyspace's schema, if the keyspace exists.
    pub fn keyspace(&self, keyspace: &str) -> Option<KeyspaceSchema> {
        let keyspace_row = self.keyspaces.first()?;
        let udts = udts(&self.types);

        let mut tables = BTreeMap::new();
        for row in &self.tables {
            let schema = self.table(keyspace, row, &udts);

            // A table that is being created or dropped can show without its columns.
            if !schema.partition_key().is_empty() {
                tables.insert(row.text("table_name"), Arc::new(schema));
            }
        }

        Some(KeyspaceSchema {
            name: keyspace.into(),
            durable_writes: keyspace_row.flag("durable_writes").unwrap_or(true),
            tables,
            udts,
        })
    }

    fn table(&self, keyspace: &str, row: &Record, udts: &UdtSources) -> TableSchema {
        let table = row.text("table_name");
        let id = row.uuid("id").unwrap_or_default();

        let mut columns = columns(rows_of(&self.columns, &table), udts);
        for column in &mut columns {
            column.server_masked = rows_of(&self.column_masks, &table)
                .any(|mask| mask.text("column_name") == column.name);
        }

        let views = self
            .views
            .iter()
            .filter(|view| view.text("base_table_name") == table)
            .map(|view| self.view(view, udts));

        TableSchema {
            default_ttl: row.number("default_time_to_live").unwrap_or(0) as u32,
            compact: is_compact(row),
            cdc: row.flag("cdc").unwrap_or(false),
            time_windowed: is_time_windowed(row),
            auto_snapshot: row.flag("allow_auto_snapshot").unwrap_or(true),
            indexes: rows_of(&self.indexes, &table).map(index).collect(),
            views: views.collect(),
            dropped: rows_of(&self.dropped_columns, &table)
                .map(dropped_column)
                .collect(),
            ..TableSchema::new(TableName::new(keyspace, &table), id, columns)
        }
    }

    fn view(&self, row: &Record, udts: &UdtSources) -> View {
        let name = row.text("view_name");
        let key_columns = columns(rows_of(&self.columns, &name), udts)
            .into_iter()
            .filter(Column::is_key)
            .map(|column| column.name)
            .collect();

        View { name, key_columns }
    }
}

fn rows_of<'a>(rows: &'a [Record], table: &'a str) -> impl Iterator<Item = &'a Record> {
    rows.iter().filter(move |row| {
        row.bytes("table_name")
            .is_some_and(|name| name == table.as_bytes())
    })
}

/// Whether the table was created `WITH COMPACT STORAGE`.
fn is_compact(table: &Record) -> bool {
    let flags = table.texts("flags");
    let has = |wanted: &str| flags.iter().any(|flag| flag == wanted);

    has("dense") || has("super") || !has("compound")
}

fn is_time_windowed(table: &Record) -> bool {
    let compaction = table.text_map("compaction");
    compaction
        .get("class")
        .is_some_and(|class| class.ends_with("TimeWindowCompactionStrategy"))
}

/// The column's name, and when it was dropped, in microseconds.
fn dropped_column(row: &Record) -> (String, i64) {
    let millis = row.number("dropped_time").unwrap_or(0);
    (row.text("column_name"), millis.saturating_mul(1000))
}

pub(super) fn udts(types: &[Record]) -> UdtSources {
    let mut udts = UdtSources::new();

    for row in types {
        let names = row.texts("field_names");
        let fields = names.into_iter().zip(row.texts("field_types"));
        udts.insert(row.text("type_name"), fields.collect());
    }
    udts
}

/// The columns, ordered by kind, then by their position in the key, then by name.
pub(super) fn columns<'a>(
    rows: impl Iterator<Item = &'a Record>,
    udts: &UdtSources,
) -> Vec<Column> {
    let mut rows: Vec<&Record> = rows.collect();
    rows.sort_by_cached_key(|row| {
        (
            column_kind(row),
            row.number("position"),
            row.text("column_name"),
        )
    });

    rows.into_iter().map(|row| column(row, udts)).collect()
}

fn column(row: &Record, udts: &UdtSources) -> Column {
    let name = row.text("column_name");

    Column {
        descending: row.text("clustering_order") == "desc",
        ..Column::new(&name, column_kind(row), &row.text("type"), udts)
    }
}

fn column_kind(row: &Record) -> ColumnKind {
    match row.text("kind").as_str() {
        "partition_key" => ColumnKind::Partition,
        "clustering" => ColumnKind::Clustering,
        "static" => ColumnKind::Static,
        _ => ColumnKind::Regular,
    }
}

pub(super) fn index(row: &Record) -> Index {
    let options = row.text_map("options");
    let option = |name: &str| options.get(name).map_or("", String::as_str);

    let column = indexed_column(option("target"));
    Index::new(
        row.text("index_name"),
        name::parse(column).unwrap_or_default(),
        option("class_name"),
        option("similarity_function"),
    )
}

/// An index's target is a column, or a part of one, such as `keys(column)`.
fn indexed_column(target: &str) -> &str {
    if let Some(unclosed) = target.strip_suffix(')')
        && let Some((_part, column)) = unclosed.split_once('(')
    {
        return column;
    }
    target
}
