//! One row of a table, or the static cells of one partition.

use std::fmt;

use super::{
    cell::Cell,
    times::{Expiry, Marker},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    /// A row with a whole primary key.
    Regular(Marker),
    /// A partition's static cells, which have the partition key alone and no marker.
    Static,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Row {
    pub kind: RowKind,
    /// One for each column of the schema, in its order.
    pub cells: Vec<Cell>,
    /// A row expires with its longest-lived cell. The expiry of a row without cells is unknown until it is guessed.
    pub expires: Expiry,
}

impl Row {
    #[inline]
    pub fn is_static(&self) -> bool {
        self.kind == RowKind::Static
    }

    /// The bytes of all cells.
    #[inline]
    pub fn size(&self) -> usize {
        self.cells.iter().map(Cell::size).sum()
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Row({} cells)", self.cells.len())
    }
}

/// A row as a source hands it on.
#[derive(Debug, Clone)]
pub struct Scanned {
    pub row: Row,
    /// Bit n is set if the plan's nth `where` selects the row, or for a static row any row of its partition.
    pub selected: u64,
}

impl Scanned {
    #[inline]
    pub fn is_selected_by(&self, filter: usize) -> bool {
        (self.selected >> filter) & 1 == 1
    }
}
