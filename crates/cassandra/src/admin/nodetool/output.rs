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

/// Reads the lists that `finishLocalSampling` gave, as Java prints them.
pub fn parse_samples(printed: &str, is_write: bool) -> Option<Vec<Sampled>> {
    printed
        .split("CompositeDataSupport(compositeType=")
        .skip(1)
        .map(|entry| parse_sample(entry, is_write))
        .collect()
}

/// The key comes last in its entry, and may hold any character.
fn parse_sample(entry: &str, is_write: bool) -> Option<Sampled> {
    let (_, rest) = entry.split_once("contents={count=")?;
    let (count, rest) = rest.split_once(", error=")?;
    let (_, rest) = rest.split_once(", table=")?;
    let (table, rest) = rest.split_once(", value=")?;
    let (key, _) = rest.rsplit_once("})")?;

    Some(Sampled {
        table: table.into(),
        key: key.into(),
        is_write,
        count: count.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sampled_key_keeps_every_character() {
        let keys = ["a", "a ", " a", "a\nb", "})]", "x, value=y", ""];
        let entries = keys.map(|key| {
            format!(
                "javax.management.openmbean.CompositeDataSupport(compositeType=(items=()),\
                 contents={{count=7, error=0, table=shop.hits, value={key}}})"
            )
        });
        let printed = format!("[]\n[{}]\n[]\n[{}]\n", entries[0], entries[1..].join(", "));

        let samples = parse_samples(&printed, false).unwrap();
        let found: Vec<&str> = samples.iter().map(|sample| sample.key.as_str()).collect();
        assert_eq!(found, keys);
        assert_eq!(samples[1].table, "shop.hits");
        assert_eq!(samples[1].count, 7);

        assert!(parse_samples(&printed.replace("count=", "hits="), false).is_none());
    }
}
