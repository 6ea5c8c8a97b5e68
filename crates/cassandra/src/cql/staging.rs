//! The staging table, which holds numbered blocks for each table that shares it.

use std::sync::Arc;

use bytes::Bytes;
use cassmask_model::{
    cql::{TableName, name::STAGING_PREFIX},
    system::random,
};
use scylla::statement::{Consistency, prepared::PreparedStatement};

use super::{
    Cluster, CqlError, Retry, ddl,
    query::{Bound, records},
};

const COLUMNS: &str = "table_name text, block bigint, data blob, PRIMARY KEY ((table_name, block))";
/// Compacting what is about to be dropped is wasted work, and blocks come compressed.
const NO_WASTED_WORK: &str = " AND compression = {'enabled': false} \
    AND compaction = {'class': 'SizeTieredCompactionStrategy', 'enabled': false}";
/// Cassandra 4.1 lacks these options.
const NO_SNAPSHOTS: &str = " AND allow_auto_snapshot = false AND incremental_backups = false";

pub fn new_name(keyspace: &str) -> TableName {
    let suffix = hex::encode(random::<8>());
    TableName::new(keyspace, format!("{STAGING_PREFIX}{suffix}"))
}

impl Cluster {
    pub async fn create_staging(&self, name: &TableName, retry: &Retry) -> Result<(), CqlError> {
        let table = name.cql();
        let id = ddl::fixed_id();
        let plain = format!("CREATE TABLE IF NOT EXISTS {table} ({COLUMNS}) WITH {id}");

        let mut tuned = format!("{plain}{NO_WASTED_WORK}");
        if self.has_element_times() {
            tuned.push_str(NO_SNAPSHOTS);
        }

        match self.alter(&tuned, false, retry).await {
            // A guardrail may forbid the options, and staging works without them.
            Err(CqlError::Guardrail(guardrail)) if guardrail == "table_properties" => {
                self.alter(&plain, false, retry).await
            }
            result => result,
        }
    }
}

pub struct Staging {
    cluster: Arc<Cluster>,
    insert: PreparedStatement,
    select: PreparedStatement,
}

impl Staging {
    pub async fn open(cluster: &Arc<Cluster>, name: &TableName) -> Result<Self, CqlError> {
        let table = name.cql();
        let insert = format!("INSERT INTO {table} (table_name, block, data) VALUES (?, ?, ?)");
        let select = format!("SELECT data FROM {table} WHERE table_name = ? AND block = ?");

        Ok(Self {
            cluster: cluster.clone(),
            insert: cluster.prepare(&insert).await?,
            select: cluster.prepare(&select).await?,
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
        let attempt = |_| self.cluster.write_window.run(self.send_insert(&values));

        let written = retry.run("a write to staging", attempt).await;
        written.map_err(CqlError::without_values)
    }

    async fn send_insert(&self, values: &[Bound<'_>]) -> Result<(), CqlError> {
        let session = &self.cluster.session;
        session.execute_unpaged(&self.insert, values).await?;
        Ok(())
    }

    /// None if no replica has the block.
    pub async fn get(
        &self,
        table: &str,
        number: u64,
        retry: &Retry,
    ) -> Result<Option<Bytes>, CqlError> {
        let key = [table.into(), Bound::Long(number as i64)];
        let keyspace = self.select.get_keyspace_name().unwrap_or_default();

        // A replica that lost the block, or another datacenter's quorum, must not make the block look lost.
        for level in [self.cluster.quorum(keyspace), Consistency::All] {
            let attempt = |_| self.send_select(&key, level);
            if let Some(block) = retry.run("a read from staging", attempt).await? {
                return Ok(Some(block));
            }
        }
        Ok(None)
    }

    async fn send_select(
        &self,
        key: &[Bound<'_>],
        level: Consistency,
    ) -> Result<Option<Bytes>, CqlError> {
        let mut statement = self.select.clone();
        statement.set_consistency(level);

        let session = &self.cluster.session;
        let found = records(session.execute_unpaged(&statement, key).await?)?;
        let block = found.first().and_then(|record| record.bytes("data"));
        Ok(block.cloned())
    }
}
