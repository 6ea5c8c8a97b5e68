//! What a pass has counted and observed. Each worker keeps its own totals, and they are merged at the end.

use std::collections::BTreeMap;

use cassmask_model::row::WriteTime;
use cassmask_rules::plan::fields::Found;
use serde::{Deserialize, Serialize};

use crate::evidence::{
    digest::Digest,
    originals::{Gathered, Signs},
    receipt::{Evidence, Survey},
};

/// A copy stores these in the checkpoint of each split. What is skipped, no pass that masks fills in.
#[derive(Default, Serialize, Deserialize)]
pub struct Totals {
    pub digest: Digest,
    /// The latest write time that was read.
    pub max_write_time: Option<WriteTime>,
    /// A sum over the write times of the cells without a TTL, as the manifest stores it.
    pub lasting_times: u64,
    pub evidence: Evidence,
    #[serde(skip)]
    pub survey: Survey,
    pub originals: Gathered,
    #[serde(skip)]
    pub signs: Signs,
    /// What the leak search has found.
    pub found: Found,

    pub rows: u64,
    pub rows_masked: u64,
    pub rows_dropped: u64,
    /// Those of the dropped rows that the subset left out.
    pub rows_cut: u64,
    /// The home rows of the values that `exempt` lists.
    pub rows_exempted: u64,
    /// The original partitions that masked rows came from. They are counted only if the partition key is masked.
    #[serde(default)]
    pub partitions: u64,
    /// Rows with a part that shows no expiry, and that is taken to have none.
    pub rows_taken_as_lasting: u64,
    /// By the position of each masked column.
    pub cells: BTreeMap<usize, CellCounts>,
    /// In bytes.
    pub largest_row: u64,
    /// The size of the rows that were staged, before compression.
    pub bytes: u64,
}

/// The values of one masked column, in the rows that a rule applied to.
#[derive(Default, Clone, Copy, Serialize, Deserialize)]
pub struct CellCounts {
    pub changed: u64,
    pub equal: u64,
}

impl Totals {
    /// The values of masked columns that came out as they were.
    pub fn cells_equal(&self) -> u64 {
        self.cells.values().map(|counts| counts.equal).sum()
    }

    pub fn merge(&mut self, other: Self) {
        self.digest.merge(other.digest);
        self.max_write_time = self.max_write_time.max(other.max_write_time);
        self.lasting_times = self.lasting_times.wrapping_add(other.lasting_times);
        self.evidence.merge(other.evidence);
        self.survey.merge(other.survey);
        self.originals.merge(other.originals);
        self.signs.merge(other.signs);
        self.found.merge(other.found);

        self.rows += other.rows;
        self.rows_masked += other.rows_masked;
        self.rows_dropped += other.rows_dropped;
        self.rows_cut += other.rows_cut;
        self.rows_exempted += other.rows_exempted;
        self.partitions += other.partitions;
        self.rows_taken_as_lasting += other.rows_taken_as_lasting;
        self.largest_row = self.largest_row.max(other.largest_row);
        self.bytes += other.bytes;

        for (position, counts) in other.cells {
            let sum = self.cells.entry(position).or_default();
            sum.changed += counts.changed;
            sum.equal += counts.equal;
        }
    }

    pub(super) fn note_row_weight(&mut self, bytes: usize) {
        self.largest_row = self.largest_row.max(bytes as u64);
    }
}
