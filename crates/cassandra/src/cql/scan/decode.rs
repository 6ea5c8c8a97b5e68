//! What a scan selects of each column, and the row that it makes of the answer.

use std::sync::Arc;

use bytes::Bytes;
use cassmask_model::{
    cql::{Column, CqlType, TableSchema, name::quote, nested},
    row::{Cell, Element, Expiry, Layout, Row, Stamp},
    text::list,
};

use super::answer::Answer;
use crate::cql::query::number;

pub(super) struct RowDecoder {
    schema: Arc<TableSchema>,
    pub layout: Layout,
    selected: Vec<Selected>,
}

/// What is asked for of one column.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Selected {
    Nothing,
    Value,
    ValueAndTimes,
}

/// The answers to WRITETIME and TTL. For a collection or UDT that is not frozen, each is a list.
#[derive(Default)]
struct RawTimes<'a> {
    written: Option<&'a [u8]>,
    ttl: Option<&'a [u8]>,
}

impl RowDecoder {
    /// With `wanted`, no times are read, and the other columns outside the key are null.
    pub fn new(
        schema: &Arc<TableSchema>,
        shows_element_times: bool,
        wanted: Option<&[bool]>,
    ) -> Self {
        let select = |(position, column): (usize, &Column)| {
            let hides_times =
                column.ty == CqlType::Counter || (column.multi_cell && !shows_element_times);
            match wanted {
                _ if column.is_key() => Selected::Value,
                Some(wanted) if wanted[position] => Selected::Value,
                Some(_) => Selected::Nothing,
                None if hides_times => Selected::Value,
                None => Selected::ValueAndTimes,
            }
        };

        Self {
            schema: schema.clone(),
            layout: Layout::of(schema),
            selected: schema.columns.iter().enumerate().map(select).collect(),
        }
    }

    /// The list after SELECT.
    pub fn selectors(&self) -> String {
        list(self.columns().filter_map(|(column, selected)| {
            let name = quote(&column.name);
            match selected {
                Selected::Nothing => None,
                Selected::Value => Some(name),
                Selected::ValueAndTimes => Some(format!("{name}, WRITETIME({name}), TTL({name})")),
            }
        }))
    }

    /// None if the answer is malformed. TTLs count from `read_at`.
    pub fn decode(&self, answer: &mut Answer<'_>, read_at: u32) -> Option<Row> {
        let mut cells = Vec::with_capacity(self.selected.len());
        for (column, selected) in self.columns() {
            if selected == Selected::Nothing {
                cells.push(Cell::Null);
                continue;
            }
            let value = answer.next_value()?;

            let mut times = RawTimes::default();
            if selected == Selected::ValueAndTimes {
                times.written = answer.next_value()?;
                times.ttl = answer.next_value()?;
            }

            match value {
                None => cells.push(Cell::Null),
                Some(value) if column.multi_cell => {
                    let value = answer.share(value);
                    cells.push(decode_elements(column, &value, &times, read_at)?);
                }
                Some(value) => {
                    let stamp = times.stamp(read_at);
                    cells.push(Cell::Whole(answer.raw(value), stamp));
                }
            }
        }
        Some(self.layout.row(cells))
    }

    fn columns(&self) -> impl Iterator<Item = (&Column, Selected)> {
        let selected = self.selected.iter().copied();
        self.schema.columns.iter().zip(selected)
    }
}

fn decode_elements(
    column: &Column,
    value: &Bytes,
    times: &RawTimes<'_>,
    read_at: u32,
) -> Option<Cell> {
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

    let elements = Element::split(&column.ty, value, stamp_at).ok()?;
    Some(Cell::of_elements(elements))
}

impl RawTimes<'_> {
    #[inline]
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
