//! Shares a table's rows out among SSTables of bounded size, in bounded memory.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_model::{
    cql::{ColumnKind, TableSchema},
    row::{Row, WriteTime},
};

use super::{
    encode::Encoder,
    file::{Entry, OpenFile},
    output::{Output, WrittenFile},
    sequence::Sequence,
    window::DEFAULT_WINDOW,
};
use crate::{class_name, error::WriteError, order::RowOrder};

/// A file's bytes go to the output in pieces of about this size.
const SEND_BYTES: usize = 256 << 10;
/// Each open stream can cost the caller a large buffer. Any further SSTables wait in memory until they are complete.
const MAX_STREAMING_SSTABLES: usize = 3;

#[derive(Debug, Clone)]
pub struct WriteOptions {
    /// The write time of cells and markers that have none.
    pub write_time: WriteTime,
    /// An SSTable ends with the row that takes its Data.db to this size, even within a partition.
    pub file_bytes: u64,
    /// Each time window of this length gets SSTables of its own. See `time_window`. Without it, a table with
    /// TimeWindowCompactionStrategy gets windows of one day.
    pub window: Option<i64>,
    /// When the unfinished SSTables hold more memory than this, the largest is finished.
    pub memory: usize,
}

impl WriteOptions {
    pub fn at(write_time: WriteTime) -> Self {
        Self {
            write_time,
            file_bytes: 256 << 20,
            window: None,
            memory: 16 << 20,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Written {
    /// Every component of every SSTable.
    pub files: Vec<WrittenFile>,
    pub partitions: u64,
    /// Static rows are not counted.
    pub rows: u64,
    /// How many cells and markers were to expire after January 2038, and now expire then.
    pub capped_expiries: u64,
}

/// The kind of rows that one unfinished SSTable takes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    window: i64,
    /// The static row of a very wide partition comes too late for that partition's head. It goes to another SSTable,
    /// and Cassandra merges the two.
    is_late_statics: bool,
}

/// Writes live rows as SSTables that Cassandra 4.1 and 5.0 import. They hold no tombstones, so they are for an empty table.
///
/// After an error the files are not complete, and the writer must be dropped.
pub struct Writer<O> {
    schema: Arc<TableSchema>,
    options: WriteOptions,
    output: O,
    window: Option<i64>,
    first_clustering: Option<usize>,
    sequence: Sequence,
    encoder: Encoder,
    empty_static_row: Vec<u8>,
    files: BTreeMap<Group, Box<OpenFile>>,
    /// The memory that `files` hold, and how many of them are streaming.
    memory: usize,
    streaming: usize,
    last_counted_partition: u64,
    written: Written,
}

impl<O: Output> Writer<O> {
    pub fn new(
        schema: &Arc<TableSchema>,
        options: WriteOptions,
        output: O,
    ) -> Result<Self, WriteError> {
        class_name::check_supported(schema)?;

        let encoder = Encoder::new(schema, options.write_time);
        let default_window = schema.time_windowed.then_some(DEFAULT_WINDOW);
        Ok(Self {
            schema: schema.clone(),
            window: options
                .window
                .filter(|window| *window > 0)
                .or(default_window),
            options,
            output,
            first_clustering: schema.range(ColumnKind::Clustering).next(),
            sequence: Sequence::new(RowOrder::new(schema)),
            empty_static_row: encoder.empty_static_row(),
            encoder,
            files: BTreeMap::new(),
            memory: 0,
            streaming: 0,
            last_counted_partition: 0,
            written: Written::default(),
        })
    }

    /// Takes the next row in the order of `RowOrder`, in which a static row follows its partition's regular rows.
    ///
    /// Static cells that a regular row shows are ignored. So is a static row, or a row of counters, without cells.
    pub fn push(&mut self, row: &Row) -> Result<(), WriteError> {
        if row.cells.len() != self.schema.columns.len() {
            return Err(WriteError::Key("the row does not have the table's columns"));
        }
        self.sequence.accept(row)?;
        let encoded = self.encoder.encode(row)?;
        if encoded.is_empty() {
            return Ok(());
        }

        let place = &self.sequence.place;
        self.written.partitions += u64::from(place.partition_number != self.last_counted_partition);
        self.last_counted_partition = place.partition_number;
        self.written.rows += u64::from(!row.is_static());
        self.written.capped_expiries += encoded.capped_expiries;

        // Cassandra puts a file into the window of its newest write time.
        let (_, newest) = encoded.extremes.written;
        let mut group = Group {
            window: self.window.map_or(0, |length| newest.div_euclid(length)),
            is_late_statics: false,
        };
        if row.is_static() {
            let file = self.files.get(&group);
            group.is_late_statics = file.is_some_and(|file| !file.takes_static_row(place));
        }

        let file = self.files.entry(group).or_insert_with(|| {
            let file = Box::new(OpenFile::new());
            self.memory += file.memory();
            file
        });
        let entry = Entry {
            place,
            encoded,
            first_clustering_value: self
                .first_clustering
                .and_then(|position| row.cells[position].whole()),
        };
        self.memory -= file.memory();
        file.append(&entry, &self.empty_static_row);
        self.memory += file.memory();

        if file.stored_bytes() >= self.options.file_bytes {
            return self.finish_file(group);
        }
        if file.pending_bytes() >= SEND_BYTES
            && (file.is_streaming() || self.streaming < MAX_STREAMING_SSTABLES)
        {
            self.streaming += usize::from(!file.is_streaming());
            file.send(&mut self.output)?;
        }
        self.keep_within_memory()
    }

    /// Completes all files. If there were no rows, there are none.
    pub fn finish(mut self) -> Result<Written, WriteError> {
        while let Some(group) = self.files.keys().next().copied() {
            self.finish_file(group)?;
        }
        Ok(self.written)
    }

    fn keep_within_memory(&mut self) -> Result<(), WriteError> {
        while self.memory > self.options.memory
            && let Some((largest, _)) = self.files.iter().max_by_key(|(_, file)| file.memory())
        {
            self.finish_file(*largest)?;
        }
        Ok(())
    }

    fn finish_file(&mut self, group: Group) -> Result<(), WriteError> {
        if let Some(file) = self.files.remove(&group) {
            self.memory -= file.memory();
            self.streaming -= usize::from(file.is_streaming());
            self.written
                .files
                .extend(file.finish(&self.schema, &mut self.output)?);
        }
        Ok(())
    }
}
