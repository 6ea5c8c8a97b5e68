//! Takes a partition's static cells out of the rows that CQL repeats them in.

use super::{cell::Cell, layout::Layout, record::Scanned};

/// Turns the rows of each partition, as CQL shows them, into its regular rows followed by one static row.
pub struct StaticSplitter {
    layout: Layout,
    /// The static row of the partition that is being read.
    pending: Option<Scanned>,
}

impl StaticSplitter {
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            pending: None,
        }
    }

    pub fn push(&mut self, scanned: Scanned, out: &mut Vec<Scanned>) {
        if self.layout.statics.is_empty() {
            out.push(scanned);
            return;
        }

        let key = self.layout.partition.clone();
        match &mut self.pending {
            Some(pending) if pending.row.cells[key.clone()] == scanned.row.cells[key] => {
                pending.selected |= scanned.selected;
            }
            _ => {
                self.finish(out);
                self.pending = Some(self.static_row_of(&scanned));
            }
        }

        if !scanned.row.is_static() {
            out.push(scanned);
        }
    }

    /// Hands on the last static row, even if it has no cells, since a mask can fill them.
    pub fn finish(&mut self, out: &mut Vec<Scanned>) {
        if let Some(static_row) = self.pending.take() {
            out.push(static_row);
        }
    }

    fn static_row_of(&self, scanned: &Scanned) -> Scanned {
        let mut cells = vec![Cell::Null; scanned.row.cells.len()];
        for kept in [&self.layout.partition, &self.layout.statics] {
            cells[kept.clone()].clone_from_slice(&scanned.row.cells[kept.clone()]);
        }

        Scanned {
            row: self.layout.row(cells),
            selected: scanned.selected,
        }
    }
}
