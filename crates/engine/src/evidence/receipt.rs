//! Evidence of a table's last masking, and what a later scan makes of it.

use cassmask_model::hash;
use std::{
    collections::{BTreeSet, HashSet},
    ops::RangeInclusive,
};

use cassmask_model::{
    cql::{TableSchema, name},
    row::{Cell, Layout, NEVER, Row},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    digest::{Digest, HashedColumn, Sum},
    originals::{Originals, Signs},
};

/// Version 1 knows nothing of the originals, and its digest counts rows and elements whose expiry is hidden as lasting.
pub const VERSION: u32 = 2;
const MAX_LISTED: usize = 1000;
/// A year of nights.
const MAX_EARLIER_RUNS: usize = 366;
const MAX_KEYS: usize = 100;
/// Among fewer, one key that the original had too shows that their range is small.
const FEW_KEYS: usize = 16;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub version: u32,
    /// Of two receipts for one table, the higher counts.
    pub generation: u64,
    /// How many times in a row these rows were masked.
    pub depth: u32,
    /// Keys the hashes below. Those of original rows are keyed by the secret as well.
    #[serde(with = "hex")]
    pub salt: [u8; 32],
    /// The run's write time.
    pub written: i64,
    pub rules: String,
    pub secret: String,
    pub masked_columns: Vec<String>,
    pub digest: Digest,
    pub evidence: Evidence,
    /// Its run was abandoned, so the table may hold any part of the result.
    pub incomplete: bool,
    /// A copy job has sent a TRUNCATE that may still land. Its claim does not outlast the run, so the next one reads it here.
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
}

/// Changes when a table is emptied, or dropped and made again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableState {
    pub id: Uuid,
    /// When a node last truncated it, in milliseconds.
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// Masking changed some row.
    pub changed: bool,
    /// Expiry and hash of the longest-lived rows that only masking could have made.
    witnesses: BTreeSet<(u32, u64)>,
    /// Hashes of some masked keys that the original table lacked. They stay when testers rewrite every other cell.
    keys: BTreeSet<u64>,
    /// Rows whose masked columns expire without bearing the run's write time: all summed, and the first ones listed.
    unvouched_sum: Sum,
    unvouched: BTreeSet<u64>,
}

impl Evidence {
    pub fn merge(&mut self, other: Self) {
        self.changed |= other.changed;
        self.unvouched_sum.merge(other.unvouched_sum);
        other
            .witnesses
            .into_iter()
            .for_each(|witness| keep_highest(&mut self.witnesses, witness, MAX_LISTED));
        other
            .keys
            .into_iter()
            .for_each(|hash| keep_highest(&mut self.keys, hash, MAX_KEYS));
        other
            .unvouched
            .into_iter()
            .for_each(|hash| keep_highest(&mut self.unvouched, hash, MAX_LISTED));
    }

    /// For a run that found the table empty. The earlier run's rows may yet be put back.
    pub fn inherit_rows(&mut self, earlier: &Self) {
        self.witnesses.clone_from(&earlier.witnesses);
        self.keys.clone_from(&earlier.keys);
    }

    /// Drops the witnesses that the original table had as well.
    pub fn discount(&mut self, original: &Survey) {
        self.witnesses
            .retain(|(_, hash)| !original.witnesses.contains(hash));
        // Where real keys fill most of the mask's range, as serial numbers do, tomorrow's may fill the rest.
        if self.has_most_keys_in(original)
            || (self.keys.len() < FEW_KEYS && !original.keys.is_empty())
        {
            self.forget_keys();
        }
        self.keys.retain(|hash| !original.keys.contains(hash));
    }

    /// Keys that were not held against the original's are no evidence.
    pub fn forget_keys(&mut self) {
        self.keys.clear();
    }

    /// A few may be there by chance.
    fn has_most_keys_in(&self, survey: &Survey) -> bool {
        2 * survey.keys.len() > self.keys.len()
    }
}

fn keep_highest<T: Ord>(set: &mut BTreeSet<T>, item: T, most: usize) {
    if set.len() < most || set.first().is_some_and(|lowest| item > *lowest) {
        set.insert(item);
    }
    if set.len() > most {
        set.pop_first();
    }
}

/// What a scan found of a receipt's evidence.
#[derive(Debug, Clone, Default)]
pub struct Survey {
    witnesses: HashSet<u64>,
    keys: HashSet<u64>,
    /// Some cell bears the run's write time.
    stamped: bool,
    unvouched_sum: Sum,
    has_unlisted: bool,
}

impl Survey {
    pub fn merge(&mut self, other: Self) {
        self.witnesses.extend(other.witnesses);
        self.keys.extend(other.keys);
        self.stamped |= other.stamped;
        self.unvouched_sum.merge(other.unvouched_sum);
        self.has_unlisted |= other.has_unlisted;
    }
}

/// Hashes rows for one receipt.
pub struct Examiner {
    receipt: Receipt,
    witnesses: HashSet<u64>,
    layout: Layout,
    columns: Vec<(HashedColumn, bool)>,
    masks_key: bool,
    shows_element_times: bool,
}

impl Examiner {
    pub fn new(receipt: &Receipt, schema: &TableSchema, shows_element_times: bool) -> Self {
        let masked = schema
            .columns
            .iter()
            .map(|column| receipt.masked_columns.contains(&name::show(&column.name)));
        let (columns, layout): (Vec<_>, _) = (
            HashedColumn::all(schema).into_iter().zip(masked).collect(),
            Layout::of(schema),
        );
        let masks_key = columns[..layout.clustering.end]
            .iter()
            .any(|(_, masked)| *masked);
        let witnesses = receipt
            .evidence
            .witnesses
            .iter()
            .map(|(_, hash)| *hash)
            .collect();
        Self {
            receipt: receipt.clone(),
            witnesses,
            layout,
            columns,
            masks_key,
            shows_element_times,
        }
    }

    /// Notes a masked row.
    pub fn record(&self, row: &Row, changed: bool, evidence: &mut Evidence) {
        if changed {
            evidence.changed = true;
            keep_highest(&mut evidence.witnesses, self.witness(row), MAX_LISTED);
            self.masked_key(row)
                .into_iter()
                .for_each(|hash| keep_highest(&mut evidence.keys, hash, MAX_KEYS));
        }
        if let Some(hash) = self.unvouched(row) {
            evidence.unvouched_sum.add(hash.into());
            keep_highest(&mut evidence.unvouched, hash, MAX_LISTED);
        }
    }

    /// Notes a row that was found in the table.
    pub fn survey(&self, row: &Row, survey: &mut Survey) {
        survey
            .witnesses
            .extend(Some(self.witness(row).1).filter(|hash| self.witnesses.contains(hash)));
        survey.keys.extend(
            self.masked_key(row)
                .filter(|hash| self.receipt.evidence.keys.contains(hash)),
        );
        let mut pieces = row.cells[self.layout.own(row)]
            .iter()
            .flat_map(|cell| cell.pieces());
        survey.stamped |= pieces.any(|(.., stamp)| {
            stamp.written == self.receipt.written
                || self.receipt.earlier_runs.contains(&stamp.written)
        });
        if let Some(hash) = self.unvouched(row) {
            survey.unvouched_sum.add(hash.into());
            survey.has_unlisted |= !self.receipt.evidence.unvouched.contains(&hash);
        }
    }

    /// The key with the longest-lived of the telling cells. Without times, so that a reloaded dump is still known.
    fn witness(&self, row: &Row) -> (u32, u64) {
        let telling = || {
            self.layout
                .own(row)
                .filter(|at| self.masks_key || self.columns[*at].1)
        };
        let expires = telling()
            .filter_map(|at| row.cells[at].expires())
            .max()
            .unwrap_or(row.expires);
        let mut bytes = Vec::with_capacity(256);
        self.layout.write_key(row, &mut bytes);
        for at in telling() {
            let column = &self.columns[at].0;
            column.each_piece(&row.cells[at], |(key, value, stamp)| {
                // Two readings of one expiry can be a second apart.
                if stamp.expires.saturating_add(2) >= expires {
                    column.write(&mut bytes, key, value);
                }
            });
        }
        (expires, hash::checksum(&self.receipt.salt, &bytes) as u64)
    }

    /// The key columns that are masked, and no others.
    fn masked_key(&self, row: &Row) -> Option<u64> {
        let mut bytes = Vec::new();
        for ((column, _), cell) in self
            .columns
            .iter()
            .zip(&row.cells)
            .take(self.layout.clustering.end)
            .filter(|((_, is_masked), _)| *is_masked)
        {
            cell.whole()
                .into_iter()
                .for_each(|value| column.write(&mut bytes, &[], value));
        }
        (!bytes.is_empty()).then(|| hash::checksum(&self.receipt.salt, &bytes) as u64)
    }

    /// The digest leaves out what expires. This covers what of that could be plaintext.
    fn unvouched(&self, row: &Row) -> Option<u64> {
        let written = self.receipt.written;
        let shows_times =
            |cell: &Cell| self.shows_element_times || !matches!(cell, Cell::Elements(_));
        let is_stamped = |at: usize| {
            shows_times(&row.cells[at])
                && row.cells[at]
                    .pieces()
                    .any(|(.., stamp)| stamp.written == written)
        };
        let mut bytes = Vec::new();
        for at in self.layout.own(row).filter(|at| self.columns[*at].1) {
            let column = &self.columns[at].0;
            column.each_piece(&row.cells[at], |(key, value, stamp)| {
                let is_vouched =
                    key.len() + value.len() == 0 || (stamp.written <= written && is_stamped(at));
                if stamp.expires != NEVER && !is_vouched {
                    column.write(&mut bytes, key, value);
                }
            });
        }
        let has_bare_key =
            self.masks_key && row.expires != NEVER && !self.layout.own(row).any(is_stamped);
        (has_bare_key || !bytes.is_empty()).then(|| {
            self.layout.write_key(row, &mut bytes);
            hash::checksum(&self.receipt.salt, &bytes) as u64
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// Masking it masks nothing twice: it was never masked, is empty, or its originals are back.
    Fresh,
    /// It holds nothing of the last masking, and no sign of its originals either. `settle` decides.
    Doubtful {
        /// The receipt could not tell the originals in any case, or its masking changed nothing.
        is_fresh_alone: bool,
    },
    /// As the last masking left it.
    Unchanged,
    /// As the last masking left it, which changed nothing: it passes for fresh as well.
    Indifferent,
    /// It holds masked rows, and possibly plaintext. The text says why.
    Changed(&'static str),
}

/// What the other tables of a job say about one that is in doubt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Neighbours {
    /// Some table still holds masked rows, so the keyspace was not restored.
    Masked,
    Restored,
    Silent,
}

impl Freshness {
    /// The same, with any doubt decided.
    pub fn settle(self, neighbours: Neighbours) -> Self {
        let Self::Doubtful { is_fresh_alone } = self else {
            return self;
        };
        match neighbours {
            Neighbours::Masked => Self::Changed(
                "it has rows that are neither masked nor known originals, and other tables are still masked",
            ),
            Neighbours::Restored => Self::Fresh,
            Neighbours::Silent if is_fresh_alone => Self::Fresh,
            Neighbours::Silent => Self::Changed(
                "its masked rows are gone, but nothing shows that its originals are back",
            ),
        }
    }

    /// How often a table that was masked `depth` times can have been masked after a run. None if that has no bearing on
    /// joins, or the table is not to be worked on.
    pub fn depths(self, depth: u32, may_remask: bool) -> Option<RangeInclusive<u32>> {
        let again = depth.saturating_add(1);
        match self {
            Self::Fresh => Some(1..=1),
            Self::Unchanged => Some(depth..=if may_remask { again } else { depth }),
            Self::Changed(_) => may_remask.then_some(again..=again),
            Self::Indifferent | Self::Doubtful { .. } => None,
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

    /// Whether its hashes were taken with the expiries that `expiry::guess` gives.
    pub fn has_guessed_expiries(&self) -> bool {
        self.version >= 2
    }

    pub fn finds_masked_rows(&self, survey: &Survey) -> bool {
        survey.stamped || !survey.witnesses.is_empty() || self.evidence.has_most_keys_in(survey)
    }

    /// Whether the table had rows to mask, at this run or at the last one that found any.
    pub fn had_rows(&self) -> bool {
        self.evidence.changed || self.originals.as_ref().is_some_and(Originals::has_rows)
    }

    /// `rules` and `secret` are today's fingerprints.
    pub fn decide(&self, found: &Found, rules: &str, secret: &str) -> Freshness {
        let Found {
            digest,
            survey,
            signs,
            rows,
        } = found;
        let is_vouched =
            !survey.has_unlisted || survey.unvouched_sum == self.evidence.unvouched_sum;
        let is_same = *digest == self.digest
            && is_vouched
            && !self.incomplete
            && !self.finds_originals(signs);
        let has_masked_rows = self.finds_masked_rows(survey);
        let is_empty = *rows == 0;
        let is_replaced =
            !has_masked_rows && (!self.evidence.changed || !self.evidence.witnesses.is_empty());
        let can_tell_originals =
            self.originals.as_ref().is_some_and(Originals::has_rows) && self.secret == secret;
        let is_current = self.rules == rules && self.secret == secret;
        match () {
            _ if is_same && is_current && (is_empty || !self.evidence.changed) => {
                Freshness::Indifferent
            }
            _ if is_same && is_current => Freshness::Unchanged,
            _ if is_empty || (is_same && !self.evidence.changed) => Freshness::Fresh,
            _ if is_replaced && !is_same && signs.show_originals() => Freshness::Fresh,
            _ if is_replaced && !is_same => Freshness::Doubtful {
                is_fresh_alone: !self.evidence.changed || !can_tell_originals,
            },
            _ if self.incomplete => {
                Freshness::Changed("its last run was abandoned, and left masked rows in it")
            }
            _ if self.secret != secret => Freshness::Changed("it was masked under another secret"),
            _ if self.rules != rules => {
                Freshness::Changed("its rules have changed since it was masked")
            }
            _ if has_masked_rows => {
                Freshness::Changed("rows were added, changed or deleted since it was masked")
            }
            _ => Freshness::Changed(
                "its masked rows look like its original ones, so there is no telling which it holds",
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::{
        digest::{Digester, Purpose},
        originals::{Gathered, Recognizer},
    };
    use cassmask_model::{
        secret::Secret,
        testing::{row, table},
    };

    /// The run's write time is 100, and it masks one column.
    fn standing(column: &str, [original, masked, found]: [&[&str]; 3], rules: &str) -> String {
        let schema = table("*id int; email text; note text");
        let digest = |rows: &[Row]| {
            let mut digest = Digest::default();
            let digester = Digester::new([0; 32], &schema, Purpose::Written, true);
            rows.iter()
                .for_each(|row| digester.add(row, &mut digest, &mut Vec::new()));
            digest
        };
        let [original, masked, found] = [original, masked, found].map(|rows| {
            rows.iter()
                .map(|text| row(&schema, text))
                .collect::<Vec<_>>()
        });
        let mut receipt = Receipt {
            written: 100,
            masked_columns: vec![column.into()],
            digest: digest(&masked),
            ..Receipt::default()
        };
        let examiner = Examiner::new(&receipt, &schema, true);
        masked
            .iter()
            .for_each(|row| examiner.record(row, true, &mut receipt.evidence));
        let survey = |receipt: &Receipt, rows: &[Row]| {
            let (examiner, mut survey) = (Examiner::new(receipt, &schema, true), Survey::default());
            rows.iter()
                .for_each(|row| examiner.survey(row, &mut survey));
            survey
        };
        let before = survey(&receipt, &original);
        receipt.evidence.discount(&before);

        let recognizer = Recognizer::new(&Secret::placeholder(), &receipt, &schema);
        let mut gathered = Gathered::default();
        original
            .iter()
            .for_each(|row| recognizer.note_original(row, None, 0, &mut gathered));
        masked
            .iter()
            .for_each(|row| recognizer.note_masked(row, &mut gathered));
        receipt.originals = Some(gathered.into_originals(&schema));

        let recognizer = Recognizer::new(&Secret::placeholder(), &receipt, &schema);
        let mut signs = Signs::default();
        found
            .iter()
            .for_each(|row| recognizer.survey(row, &mut signs));
        let found = Found {
            digest: digest(&found),
            survey: survey(&receipt, &found),
            signs,
            rows: found.len() as u64,
        };
        format!("{:?}", receipt.decide(&found, rules, ""))
    }

    /// A stored receipt is of no use unless rows still hash as they did.
    #[test]
    fn the_hashes_of_format_1_are_pinned() {
        let schema = table("*id int; email text; note text");
        let rows = [
            row(&schema, "1|x@100|a@1"),
            row(&schema, "2|y@5~900"),
            row(&schema, "3"),
        ];
        for (masked, pinned) in [
            (&["email"][..], "d7f621f4ba7da38a"),
            (&["id", "email"], "78dc293a23ae7911"),
        ] {
            let masked_columns = masked.iter().map(|column| column.to_string()).collect();
            let mut receipt = Receipt {
                written: 100,
                masked_columns,
                ..Receipt::default()
            };
            let examiner = Examiner::new(&receipt, &schema, true);
            rows.iter()
                .for_each(|row| examiner.record(row, true, &mut receipt.evidence));
            let digester = Digester::new([0; 32], &schema, Purpose::Written, true);
            rows.iter()
                .for_each(|row| digester.add(row, &mut receipt.digest, &mut Vec::new()));
            let stored = serde_json::to_vec(&(receipt.digest, receipt.evidence)).unwrap();
            assert_eq!(&blake3::hash(&stored).to_hex()[..16], pinned, "{masked:?}");
        }
    }

    #[test]
    fn a_scan_tells_fresh_from_unchanged_from_changed() {
        let lasting = ["1|x@100|a@1", "2|y@100"];
        let expiring = ["1|x@100~500", "2|y@100~900"];
        for (masked, found, rules, expected) in [
            (&lasting[..], &lasting[..], "", "Unchanged"),
            (&lasting, &["1|ada@1|a@1", "2|bob@1"], "", "Fresh"),
            (&lasting, &["1|ada@1|a@1", "2|bob@1"], "new", "Fresh"),
            (&lasting, &[], "", "Fresh"),
            (
                &lasting,
                &["1|tester@200|a@1", "2|tester@200"],
                "",
                "Doubtful { is_fresh_alone: false",
            ),
            (
                &lasting,
                &["9|tester@200"],
                "",
                "Doubtful { is_fresh_alone: false",
            ),
            (
                &[],
                &["9|tester@200"],
                "",
                "Doubtful { is_fresh_alone: true",
            ),
            (&lasting, &lasting, "new", "Changed"),
            (
                &lasting,
                &["1|x@100|a@1", "2|y@100", "3|eve@200"],
                "",
                "Changed",
            ),
            (
                &lasting,
                &["1|x@100|a@1", "2|y@100", "3|eve@5~900"],
                "",
                "Changed",
            ),
            (&lasting, &["1|x@300|a@300", "2|y@300"], "", "Changed"),
            (&lasting, &["1|x@100|b@200"], "", "Changed"),
            (&expiring, &["2|y@100~901"], "", "Unchanged"),
            (&expiring, &["2|y@100~900", "3|eve@200~900"], "", "Changed"),
            (&expiring, &["1|ada@1~500"], "", "Fresh"),
            (&expiring, &[], "", "Indifferent"),
            (&[], &[], "", "Indifferent"),
            (&[], &["1|ada@1"], "", "Fresh"),
        ] {
            let standing = standing("email", [&[], masked, found], rules);
            assert!(
                standing.starts_with(expected),
                "{masked:?} then {found:?}: {standing}"
            );
        }
    }

    #[test]
    fn a_table_in_doubt_goes_by_the_others() {
        for (is_fresh_alone, neighbours, is_fresh) in [
            (false, Neighbours::Masked, false),
            (true, Neighbours::Masked, false),
            (false, Neighbours::Restored, true),
            (false, Neighbours::Silent, false),
            (true, Neighbours::Silent, true),
        ] {
            let standing = Freshness::Doubtful { is_fresh_alone }.settle(neighbours);
            assert_eq!(
                standing == Freshness::Fresh,
                is_fresh,
                "{is_fresh_alone} with {neighbours:?}"
            );
        }
    }

    #[test]
    fn masked_keys_are_known_when_every_other_cell_is_rewritten() {
        let (original, sparse, crowded) = (
            ["1|a@1", "2|b@1", "3|c@1"],
            ["7|a@1", "8|b@1", "9|c@1"],
            ["2|a@1", "3|b@1", "4|c@1"],
        );
        for (masked, found, expected) in [
            (&sparse, &["7|x@200", "8|y@200", "9|z@200"][..], "Changed"),
            (&sparse, &["7|x@200", "9"], "Changed"),
            (&sparse, &original, "Fresh"),
            (&sparse, &["1|a@1", "2|b@1", "3|c@1", "7|d@2"], "Fresh"),
            (&crowded, &["1|a@1", "2|b@1", "3|c@1", "4|d@2"], "Fresh"),
            (
                &["3|a@1", "4|b@1", "5|c@1"],
                &["1|a@1", "2|b@1", "3|c@1", "4|d@2", "5|e@2"],
                "Fresh",
            ),
        ] {
            let standing = standing("id", [&original, masked, found], "");
            assert!(
                standing.starts_with(expected),
                "{masked:?} then {found:?}: {standing}"
            );
        }
    }
}
