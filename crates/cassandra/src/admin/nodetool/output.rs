//! Reads what nodetool prints.

use cassmask_model::cql::TableName;

use crate::admin::{Sampled, Snapshot};

/// Reads the output of `listsnapshots`.
pub fn parse_snapshots(listing: &str) -> Vec<Snapshot> {
    let mut lines = listing
        .lines()
        .skip_while(|line| !line.starts_with("Snapshot name"));
    let header = lines.next().unwrap_or_default();

    lines
        .take_while(|line| !line.starts_with("Total TrueDiskSpaceUsed"))
        .filter_map(|line| parse_snapshot(header, line))
        .collect()
}

/// Each column starts under its heading. That alone sets them apart, since a tag may have spaces.
fn parse_snapshot(header: &str, line: &str) -> Option<Snapshot> {
    let chars: Vec<char> = line.chars().collect();
    let word_under = |heading: &str| {
        let start = header.find(heading)?;
        let word = chars.get(start..)?.iter().take_while(|c| **c != ' ');
        Some(word.collect::<String>())
    };

    let tag_end = header.find("Keyspace name")?;
    let tag: String = chars.get(..tag_end)?.iter().collect();
    let keyspace = word_under("Keyspace name")?;
    let table = word_under("Column family name")?;
    let created_at = word_under("Creation time").unwrap_or_default();

    let table = TableName::new(keyspace, table);
    Some(Snapshot::new(tag.trim_end(), table, &created_at))
}

/// Reads the output of `toppartitions`, which has a section for reads and one for writes.
pub fn parse_samples(listing: &str) -> Vec<Sampled> {
    let mut samples = Vec::new();
    let mut is_write = false;

    for line in listing.lines() {
        if line.starts_with("Frequency of") {
            is_write = line.contains("writes");
        }
        if let Some(sample) = parse_sample(line, is_write) {
            samples.push(sample);
        }
    }
    samples
}

/// A line holds the table, the key, the count and its margin of error. The key may have spaces.
fn parse_sample(line: &str, is_write: bool) -> Option<Sampled> {
    let (table, rest) = line.trim().split_once(' ')?;
    if !table.contains('.') {
        return None;
    }

    let (rest, _margin) = rest.rsplit_once(' ')?;
    let (key, count) = rest.trim_end().rsplit_once(' ')?;

    Some(Sampled {
        table: table.into(),
        key: key.trim().into(),
        is_write,
        count: count.parse().ok()?,
    })
}
