//! How many rows to ask for at once. A node builds a whole page in memory, and only the count of its rows limits that.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Pages start small, and grow to as many rows as were seen to fit in this. Larger ones outgrow the processor's cache
/// while the node builds them: at 1.5 MiB, a scan takes a fifth more of its CPU.
const USUAL_BYTES: usize = 384 << 10;
/// Small pages are gathered into one step of a scan until they have this much.
pub const STEP_BYTES: usize = USUAL_BYTES / 2;
/// The most that a page can weigh if every row in it is the table's largest.
const WORST_BYTES: u64 = 64 << 20;

const FIRST_ROWS: usize = 4;
/// A node with a heap of 1 GiB bears this many of the largest rows that a write can make.
pub const ALWAYS_SAFE_ROWS: usize = 16;
pub const MOST_ROWS: usize = 5000;

const GROWTH_FACTOR: usize = 6;
const SHRINK_FACTOR: usize = 8;

/// The largest page that is safe, whatever rows came before it, in a table with no row above `largest_row` bytes.
pub fn safe_rows(largest_row: Option<u64>) -> usize {
    let Some(bytes) = largest_row else {
        return ALWAYS_SAFE_ROWS;
    };

    let rows = WORST_BYTES / bytes.max(1);
    (rows as usize).clamp(ALWAYS_SAFE_ROWS, MOST_ROWS)
}

/// The size of the next page, which all readers of one table share.
pub(super) struct PageSize {
    rows: AtomicUsize,
    ceiling: AtomicUsize,
}

impl PageSize {
    pub fn new(ceiling: usize) -> Self {
        Self {
            rows: FIRST_ROWS.into(),
            ceiling: ceiling.clamp(1, i32::MAX as usize).into(),
        }
    }

    pub fn rows(&self) -> usize {
        self.rows.load(Relaxed).min(self.ceiling.load(Relaxed))
    }

    pub fn lower_ceiling(&self, rows: usize) {
        self.ceiling.fetch_min(rows.max(1), Relaxed);
    }

    /// Learns from a page that has failed.
    pub fn shrink(&self, failed_rows: usize) {
        let rows = failed_rows / SHRINK_FACTOR;
        self.rows.store(rows.max(1), Relaxed);
    }

    /// Learns from a page that has come.
    pub fn adapt(&self, rows: usize, bytes: usize) {
        let Some(bytes_per_row) = bytes.checked_div(rows) else {
            return;
        };

        let grown = self.rows.load(Relaxed).max(rows * GROWTH_FACTOR);
        let fitting = USUAL_BYTES / bytes_per_row.max(1);
        self.rows.store(grown.min(fitting).max(1), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_rows_do_not_let_pages_outgrow_the_largest() {
        for (largest_row, expected) in [
            (Some(200), 5000),
            (Some(1 << 20), 64),
            (Some(600 << 20), 16),
            (None, 16),
        ] {
            let size = PageSize::new(safe_rows(largest_row));

            for _ in 0..10 {
                size.adapt(size.rows(), 20 * size.rows());
            }

            assert_eq!(size.rows(), expected, "{largest_row:?}");
        }
    }
}
