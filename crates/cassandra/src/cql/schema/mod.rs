//! Reads `system_schema`. The driver's own copy lacks much, and fails on one odd type anywhere.

mod rows;

use std::sync::Arc;

use cassmask_model::cql::{KeyspaceSchema, TableName, TableSchema, name};
use futures::{future::try_join_all, try_join};
use uuid::Uuid;

use super::{Cluster, CqlError, bound::Bound, record::Record};
use rows::SchemaRows;

impl Cluster {
    /// The names of the keyspaces that are not Cassandra's own.
    pub async fn keyspace_names(&self) -> Result<Vec<String>, CqlError> {
        let cql = "SELECT keyspace_name FROM system_schema.keyspaces";
        let rows = self.query(cql).run().await?;

        let names = rows
            .iter()
            .map(|row| row.text("keyspace_name"))
            .filter(|keyspace| !name::is_system_keyspace(keyspace));
        Ok(names.collect())
    }

    pub async fn keyspace(&self, keyspace: &str) -> Result<Option<KeyspaceSchema>, CqlError> {
        self.read_schema(keyspace, None).await
    }

    pub async fn table(&self, table: &TableName) -> Result<Option<Arc<TableSchema>>, CqlError> {
        let keyspace = self
            .read_schema(&table.keyspace, Some(&table.table))
            .await?;
        Ok(keyspace.and_then(|mut keyspace| keyspace.tables.remove(&table.table)))
    }

    /// The columns and indexes of a table or view and nothing else, in one round of requests.
    pub async fn outline(&self, table: &TableName) -> Result<Option<TableSchema>, CqlError> {
        let keyspace = &table.keyspace;
        let (columns, indexes, types) = try_join!(
            self.schema_rows("columns", keyspace, Some(&table.table)),
            self.schema_rows("indexes", keyspace, Some(&table.table)),
            self.schema_rows("types", keyspace, None)
        )?;

        let columns = rows::columns(columns.iter(), &rows::udts(&types));
        let mut outline = TableSchema::new(table.clone(), Uuid::nil(), columns);
        if outline.columns.is_empty() {
            return Ok(None);
        }

        outline.indexes = indexes.iter().map(rows::index).collect();
        Ok(Some(outline))
    }

    /// Those of the names that are neither a table's nor a view's.
    pub async fn absent(
        &self,
        tables: impl Iterator<Item = &TableName>,
    ) -> Result<Vec<TableName>, CqlError> {
        let name_if_absent = async |table: &TableName| {
            let columns = self
                .schema_rows("columns", &table.keyspace, Some(&table.table))
                .await?;
            Ok::<_, CqlError>(columns.is_empty().then(|| table.clone()))
        };

        let answers = try_join_all(tables.map(name_if_absent)).await?;
        Ok(answers.into_iter().flatten().collect())
    }

    /// The keyspace with all its tables, or with `only_table` alone.
    async fn read_schema(
        &self,
        keyspace: &str,
        only_table: Option<&str>,
    ) -> Result<Option<KeyspaceSchema>, CqlError> {
        let of_keyspace = |system_table| self.schema_rows(system_table, keyspace, None);
        let of_tables = |system_table| self.schema_rows(system_table, keyspace, only_table);
        let column_masks = async {
            // Server-side masks came with the same release as the write times of elements.
            if self.has_element_times() {
                of_tables("column_masks").await
            } else {
                Ok(Vec::new())
            }
        };

        let (keyspaces, types, views, tables, columns, indexes, dropped_columns, column_masks) = try_join!(
            of_keyspace("keyspaces"),
            of_keyspace("types"),
            of_keyspace("views"),
            of_tables("tables"),
            of_tables("columns"),
            of_tables("indexes"),
            of_tables("dropped_columns"),
            column_masks
        )?;

        let rows = SchemaRows {
            keyspaces,
            types,
            views,
            tables,
            columns,
            indexes,
            dropped_columns,
            column_masks,
        };
        Ok(rows.keyspace(keyspace))
    }

    /// The rows that one table of `system_schema` has about a keyspace, or about one of its tables.
    async fn schema_rows(
        &self,
        system_table: &str,
        keyspace: &str,
        table: Option<&str>,
    ) -> Result<Vec<Record>, CqlError> {
        // No keyspace or table has an empty or a huge name, and the server would reject one.
        if !has_legal_length(keyspace) || !table.is_none_or(has_legal_length) {
            return Ok(Vec::new());
        }

        let mut cql = format!("SELECT * FROM system_schema.{system_table} WHERE keyspace_name = ?");
        let mut values = vec![Bound::from(keyspace)];
        if let Some(table) = table {
            cql += " AND table_name = ?";
            values.push(Bound::from(table));
        }

        self.query(cql).bind(values).often().run().await
    }
}

fn has_legal_length(name: &str) -> bool {
    (1..=255).contains(&name.len())
}
