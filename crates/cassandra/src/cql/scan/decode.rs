//! What a scan selects of each column, and the row that it makes of the answer.

use std::sync::Arc;

use cassmask_model::{
    cql::{Column, CqlType, TableSchema, name::quote, nested},
    row::{Cell, Element, Expiry, Layout, Row, Stamp},
    text::list,
};
use scylla::deserialize::{FrameSlice, row::ColumnIterator};

use crate::cql::query::number;

pub(super) struct RowDecoder {
    schema: Arc<TableSchema>,
    pub layout: Layout,
    /// For each column, whether CQL shows its write time and TTL.
    shows_times: Vec<bool>,
}

/// The answers to WRITETIME and TTL. For a collection or UDT that is not frozen, each is a list.
#[derive(Default)]
struct RawTimes<'a> {
    written: Option<&'a [u8]>,
    ttl: Option<&'a [u8]>,
}

impl RowDecoder {
    pub fn new(schema: &Arc<TableSchema>, shows_element_times: bool) -> Self {
        let shows_times = |column: &Column| {
            let is_hidden = column.multi_cell && !shows_element_times;
            !column.is_key() && column.ty != CqlType::Counter && !is_hidden
        };

        Self {
            schema: schema.clone(),
            layout: Layout::of(schema),
            shows_times: schema.columns.iter().map(shows_times).collect(),
        }
    }

    /// The list after SELECT.
    pub fn selectors(&self) -> String {
        list(self.columns().map(|(column, shows_times)| {
            let name = quote(&column.name);
            if shows_times {
                format!("{name}, WRITETIME({name}), TTL({name})")
            } else {
                name
            }
        }))
    }

    /// None if the answer is malformed. TTLs count from `read_at`.
    pub fn decode(&self, mut answer: ColumnIterator<'_, '_>, read_at: u32) -> Option<Row> {
        let mut cells = Vec::with_capacity(self.shows_times.len());
        for (column, shows_times) in self.columns() {
            let value = answer.next()?.ok()?.slice;

            let mut times = RawTimes::default();
            if shows_times {
                times.written = answer.next()?.ok()?.slice.map(|slice| slice.as_slice());
                times.ttl = answer.next()?.ok()?.slice.map(|slice| slice.as_slice());
            }

            cells.push(decode_cell(column, value, &times, read_at)?);
        }
        Some(self.layout.row(cells))
    }

    fn columns(&self) -> impl Iterator<Item = (&Column, bool)> {
        let shows_times = self.shows_times.iter().copied();
        self.schema.columns.iter().zip(shows_times)
    }
}

fn decode_cell(
    column: &Column,
    value: Option<FrameSlice<'_>>,
    times: &RawTimes<'_>,
    read_at: u32,
) -> Option<Cell> {
    let Some(value) = value else {
        return Some(Cell::Null);
    };
    let value = value.to_bytes();
    if !column.multi_cell {
        return Some(Cell::Whole(value, times.stamp(read_at)));
    }

    let any_list = CqlType::List(CqlType::Blob.into());
    let write_times = nested::split(&any_list, times.written.unwrap_or_default()).ok()?;
    let ttls = nested::split(&any_list, times.ttl.unwrap_or_default()).ok()?;
    let stamp_at = |position: usize| {
        let times = RawTimes {
            written: write_times.get(position).copied().flatten(),
            ttl: ttls.get(position).copied().flatten(),
        };
        times.stamp(read_at)
    };

    let elements = Element::split(&column.ty, &value, stamp_at).ok()?;
    Some(Cell::of_elements(elements))
}

impl RawTimes<'_> {
    fn stamp(&self, read_at: u32) -> Stamp {
        let Some(written) = self.written.and_then(number) else {
            return Stamp::default();
        };

        let expires = match self.ttl.and_then(number) {
            Some(ttl) => Expiry::after(read_at, ttl),
            None => Expiry::Never,
        };
        Stamp::new(written, expires)
    }
}
