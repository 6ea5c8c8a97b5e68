//! Turns a row into statements, one for each write time and expiry in it.

use std::iter::{self, RepeatN};

use cassmask_model::{
    cql::{Column, CqlType, TableSchema},
    row::{Cell, Element, Expiry, Layout, Marker, Row, RowKind, Stamp, WriteTime},
};

use super::text::{Form, variable_count};
use crate::cql::{CqlError, query::Bound};

/// The times that a statement is sent with.
#[derive(Clone, Copy)]
pub struct Times {
    pub written: WriteTime,
    pub expires: Expiry,
}

/// One row's statements. Each goes to `emit` with its times and all of its other values.
pub struct Statements<'a, F> {
    pub schema: &'a TableSchema,
    pub layout: &'a Layout,
    /// The write time of whatever has none of its own.
    pub written: WriteTime,
    pub row: &'a Row,
    pub emit: F,
}

impl<'a, F: FnMut(Form, Times, &[Bound<'a>])> Statements<'a, F> {
    pub fn make(mut self) -> Result<(), CqlError> {
        let stamps = self.distinct_stamps();
        let mut values = Vec::with_capacity(self.row.cells.len());

        let marker = self.marker_stamp(&stamps);
        if let Some(marker) = marker {
            self.insert(marker, &mut values);
        }

        let has_elements = self.cells().iter().any(Cell::has_elements);
        for stamp in stamps {
            // The INSERT has written all cells of its stamp, except for elements.
            let is_inserted = marker == Some(stamp);
            if !is_inserted || has_elements {
                self.bind_cells(stamp, is_inserted, &mut values)?;
                self.update(stamp, &mut values);
            }
        }

        self.append_mixed_lists()
    }

    /// The columns of the row's own cells.
    fn columns(&self) -> &'a [Column] {
        &self.schema.columns[self.layout.own(self.row)]
    }

    fn cells(&self) -> &'a [Cell] {
        &self.row.cells[self.layout.own(self.row)]
    }

    fn distinct_stamps(&self) -> Vec<Stamp> {
        let cells = self.cells();
        let mut stamps = Vec::with_capacity(cells.len());
        for cell in cells {
            stamps.extend(cell.stamps());
        }

        stamps.sort_unstable();
        stamps.dedup();
        stamps
    }

    /// None if the row is to have no marker. One that is unknown is taken to be as new as the longest-lived cells.
    fn marker_stamp(&self, sorted_stamps: &[Stamp]) -> Option<Stamp> {
        if self.schema.is_counter() {
            return None;
        }

        match self.row.kind {
            RowKind::Static | RowKind::Regular(Marker::Absent) => None,
            RowKind::Regular(Marker::Present {
                written,
                expires,
                ttl,
            }) => Some(Stamp::new(written, expires.or_never()).with_ttl(ttl)),
            RowKind::Regular(Marker::Unknown) => {
                let expires = self.row.expires.or_never();
                let newest = sorted_stamps
                    .iter()
                    .filter(|stamp| stamp.expires == expires)
                    .filter_map(|stamp| stamp.written)
                    .next_back();
                Some(Stamp::new(newest.unwrap_or(self.written), expires))
            }
        }
    }

    fn insert(&mut self, stamp: Stamp, values: &mut Vec<Bound<'a>>) {
        self.bind_key(values);
        for (column, cell) in iter::zip(self.columns(), self.cells()) {
            if !column.multi_cell {
                values.push(whole_value(cell, stamp));
            }
        }

        let times = self.times_of(stamp);
        (self.emit)(Form::Insert, times, values);
    }

    /// Fills `values` for an UPDATE of all that has this stamp.
    fn bind_cells(
        &self,
        stamp: Stamp,
        is_inserted: bool,
        values: &mut Vec<Bound<'a>>,
    ) -> Result<(), CqlError> {
        values.clear();
        for (column, cell) in iter::zip(self.columns(), self.cells()) {
            match cell {
                Cell::Whole(..) if !is_inserted => values.push(whole_value(cell, stamp)),
                Cell::Elements(elements) => bind_elements(column, elements, stamp, values)?,
                Cell::Whole(..) | Cell::Null => values.extend(untouched(column)),
            }
        }
        Ok(())
    }

    /// A list's order is that of its appends, so each run of equal stamps gets a statement, in turn.
    fn append_mixed_lists(&mut self) -> Result<(), CqlError> {
        let columns = self.columns();
        for (position, cell) in self.cells().iter().enumerate() {
            let ty = &columns[position].ty;
            if !is_mixed_list(ty, cell.elements()) {
                continue;
            }

            let variable: usize = columns[..position].iter().map(variable_count).sum();
            for run in cell.elements().chunk_by(|a, b| a.stamp == b.stamp) {
                let mut values: Vec<_> = columns.iter().flat_map(untouched).collect();
                values[variable] = joined(ty, run)?;
                self.update(run[0].stamp, &mut values);
            }
        }
        Ok(())
    }

    /// Emits an UPDATE, unless it would write nothing.
    fn update(&mut self, stamp: Stamp, values: &mut Vec<Bound<'a>>) {
        if !values.iter().any(|value| matches!(value, Bound::Bytes(_))) {
            return;
        }

        let form = match self.row.kind {
            RowKind::Regular(_) => Form::Update,
            RowKind::Static => Form::UpdateStatics,
        };
        let times = self.times_of(stamp);
        self.bind_key(values);
        (self.emit)(form, times, values);
    }

    fn bind_key(&self, values: &mut Vec<Bound<'a>>) {
        for cell in &self.row.cells[self.layout.key(self.row)] {
            values.push(cell.whole().unwrap_or_default().into());
        }
    }

    fn times_of(&self, stamp: Stamp) -> Times {
        Times {
            written: stamp.written.unwrap_or(self.written),
            expires: stamp.expires,
        }
    }
}

/// Binds those of a column's elements that have this stamp.
fn bind_elements<'a>(
    column: &Column,
    elements: &'a [Element],
    stamp: Stamp,
    values: &mut Vec<Bound<'a>>,
) -> Result<(), CqlError> {
    if let CqlType::Udt(udt) = &column.ty {
        for position in 0..udt.fields.len() {
            values.push(match Element::field(elements, position) {
                Some(field) if field.stamp == stamp => (&field.value).into(),
                _ => Bound::Unset,
            });
        }
        return Ok(());
    }

    let has_stamp = |element: &Element| element.stamp == stamp;
    if is_mixed_list(&column.ty, elements) || !elements.iter().any(has_stamp) {
        values.extend(untouched(column));
        return Ok(());
    }

    let stamped = elements.iter().filter(|element| has_stamp(element));
    let stamped: Vec<Element> = stamped.cloned().collect();
    values.push(joined(&column.ty, &stamped)?);
    Ok(())
}

/// The cell's value if it has the wanted stamp, and else unset.
fn whole_value(cell: &Cell, wanted: Stamp) -> Bound<'_> {
    match cell {
        Cell::Whole(bytes, stamp) if *stamp == wanted => bytes.into(),
        _ => Bound::Unset,
    }
}

/// What leaves a column alone in an UPDATE. The server fails on an append that is unset, and appends nothing for null.
fn untouched<'a>(column: &Column) -> RepeatN<Bound<'a>> {
    let value = if is_appended(column) {
        Bound::Null
    } else {
        Bound::Unset
    };
    iter::repeat_n(value, variable_count(column))
}

fn is_appended(column: &Column) -> bool {
    column.multi_cell && matches!(column.ty, CqlType::List(_))
}

/// Whether these are the elements of a list, and do not all have one stamp.
fn is_mixed_list(ty: &CqlType, elements: &[Element]) -> bool {
    let mut pairs = elements.windows(2);
    matches!(ty, CqlType::List(_)) && pairs.any(|pair| pair[0].stamp != pair[1].stamp)
}

fn joined(ty: &CqlType, elements: &[Element]) -> Result<Bound<'static>, CqlError> {
    let bytes = Element::join(ty, elements).map_err(|_| CqlError::Malformed)?;
    Ok(Bound::Bytes(bytes.into()))
}

/// The position of a column that writing this row twice would double. Of several, it is the longest-lived.
pub fn unrepeatable(schema: &TableSchema, layout: &Layout, row: &Row) -> Option<usize> {
    let would_double = |position: &usize| {
        let column = &schema.columns[*position];
        (column.ty == CqlType::Counter || is_appended(column)) && !row.cells[*position].is_null()
    };
    let expiry_of = |position: &usize| row.cells[*position].expires().map(Expiry::or_never);

    layout.own(row).filter(would_double).max_by_key(expiry_of)
}

/// Upper bounds on what writing one row takes.
pub struct Cost {
    pub bytes: usize,
    pub statements: usize,
}

impl Cost {
    /// Below this many statements, one for each stored cell is a close enough bound.
    const FEW_STATEMENTS: usize = 32;
    const BYTES_PER_STATEMENT: usize = 40;
    const BYTES_PER_VARIABLE: usize = 4;

    pub fn of(schema: &TableSchema, layout: &Layout, row: &Row) -> Self {
        let key = &row.cells[layout.key(row)];
        let key_bytes: usize = key.iter().map(Cell::size).sum();
        let variables: usize = schema.columns.iter().map(variable_count).sum();
        let bytes_each =
            Self::BYTES_PER_STATEMENT + key_bytes + Self::BYTES_PER_VARIABLE * variables;

        let statements = Self::most_statements(&row.cells[layout.own(row)]);
        Self {
            bytes: layout.weight(row) + statements * bytes_each,
            statements,
        }
    }

    /// There is an INSERT, an UPDATE for the first stamp, and at most one more for each change of stamp.
    fn most_statements(cells: &[Cell]) -> usize {
        let by_cells = 2 + cells.iter().map(Cell::count).sum::<usize>();
        if by_cells < Self::FEW_STATEMENTS {
            return by_cells;
        }

        let stamps = || cells.iter().flat_map(Cell::stamps);
        let pairs = stamps().zip(stamps().skip(1));
        2 + pairs.filter(|(stamp, next)| stamp != next).count()
    }
}
