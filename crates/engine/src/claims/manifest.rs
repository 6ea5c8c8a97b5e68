//! The stored record of a claim: who holds the table, and how far its masking has come.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use cassmask_model::cql::TableSchema;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    evidence::{receipt::Receipt, write_counts::WriteCounts},
    pipeline::envelope::BlockKey,
};

/// In version 1 a copy stages nothing, and every block is of format 1.
pub const VERSION: u32 = 2;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The table is untouched. Anyone may take the claim.
    #[default]
    Claimed,
    /// The table is untouched, and its copy is about to be committed. Nobody may take the claim.
    Staged,
    /// Staging is whole and on disk. A TRUNCATE may have been sent.
    Truncating,
    /// Every node has truncated. Staging is the only whole copy.
    Copying,
    /// The table is whole and on disk. What is left is to clean up.
    Verified,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    /// The `state_dir` of the daemon that holds the claim.
    pub owner: Uuid,
    pub job: String,
    pub run: String,
    pub phase: Phase,
    /// The table's id and schema. For a copy, which may make the table anew, its columns alone.
    pub fingerprint: String,
    /// The table is to be emptied, so it has no blocks.
    pub empties: bool,
    /// A copy job holds the claim.
    pub copies: bool,
    /// A copy of version 1 has none. It wrote its table while the phase stayed `Claimed`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy: Option<CopyState>,
    pub staging: String,
    /// The number of the first block. It is above 0 if the table was staged a second time.
    #[serde(default)]
    pub first_block: u64,
    /// The number after the last block.
    pub blocks: u64,
    pub rows: u64,
    pub rows_masked: u64,
    /// Rows that were left out, under `others: drop` or by the subset.
    #[serde(default)]
    pub rows_dropped: u64,
    /// Those of them that the subset left out.
    #[serde(default)]
    pub rows_cut: u64,
    /// The home rows of the values that `exempt` lists.
    #[serde(default)]
    pub rows_exempted: u64,
    /// Cells of masked columns that came out as they were.
    #[serde(default)]
    pub cells_equal: u64,
    /// Tokens of denylisted partitions, which every scan steps round.
    pub denied: Vec<i64>,
    /// The latest write time of the original rows.
    #[serde(rename = "horizon")]
    pub max_write_time: i64,
    /// A sum over the write times of the original's cells without a TTL, which a deletion changes.
    pub lasting_times: u64,
    /// Per node, when it had last truncated the table before this run.
    pub truncated_before: BTreeMap<Uuid, i64>,
    /// Likewise, once this run's TRUNCATE had landed. Any later time means that another one has.
    pub truncated_after: BTreeMap<Uuid, i64>,
    /// Snapshots that are not this run's. None if the run is not to erase its own, or cannot.
    pub snapshots_before: Option<BTreeSet<String>>,
    /// Per node, its clock when the table was verified. A later snapshot is not this run's.
    pub verified_at: BTreeMap<Uuid, i64>,
    /// A recovery has taken the claim, so the attempt that staged the table may not know of every
    /// TRUNCATE.
    pub is_resumed: bool,
    /// TRUNCATEs that were sent and not answered: they may still land.
    pub unanswered: u32,
    /// The nodes' counts of writes to the table, from just before its last scan.
    #[serde(default)]
    pub write_counts: WriteCounts,
    /// A write came between the last look at those counts and TRUNCATE. The snapshot that TRUNCATE
    /// took is all that is left of that write.
    #[serde(default)]
    pub has_lost_write: bool,
    /// The receipt that the table will get.
    pub receipt: Receipt,
}

/// What the manifest of a copy has beyond that of a run in place.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CopyState {
    /// A hash of the run, the rules, the secret and the source. Staging counts only while it holds.
    pub identity: String,
    /// When staging began, by the daemon's clock.
    pub started_at: Timestamp,
    /// About how many splits the source is read in. With another number no checkpoint would fit.
    pub split_count: usize,
    /// The numbers of the blocks. The splits that an attempt did not finish leave gaps.
    pub blocks: Vec<Range<u64>>,
    /// The blocks' key, once the copy is checked. They then hold only what the table is about to
    /// show, and a recovery needs no secret.
    pub block_key: Option<BlockKey>,
    /// No row was read from the source after this time, in microseconds by the nodes' clock.
    pub staged_until: i64,
    /// The statements that have yet to make the keyspace follow its source. One claim of each
    /// keyspace has them all.
    pub schema_changes: Vec<String>,
}

impl Manifest {
    /// Whether the staged rows fit the table as it is now.
    pub fn describes(&self, schema: &TableSchema) -> bool {
        if self.copy.is_some() {
            self.empties || schema.shape_fingerprint() == self.fingerprint
        } else {
            schema.fingerprint() == self.fingerprint
        }
    }

    pub fn schema_changes(&self) -> &[String] {
        self.copy.as_ref().map_or(&[], |copy| &copy.schema_changes)
    }

    /// Whether a TRUNCATE that got no answer may still land, ours or that of an earlier copy.
    pub fn expects_late_truncate(&self) -> bool {
        self.unanswered > 0 || self.receipt.has_open_truncate
    }

    /// Whether the table may be incomplete, so that staging is the only whole copy of its rows.
    pub fn needs_staging(&self) -> bool {
        matches!(self.phase, Phase::Truncating | Phase::Copying)
    }

    /// Whether a TRUNCATE of this run has left snapshots that are no longer needed.
    pub fn has_truncated_table(&self) -> bool {
        self.phase == Phase::Verified || (self.copies && self.copy.is_none())
    }

    pub fn has_blocks(&self) -> bool {
        match &self.copy {
            Some(copy) => !copy.blocks.is_empty(),
            None => self.blocks > self.first_block,
        }
    }

    pub fn block_numbers(&self) -> Vec<u64> {
        match &self.copy {
            Some(copy) => copy.blocks.iter().cloned().flatten().collect(),
            None => (self.first_block..self.blocks).collect(),
        }
    }

    /// `numbers` are in order.
    pub fn set_copied_blocks(&mut self, numbers: &[u64]) {
        let runs = numbers.chunk_by(|number, next| number + 1 == *next);
        let ranges = runs.map(|run| run[0]..run[0] + run.len() as u64);

        if let Some(copy) = &mut self.copy {
            copy.blocks = ranges.collect();
        }
    }

    /// The nodes that have truncated the table since the run first meant to.
    pub fn count_truncated_nodes(&self, truncated_at: &BTreeMap<Uuid, i64>) -> usize {
        let has_advanced = |(node, time): &(&Uuid, &i64)| {
            let before = self.truncated_before.get(node);
            before.is_some_and(|before| *time > before)
        };
        truncated_at.iter().filter(has_advanced).count()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A later format may have more fields.
    fn assert_holds(opened: &Value, stored: &Value) {
        let Some(fields) = stored.as_object() else {
            assert_eq!(opened, stored);
            return;
        };
        for (name, field) in fields {
            assert_holds(&opened[name], field);
        }
    }

    #[test]
    fn format_1_opens_whole() {
        let stored: Value = serde_json::from_str(include_str!("manifest-1.json")).unwrap();

        let opened: Manifest = serde_json::from_value(stored.clone()).unwrap();

        assert_holds(&json!(opened), &stored);
    }

    #[test]
    fn format_2_opens_whole() {
        let stored: Value = serde_json::from_str(include_str!("manifest-2.json")).unwrap();

        let opened: Manifest = serde_json::from_value(stored.clone()).unwrap();

        assert_holds(&json!(opened), &stored);
        assert_eq!(opened.block_numbers(), [7, 8, 12]);
    }
}
