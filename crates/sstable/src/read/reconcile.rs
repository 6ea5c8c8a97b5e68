//! Decides, as Cassandra does, which versions of a row's cells are live.

use std::{iter, sync::Arc};

use bytes::Bytes;
use cassmask_model::{
    cql::{CqlType, TableSchema},
    row::{Cell, Element, Expiry, Marker, Stamp},
};
use uuid::Uuid;

use super::{
    cursor::Cursor,
    versions::{Version, Versions},
};
use crate::{counter::Shards, error::ReadError, format::NO_DELETION, order, parser::Span};

/// What is live of a row, apart from its cells.
pub struct Live {
    pub marker: Marker,
    /// The expiry of the longest-lived cell, even of a column that is not wanted. None if there is no cell.
    pub cells_expire: Option<Expiry>,
}

pub struct Reconciler {
    schema: Arc<TableSchema>,
    now: u32,
    is_counter: bool,
    /// For each column, whether the caller wants its values.
    wanted: Vec<bool>,
    versions: Versions,
    sort_keys: Vec<u8>,
    shards: Shards,
}

impl Reconciler {
    pub fn new(schema: &Arc<TableSchema>, now: u32, columns: Option<&[usize]>) -> Self {
        let is_wanted = |position| columns.is_none_or(|columns| columns.contains(&position));
        Self {
            schema: schema.clone(),
            now,
            is_counter: schema.is_counter(),
            wanted: (0..schema.columns.len()).map(is_wanted).collect(),
            versions: Versions::new(),
            sort_keys: Vec::new(),
            shards: Shards::default(),
        }
    }

    /// Merges the row at which the cursors in `sources` stand, and puts its live cells at their places in `cells`.
    ///
    /// `deletion` is that of the partition or of a range around the row.
    pub fn merge(
        &mut self,
        cursors: &[Cursor],
        sources: &[usize],
        deletion: i64,
        cells: &mut [Cell],
    ) -> Result<Live, ReadError> {
        self.versions.reset(deletion);
        let mut is_shared = false;
        for source in sources {
            let known = self.versions.cells.len();
            self.versions.add(&cursors[*source], *source)?;

            // Replicas mostly agree. Old kinds of counter shards add up even if they are equal.
            let (earlier, added) = self.versions.cells.split_at(known);
            if added.is_empty() || (!self.is_counter && are_equal(cursors, earlier, added)) {
                self.versions.cells.truncate(known);
            } else {
                is_shared |= known > 0;
            }
        }
        self.remove_deleted();

        // Within one file each cell has one version, and elements are in order.
        if is_shared {
            self.sort_versions(cursors)?;
        }

        let keys = &self.sort_keys;
        let is_same_cell = |left: &Version, right: &Version| {
            is_shared
                && left.position == right.position
                && keys[left.sort_key.range()] == keys[right.sort_key.range()]
        };

        let mut cells_expire = None;
        for rivals in self.versions.cells.chunk_by(is_same_cell) {
            let position = rivals[0].position;
            let column = &self.schema.columns[position];

            // An expired winner still hides the older versions, so expiry is looked at only now.
            let winner = winner(cursors, rivals, self.is_counter);
            let Some(stamp) = winner.times.live_stamp(self.now) else {
                continue;
            };
            cells_expire = cells_expire.max(Some(stamp.expires));
            if !self.wanted[position] {
                continue;
            }

            let cursor = &cursors[winner.source];
            if column.multi_cell {
                push_element(
                    &mut cells[position],
                    element(cursor, &column.ty, winner, stamp)?,
                );
            } else if self.is_counter {
                cells[position] =
                    Cell::Whole(total(&mut self.shards, cursors, rivals)?.into(), stamp);
            } else {
                cells[position] = Cell::Whole(winner.value.raw(cursor.buffer()), stamp);
            }
        }

        Ok(Live {
            marker: self.live_marker(),
            cells_expire,
        })
    }

    /// A deletion removes all that was written at or before its write time.
    fn remove_deleted(&mut self) {
        let row_deletion = self.versions.deletion;
        let column_deletions = &self.versions.column_deletions;
        if row_deletion == NO_DELETION && column_deletions.is_empty() {
            return;
        }

        self.versions.cells.retain(|cell| {
            let covers = |(position, deletion): &(usize, i64)| {
                *position == cell.position && cell.times.written <= *deletion
            };
            cell.times.written > row_deletion && !column_deletions.iter().any(covers)
        });
    }

    /// Puts the versions of each cell side by side, and the elements of each column in order.
    fn sort_versions(&mut self, cursors: &[Cursor]) -> Result<(), ReadError> {
        self.sort_keys.clear();
        for cell in &mut self.versions.cells {
            let column = &self.schema.columns[cell.position];
            if !column.multi_cell {
                continue;
            }

            let cursor = &cursors[cell.source];
            let start = self.sort_keys.len();
            let path = &cursor.buffer()[cell.path.range()];
            if order::put_path(&column.ty, path, &mut self.sort_keys).is_none() {
                return Err(cursor.damaged("an element's key is not of its type"));
            }
            let end = self.sort_keys.len();
            cell.sort_key = Span { start, end };
        }

        let keys = &self.sort_keys;
        let cells = &mut self.versions.cells;
        if keys.is_empty() {
            cells.sort_by_key(|cell| cell.position);
        } else {
            cells.sort_by_key(|cell| (cell.position, &keys[cell.sort_key.range()]));
        }
        Ok(())
    }

    fn live_marker(&self) -> Marker {
        let times = self.versions.marker;
        match times.live_stamp(self.now) {
            Some(stamp) if times.written > self.versions.deletion => Marker::Present {
                written: times.written,
                expires: stamp.expires,
                ttl: stamp.ttl,
            },
            _ => Marker::Absent,
        }
    }
}

fn are_equal(cursors: &[Cursor], left: &[Version], right: &[Version]) -> bool {
    let is_equal = |(left, right): (&Version, &Version)| {
        let ours = cursors[left.source].buffer();
        let theirs = cursors[right.source].buffer();
        let has_paths = !left.path.range().is_empty() || !right.path.range().is_empty();

        left.position == right.position
            && left.times == right.times
            && ours[left.value.range()] == theirs[right.value.range()]
            && (!has_paths || ours[left.path.range()] == theirs[right.path.range()])
    };
    left.len() == right.len() && iter::zip(left, right).all(is_equal)
}

/// The times decide, and then the greater value. But a counter's tombstone wins even over later writes.
#[inline]
fn winner<'a>(cursors: &[Cursor], rivals: &'a [Version], is_counter: bool) -> &'a Version {
    let rank = |version: &Version| {
        let value = &cursors[version.source].buffer()[version.value.range()];
        (
            is_counter && version.times.is_tombstone,
            version.times,
            value,
        )
    };

    let mut winner = &rivals[0];
    for rival in &rivals[1..] {
        if rank(rival) > rank(winner) {
            winner = rival;
        }
    }
    winner
}

fn element(
    cursor: &Cursor,
    ty: &CqlType,
    version: &Version,
    stamp: Stamp,
) -> Result<Element, ReadError> {
    let buffer = cursor.buffer();
    let value = buffer.slice(version.value.range());
    if !matches!(ty, CqlType::List(_)) {
        return Ok(Element::new(
            buffer.slice(version.path.range()),
            value,
            stamp,
        ));
    }

    let Ok(path) = Uuid::from_slice(&buffer[version.path.range()]) else {
        return Err(cursor.damaged("the path of a list's element is no UUID"));
    };
    Ok(Element {
        key: Bytes::new(),
        value,
        list_path: Some(path),
        stamp,
    })
}

fn push_element(cell: &mut Cell, element: Element) {
    match cell {
        Cell::Elements(elements) => elements.push(element),
        Cell::Null | Cell::Whole(..) => *cell = Cell::Elements(vec![element]),
    }
}

/// A counter's value as CQL shows it.
fn total(
    shards: &mut Shards,
    cursors: &[Cursor],
    versions: &[Version],
) -> Result<Bytes, ReadError> {
    for version in versions {
        let cursor = &cursors[version.source];
        if shards
            .add(&cursor.buffer()[version.value.range()])
            .is_none()
        {
            return Err(cursor.damaged("a counter cannot be read"));
        }
    }
    Ok(Bytes::copy_from_slice(&shards.take_total().to_be_bytes()))
}
