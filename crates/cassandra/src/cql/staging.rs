//! The staging table: numbered blocks, per table that shares it.

use std::sync::Arc;

use bytes::Bytes;
use cassmask_model::cql::{TableName, name::STAGING_PREFIX};
use scylla::statement::{Consistency, prepared::PreparedStatement};

use super::{
    Cluster, CqlError, Retry,
    query::{Bound, records},
};

pub fn new_name(keyspace: &str) -> TableName {
    TableName::new(
        keyspace,
        format!(
            "{STAGING_PREFIX}{}",
            hex::encode(cassmask_model::system::random::<8>())
        ),
    )
}

pub struct Staging {
    cluster: Arc<Cluster>,
    put: PreparedStatement,
    get: PreparedStatement,
}

impl Cluster {
    pub async fn create_staging(&self, name: &TableName, retry: &Retry) -> Result<(), CqlError> {
        let options = if self.has_element_times() {
            " AND allow_auto_snapshot = false AND incremental_backups = false"
        } else {
            ""
        };
        let id = super::ddl::fixed_id();
        let create = |options: &str| {
            format!(
                "CREATE TABLE IF NOT EXISTS {} (table_name text, block bigint, data blob, PRIMARY KEY ((table_name, block))) WITH {id}{options}",
                name.cql()
            )
        };
        // Compacting what is about to be dropped is wasted work, but a guardrail may forbid saying so.
        let tuned = format!(
            " AND compaction = {{'class': 'SizeTieredCompactionStrategy', 'enabled': false}}{options}"
        );
        match self.alter(&create(&tuned), false, retry).await {
            Err(CqlError::Guardrail(name)) if name == "table_properties" => {
                self.alter(&create(""), false, retry).await
            }
            result => result,
        }
    }
}

impl Staging {
    pub async fn open(cluster: &Arc<Cluster>, name: &TableName) -> Result<Self, CqlError> {
        let put = cluster
            .prepare(&format!(
                "INSERT INTO {} (table_name, block, data) VALUES (?, ?, ?)",
                name.cql()
            ))
            .await?;
        let get = cluster
            .prepare(&format!(
                "SELECT data FROM {} WHERE table_name = ? AND block = ?",
                name.cql()
            ))
            .await?;
        Ok(Self {
            cluster: cluster.clone(),
            put,
            get,
        })
    }

    pub async fn put(
        &self,
        table: &str,
        number: u64,
        block: &[u8],
        retry: &Retry,
    ) -> Result<(), CqlError> {
        let values = [table.into(), Bound::Long(number as i64), block.into()];
        let send = || async {
            Ok(self
                .cluster
                .session
                .execute_unpaged(&self.put, &values[..])
                .await?)
        };
        retry
            .run("a write to staging", |_| {
                self.cluster.write_window.run(send())
            })
            .await
            .map(drop)
            .map_err(CqlError::scrubbed)
    }

    pub async fn get(
        &self,
        table: &str,
        number: u64,
        retry: &Retry,
    ) -> Result<Option<Bytes>, CqlError> {
        let values = [table.into(), Bound::Long(number as i64)];
        // A replica that lost the block, or another datacenter's quorum, must not make it look lost.
        for level in [
            self.cluster
                .quorum(self.get.get_keyspace_name().unwrap_or_default()),
            Consistency::All,
        ] {
            let mut statement = self.get.clone();
            statement.set_consistency(level);
            let read = |_| async {
                records(
                    self.cluster
                        .session
                        .execute_unpaged(&statement, &values[..])
                        .await?,
                )
            };
            if let Some(block) = retry
                .run("a read from staging", read)
                .await?
                .first()
                .and_then(|row| row.bytes("data"))
            {
                return Ok(Some(block.clone()));
            }
        }
        Ok(None)
    }
}
