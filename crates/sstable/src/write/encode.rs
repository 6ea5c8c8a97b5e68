//! Turns one row into the bytes that Data.db holds of it.

use std::{iter, ops::Range, sync::Arc};

use cassmask_model::{
    cql::{Column, TableSchema},
    row::{Cell, Layout, Row},
    vint,
};

use super::{
    elements::ElementSorter,
    encoded::Encoded,
    times::{Times, marker_of},
};
use crate::{counter, error::WriteError, format::VALUES_PER_HEADER};

/// A column's position in the schema, and the length of its values if the file leaves that out.
#[derive(Clone, Copy)]
pub struct Slot {
    pub position: usize,
    width: Option<usize>,
}

/// The columns in the order in which rows hold them: those of one cell first, and each group by name.
pub fn in_file_order(schema: &TableSchema, positions: Range<usize>) -> Vec<Slot> {
    let mut slots = slots(schema, positions);
    slots.sort_by_key(|slot| {
        let column = &schema.columns[slot.position];
        (column.multi_cell, &column.name)
    });
    slots
}

fn slots(schema: &TableSchema, positions: Range<usize>) -> Vec<Slot> {
    let slot = |position: usize| Slot {
        position,
        width: schema.columns[position].ty.fixed_width(),
    };
    positions.map(slot).collect()
}

pub struct Encoder {
    schema: Arc<TableSchema>,
    layout: Layout,
    is_counter: bool,
    write_time: i64,
    clustering: Vec<Slot>,
    statics: Vec<Slot>,
    regular: Vec<Slot>,
    sorter: ElementSorter,
    encoded: Encoded,
}

impl Encoder {
    pub fn new(schema: &Arc<TableSchema>, write_time: i64) -> Self {
        let layout = Layout::of(schema);
        Self {
            schema: schema.clone(),
            is_counter: schema.is_counter(),
            write_time,
            clustering: slots(schema, layout.clustering.clone()),
            statics: in_file_order(schema, layout.statics.clone()),
            regular: in_file_order(schema, layout.regular.clone()),
            layout,
            sorter: ElementSorter::default(),
            encoded: Encoded::new(),
        }
    }

    /// What each partition holds in the place of its static row if it has none. A table without statics has nothing.
    pub fn empty_static_row(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        if !self.statics.is_empty() {
            let mut encoded = Encoded::new();
            encoded.reset(true);
            encoded.put_subset(iter::repeat_n(false, self.statics.len()));
            encoded.put(&mut bytes);
        }
        bytes
    }

    /// The row must have a cell for each column.
    pub fn encode(&mut self, row: &Row) -> Result<&Encoded, WriteError> {
        self.encoded.reset(row.is_static());
        if !row.is_static() {
            self.put_clustering(row)?;
        }

        let encoded = &mut self.encoded;
        let times_of = |stamp| Times::of(stamp, row, self.write_time);
        if !self.is_counter
            && let Some(marker) = marker_of(row, &row.cells[self.layout.own(row)])
        {
            encoded.put_marker(times_of(marker));
        }

        let slots = if row.is_static() {
            &self.statics
        } else {
            &self.regular
        };
        encoded.put_subset(
            slots
                .iter()
                .map(|slot| row.cells[slot.position].count() > 0),
        );

        for slot in slots {
            let column = &self.schema.columns[slot.position];
            match (&row.cells[slot.position], column.multi_cell) {
                (cell, _) if cell.count() == 0 => {}
                (Cell::Whole(value, stamp), false) if self.is_counter => {
                    let total = value[..].try_into().map_err(|_| wrong_length(column))?;
                    let times = times_of(*stamp);
                    encoded.put_cell_head(times, false);
                    vint::put_bytes(&mut encoded.body, &counter::of_total(total, times.written));
                }
                (Cell::Whole(value, stamp), false) => {
                    encoded.put_cell_head(times_of(*stamp), value.is_empty());
                    put_value(column, slot.width, value, &mut encoded.body)?;
                }
                (Cell::Elements(elements), true) => {
                    vint::put(&mut encoded.body, elements.len() as u64);
                    self.sorter.visit(column, elements, |path, element| {
                        encoded.put_element(path, &element.value, times_of(element.stamp));
                    })?;
                }
                _ => {
                    return Err(WriteError::value(
                        column,
                        "it is frozen and the column is not, or the reverse",
                    ));
                }
            }
        }
        Ok(&self.encoded)
    }

    fn put_clustering(&mut self, row: &Row) -> Result<(), WriteError> {
        let out = &mut self.encoded.clustering;
        for slots in self.clustering.chunks(VALUES_PER_HEADER) {
            let mut header = 0;
            for (index, slot) in slots.iter().enumerate() {
                let bits: u64 = match row.cells[slot.position].whole() {
                    Some([]) => 0b01,
                    Some(_) => 0b00,
                    None => 0b10,
                };
                header |= bits << (2 * index);
            }
            vint::put(out, header);

            for slot in slots {
                let value = row.cells[slot.position].whole().unwrap_or_default();
                put_value(&self.schema.columns[slot.position], slot.width, value, out)?;
            }
        }
        Ok(())
    }
}

/// An empty value takes no bytes, since a flag stands for it.
#[inline(always)]
fn put_value(
    column: &Column,
    width: Option<usize>,
    value: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), WriteError> {
    match width {
        _ if value.is_empty() => {}
        None => vint::put_bytes(out, value),
        Some(width) if width == value.len() => out.extend_from_slice(value),
        Some(_) => return Err(wrong_length(column)),
    }
    Ok(())
}

fn wrong_length(column: &Column) -> WriteError {
    WriteError::value(column, "its length is not that of its type")
}
