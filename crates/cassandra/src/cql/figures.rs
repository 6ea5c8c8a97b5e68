//! What the system tables say about a table's size and use.

use cassmask_model::cql::TableName;
use uuid::Uuid;

use super::{Cluster, CqlError, Node, record::Record};
pub use crate::figure::Figure;

const MEBIBYTE: u64 = 1 << 20;

impl Cluster {
    /// Sizes come rounded up to whole MiB. Fails with `Unauthorized` for a role that may not read
    /// the figure's view.
    pub async fn figure(
        &self,
        node: &Node,
        table: &TableName,
        figure: Figure,
    ) -> Result<u64, CqlError> {
        let (column, unit) = match figure {
            Figure::Writes => ("count", 1),
            Figure::LargestPartition | Figure::DiskBytes => ("mebibytes", MEBIBYTE),
        };
        let view = figure.view();
        let cql =
            format!("SELECT \"{column}\" FROM {view} WHERE keyspace_name = ? AND table_name = ?");
        let row = self.query_node(node, cql).bind_table(table).one().await?;

        let number = row.number(column).ok_or(CqlError::Malformed)?;
        let number = u64::try_from(number).map_err(|_| CqlError::Malformed)?;
        Ok(number.saturating_mul(unit))
    }

    /// The bytes that all of a node's tables take on its disk.
    pub async fn disk_bytes(&self, node: &Node) -> Result<u64, CqlError> {
        let cql = format!("SELECT mebibytes FROM {}", Figure::DiskBytes.view());
        let rows = self.query_node(node, cql).run().await?;

        // A table of a few bytes shows as 1 MiB, so one is taken off each.
        let whole_mebibytes = rows
            .iter()
            .map(|row| count_in(row, "mebibytes").saturating_sub(1))
            .fold(0, u64::saturating_add);
        Ok(whole_mebibytes.saturating_mul(MEBIBYTE))
    }

    /// The table's partitions and their bytes, if every node holds what one estimates for itself.
    /// The nodes count only what is flushed.
    pub async fn estimate(&self, table: &TableName) -> (u64, u64) {
        let cql = "SELECT partitions_count, mean_partition_size FROM system.size_estimates \
                   WHERE keyspace_name = ? AND table_name = ?";
        let answer = self.query(cql).bind_table(table).run().await;

        let mut partitions: u64 = 0;
        let mut bytes: u64 = 0;
        for range in answer.unwrap_or_default() {
            let count = count_in(&range, "partitions_count");
            let mean_bytes = count_in(&range, "mean_partition_size");
            partitions = partitions.saturating_add(count);
            bytes = bytes.saturating_add(count.saturating_mul(mean_bytes));
        }

        let nodes = self.nodes().len() as u64;
        (
            partitions.saturating_mul(nodes),
            bytes.saturating_mul(nodes),
        )
    }

    /// Whether the node holds keys or values of the table from lightweight transactions.
    pub async fn has_paxos_state(&self, node: &Node, table: Uuid) -> Result<bool, CqlError> {
        let cql = "SELECT cf_id FROM system.paxos WHERE cf_id = ? LIMIT 1 ALLOW FILTERING";
        let query = self.query(cql).bind([table.as_bytes().into()]);

        let rows = query.on(node.id).run().await?;
        Ok(!rows.is_empty())
    }

    /// The tables, of any keyspace, whose changes are captured.
    pub async fn cdc_tables(&self) -> Result<Vec<TableName>, CqlError> {
        let cql = "SELECT keyspace_name, table_name, cdc FROM system_schema.tables";
        let rows = self.query(cql).run().await?;

        let captured = rows
            .iter()
            .filter(|row| row.flag("cdc") == Some(true))
            .map(|row| TableName::new(row.text("keyspace_name"), row.text("table_name")));
        Ok(captured.collect())
    }
}

/// A null or a negative number counts as 0.
fn count_in(row: &Record, column: &str) -> u64 {
    row.number(column).unwrap_or(0).max(0) as u64
}
