//! The ledger, `dm_run_history`, as manifests and receipts.

use std::collections::BTreeMap;

use bytes::Bytes;
use cassmask_cassandra::cql::{Cluster, CqlError, Retry, ledger::LedgerRow};
use cassmask_model::cql::{TableName, name::LEDGER_TABLE};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::manifest::{self, Manifest};
use crate::evidence::receipt::{self, Receipt};

/// What the ledger says about one table.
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
        let is_being_written = |manifest: &Manifest| manifest.copies || manifest.needs_staging();
        let was_left_incomplete = self
            .receipt
            .as_ref()
            .is_some_and(|receipt| receipt.incomplete);
        self.manifest.as_ref().is_some_and(is_being_written) || was_left_incomplete
    }

    fn parse(row: &LedgerRow) -> Result<Self, CqlError> {
        Ok(Self {
            revision: row.revision,
            manifest: from_json(row.manifest.as_ref(), "manifest", manifest::VERSION)?,
            receipt: from_json(row.receipt.as_ref(), "receipt", receipt::VERSION)?,
        })
    }
}

/// By table. A keyspace that has never been masked has none.
pub async fn read(
    cluster: &Cluster,
    keyspace: &str,
    retry: &Retry,
) -> Result<BTreeMap<String, Entry>, CqlError> {
    let rows = cluster.ledger_rows(keyspace, retry).await?;
    rows.into_iter()
        .map(|(table, row)| Ok((table, Entry::parse(&row)?)))
        .collect()
}

/// Finishes any write to the entry that was cut off, and reads the result.
pub async fn read_settled(
    cluster: &Cluster,
    table: &TableName,
    retry: &Retry,
) -> Result<Entry, CqlError> {
    Entry::parse(&cluster.settled_ledger_row(table, retry).await?)
}

/// Writes `entry` as the revision after its own. If the ledger is no longer at that one, gives what it has instead.
pub async fn swap(
    cluster: &Cluster,
    table: &TableName,
    entry: &mut Entry,
    retry: &Retry,
) -> Result<Result<(), Entry>, CqlError> {
    let next = LedgerRow {
        revision: entry.revision + 1,
        manifest: to_json(entry.manifest.as_ref())?,
        receipt: to_json(entry.receipt.as_ref())?,
    };

    let found = cluster.swap_ledger_row(table, &next, retry).await?;
    if found != next {
        return Entry::parse(&found).map(Err);
    }
    entry.revision = next.revision;
    Ok(Ok(()))
}

fn to_json(value: Option<&impl Serialize>) -> Result<Option<Bytes>, CqlError> {
    let json = value
        .map(serde_json::to_vec)
        .transpose()
        .map_err(|_| CqlError::Malformed)?;
    Ok(json.map(Bytes::from))
}

/// `kind` names the column, and `known_version` is the newest format that we read.
fn from_json<T: DeserializeOwned>(
    json: Option<&Bytes>,
    kind: &str,
    known_version: u32,
) -> Result<Option<T>, CqlError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let Some(json) = json else { return Ok(None) };

    if let Ok(Versioned { version }) = serde_json::from_slice(json)
        && version > known_version
    {
        return Err(CqlError::Invalid(format!(
            "a {kind} has format {version}, from a newer cassmask"
        )));
    }
    serde_json::from_slice(json)
        .map_err(|_| CqlError::Invalid(format!("a {kind} in {LEDGER_TABLE} is damaged")))
}
