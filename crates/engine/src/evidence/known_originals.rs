//! What a receipt remembers of a table's original rows, and the signs by which a later scan sees that they are back.
//!
//! There are two signs. A restored file keeps its old write times, so a cell that is older than the run stands in a
//! column where the run left none. A dump that is loaded again has new write times, so its rows are known by hashes.
//! Those are keyed by the secret, since they are stored in the masked keyspace.

use std::collections::BTreeSet;

use cassmask_model::cql::TableSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Originals {
    /// Hashes of values that nobody writes by chance. One of them is a sign.
    pub(super) hashes: BTreeSet<u64>,
    /// Hashes of short values. A tenth of them is a sign.
    pub(super) short_hashes: BTreeSet<u64>,
    /// The columns in which the masked table has cells that are older than the run.
    pub(super) old_columns: BTreeSet<String>,
}

impl Originals {
    /// For a table that is still as a run left it, and whose receipt knows nothing of its originals.
    pub fn of_masked_table(signs: &Signs, schema: &TableSchema) -> Self {
        Self::with_old_columns(&signs.old_columns, schema)
    }

    pub(super) fn with_old_columns(positions: &BTreeSet<usize>, schema: &TableSchema) -> Self {
        let names = positions
            .iter()
            .map(|position| schema.columns[*position].name.clone());
        Self {
            old_columns: names.collect(),
            ..Self::default()
        }
    }

    pub fn has_rows(&self) -> bool {
        !self.hashes.is_empty() || !self.short_hashes.is_empty()
    }

    /// Forgets the rows that the masked table has too, as when masked keys only trade places.
    pub fn discount(&mut self, masked: &Signs) {
        self.hashes.retain(|hash| !masked.known.contains(hash));
        self.short_hashes
            .retain(|hash| !masked.known_short.contains(hash));
    }

    /// For a run that saw no originals itself, because the table was empty or already masked.
    pub fn inherit_rows(&mut self, earlier: &Self) {
        self.hashes.clone_from(&earlier.hashes);
        self.short_hashes.clone_from(&earlier.short_hashes);
    }
}

/// What a scan saw of a receipt's originals.
#[derive(Debug, Clone, Default)]
pub struct Signs {
    pub(super) known: BTreeSet<u64>,
    pub(super) known_short: BTreeSet<u64>,
    /// How many short hashes the receipt has.
    pub(super) all_short: usize,
    /// The columns with cells that are older than the run, and that no earlier run wrote.
    pub(super) old_columns: BTreeSet<usize>,
    /// Such a cell stands in a column where the run left none.
    pub(super) has_restored_cell: bool,
    /// A cell, of any column, is no newer than the run.
    pub has_cell_of_the_run: bool,
}

impl Signs {
    pub fn merge(&mut self, other: Self) {
        self.known.extend(other.known);
        self.known_short.extend(other.known_short);
        self.all_short = self.all_short.max(other.all_short);
        self.old_columns.extend(other.old_columns);
        self.has_restored_cell |= other.has_restored_cell;
        self.has_cell_of_the_run |= other.has_cell_of_the_run;
    }

    pub fn show_originals(&self) -> bool {
        self.has_restored_cell || !self.known.is_empty() || self.has_enough_short_values()
    }

    /// A tenth of the short values is enough, but one alone is not, unless it is the only one.
    fn has_enough_short_values(&self) -> bool {
        let needed = self.all_short.div_ceil(10).max(2).min(self.all_short);
        !self.known_short.is_empty() && self.known_short.len() >= needed
    }
}
