//! What the pipeline shows to an observer.

use cassmask_model::{
    hash::RowHash,
    row::{Cell, Row, Scanned},
};
use cassmask_rules::plan::Masked;

use crate::pipeline::totals::Totals;

/// All workers of a pass share its observers, so an observer keeps nothing itself: it writes to the worker's notes.
pub trait Observer: Send + Sync {
    /// A row as the source gave it. A pass that writes a table calls `on_written` instead.
    fn on_read(&self, _scanned: &Scanned, _notes: &mut Notes) {}

    /// A row that has been through the masker, whether or not a rule applied to it.
    fn on_masked(&self, _original: &Row, _masked: &Masked, _notes: &mut Notes) {}

    /// A row that the plan leaves out.
    fn on_dropped(&self, _original: &Row, _notes: &mut Notes) {}

    /// A row on its way into a table.
    fn on_written(&self, _row: &Row, _notes: &mut Notes) {}
}

/// What one worker has seen.
#[derive(Default)]
pub struct Notes {
    pub totals: Totals,
    /// The hashes of what may expire. They go to the pass's sorter after each chunk.
    pub hashes: Vec<RowHash>,
    /// For an observer that must tell where a partition begins.
    pub last_partition_key: Vec<Cell>,
}
