//! `dm_run_history`: per table, the claim with its manifest, and the receipt. Every change is a compare-and-set.

use std::collections::BTreeMap;

use bytes::Bytes;
use cassmask_model::cql::{TableName, name::LEDGER_TABLE};
use scylla::statement::Consistency;

use super::{
    Cluster, CqlError, Retry, ddl,
    query::{Bound, Record},
};

/// One table's row. The manifest and the receipt are JSON, which is the engine's to read.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LedgerRow {
    /// 0 if there is no row.
    pub revision: i64,
    pub manifest: Option<Bytes>,
    pub receipt: Option<Bytes>,
}

impl LedgerRow {
    fn of(record: &Record) -> Self {
        Self {
            revision: record.number("revision").unwrap_or(0),
            manifest: record.bytes("manifest").cloned(),
            receipt: record.bytes("receipt").cloned(),
        }
    }
}

pub fn name(keyspace: &str) -> TableName {
    TableName::new(keyspace, LEDGER_TABLE)
}

impl Cluster {
    pub async fn create_ledger(&self, keyspace: &str, retry: &Retry) -> Result<(), CqlError> {
        let ledger = name(keyspace).cql();
        let columns = "table_name text PRIMARY KEY, revision bigint, manifest text, receipt text";
        let cql = format!(
            "CREATE TABLE IF NOT EXISTS {ledger} ({columns}) WITH {}",
            ddl::fixed_id()
        );
        self.alter(&cql, false, retry).await
    }

    /// By table. A keyspace that has never been masked has none.
    pub async fn ledger_rows(
        &self,
        keyspace: &str,
        retry: &Retry,
    ) -> Result<BTreeMap<String, LedgerRow>, CqlError> {
        let ledger = &name(keyspace);
        let cql = &format!(
            "SELECT table_name, revision, manifest, receipt FROM {}",
            ledger.cql()
        );

        let read = |_| async move {
            if self.outline(ledger).await?.is_none() {
                return Ok(BTreeMap::new());
            }
            let records = self.query(cql).at(Consistency::Quorum).run().await?;
            Ok(records
                .iter()
                .map(|record| (record.text("table_name"), LedgerRow::of(record)))
                .collect())
        };
        retry.run(LEDGER_TABLE, read).await
    }

    /// Finishes any compare-and-set that was cut off, and reads the result.
    pub async fn settled_ledger_row(
        &self,
        table: &TableName,
        retry: &Retry,
    ) -> Result<LedgerRow, CqlError> {
        let ledger = name(&table.keyspace).cql();
        let cql = format!("SELECT revision, manifest, receipt FROM {ledger} WHERE table_name = ?");

        let read = |_| {
            self.query(&cql)
                .bind([(&table.table).into()])
                .at(Consistency::Serial)
                .once()
                .run()
        };
        let records = retry.run(LEDGER_TABLE, read).await?;
        Ok(records.first().map(LedgerRow::of).unwrap_or_default())
    }

    /// Writes `next` if the row is at the revision before it. Returns the row as it is afterwards.
    pub async fn swap_ledger_row(
        &self,
        table: &TableName,
        next: &LedgerRow,
        retry: &Retry,
    ) -> Result<LedgerRow, CqlError> {
        let ledger = name(&table.keyspace).cql();
        let cql = format!(
            "UPDATE {ledger} SET revision = ?, manifest = ?, receipt = ? WHERE table_name = ? IF revision = ?"
        );
        let expected = if next.revision == 1 {
            Bound::Null
        } else {
            Bound::Long(next.revision - 1)
        };
        let values = [
            Bound::Long(next.revision),
            next.manifest.as_ref().map_or(Bound::Null, Bound::from),
            next.receipt.as_ref().map_or(Bound::Null, Bound::from),
            (&table.table).into(),
            expected,
        ];

        let write = |_| {
            self.query(&cql)
                .bind(values.clone())
                .at(Consistency::Quorum)
                .once()
                .one()
        };
        let reply = retry.run(LEDGER_TABLE, write).await?;
        if reply.flag("[applied]") == Some(true) {
            return Ok(next.clone());
        }
        // An earlier attempt of ours, whose reply was lost, may be what changed the row.
        self.settled_ledger_row(table, retry).await
    }
}
