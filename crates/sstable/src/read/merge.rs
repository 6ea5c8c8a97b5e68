//! Merges any number of SSTables, of any replicas, into the live rows of a token range.

use std::{iter, mem, sync::Arc};

use cassmask_model::{
    cql::{TableSchema, key},
    row::{Cell, Expiry, Layout, Marker, Raw, Row, RowKind},
    token,
};

use super::{
    compressor::Decompressor,
    cursor::{Cursor, Item},
    reconcile::Reconciler,
    sstable::SsTable,
};
use crate::{
    error::{Problem, ReadError},
    format::NO_DELETION,
};

/// Longer reads are no faster.
const MAX_READ_AHEAD: usize = 4 << 20;

#[derive(Debug, Clone)]
pub struct ReadOptions {
    pub range: token::Range,
    /// What expires at or before this second since 1970 is left out.
    pub now: u32,
    /// The positions of the columns whose values are wanted, or None for all. The other columns come as nulls, except
    /// for the key. The same rows come either way.
    pub columns: Option<Vec<usize>>,
    /// How many bytes are read ahead, of all files together. Each file also holds a few of its chunks.
    pub memory: usize,
}

impl ReadOptions {
    /// All columns of the whole ring.
    pub fn at(now: u32) -> Self {
        Self {
            range: token::Range::WHOLE,
            now,
            columns: None,
            memory: 8 << 20,
        }
    }
}

/// Gives partitions in token order, and their regular rows in clustering order.
///
/// As after `StaticSplitter`, regular rows also show their partition's static cells, and in a table with static columns
/// each partition ends with a static row, even if that has no cells.
pub struct Merge {
    schema: Arc<TableSchema>,
    layout: Layout,
    cursors: Vec<Cursor>,
    /// The cursors that stand at later partitions, and those within this one. Both lists have the earliest last.
    waiting: Vec<usize>,
    active: Vec<usize>,
    /// The cursors that stand at the item that is being merged.
    sources: Vec<usize>,
    partition: Partition,
    reconciler: Reconciler,
    decompressor: Decompressor,
    /// Is returned again by every later call, so that a failed merge never seems to have ended well.
    failure: Option<ReadError>,
}

#[derive(Default)]
struct Partition {
    token: i64,
    key: Vec<Cell>,
    /// Empty until a static row is met.
    statics: Vec<Cell>,
    statics_expire: Option<Expiry>,
    deletion: i64,
    /// The latest of the partition's deletion and those of all open ranges.
    row_deletion: i64,
    is_static_row_due: bool,
}

impl Merge {
    pub fn new(
        schema: &Arc<TableSchema>,
        sstables: &[Arc<SsTable>],
        options: &ReadOptions,
    ) -> Result<Self, ReadError> {
        let read_ahead = (options.memory / sstables.len().max(1)).min(MAX_READ_AHEAD);
        let mut cursors = Vec::new();
        for sstable in sstables {
            if sstable.schema.columns != schema.columns {
                let problem = Problem::Schema("it was opened for another table".into());
                return Err(ReadError::new(sstable.name(), problem));
            }
            cursors.extend(Cursor::new(sstable, options.range, read_ahead)?);
        }

        let mut merge = Self {
            schema: schema.clone(),
            layout: Layout::of(schema),
            cursors,
            waiting: Vec::new(),
            active: Vec::new(),
            sources: Vec::new(),
            partition: Partition::default(),
            reconciler: Reconciler::new(schema, options.now, options.columns.as_deref()),
            decompressor: Decompressor::default(),
            failure: None,
        };
        for index in 0..merge.cursors.len() {
            merge.queue_next_partition(index)?;
        }
        Ok(merge)
    }

    /// None at the end of the range.
    pub fn next_row(&mut self) -> Result<Option<Row>, ReadError> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }

        let result = self.find_row();
        if let Err(failure) = &result {
            self.failure = Some(failure.clone());
        }
        result
    }

    /// The token of the row that was given last.
    pub fn token(&self) -> i64 {
        self.partition.token
    }

    /// How much of the data files has been read. Over all ranges of the ring this adds up to their sizes.
    pub fn bytes_read(&self) -> u64 {
        self.cursors.iter().map(Cursor::bytes_read).sum()
    }

    fn find_row(&mut self) -> Result<Option<Row>, ReadError> {
        loop {
            if !self.active.is_empty() {
                if let Some(row) = self.merge_item()? {
                    return Ok(Some(row));
                }
            } else if mem::take(&mut self.partition.is_static_row_due) {
                return Ok(Some(self.static_row()));
            } else if self.waiting.is_empty() {
                return Ok(None);
            } else {
                self.open_partition()?;
            }
        }
    }

    fn open_partition(&mut self) -> Result<(), ReadError> {
        let cursors = &self.cursors;
        take_earliest(&mut self.waiting, &mut self.sources, |index| {
            cursors[index].partition()
        });

        let first = &cursors[self.sources[0]];
        let deletions = self
            .sources
            .iter()
            .map(|index| cursors[*index].partition_deletion);
        let partition = &mut self.partition;
        partition.token = first.token;
        partition.deletion = deletions.max().unwrap_or(NO_DELETION);
        partition.row_deletion = partition.deletion;
        partition.statics.clear();
        partition.statics_expire = None;

        partition.key.clear();
        let key = &first.partition_key;
        match &self.schema.columns[self.layout.partition.clone()] {
            [_] => partition.key.push(Cell::untimed(key.clone().into())),
            columns => {
                let Some(parts) = key::split(columns, key) else {
                    return Err(first.damaged("a partition key does not have the table's columns"));
                };
                let cells = parts
                    .into_iter()
                    .map(|part| Cell::untimed(Raw::within(key, part)));
                partition.key.extend(cells);
            }
        }
        self.advance_sources()
    }

    /// Merges the next item of the partition, and returns it if it is a live regular row.
    fn merge_item(&mut self) -> Result<Option<Row>, ReadError> {
        let cursors = &self.cursors;
        take_earliest(&mut self.active, &mut self.sources, |index| {
            &cursors[index].sort_key
        });

        let mut row = None;
        match cursors[self.sources[0]].item {
            Item::Row => row = self.merge_row()?,
            Item::StaticRow => self.merge_static_row()?,
            Item::Bound { .. } | Item::EndOfPartition => self.pass_bounds()?,
        }
        self.advance_sources()?;
        Ok(row)
    }

    fn merge_row(&mut self) -> Result<Option<Row>, ReadError> {
        let mut cells = Vec::with_capacity(self.schema.columns.len());

        // Without clustering columns this is the partition's only row.
        if self.layout.clustering.is_empty() {
            cells.append(&mut self.partition.key);
        } else {
            cells.extend_from_slice(&self.partition.key);
        }

        let first = &self.cursors[self.sources[0]];
        cells.extend(first.clustering.iter().map(|span| match span {
            Some(span) => Cell::untimed(span.raw(first.buffer())),
            None => Cell::Null,
        }));
        cells.extend_from_slice(&self.partition.statics);
        cells.resize_with(self.schema.columns.len(), Cell::default);

        let deletion = self.partition.row_deletion;
        let live = self
            .reconciler
            .merge(&self.cursors, &self.sources, deletion, &mut cells)?;
        let ((Some(expires), _) | (None, Marker::Present { expires, .. })) =
            (live.cells_expire, live.marker)
        else {
            return Ok(None);
        };

        self.partition.is_static_row_due = !self.layout.statics.is_empty();
        Ok(Some(Row {
            kind: RowKind::Regular(live.marker),
            cells,
            expires,
        }))
    }

    fn merge_static_row(&mut self) -> Result<(), ReadError> {
        let partition = &mut self.partition;
        let cells = &mut partition.statics;
        cells.resize_with(self.layout.statics.end, Cell::default);

        let live =
            self.reconciler
                .merge(&self.cursors, &self.sources, partition.deletion, cells)?;
        cells.drain(..self.layout.statics.start);
        partition.statics_expire = live.cells_expire;
        partition.is_static_row_due = live.cells_expire.is_some();
        Ok(())
    }

    fn static_row(&mut self) -> Row {
        let mut cells = Vec::with_capacity(self.schema.columns.len());
        cells.append(&mut self.partition.key);
        cells.resize_with(self.layout.statics.start, Cell::default);
        cells.append(&mut self.partition.statics);
        cells.resize_with(self.schema.columns.len(), Cell::default);

        Row {
            kind: RowKind::Static,
            cells,
            expires: self.partition.statics_expire.unwrap_or(Expiry::Unknown),
        }
    }

    fn pass_bounds(&mut self) -> Result<(), ReadError> {
        for index in &self.sources {
            let cursor = &mut self.cursors[*index];
            if let Item::Bound { closes, opens } = cursor.item {
                cursor.pass_bound(closes, opens)?;
            }
        }

        let in_partition = iter::chain(&self.active, &self.sources);
        let open = in_partition.map(|index| self.cursors[*index].range_deletion);
        self.partition.row_deletion = open.fold(self.partition.deletion, i64::max);
        Ok(())
    }

    /// Moves each source to its next item, or else to its next partition.
    fn advance_sources(&mut self) -> Result<(), ReadError> {
        while let Some(index) = self.sources.pop() {
            let columns = &self.schema.columns[self.layout.clustering.clone()];
            self.cursors[index].next_item(columns, &mut self.decompressor)?;

            let cursors = &self.cursors;
            if cursors[index].item == Item::EndOfPartition {
                self.queue_next_partition(index)?;
            } else {
                insert(&mut self.active, index, |index| &cursors[index].sort_key);
            }
        }
        Ok(())
    }

    fn queue_next_partition(&mut self, index: usize) -> Result<(), ReadError> {
        if self.cursors[index].next_partition(&mut self.decompressor)? {
            let cursors = &self.cursors;
            insert(&mut self.waiting, index, |index| cursors[index].partition());
        }
        Ok(())
    }
}

impl Iterator for Merge {
    type Item = Result<Row, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_row().transpose()
    }
}

/// Keeps the queue in descending order. A cursor that is alone, or is still the earliest, takes at most one comparison.
#[inline]
fn insert<K: Ord>(queue: &mut Vec<usize>, index: usize, key_of: impl Fn(usize) -> K) {
    let key = key_of(index);
    if queue.last().is_none_or(|earliest| key <= key_of(*earliest)) {
        return queue.push(index);
    }
    let place = queue.partition_point(|other| key_of(*other) >= key);
    queue.insert(place, index);
}

/// Moves all cursors that have the least key from the queue to `taken`, which is empty.
#[inline]
fn take_earliest<K: Eq>(
    queue: &mut Vec<usize>,
    taken: &mut Vec<usize>,
    key_of: impl Fn(usize) -> K,
) {
    let Some(earliest) = queue.pop() else {
        return;
    };
    taken.push(earliest);
    while let Some(equal) = queue.pop_if(|other| key_of(*other) == key_of(earliest)) {
        taken.push(equal);
    }
}
