//! The live rows of any number of SSTables, by token ranges.

use std::{
    mem,
    num::NonZero,
    sync::{Arc, Mutex},
    thread,
};

use async_trait::async_trait;
use cassmask_cassandra::cql::Retry;
use cassmask_model::{
    Code, Error,
    cql::{Condition, CqlType, TableSchema},
    row::{Cell, Layout, Marker, Row, RowKind, Scanned, Stamp},
    system::lock,
};
use cassmask_sstable::{self as sstable, Merge, Problem, ReadError, ReadOptions, SsTable};

use super::{Chunk, RowForm, Source, Split, SplitReader, TakeRow};
use crate::{failure::Failure, storage::io_failure};

/// A chunk ends with the row that reaches either of these.
const CHUNK_ROWS: usize = 4096;
const CHUNK_BYTES: usize = 2 << 20;
const READ_AHEAD_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct SsTableSource {
    pub schema: Arc<TableSchema>,
    pub sstables: Arc<[Arc<SsTable>]>,
    pub splits: Arc<[sstable::Split]>,
    /// What expires by this second is left out.
    pub now: u32,
    /// The positions of the columns that are wanted, or None for all.
    pub columns: Option<Vec<usize>>,
    pub conditions: Arc<[Condition]>,
    /// The sorted tokens of the partitions to leave out.
    pub skipped: Vec<i64>,
    /// The rows will be written over CQL, and are to have only the times that CQL can write and show.
    pub is_for_cql: bool,
}

impl Source for SsTableSource {
    fn splits(&self) -> Vec<Split> {
        let all_bytes = self.bytes();
        let split = |split: &sstable::Split| Split {
            name: format!("tokens {}..{}", split.range.after, split.range.last),
            share: share_of(split.bytes, all_bytes),
        };
        self.splits.iter().map(split).collect()
    }

    fn row_form(&self) -> RowForm {
        RowForm::Complete
    }

    fn known_bytes(&self) -> Option<u64> {
        Some(self.bytes())
    }

    /// The one more than the cores works while another waits for a disk or a store.
    fn worker_count(&self) -> usize {
        thread::available_parallelism().map_or(1, NonZero::get) + 1
    }

    fn reader(&self, index: usize, _: &Arc<TableSchema>) -> Option<Box<dyn SplitReader + '_>> {
        let rows = SplitRows {
            source: self.clone(),
            split: *self.splits.get(index)?,
            all_bytes: self.bytes(),
            merge: None,
            selected_in_partition: None,
            is_done: false,
        };
        Some(Box::new(SharedRows(Arc::new(Mutex::new(rows)))))
    }
}

impl SsTableSource {
    fn bytes(&self) -> u64 {
        self.splits.iter().map(|split| split.bytes).sum()
    }
}

fn share_of(bytes: u64, all_bytes: u64) -> u64 {
    let scaled = u128::from(bytes) * u128::from(u64::MAX);
    (scaled / u128::from(all_bytes.max(1))) as u64
}

/// Reading and merging are one piece of work, so each chunk is the same merge, taken further off the I/O threads.
#[derive(Clone)]
struct SharedRows(Arc<Mutex<SplitRows>>);

#[async_trait]
impl SplitReader for SharedRows {
    async fn next(&mut self, _: &Retry) -> Result<Option<Box<dyn Chunk>>, Failure> {
        if lock(&self.0).is_done {
            return Ok(None);
        }
        Ok(Some(Box::new(self.clone())))
    }
}

impl Chunk for SharedRows {
    fn decode(&self, _: &Layout, take: &mut TakeRow<'_>) -> Result<u64, Failure> {
        lock(&self.0).read_chunk(take)
    }
}

struct SplitRows {
    source: SsTableSource,
    split: sstable::Split,
    all_bytes: u64,
    merge: Option<Merge>,
    /// The conditions that a regular row of this partition has met. None if it has had no such row.
    selected_in_partition: Option<u64>,
    is_done: bool,
}

impl SplitRows {
    fn read_chunk(&mut self, take: &mut TakeRow<'_>) -> Result<u64, Failure> {
        let mut merge = match self.merge.take() {
            Some(merge) => merge,
            None => self.open()?,
        };

        let mut rows = 0;
        let mut bytes = 0;
        while rows < CHUNK_ROWS && bytes < CHUNK_BYTES {
            let Some(mut row) = merge.next_row()? else {
                self.is_done = true;
                break;
            };
            rows += 1;
            bytes += row.size();

            if self.source.is_for_cql {
                forget_hidden_times(&mut row, &self.source.schema);
            }
            if self.source.skipped.binary_search(&merge.token()).is_err() {
                let selected = self.select(&row);
                take(Scanned { row, selected })?;
            }
        }

        let bytes_done = merge.bytes_read().min(self.split.bytes);
        self.merge = Some(merge);
        Ok(share_of(bytes_done, self.all_bytes))
    }

    fn open(&self) -> Result<Merge, ReadError> {
        let source = &self.source;
        let options = ReadOptions {
            range: self.split.range,
            now: source.now,
            columns: source.columns.clone(),
            memory: READ_AHEAD_BYTES,
        };
        Merge::new(&source.schema, &source.sstables, &options)
    }

    /// A static row, which ends its partition, is selected with any regular row, or by itself if there is none.
    fn select(&mut self, row: &Row) -> u64 {
        if self.source.conditions.is_empty() {
            return 0;
        }
        let of_earlier_rows = mem::take(&mut self.selected_in_partition);
        if let (true, Some(selected)) = (row.is_static(), of_earlier_rows) {
            return selected;
        }

        let mut selected = 0;
        for (bit, condition) in self.source.conditions.iter().enumerate() {
            selected |= u64::from(condition.holds(row)) << bit;
        }
        if !row.is_static() {
            self.selected_in_partition = Some(selected | of_earlier_rows.unwrap_or(0));
        }
        selected
    }
}

fn forget_hidden_times(row: &mut Row, schema: &TableSchema) {
    if !row.is_static() {
        row.kind = RowKind::Regular(Marker::Unknown);
    }

    for (cell, column) in row.cells.iter_mut().zip(&schema.columns) {
        if let (Cell::Whole(_, stamp), CqlType::Counter) = (cell, &column.ty) {
            *stamp = Stamp::default();
        }
    }
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        let hint = match error.problem() {
            Problem::Io(cause) => return io_failure(error.to_string(), cause),
            Problem::Missing | Problem::Checksum { .. } | Problem::Damaged(_) => {
                "nothing was published; fetch the file again, or use another backup"
            }
            Problem::Schema(_) => {
                "nothing was published; take the backup again while the schema does not change"
            }
            Problem::Unsupported(_) | Problem::RowTooLarge { .. } => {
                "nothing was published; a `truncate_table` task leaves the table's rows out"
            }
            Problem::Version(_) | Problem::Partitioner(_) | Problem::Compressor(_) => {
                "nothing was published; a copy job reads such a table over CQL"
            }
        };
        Error::new(Code::Refused, error.to_string())
            .hint(hint)
            .into()
    }
}
