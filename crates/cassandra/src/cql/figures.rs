//! What a node's system tables say about one table.

use cassmask_model::cql::TableName;
use uuid::Uuid;

use super::{Cluster, CqlError, Node, nodes::ANSWER_TIMEOUT};

/// A number that each node keeps about each table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Figure {
    /// Since the node started.
    Writes,
    /// In bytes before compression, among what is flushed.
    LargestPartition,
    DiskBytes,
}

impl Figure {
    /// The virtual table that shows it.
    pub fn view(self) -> &'static str {
        match self {
            Self::Writes => "system_views.local_write_latency",
            Self::LargestPartition => "system_views.max_partition_size",
            Self::DiskBytes => "system_views.disk_usage",
        }
    }
}

impl Cluster {
    /// Sizes come rounded up to whole MiB. Fails with `Unauthorized` for a role that may not read the figure's view.
    pub async fn figure(
        &self,
        node: &Node,
        table: &TableName,
        figure: Figure,
    ) -> Result<u64, CqlError> {
        let (column, unit) = if figure == Figure::Writes {
            ("count", 1)
        } else {
            ("mebibytes", 1 << 20)
        };
        let cql = format!(
            "SELECT \"{column}\" FROM {} WHERE keyspace_name = ? AND table_name = ?",
            figure.view()
        );

        let query = self
            .query(cql)
            .bind([(&table.keyspace).into(), (&table.table).into()]);
        let row = query.on(node.id).within(ANSWER_TIMEOUT).one().await?;
        let number = row
            .number(column)
            .and_then(|number| u64::try_from(number).ok())
            .ok_or(CqlError::Malformed)?;
        Ok(number.saturating_mul(unit))
    }

    /// The bytes that all of a node's tables take on its disk.
    pub async fn disk_bytes(&self, node: &Node) -> Result<u64, CqlError> {
        let cql = format!("SELECT mebibytes FROM {}", Figure::DiskBytes.view());
        let rows = self
            .query(cql)
            .on(node.id)
            .within(ANSWER_TIMEOUT)
            .run()
            .await?;

        // A table of a few bytes shows as 1 MiB.
        let whole_mebibytes = rows
            .iter()
            .filter_map(|row| row.number("mebibytes"))
            .map(|size| (size - 1).max(0) as u64);
        Ok(whole_mebibytes
            .fold(0, u64::saturating_add)
            .saturating_mul(1 << 20))
    }

    /// Whether the node holds keys or values of the table from lightweight transactions.
    pub async fn has_paxos_state(&self, node: &Node, table: Uuid) -> Result<bool, CqlError> {
        let query =
            self.query("SELECT cf_id FROM system.paxos WHERE cf_id = ? LIMIT 1 ALLOW FILTERING");
        let rows = query
            .bind([table.as_bytes().into()])
            .on(node.id)
            .run()
            .await?;
        Ok(!rows.is_empty())
    }

    /// The tables, of any keyspace, whose changes are captured.
    pub async fn cdc_tables(&self) -> Result<Vec<TableName>, CqlError> {
        let rows = self
            .query("SELECT keyspace_name, table_name, cdc FROM system_schema.tables")
            .run()
            .await?;
        let captured = rows.iter().filter(|row| row.flag("cdc") == Some(true));
        Ok(captured
            .map(|row| TableName::new(row.text("keyspace_name"), row.text("table_name")))
            .collect())
    }
}
