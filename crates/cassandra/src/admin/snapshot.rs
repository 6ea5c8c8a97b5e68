//! A snapshot of one table on one node.

use cassmask_model::cql::TableName;
use jiff::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Snapshot {
    pub tag: String,
    pub table: TableName,
    /// In milliseconds, by the node's clock. Old snapshots do not say when they were created.
    pub created_at: Option<i64>,
}

impl Snapshot {
    pub(super) fn new(tag: &str, table: TableName, created_at: &str) -> Self {
        let created_at = created_at.parse::<Timestamp>().ok();

        Self {
            tag: tag.into(),
            table,
            created_at: created_at.map(|time| time.as_millisecond()),
        }
    }

    /// The time in a tag that the server chose, `truncated-TIME-TABLE`: milliseconds by its clock.
    pub fn time_in_tag(&self) -> Option<i64> {
        self.tag.split('-').nth(1)?.parse().ok()
    }
}
