//! What a node's MBeans know about one table, and its files.

use cassmask_model::cql::TableName;
use serde_json::json;

use super::{Jmx, JmxError, SLOW, STORAGE};
use crate::{config::JmxConfig, cql::figures::Figure};

impl Jmx<'_> {
    pub async fn figure(self, table: &TableName, figure: Figure) -> Result<u64, JmxError> {
        let (metric, attribute) = match figure {
            Figure::Writes => ("WriteLatency", "Count"),
            Figure::LargestPartition => ("MaxPartitionSize", "Value"),
            Figure::DiskBytes => ("LiveDiskSpaceUsed", "Count"),
        };
        let TableName { keyspace, table } = table;
        let bean = format!(
            "org.apache.cassandra.metrics:type=Table,keyspace={keyspace},scope={table},name={metric}"
        );
        self.read_number(&bean, attribute).await
    }

    /// It changes when the node restarts.
    pub async fn generation(self) -> Result<i64, JmxError> {
        self.read_number(STORAGE, "CurrentGenerationNumber").await
    }

    /// Writes the table's files anew, which leaves out the cells of dropped columns.
    pub async fn rewrite_files(self, table: &TableName) -> Result<(), JmxError> {
        self.flush(&table.keyspace, &[&table.table]).await?;

        let status = match self.config {
            JmxConfig::Jolokia { .. } => {
                let operation = "upgradeSSTables(java.lang.String,boolean,int,[Ljava.lang.String;)";
                let arguments = json!([table.keyspace, false, 1, [table.table]]);
                self.post(
                    json!({"type": "exec", "mbean": STORAGE, "operation": operation, "arguments": arguments}),
                    SLOW,
                )
                .await?
            }
            JmxConfig::Nodetool(_) => {
                self.nodetool(
                    &["upgradesstables", "-a", "--", &table.keyspace, &table.table],
                    SLOW,
                )
                .await?;
                json!(0)
            }
        };
        if status == 0 {
            Ok(())
        } else {
            Err(JmxError::Failed(
                self.address,
                "it did not rewrite every file".into(),
            ))
        }
    }

    async fn read_number<T: std::str::FromStr>(
        self,
        bean: &str,
        attribute: &str,
    ) -> Result<T, JmxError> {
        let text = self.read(bean, attribute).await?;
        let number = text.lines().last().unwrap_or_default().trim().parse();
        number
            .map_err(|_| JmxError::Failed(self.address, format!("its {attribute} is not a number")))
    }
}
