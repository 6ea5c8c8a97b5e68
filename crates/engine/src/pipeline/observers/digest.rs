//! Takes the digest and the write times by which two readings of a table are compared.

use cassmask_model::row::{Cell, Row, Scanned, Stamp, WriteTime};

use super::observer::{Notes, Observer};
use crate::{evidence::digest::Digester, pipeline::totals::Totals};

/// Fills in `digest`, `max_write_time` and `lasting_times`, and the hashes that `Tally` compares.
pub struct TakeDigest {
    digester: Digester,
    ignored_write_time: Option<WriteTime>,
}

impl TakeDigest {
    pub fn new(digester: Digester) -> Self {
        Self {
            digester,
            ignored_write_time: None,
        }
    }

    /// Leaves a write time, such as the run's own, out of `max_write_time`.
    pub fn ignoring_write_time(mut self, written: WriteTime) -> Self {
        self.ignored_write_time = Some(written);
        self
    }

    fn note_write_times(&self, row: &Row, totals: &mut Totals) {
        for cell in &row.cells {
            if let Cell::Whole(_, stamp) = cell {
                self.note_write_time(stamp, totals);
            }
            for element in cell.elements() {
                self.note_write_time(&element.stamp, totals);
            }
        }
    }

    #[inline]
    fn note_write_time(&self, stamp: &Stamp, totals: &mut Totals) {
        let Some(written) = stamp.written else {
            return;
        };

        if self.ignored_write_time != Some(written) {
            totals.max_write_time = totals.max_write_time.max(Some(written));
        }
        if !stamp.expires.has_ttl() {
            // Each term is odd, so that a cell written at time 0 counts too.
            let term = ((written as u64) << 1) | 1;
            totals.lasting_times = totals.lasting_times.wrapping_add(term);
        }
    }
}

impl Observer for TakeDigest {
    fn on_read(&self, scanned: &Scanned, notes: &mut Notes) {
        let Notes { totals, hashes, .. } = notes;
        self.digester.add(&scanned.row, &mut totals.digest, hashes);
        self.digester.add_selection(scanned, hashes);
        self.note_write_times(&scanned.row, totals);
    }

    fn on_written(&self, row: &Row, notes: &mut Notes) {
        let Notes { totals, hashes, .. } = notes;
        self.digester.add(row, &mut totals.digest, hashes);
    }
}
