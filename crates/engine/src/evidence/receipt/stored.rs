//! The receipt as it is stored, and what it says of the rows that a later scan finds.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    evidence::{Evidence, Survey, keep_highest},
    freshness::Freshness,
};
use crate::evidence::{
    digest::Digest,
    known_originals::{Originals, Signs},
};

/// Version 1 knows nothing of the originals, and its digest counts rows and elements whose expiry is hidden as lasting.
pub const VERSION: u32 = 2;
/// A year of nights.
const MAX_EARLIER_RUNS: usize = 366;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub version: u32,
    /// Of two receipts for one table, the higher counts.
    pub generation: u64,
    /// How many times in a row these rows were masked.
    pub depth: u32,
    /// The key of the hashes below. Those of original rows are keyed by the secret as well.
    #[serde(with = "hex")]
    pub salt: [u8; 32],
    /// The run's write time.
    pub written: i64,
    /// The fingerprints of the rules and of the secret.
    pub rules: String,
    pub secret: String,
    pub masked_columns: Vec<String>,
    pub digest: Digest,
    pub evidence: Evidence,
    /// The run was abandoned, so the table may hold any part of the result.
    pub incomplete: bool,
    /// A copy that was given up had sent a TRUNCATE that may still land. Its claim is gone, so the
    /// next run reads this here.
    pub has_open_truncate: bool,
    #[serde(default)]
    pub originals: Option<Originals>,
    /// The write times of the runs before, by which a backup of their masked rows is known.
    #[serde(default)]
    pub earlier_runs: BTreeSet<i64>,
    /// The table as the run left it.
    #[serde(default)]
    pub table: Option<TableState>,
    /// A copy job wrote the table.
    #[serde(default)]
    pub is_copy: bool,
    /// Since when, by the nodes' clocks and in milliseconds, the table has held no original. A later snapshot has none.
    #[serde(default)]
    pub masked_since: Option<i64>,
    /// Columns that the source of a copy has dropped. The rules may still name them.
    #[serde(default)]
    pub dropped_in_source: Vec<String>,
}

/// What changes when a table is emptied, or dropped and made again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableState {
    pub id: Uuid,
    /// When a node last truncated the table, in milliseconds.
    pub truncated_at: i64,
}

impl TableState {
    /// `truncations` are the nodes' own times.
    pub fn new(id: Uuid, truncations: impl IntoIterator<Item = i64>) -> Self {
        Self {
            id,
            truncated_at: truncations.into_iter().max().unwrap_or(0),
        }
    }
}

/// What a scan of a whole table found.
#[derive(Debug, Default)]
pub struct Found {
    pub digest: Digest,
    pub survey: Survey,
    pub signs: Signs,
    pub rows: u64,
}

impl Receipt {
    /// Whether originals are there, even among masked rows. A version 1 receipt takes exempt cells for restored ones.
    pub fn finds_originals(&self, signs: &Signs) -> bool {
        self.originals.is_some() && signs.show_originals()
    }

    /// The write times of this run and of those before it.
    pub fn runs(&self) -> BTreeSet<i64> {
        let mut runs = self.earlier_runs.clone();
        keep_highest(&mut runs, self.written, MAX_EARLIER_RUNS);
        runs
    }

    /// Whether the receipt's hashes were taken with the expiries that `expiry::guess` gives.
    pub fn has_guessed_expiries(&self) -> bool {
        self.version >= 2
    }

    pub fn finds_masked_rows(&self, survey: &Survey) -> bool {
        survey.stamped || !survey.witnesses.is_empty() || self.evidence.has_most_keys_in(survey)
    }

    /// Whether the table had rows to mask, at this run or at the last one that found any.
    pub fn had_rows(&self) -> bool {
        self.evidence.changed || self.knows_original_rows()
    }

    fn knows_original_rows(&self) -> bool {
        self.originals.as_ref().is_some_and(Originals::has_rows)
    }

    /// `rules` and `secret` are today's fingerprints.
    pub fn decide(&self, found: &Found, rules: &str, secret: &str) -> Freshness {
        let is_same = self.describes(found);
        let is_empty = found.rows == 0;
        let changed_nothing = !self.evidence.changed;

        if is_same && self.rules == rules && self.secret == secret {
            if is_empty || changed_nothing {
                return Freshness::Indifferent;
            }
            return Freshness::Unchanged;
        }

        if is_empty || (is_same && changed_nothing) {
            return Freshness::Fresh;
        }

        if !is_same && self.was_replaced(&found.survey) {
            if found.signs.show_originals() {
                return Freshness::Fresh;
            }
            let can_tell_originals = self.knows_original_rows() && self.secret == secret;
            return Freshness::Doubtful {
                is_fresh_alone: changed_nothing || !can_tell_originals,
            };
        }

        Freshness::Changed(self.why_changed(&found.survey, rules, secret))
    }

    /// Whether the table is as the run left it, but for what has expired.
    fn describes(&self, found: &Found) -> bool {
        found.digest == self.digest
            && self.evidence.vouches_for(&found.survey)
            && !self.incomplete
            && !self.finds_originals(&found.signs)
    }

    /// Whether no masked row is left. If masking changed rows and left no witness, that cannot be known.
    fn was_replaced(&self, survey: &Survey) -> bool {
        let could_find_masked_rows = !self.evidence.changed || !self.evidence.witnesses.is_empty();
        could_find_masked_rows && !self.finds_masked_rows(survey)
    }

    fn why_changed(&self, survey: &Survey, rules: &str, secret: &str) -> &'static str {
        if self.incomplete {
            "its last run was abandoned, and left masked rows in it"
        } else if self.secret != secret {
            "it was masked under another secret"
        } else if self.rules != rules {
            "its rules have changed since it was masked"
        } else if self.finds_masked_rows(survey) {
            "rows were added, changed or deleted since it was masked"
        } else {
            "its masked rows look like its original ones, so there is no telling which it holds"
        }
    }
}
