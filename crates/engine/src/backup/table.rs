//! The SSTables of one table, from all nodes, opened and checked against its schema.

use std::{sync::Arc, thread};

use cassmask_cassandra::cql::page_size;
use cassmask_model::{cql::TableSchema, row::Row, token};
use cassmask_sstable::{Components, Merge, ReadError, ReadOptions, Split, SsTable, split};

use crate::pipeline::sources::sstables::SsTableSource;

/// Opening an SSTable takes several requests, each of which mostly waits.
const OPENED_AT_ONCE: usize = 16;
/// A table is cut into about this many splits, unless they would be smaller or larger than `SPLIT_BYTES`.
const SPLITS: u64 = 64;
const SPLIT_BYTES: (u64, u64) = (8 << 20, 1 << 30);
/// Each shard gets a split of the table, unless that would be smaller than this.
const LEAST_SHARD_BYTES: u64 = 64 << 10;

/// A backup and a cluster are sampled alike. In each range that is one step of a scan, which has fewer rows if they are large.
pub const SAMPLED_RANGES: usize = 16;
pub const ROWS_PER_SAMPLED_RANGE: usize = 40;

#[derive(Clone)]
pub struct BackupTable {
    /// The table as the backup has it.
    pub schema: Arc<TableSchema>,
    pub sstables: Arc<[Arc<SsTable>]>,
}

impl BackupTable {
    /// This blocks.
    pub fn open(schema: &Arc<TableSchema>, components: &[Components]) -> Result<Self, ReadError> {
        let open_all = |part: &[Components]| -> Result<Vec<_>, ReadError> {
            let open = |components: &Components| SsTable::open(components.clone(), schema);
            part.iter().map(open).collect()
        };

        let parts = components.chunks(components.len().div_ceil(OPENED_AT_ONCE).max(1));
        let mut opened: Vec<_> = parts.map(|part| (part, Ok(Vec::new()))).collect();
        thread::scope(|scope| {
            for (part, result) in &mut opened {
                scope.spawn(|| *result = open_all(part));
            }
        });

        let mut sstables = Vec::new();
        for (_, result) in opened {
            sstables.extend(result?);
        }
        Ok(Self {
            schema: schema.clone(),
            sstables: sstables.into(),
        })
    }

    /// The same files give the same splits on every machine. This blocks.
    pub fn splits(&self, shards: u64) -> Result<Arc<[Split]>, ReadError> {
        let bytes: u64 = self.sstables.iter().map(|sstable| sstable.size()).sum();
        let (least, most) = SPLIT_BYTES;
        let of_one_shard = bytes.div_ceil(shards).max(LEAST_SHARD_BYTES);
        let target = (bytes / SPLITS).clamp(least, most).min(of_one_shard);
        Ok(split(&self.sstables, target)?.into())
    }

    /// All columns of the rows that are alive at the second `now`.
    pub fn source(&self, splits: Arc<[Split]>, now: u32) -> SsTableSource {
        SsTableSource {
            schema: self.schema.clone(),
            sstables: self.sstables.clone(),
            splits,
            now,
            columns: None,
            conditions: Arc::default(),
            skipped: Vec::new(),
            is_for_cql: false,
        }
    }

    /// The first rows of each section of the ring as CQL would show them, and how many the table may have. This blocks.
    pub fn sample(&self, now: u32) -> Result<(Vec<Row>, u64), ReadError> {
        let mut rows = Vec::new();
        let mut tokens_read = 0.0;

        for range in token::Range::split(SAMPLED_RANGES, &[], &[]) {
            let options = ReadOptions {
                range,
                memory: 0,
                ..ReadOptions::at(now)
            };
            let merge = Merge::new(&self.schema, &self.sstables, &options)?;
            let reached = add_first_rows(merge, &mut rows)?.unwrap_or(range.last);
            tokens_read += reached.abs_diff(range.after) as f64;
        }

        let share_of_ring = tokens_read / u64::MAX as f64;
        let estimated_rows = (rows.len() as f64 / share_of_ring.max(1e-12)).round() as u64;
        Ok((rows, estimated_rows))
    }
}

/// Returns the token that was reached, unless the rows ran out.
fn add_first_rows(mut merge: Merge, rows: &mut Vec<Row>) -> Result<Option<i64>, ReadError> {
    let wanted = rows.len() + ROWS_PER_SAMPLED_RANGE;
    let mut bytes = 0;
    let mut follows_regular_row = false;

    while let Some(row) = merge.next_row()? {
        let is_shown_by_earlier_rows = row.is_static() && follows_regular_row;
        follows_regular_row = !row.is_static();

        if !is_shown_by_earlier_rows {
            bytes += row.size();
            rows.push(row);
        }
        if rows.len() == wanted || bytes >= page_size::STEP_BYTES {
            return Ok(Some(merge.token()));
        }
    }
    Ok(None)
}
