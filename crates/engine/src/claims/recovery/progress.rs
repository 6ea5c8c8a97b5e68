//! What one process knows of a table beyond its manifest. A crash loses all of it.

use crate::claims::manifest::{Manifest, Phase};

#[derive(Debug, Clone, Default)]
pub struct Progress {
    /// Some node may have truncated the table, so it cannot be rolled back.
    pub is_touched: bool,
    /// `is_touched`, as it was before the latest TRUNCATE was sent.
    pub was_touched_before_attempt: bool,
    /// An inspection found that some node had truncated the table, so later writes may be repairs.
    pub was_partly_truncated: bool,
    /// How often a write came between the last scan and TRUNCATE, so that the scan was repeated.
    pub disturbances: u32,
    /// How often the table went back to `Inspect`.
    pub rounds: u32,
}

impl Progress {
    /// What a process can assume of a manifest that it has only read.
    pub fn of(manifest: &Manifest) -> Self {
        Self {
            is_touched: manifest.phase >= Phase::Truncating,
            ..Self::default()
        }
    }
}
