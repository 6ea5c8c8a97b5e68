//! Reads and writes the rows of `system_distributed.partition_denylist`.

use cassmask_model::cql::TableName;
use scylla::statement::Consistency;

use crate::cql::{
    Cluster, CqlError, Node, bound::Bound, nodes::ANSWER_TIMEOUT, query::Query, record::Record,
};

pub const TABLE: &str = "system_distributed.partition_denylist";
const OF_TABLE: &str = "WHERE ks_name = ? AND table_name = ?";

/// One row of the list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    pub table: TableName,
    pub key: Vec<u8>,
}

/// The list, read and written at the consistency level that the nodes use for it.
pub struct List<'a> {
    cluster: &'a Cluster,
    level: Consistency,
}

impl Cluster {
    /// `level` is the nodes' `denylist_consistency_level`.
    pub fn denylist(&self, level: &str) -> List<'_> {
        let level = match level {
            "ONE" => Consistency::One,
            "TWO" => Consistency::Two,
            "THREE" => Consistency::Three,
            "ALL" => Consistency::All,
            "LOCAL_ONE" => Consistency::LocalOne,
            "LOCAL_QUORUM" => Consistency::LocalQuorum,
            "EACH_QUORUM" => Consistency::EachQuorum,
            _ => Consistency::Quorum,
        };

        List {
            cluster: self,
            level,
        }
    }

    /// Whether the role may write the list by CQL. The statement that finds out deletes nothing.
    pub async fn may_write_denylist(&self) -> Result<bool, CqlError> {
        if self.role().is_none() {
            return Ok(true);
        }

        let cql = format!("DELETE FROM {TABLE} WHERE ks_name IN () AND table_name IN ()");
        match self.query(cql).run().await {
            Ok(_) => Ok(true),
            Err(CqlError::Unauthorized(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

impl List<'_> {
    fn query(&self, cql: String) -> Query<'_> {
        self.cluster.query(cql).at(self.level).often()
    }

    fn query_tables(&self) -> Query<'_> {
        self.query(format!("SELECT DISTINCT ks_name, table_name FROM {TABLE}"))
    }

    /// Every row, in the order in which a node loads them.
    pub async fn all(&self) -> Result<Vec<Listed>, CqlError> {
        let cql = format!("SELECT ks_name, table_name, key FROM {TABLE}");
        let rows = self.query(cql).run().await?;

        let listed = rows.iter().map(|row| Listed {
            table: table_of(row),
            key: key_of(row),
        });
        Ok(listed.collect())
    }

    pub async fn tables(&self) -> Result<Vec<TableName>, CqlError> {
        let rows = self.query_tables().run().await?;
        Ok(rows.iter().map(table_of).collect())
    }

    pub async fn keys(&self, table: &TableName) -> Result<Vec<Vec<u8>>, CqlError> {
        let cql = format!("SELECT key FROM {TABLE} {OF_TABLE}");
        let rows = self.query(cql).bind_table(table).run().await?;
        Ok(rows.iter().map(key_of).collect())
    }

    pub async fn count(&self) -> Result<usize, CqlError> {
        let cql = format!("SELECT COUNT(*) AS n FROM {TABLE}");
        let row = self.query(cql).one().await?;
        Ok(row.number("n").unwrap_or(0) as usize)
    }

    /// Looks the key up through this very node, which shows that it could load the table's keys
    /// just now.
    pub async fn has_on(
        &self,
        node: &Node,
        table: &TableName,
        key: &[u8],
    ) -> Result<bool, CqlError> {
        let cql = format!("SELECT key FROM {TABLE} {OF_TABLE} AND key = ?");
        let query = self.query(cql).bind_table(table).bind([key.into()]);

        let rows = query.on(node.id).within(ANSWER_TIMEOUT * 2).run().await?;
        Ok(!rows.is_empty())
    }

    /// Fails unless this node could load the whole list just now, which needs every range.
    pub async fn is_readable_on(&self, node: &Node) -> Result<(), CqlError> {
        self.query_tables().on(node.id).run().await?;
        Ok(())
    }

    pub async fn insert(
        &self,
        table: &TableName,
        key: &[u8],
        write_time: i64,
        ttl: i32,
    ) -> Result<(), CqlError> {
        let cql = format!(
            "INSERT INTO {TABLE} (ks_name, table_name, key) VALUES (?, ?, ?) \
             USING TIMESTAMP ? AND TTL ?"
        );

        self.query(cql)
            .bind_table(table)
            .bind([key.into(), Bound::Long(write_time), Bound::Int(ttl)])
            .run()
            .await?;
        Ok(())
    }

    /// Removes what was written at `write_time` or before.
    pub async fn delete(
        &self,
        table: &TableName,
        key: &[u8],
        write_time: i64,
    ) -> Result<(), CqlError> {
        let cql = format!("DELETE FROM {TABLE} USING TIMESTAMP ? {OF_TABLE} AND key = ?");

        self.query(cql)
            .bind([Bound::Long(write_time)])
            .bind_table(table)
            .bind([key.into()])
            .run()
            .await?;
        Ok(())
    }
}

fn table_of(row: &Record) -> TableName {
    TableName::new(row.text("ks_name"), row.text("table_name"))
}

fn key_of(row: &Record) -> Vec<u8> {
    row.bytes("key").map(|key| key.to_vec()).unwrap_or_default()
}
