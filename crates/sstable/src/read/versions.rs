//! Gathers what each file holds of one row: its marker, its deletions and its cells, live or not.

use std::cmp::Reverse;

use cassmask_model::row::{Expiry, Stamp};

use super::{
    cursor::{Cursor, Item},
    header::{Bases, FileColumn},
};
use crate::{
    error::{Problem, ReadError},
    format::{BITMAP_COLUMNS, NO_DELETION, cell_flag, row_flag},
    parser::{Parser, Span},
};

/// The times of a cell or a row marker. Of two versions the greater wins, so the order of the fields matters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Times {
    pub written: i64,
    pub is_tombstone: bool,
    /// 0 without a TTL, since on a tie a cell with a TTL wins.
    expires: u32,
    ttl: Reverse<u32>,
}

impl Times {
    const NONE: Self = Self::lasting(NO_DELETION);

    /// The TTL with which a marker says that it is dead.
    const DEAD_MARKERS_TTL: u32 = i32::MAX as u32;

    const fn lasting(written: i64) -> Self {
        Self {
            written,
            is_tombstone: false,
            expires: 0,
            ttl: Reverse(0),
        }
    }

    /// None if this is a tombstone, or has expired.
    #[inline]
    pub fn live_stamp(self, now: u32) -> Option<Stamp> {
        let Reverse(ttl) = self.ttl;
        if self.is_tombstone || (ttl != 0 && self.expires <= now) {
            return None;
        }

        let expires = if ttl == 0 {
            Expiry::Never
        } else {
            Expiry::from_stored(self.expires)
        };
        Some(Stamp::new(self.written, expires).with_ttl(ttl))
    }
}

/// One file's version of a cell.
#[derive(Clone, Copy)]
pub struct Version {
    /// The column's position in the schema.
    pub position: usize,
    /// The index of the cursor whose buffer holds the path and the value.
    pub source: usize,
    pub path: Span,
    pub value: Span,
    pub times: Times,
    /// Where the path's sort key lies, once versions from several files have to be matched.
    pub sort_key: Span,
}

pub struct Versions {
    pub marker: Times,
    /// The latest deletion that covers the whole row.
    pub deletion: i64,
    /// The deletions of whole collections, each with the column's position.
    pub column_deletions: Vec<(usize, i64)>,
    pub cells: Vec<Version>,
    /// The indexes of the file's columns that the row has.
    present: Vec<usize>,
    has_cell_of_other_type: bool,
}

/// What is needed to read the cells of one file's row.
#[derive(Clone, Copy)]
struct RowContext {
    source: usize,
    bases: Bases,
    marker: Times,
    has_column_deletions: bool,
}

impl Versions {
    pub fn new() -> Self {
        Self {
            marker: Times::NONE,
            deletion: NO_DELETION,
            column_deletions: Vec::new(),
            cells: Vec::new(),
            present: Vec::new(),
            has_cell_of_other_type: false,
        }
    }

    /// Starts on a row that lies under this deletion of its partition or of a range.
    pub fn reset(&mut self, deletion: i64) {
        self.marker = Times::NONE;
        self.deletion = deletion;
        self.column_deletions.clear();
        self.cells.clear();
    }

    /// Adds the row at which the cursor stands.
    pub fn add(&mut self, cursor: &Cursor, source: usize) -> Result<(), ReadError> {
        if self.parse_row(cursor, source).is_none() {
            return Err(cursor.damaged("a row cannot be read"));
        }

        if self.has_cell_of_other_type {
            let reason = "a column came back with another type, but has a cell of the old type \
                          whose write time is later than the drop";
            return Err(cursor
                .sstable
                .data
                .file
                .error(Problem::Schema(reason.into())));
        }
        Ok(())
    }

    fn parse_row(&mut self, cursor: &Cursor, source: usize) -> Option<()> {
        let header = &cursor.sstable.header;
        let has = |flag: u8| cursor.flags & flag != 0;
        let parser = &mut cursor.body();
        let _previous_size = parser.vint()?;

        let row = RowContext {
            source,
            bases: header.bases,
            marker: parse_marker(parser, cursor.flags, header.bases)?,
            has_column_deletions: has(row_flag::COLUMN_DELETIONS),
        };
        self.marker = self.marker.max(row.marker);
        if has(row_flag::DELETION) {
            self.deletion = self.deletion.max(row.bases.deletion(parser)?);
        }

        let columns = if cursor.item == Item::StaticRow {
            &header.statics
        } else {
            &header.regular
        };
        if has(row_flag::ALL_COLUMNS) {
            for column in columns {
                self.parse_column(parser, column, &row)?;
            }
        } else {
            parse_subset(parser, columns.len(), &mut self.present)?;
            for index in 0..self.present.len() {
                self.parse_column(parser, columns.get(self.present[index])?, &row)?;
            }
        }
        parser.is_done().then_some(())
    }

    #[inline(always)]
    fn parse_column(
        &mut self,
        parser: &mut Parser<'_>,
        column: &FileColumn,
        row: &RowContext,
    ) -> Option<()> {
        if !column.multi_cell {
            return self.parse_cell(parser, column, row);
        }

        if row.has_column_deletions {
            let deletion = row.bases.deletion(parser)?;
            if let Some(position) = column.position {
                self.column_deletions.push((position, deletion));
            }
        }
        for _ in 0..parser.vint()? {
            self.parse_cell(parser, column, row)?;
        }
        Some(())
    }

    #[inline(always)]
    fn parse_cell(
        &mut self,
        parser: &mut Parser<'_>,
        column: &FileColumn,
        row: &RowContext,
    ) -> Option<()> {
        let flags = parser.u8()?;
        let times = parse_times(parser, flags, row)?;
        let path = if column.multi_cell {
            parser.value(None)?
        } else {
            Span::default()
        };
        let value = if flags & cell_flag::EMPTY == 0 {
            parser.value(column.width)?
        } else {
            Span::default()
        };

        if let Some(position) = column.position
            && times.written > column.dropped_at
        {
            self.has_cell_of_other_type |= column.has_other_type;
            self.cells.push(Version {
                position,
                source: row.source,
                path,
                value,
                times,
                sort_key: Span::default(),
            });
        }
        Some(())
    }
}

#[inline]
fn parse_marker(parser: &mut Parser<'_>, flags: u8, bases: Bases) -> Option<Times> {
    if flags & row_flag::MARKER == 0 {
        return Some(Times::NONE);
    }

    let mut times = Times::lasting(bases.write_time(parser)?);
    if flags & row_flag::MARKER_TTL != 0 {
        times.ttl = Reverse(bases.ttl(parser)?);
        times.expires = bases.second(parser)?;
        times.is_tombstone = times.ttl.0 == Times::DEAD_MARKERS_TTL;
    }
    Some(times)
}

#[inline(always)]
fn parse_times(parser: &mut Parser<'_>, flags: u8, row: &RowContext) -> Option<Times> {
    let has = |flag: u8| flags & flag != 0;
    let written = if has(cell_flag::MARKERS_WRITE_TIME) {
        row.marker.written
    } else {
        row.bases.write_time(parser)?
    };

    let mut times = Times::lasting(written);
    times.is_tombstone = has(cell_flag::TOMBSTONE);
    if has(cell_flag::MARKERS_TTL) {
        times.expires = row.marker.expires;
        times.ttl = row.marker.ttl;
    } else if has(cell_flag::TTL) {
        times.expires = row.bases.second(parser)?;
        times.ttl = Reverse(row.bases.ttl(parser)?);
    } else if times.is_tombstone {
        times.expires = row.bases.second(parser)?;
    }
    Some(times)
}

/// Fills `present` with the indexes of those of the file's `total` columns that a row has.
fn parse_subset(parser: &mut Parser<'_>, total: usize, present: &mut Vec<usize>) -> Option<()> {
    present.clear();
    if total < BITMAP_COLUMNS {
        let missing = parser.vint()?;
        present.extend((0..total).filter(|index| missing >> index & 1 == 0));
        return (missing >> total == 0).then_some(());
    }

    let missing_count = parser.length()?;
    let present_count = total.checked_sub(missing_count)?;
    if present_count < total / 2 {
        for _ in 0..present_count {
            present.push(parser.length()?);
        }
        return present
            .is_sorted_by(|left, right| left < right)
            .then_some(());
    }

    let mut next = 0;
    for _ in 0..missing_count {
        let missing = parser
            .length()
            .filter(|index| (next..total).contains(index))?;
        present.extend(next..missing);
        next = missing + 1;
    }
    present.extend(next..total);
    Some(())
}
