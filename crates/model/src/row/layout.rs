//! Which cells of a row are its key, and which are its data.

use std::ops::Range;

use super::{
    cell::Cell,
    record::{Row, RowKind},
    times::{Expiry, Marker},
};
use crate::{
    cql::{ColumnKind, TableSchema, key},
    token, vint,
};

/// At least what the server adds to the bytes of each row, and of each stored cell, when it weighs a write.
const ROW_OVERHEAD: usize = 32;
const CELL_OVERHEAD: usize = 20;

/// Where each kind of column lies in a table's rows.
#[derive(Debug, Clone)]
pub struct Layout {
    pub partition: Range<usize>,
    pub clustering: Range<usize>,
    pub statics: Range<usize>,
    pub regular: Range<usize>,
}

impl Layout {
    pub fn of(schema: &TableSchema) -> Self {
        Self {
            partition: schema.range(ColumnKind::Partition),
            clustering: schema.range(ColumnKind::Clustering),
            statics: schema.range(ColumnKind::Static),
            regular: schema.range(ColumnKind::Regular),
        }
    }

    /// The row that these cells make, as CQL shows them.
    pub fn row(&self, cells: Vec<Cell>) -> Row {
        let mut row = Row {
            kind: self.kind_of(&cells),
            cells,
            expires: Expiry::Unknown,
        };
        if let Some(expires) = self.longest_lived(&row) {
            row.expires = expires;
        }
        row
    }

    /// CQL and staging blocks show no marker, and spell a static row as one whose clustering cells are null.
    pub fn kind_of(&self, cells: &[Cell]) -> RowKind {
        let clustering = &cells[self.clustering.clone()];
        if clustering.first().is_some_and(Cell::is_null) {
            RowKind::Static
        } else {
            RowKind::Regular(Marker::Unknown)
        }
    }

    /// The positions of the key cells that the row has.
    #[inline]
    pub fn key(&self, row: &Row) -> Range<usize> {
        match row.kind {
            RowKind::Regular(_) => 0..self.clustering.end,
            RowKind::Static => 0..self.partition.end,
        }
    }

    /// The positions of the row's own data. A scanned row also shows its partition's static cells, which are not its own.
    #[inline]
    pub fn own(&self, row: &Row) -> Range<usize> {
        match row.kind {
            RowKind::Regular(_) => self.regular.clone(),
            RowKind::Static => self.statics.clone(),
        }
    }

    /// The positions of all cells that are written with the row.
    #[inline]
    pub fn key_and_own(&self, row: &Row) -> impl Iterator<Item = usize> + use<> {
        self.key(row).chain(self.own(row))
    }

    /// None if all of the row's own cells are null.
    pub fn longest_lived(&self, row: &Row) -> Option<Expiry> {
        let cells = &row.cells[self.own(row)];
        cells.iter().filter_map(Cell::expires).max()
    }

    /// The bytes that the row's token is made from.
    pub fn partition_key(&self, cells: &[Cell]) -> Vec<u8> {
        let components: Vec<&[u8]> = cells[self.partition.clone()]
            .iter()
            .map(|cell| cell.whole().unwrap_or_default())
            .collect();
        key::join(&components)
    }

    pub fn token(&self, row: &Row) -> i64 {
        token::of(&self.partition_key(&row.cells))
    }

    /// Appends bytes that tell this row from every other of its table.
    pub fn write_key(&self, row: &Row, out: &mut Vec<u8>) {
        out.push(u8::from(row.is_static()));
        for cell in &row.cells[self.key(row)] {
            vint::put_bytes(out, cell.whole().unwrap_or_default());
        }
    }

    /// At least what the server counts against its limits when the row is written.
    pub fn weight(&self, row: &Row) -> usize {
        let weigh = |cell: &Cell| match cell {
            Cell::Whole(bytes, _) => bytes.len() + CELL_OVERHEAD,
            Cell::Null | Cell::Elements(_) => cell.size() + CELL_OVERHEAD * cell.count(),
        };
        let key: usize = row.cells[self.key(row)].iter().map(weigh).sum();
        let own: usize = row.cells[self.own(row)].iter().map(weigh).sum();
        ROW_OVERHEAD + key + own
    }
}
