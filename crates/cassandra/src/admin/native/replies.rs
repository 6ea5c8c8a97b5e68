//! Reads the results that are more than one value. A result of another shape is refused whole,
//! since a snapshot that was overlooked would count as erased.

use cassmask_jmx::Value;
use cassmask_model::cql::TableName;

use crate::admin::{Sampled, Snapshot};

/// The reply maps each tag to a row for every table that has that snapshot.
pub fn snapshots(reply: &Value) -> Option<Vec<Snapshot>> {
    let mut snapshots = Vec::new();

    for (tag, rows) in reply.as_map()? {
        for row in rows.as_list()? {
            let keyspace = text(row, "Keyspace name")?;
            let table = TableName::new(keyspace, text(row, "Column family name")?);
            let created_at = text(row, "Creation time").unwrap_or_default();
            snapshots.push(Snapshot::new(tag.as_text()?, table, created_at));
        }
    }
    Some(snapshots)
}

/// The reply maps each sampler to its busiest partitions.
pub fn samples(reply: &Value) -> Option<Vec<Sampled>> {
    let mut samples = Vec::new();

    for (sampler, entries) in reply.as_map()? {
        for entry in entries.as_list()? {
            samples.push(Sampled {
                table: text(entry, "table")?.into(),
                key: text(entry, "value")?.into(),
                is_write: sampler.as_text()? == "WRITES",
                count: entry.get("count")?.as_integer()?.try_into().ok()?,
            });
        }
    }
    Some(samples)
}

fn text<'a>(row: &'a Value, name: &str) -> Option<&'a str> {
    row.get(name)?.as_text()
}
