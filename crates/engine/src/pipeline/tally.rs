//! The result of a pass, which can be compared with that of a later pass over the same rows.

use tokio::task::block_in_place;

use super::{
    sorter::{SortedHashes, scratch_failure},
    totals::Totals,
};
use crate::{evidence::difference::Difference, failure::Failure};

pub struct Tally {
    pub totals: Totals,
    /// The number after that of the last block which was staged.
    pub blocks: u64,
    /// In seconds, by the nodes' clock.
    pub(super) finished_at: u32,
    pub(super) hashes: SortedHashes,
}

impl Tally {
    /// Whether `later` is the same table, but for cells that have expired.
    pub fn matches(&self, later: &Self) -> Result<bool, Failure> {
        Ok(self.has_same_lasting_cells(later) && self.difference(later)?.is_none())
    }

    pub fn has_same_lasting_cells(&self, later: &Self) -> bool {
        self.totals.digest.lasting == later.totals.digest.lasting
    }

    /// How the two differ in what may expire.
    pub fn difference(&self, later: &Self) -> Result<Difference, Failure> {
        block_in_place(|| self.hashes.compare(&later.hashes, later.finished_at))
            .map_err(scratch_failure)
    }
}
