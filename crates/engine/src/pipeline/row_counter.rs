//! Counts rows as CQL does: static cells are part of each row of their partition, and are a row where it has none.

use std::mem;

use cassmask_model::row::Row;

use super::totals::Totals;

/// The regular rows of the current partition so far. The static row, which comes last, starts the counts again.
#[derive(Default)]
pub struct RowCounter {
    rows: u64,
    /// Rows that were kept, and that no rule applied to.
    unmasked: u64,
    dropped: u64,
}

impl RowCounter {
    pub fn has_only_dropped_rows(&self) -> bool {
        self.dropped > 0 && self.dropped == self.rows
    }

    /// Comes before `count_kept` for the same row.
    pub fn count_exempted(&self, row: &Row, totals: &mut Totals) {
        if !row.is_static() || self.rows == 0 {
            totals.rows_exempted += 1;
        }
    }

    pub fn count_kept(&mut self, is_static: bool, is_masked: bool, totals: &mut Totals) {
        if is_static {
            self.count_kept_statics(is_masked, totals);
            return;
        }

        self.rows += 1;
        totals.rows += 1;
        if is_masked {
            totals.rows_masked += 1;
        } else {
            self.unmasked += 1;
        }
    }

    fn count_kept_statics(&mut self, is_masked: bool, totals: &mut Totals) {
        let mut partition = mem::take(self);
        if partition.rows == 0 {
            totals.rows += 1;
            partition.unmasked = 1;
        }

        // A masked static cell makes a masked row of every row that shows it.
        if is_masked {
            totals.rows_masked += partition.unmasked;
        }
    }

    pub fn count_dropped(&mut self, row: &Row, is_cut: bool, totals: &mut Totals) {
        if row.is_static() {
            let partition = mem::take(self);
            if partition.rows > 0 {
                return;
            }
        } else {
            self.rows += 1;
            self.dropped += 1;
        }

        totals.rows += 1;
        totals.rows_dropped += 1;
        if is_cut {
            totals.rows_cut += 1;
        }
    }
}
