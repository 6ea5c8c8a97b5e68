//! Keeps the hashes of the first original rows of each equal section of the ring, so that a small sample meets them.

use std::collections::BTreeSet;

use cassmask_model::cql::TableSchema;
use serde::{Deserialize, Serialize};

use crate::evidence::known_originals::Originals;

pub const SECTIONS: usize = 16;
pub const ROWS_PER_SECTION: usize = 64;

/// A row has a hash for each masked cell, so that one column that is put back is seen.
const HASHES_PER_SECTION: usize = 2 * ROWS_PER_SECTION;
const SECTION_WIDTH: u64 = u64::MAX / SECTIONS as u64 + 1;

/// The hash of some original values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct ValueHash {
    pub hash: u64,
    /// A tester may write these values by chance.
    pub is_short: bool,
}

/// Entries sort in the order in which a scan meets their rows.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Entry {
    pub token: i64,
    row_number: u64,
    value: ValueHash,
}

impl Entry {
    fn is_of_same_row(&self, other: &Self) -> bool {
        self.token == other.token && self.row_number == other.row_number
    }
}

/// The originals that a run has met so far.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Gathered {
    pub(super) sections: [BTreeSet<Entry>; SECTIONS],
    rows_seen: u64,
    /// The columns in which masked rows have cells that are older than the run.
    pub(super) old_columns: BTreeSet<usize>,
}

impl Gathered {
    /// `hashes` is called only if the row is among the first of its section, which few rows are.
    pub(super) fn add_row(&mut self, token: i64, hashes: impl FnOnce() -> Vec<ValueHash>) {
        self.rows_seen += 1;
        let section = &mut self.sections[section_of(token)];

        let is_full = section.len() == HASHES_PER_SECTION;
        if is_full && section.last().is_some_and(|last| token >= last.token) {
            return;
        }

        for value in hashes() {
            section.insert(Entry {
                token,
                row_number: self.rows_seen,
                value,
            });
        }
        keep_first(section);
    }

    pub fn merge(&mut self, other: Self) {
        for (section, entries) in self.sections.iter_mut().zip(other.sections) {
            section.extend(entries);
            keep_first(section);
        }
        self.old_columns.extend(other.old_columns);
    }

    pub fn into_originals(self, schema: &TableSchema) -> Originals {
        let mut originals = Originals::with_old_columns(&self.old_columns, schema);

        for section in self.sections {
            let entries = Vec::from_iter(section);
            let rows = entries.chunk_by(Entry::is_of_same_row);
            for Entry { value, .. } in rows.take(ROWS_PER_SECTION).flatten() {
                if value.is_short {
                    originals.short_hashes.insert(value.hash);
                } else {
                    originals.hashes.insert(value.hash);
                }
            }
        }
        originals
    }
}

/// A token range leaves out its first token and has its last, and so does a section.
fn section_of(token: i64) -> usize {
    let distance = token.abs_diff(i64::MIN).saturating_sub(1);
    (distance / SECTION_WIDTH) as usize
}

fn keep_first(section: &mut BTreeSet<Entry>) {
    while section.len() > HASHES_PER_SECTION {
        section.pop_last();
    }
}
