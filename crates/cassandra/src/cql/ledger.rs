//! Reads and writes `dm_run_history`, which holds each table's claim, manifest and receipt.
//!
//! Every change is a compare-and-set on the row's revision.

use std::collections::BTreeMap;

use bytes::Bytes;
use cassmask_model::cql::{TableName, name::LEDGER_TABLE};
use scylla::statement::Consistency;

use super::{Cluster, CqlError, Retry, bound::Bound, ddl, record::Record};

/// One table's row. The manifest and the receipt are JSON, which is the engine's to read.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LedgerRow {
    /// The revision is 0 if there is no row.
    pub revision: i64,
    pub manifest: Option<Bytes>,
    pub receipt: Option<Bytes>,
}

impl LedgerRow {
    fn from_record(record: &Record) -> Self {
        Self {
            revision: record.number("revision").unwrap_or(0),
            manifest: record.bytes("manifest").cloned(),
            receipt: record.bytes("receipt").cloned(),
        }
    }
}

/// The name of a keyspace's ledger.
pub fn name(keyspace: &str) -> TableName {
    TableName::new(keyspace, LEDGER_TABLE)
}

impl Cluster {
    pub async fn create_ledger(&self, keyspace: &str, retry: &Retry) -> Result<(), CqlError> {
        let ledger = name(keyspace).cql();
        let columns = "table_name text PRIMARY KEY, revision bigint, manifest text, receipt text";
        let id = ddl::fixed_id();
        let cql = format!("CREATE TABLE IF NOT EXISTS {ledger} ({columns}) WITH {id}");

        self.alter(&cql, false, retry).await
    }

    /// The rows, by table. A keyspace that has never been masked has no ledger, and so no rows.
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
            let rows = records
                .iter()
                .map(|record| (record.text("table_name"), LedgerRow::from_record(record)));
            Ok(rows.collect())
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
                .bind([Bound::from(&table.table)])
                .at(Consistency::Serial)
                .once()
                .run()
        };
        let records = retry.run(LEDGER_TABLE, read).await?;

        Ok(records
            .first()
            .map(LedgerRow::from_record)
            .unwrap_or_default())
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
            "UPDATE {ledger} SET revision = ?, manifest = ?, receipt = ? \
             WHERE table_name = ? IF revision = ?"
        );

        // A row that does not exist has a null revision.
        let expected_revision = if next.revision == 1 {
            Bound::Null
        } else {
            Bound::Long(next.revision - 1)
        };
        let values = [
            Bound::Long(next.revision),
            next.manifest.as_ref().map_or(Bound::Null, Bound::from),
            next.receipt.as_ref().map_or(Bound::Null, Bound::from),
            Bound::from(&table.table),
            expected_revision,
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
