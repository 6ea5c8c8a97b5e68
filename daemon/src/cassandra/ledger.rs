//! `dm_run_history`: per table, the claim with its manifest, and the receipt. Every change is a compare-and-set.

use std::collections::BTreeMap;

use cassmask_core::{
    cql::{TableName, name::LEDGER_TABLE},
    manifest::{self, Manifest, Phase},
    receipt::{self, Receipt},
};
use scylla::statement::Consistency;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Cluster, CqlError, Pace,
    query::{Bound, Record},
};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Entry {
    /// 0 if there is no row.
    pub revision: i64,
    pub manifest: Option<Manifest>,
    pub receipt: Option<Receipt>,
}

impl Entry {
    /// Whether a job is emptying or filling the table, or has stopped doing so halfway.
    pub fn shows_incomplete_table(&self) -> bool {
        let is_being_written =
            |manifest: &Manifest| manifest.copies || matches!(manifest.phase, Phase::Truncating | Phase::Copying);
        self.manifest.as_ref().is_some_and(is_being_written) || self.receipt.as_ref().is_some_and(|it| it.incomplete)
    }
}

pub fn name(keyspace: &str) -> TableName {
    TableName::new(keyspace, LEDGER_TABLE)
}

impl Cluster {
    pub async fn create_ledger(&self, keyspace: &str, pace: &Pace) -> Result<(), CqlError> {
        let columns = "table_name text PRIMARY KEY, revision bigint, manifest text, receipt text";
        self.alter(
            &format!("CREATE TABLE IF NOT EXISTS {} ({columns}) WITH {}", name(keyspace).cql(), super::ddl::fixed_id()),
            false,
            pace,
        )
        .await
    }

    /// By table. A keyspace that has never been masked has none.
    pub async fn ledger(&self, keyspace: &str, pace: &Pace) -> Result<BTreeMap<String, Entry>, CqlError> {
        let ledger = &name(keyspace);
        let read = |_| async move {
            if self.outline(ledger).await?.is_none() {
                return Ok(BTreeMap::new());
            }
            let rows = self
                .query(format!("SELECT table_name, revision, manifest, receipt FROM {}", ledger.cql()))
                .at(Consistency::Quorum)
                .run()
                .await?;
            rows.iter().map(|row| Ok((row.text("table_name"), entry(row)?))).collect()
        };
        pace.retry(LEDGER_TABLE, read).await
    }

    /// Finishes any compare-and-set that was cut off, and reads the result.
    pub async fn settled_entry(&self, table: &TableName, pace: &Pace) -> Result<Entry, CqlError> {
        let cql =
            format!("SELECT revision, manifest, receipt FROM {} WHERE table_name = ?", name(&table.keyspace).cql());
        let rows = pace
            .retry(LEDGER_TABLE, |_| {
                self.query(&cql).bind([(&table.table).into()]).at(Consistency::Serial).once().run()
            })
            .await?;
        rows.first().map_or(Ok(Entry::default()), entry)
    }

    /// Writes `entry` as the revision after its own. If the row is no longer at that one, gives what it is instead.
    pub async fn swap_entry(
        &self,
        table: &TableName,
        entry: &mut Entry,
        pace: &Pace,
    ) -> Result<Result<(), Entry>, CqlError> {
        let cql = format!(
            "UPDATE {} SET revision = ?, manifest = ?, receipt = ? WHERE table_name = ? IF revision = ?",
            name(&table.keyspace).cql()
        );
        let expected = if entry.revision == 0 { Bound::Null } else { Bound::Long(entry.revision) };
        let values = [
            Bound::Long(entry.revision + 1),
            json(&entry.manifest)?,
            json(&entry.receipt)?,
            (&table.table).into(),
            expected,
        ];
        let reply = pace
            .retry(LEDGER_TABLE, |_| self.query(&cql).bind(values.clone()).at(Consistency::Quorum).once().one())
            .await?;
        let next = Entry { revision: entry.revision + 1, ..entry.clone() };
        let found =
            if reply.flag("[applied]") == Some(true) { next.clone() } else { self.settled_entry(table, pace).await? };
        // An earlier attempt of ours may be what changed it.
        if found != next {
            return Ok(Err(found));
        }
        *entry = next;
        Ok(Ok(()))
    }
}

fn json(value: &Option<impl Serialize>) -> Result<Bound<'static>, CqlError> {
    value.as_ref().map_or(Ok(Bound::Null), |value| {
        serde_json::to_vec(value).map(|text| Bound::Bytes(text.into())).map_err(|_| CqlError::Malformed)
    })
}

fn entry(row: &Record) -> Result<Entry, CqlError> {
    Ok(Entry {
        revision: row.number("revision").unwrap_or(0),
        manifest: parse(row, "manifest", manifest::VERSION)?,
        receipt: parse(row, "receipt", receipt::VERSION)?,
    })
}

fn parse<T: DeserializeOwned>(row: &Record, column: &str, known: u32) -> Result<Option<T>, CqlError> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        version: u32,
    }
    let Some(text) = row.bytes(column) else { return Ok(None) };
    match (serde_json::from_slice::<Versioned>(text), serde_json::from_slice(text)) {
        (Ok(Versioned { version }), _) if version > known => {
            Err(CqlError::Invalid(format!("a {column} has format {version}, from a newer cassmask")))
        }
        (_, Ok(value)) => Ok(Some(value)),
        _ => Err(CqlError::Invalid(format!("a {column} in {LEDGER_TABLE} is damaged"))),
    }
}
