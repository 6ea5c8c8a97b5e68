//! Reads `system_schema`. The driver's own copy lacks much, and fails on one odd type anywhere.

use std::sync::Arc;

use cassmask_model::cql::{
    Column, ColumnKind, Index, KeyspaceSchema, TableName, TableSchema, UdtSources, View, name,
};
use futures::try_join;

use super::{Cluster, CqlError, query::Record};

impl Cluster {
    pub async fn keyspace_names(&self) -> Result<Vec<String>, CqlError> {
        let rows = self
            .query("SELECT keyspace_name FROM system_schema.keyspaces")
            .run()
            .await?;
        Ok(rows
            .iter()
            .map(|row| row.text("keyspace_name"))
            .filter(|it| !name::is_system_keyspace(it))
            .collect())
    }

    pub async fn keyspace(&self, keyspace: &str) -> Result<Option<KeyspaceSchema>, CqlError> {
        self.read_schema(keyspace, None).await
    }

    pub async fn table(&self, table: &TableName) -> Result<Option<Arc<TableSchema>>, CqlError> {
        Ok(self
            .read_schema(&table.keyspace, Some(&table.table))
            .await?
            .and_then(|mut keyspace| keyspace.tables.remove(&table.table)))
    }

    /// The columns and indexes of a table or view, and nothing else. It takes one round of requests.
    pub async fn outline(&self, table: &TableName) -> Result<Option<TableSchema>, CqlError> {
        let read = |what| self.schema_table(what, &table.keyspace, Some(&table.table));
        let (columns, indexes, types) = try_join!(
            read("columns"),
            read("indexes"),
            self.schema_table("types", &table.keyspace, None)
        )?;
        let mut outline = TableSchema::new(
            table.clone(),
            uuid::Uuid::nil(),
            self::columns(columns.iter(), &udts(&types)),
        );
        outline.indexes = indexes.iter().map(index).collect();
        Ok((!outline.columns.is_empty()).then_some(outline))
    }

    /// Those that are neither a table nor a view.
    pub async fn absent(
        &self,
        tables: impl Iterator<Item = &TableName>,
    ) -> Result<Vec<TableName>, CqlError> {
        let ask = async |table: &TableName| {
            Ok(self
                .schema_table("columns", &table.keyspace, Some(&table.table))
                .await?
                .is_empty()
                .then(|| table.clone()))
        };
        futures::future::try_join_all(tables.map(ask))
            .await
            .map(|absent| absent.into_iter().flatten().collect())
    }

    async fn schema_table(
        &self,
        what: &str,
        keyspace: &str,
        table: Option<&str>,
    ) -> Result<Vec<Record>, CqlError> {
        // No keyspace or table has any other name, and the server would reject an empty or a huge one.
        if !is_legal(keyspace) || !table.is_none_or(is_legal) {
            return Ok(Vec::new());
        }
        let narrowed = if table.is_some() {
            " AND table_name = ?"
        } else {
            ""
        };
        let query = self.query(format!(
            "SELECT * FROM system_schema.{what} WHERE keyspace_name = ?{narrowed}"
        ));
        query
            .bind([keyspace].into_iter().chain(table).map(Into::into))
            .run()
            .await
    }

    async fn read_schema(
        &self,
        keyspace: &str,
        only: Option<&str>,
    ) -> Result<Option<KeyspaceSchema>, CqlError> {
        let (read, whole) = (
            |what| self.schema_table(what, keyspace, only),
            |what| self.schema_table(what, keyspace, None),
        );
        let masks = async {
            if self.has_element_times() {
                read("column_masks").await
            } else {
                Ok(Vec::new())
            }
        };
        let (own, types, views, tables, all_columns, indexes, dropped, masks) = try_join!(
            whole("keyspaces"),
            whole("types"),
            whole("views"),
            read("tables"),
            read("columns"),
            read("indexes"),
            read("dropped_columns"),
            masks
        )?;
        let Some(own) = own.first() else {
            return Ok(None);
        };
        let udts = udts(&types);
        let table = |row: &Record| {
            let (table, flags) = (row.text("table_name"), row.texts("flags"));
            let view = |view: &Record| {
                let name = view.text("view_name");
                let keys = columns(of(&all_columns, &name), &udts)
                    .into_iter()
                    .filter(Column::is_key);
                View {
                    key_columns: keys.map(|column| column.name).collect(),
                    name,
                }
            };
            let mut columns = columns(of(&all_columns, &table), &udts);
            for column in &mut columns {
                column.server_masked =
                    of(&masks, &table).any(|mask| mask.text("column_name") == column.name);
            }
            let schema = TableSchema {
                default_ttl: row.number("default_time_to_live").unwrap_or(0) as u32,
                compact: flags.iter().any(|flag| flag == "dense" || flag == "super")
                    || !flags.iter().any(|flag| flag == "compound"),
                cdc: row.flag("cdc").unwrap_or(false),
                time_windowed: row
                    .text_map("compaction")
                    .get("class")
                    .is_some_and(|class| class.ends_with("TimeWindowCompactionStrategy")),
                auto_snapshot: row.flag("allow_auto_snapshot").unwrap_or(true),
                indexes: of(&indexes, &table).map(index).collect(),
                views: views
                    .iter()
                    .filter(|view| view.text("base_table_name") == table)
                    .map(view)
                    .collect(),
                dropped: of(&dropped, &table)
                    .map(|it| {
                        (
                            it.text("column_name"),
                            it.number("dropped_time").unwrap_or(0).saturating_mul(1000),
                        )
                    })
                    .collect(),
                ..TableSchema::new(
                    TableName::new(keyspace, &table),
                    row.uuid("id").unwrap_or_default(),
                    columns,
                )
            };
            (table, Arc::new(schema))
        };
        // A table that is being created or dropped can show without its columns.
        let tables = tables
            .iter()
            .map(table)
            .filter(|(_, schema)| !schema.partition_key().is_empty())
            .collect();
        Ok(Some(KeyspaceSchema {
            name: keyspace.into(),
            durable_writes: own.flag("durable_writes").unwrap_or(true),
            tables,
            udts,
        }))
    }

    /// Partitions and their bytes, as far as the nodes have estimated them. They count only what is flushed.
    pub async fn estimate(&self, table: &TableName) -> (u64, u64) {
        let cql = "SELECT partitions_count, mean_partition_size FROM system.size_estimates WHERE keyspace_name = ? AND table_name = ?";
        let rows = self
            .query(cql)
            .bind([(&table.keyspace).into(), (&table.table).into()])
            .run()
            .await
            .unwrap_or_default();
        let read = |row: &Record, column| row.number(column).unwrap_or(0).max(0) as u64;
        let sum = |each: &dyn Fn(&Record) -> u64| {
            rows.iter()
                .map(each)
                .fold(0, u64::saturating_add)
                .saturating_mul(self.nodes().len() as u64)
        };
        (
            sum(&|row| read(row, "partitions_count")),
            sum(&|row| {
                read(row, "partitions_count").saturating_mul(read(row, "mean_partition_size"))
            }),
        )
    }
}

fn is_legal(name: &str) -> bool {
    (1..=255).contains(&name.len())
}

fn of<'a>(rows: &'a [Record], table: &'a str) -> impl Iterator<Item = &'a Record> {
    rows.iter().filter(move |row| {
        row.bytes("table_name")
            .is_some_and(|name| name == table.as_bytes())
    })
}

fn udts(types: &[Record]) -> UdtSources {
    types
        .iter()
        .map(|row| {
            (
                row.text("type_name"),
                row.texts("field_names")
                    .into_iter()
                    .zip(row.texts("field_types"))
                    .collect(),
            )
        })
        .collect()
}

fn columns<'a>(rows: impl Iterator<Item = &'a Record>, udts: &UdtSources) -> Vec<Column> {
    let column = |row: &Record| {
        let kind = match row.text("kind").as_str() {
            "partition_key" => ColumnKind::Partition,
            "clustering" => ColumnKind::Clustering,
            "static" => ColumnKind::Static,
            _ => ColumnKind::Regular,
        };
        let column = Column::new(&row.text("column_name"), kind, &row.text("type"), udts);
        (
            (kind, row.number("position")),
            Column {
                descending: row.text("clustering_order") == "desc",
                ..column
            },
        )
    };
    let mut columns: Vec<_> = rows.map(column).collect();
    columns.sort_by(|(a, first), (b, second)| (a, &first.name).cmp(&(b, &second.name)));
    columns.into_iter().map(|(_, column)| column).collect()
}

fn index(row: &Record) -> Index {
    let options = row.text_map("options");
    let option = |name: &str| {
        options
            .get(name)
            .map_or(String::new(), |it| it.to_lowercase())
    };
    let target = options.get("target").map_or("", String::as_str);
    let column = target
        .strip_suffix(')')
        .and_then(|it| it.split_once('('))
        .map_or(target, |(_, inner)| inner);
    Index {
        name: row.text("index_name"),
        column: name::parse(column).unwrap_or_default(),
        storage_attached: option("class_name") == "sai"
            || option("class_name").ends_with("storageattachedindex"),
        cosine: ["", "cosine"].contains(&option("similarity_function").as_str()),
    }
}
