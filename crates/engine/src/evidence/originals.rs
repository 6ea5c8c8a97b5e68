//! What a receipt remembers of a table's original rows, by which a later scan sees that they are back.
//!
//! There are two signs. A restored file keeps its old write times, so a cell that is older than the run stands in a
//! column where the run left none. A dump that is loaded again has new write times, so its rows are known by hashes.
//! Those are keyed by the secret, since they are stored in the masked keyspace.

use cassmask_model::hash;
use std::{collections::BTreeSet, ops::Range};

use cassmask_model::{
    cql::{TableSchema, name},
    row::{Cell, Layout, Row},
    secret::Secret,
};
use serde::{Deserialize, Serialize};

use super::{digest::HashedColumn, receipt::Receipt};

/// The hashes are of the first rows of each equal section of the ring, so that a small sample meets them.
pub const SECTIONS: usize = 16;
pub const ROWS_PER_SECTION: usize = 64;

/// A row has a hash for each masked cell, so that one column that is put back is seen.
const HASHES_PER_SECTION: usize = 2 * ROWS_PER_SECTION;
/// A tester may by chance write the very value that a cell had, if it is as short as a gender or a number.
const SHORT_CELL_BYTES: usize = 6;
/// Likewise for a key, which may be a serial number.
const SHORT_KEY_BYTES: usize = 8;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Originals {
    /// Of values that nobody writes by chance. One of them is a sign.
    hashes: BTreeSet<u64>,
    /// Of short values. A tenth of them is a sign.
    short_hashes: BTreeSet<u64>,
    /// The columns in which the masked table has cells that are older than the run.
    old_columns: BTreeSet<String>,
}

impl Originals {
    /// For a table that is still as a run left it, and whose receipt knows nothing of its originals.
    pub fn of_masked_table(signs: &Signs, schema: &TableSchema) -> Self {
        Self {
            old_columns: column_names(&signs.old_columns, schema),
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

fn column_names(positions: &BTreeSet<usize>, schema: &TableSchema) -> BTreeSet<String> {
    positions
        .iter()
        .map(|position| schema.columns[*position].name.clone())
        .collect()
}

/// What a scan saw of a receipt's originals.
#[derive(Debug, Clone, Default)]
pub struct Signs {
    known: BTreeSet<u64>,
    known_short: BTreeSet<u64>,
    /// How many short hashes the receipt has.
    all_short: usize,
    /// The columns with cells that are older than the run, and that no earlier run wrote.
    old_columns: BTreeSet<usize>,
    /// Such a cell stands in a column where the run left none.
    has_restored_cell: bool,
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
        let short_needed = self.all_short.div_ceil(10).max(2).min(self.all_short);
        let has_enough_short =
            !self.known_short.is_empty() && self.known_short.len() >= short_needed;
        self.has_restored_cell || !self.known.is_empty() || has_enough_short
    }
}

/// The hash of some original values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ValueHash {
    hash: u64,
    is_short: bool,
}

/// The originals that a run has met so far.
#[derive(Debug, Default)]
pub struct Gathered {
    /// Per section: the token, the place in the scan and the hashes of its first rows.
    first_rows: [BTreeSet<(i64, u64, ValueHash)>; SECTIONS],
    rows_seen: u64,
    old_columns: BTreeSet<usize>,
}

impl Gathered {
    pub fn merge(&mut self, other: Self) {
        for (section, rows) in self.first_rows.iter_mut().zip(other.first_rows) {
            section.extend(rows);
            keep_first(section);
        }
        self.old_columns.extend(other.old_columns);
    }

    pub fn into_originals(self, schema: &TableSchema) -> Originals {
        let mut originals = Originals {
            old_columns: column_names(&self.old_columns, schema),
            ..Originals::default()
        };

        for section in &self.first_rows {
            let entries: Vec<_> = section.iter().collect();
            let rows = entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1));
            for (.., value) in rows.take(ROWS_PER_SECTION).flatten() {
                let hashes = if value.is_short {
                    &mut originals.short_hashes
                } else {
                    &mut originals.hashes
                };
                hashes.insert(value.hash);
            }
        }
        originals
    }
}

fn keep_first<T: Ord>(section: &mut BTreeSet<T>) {
    while section.len() > HASHES_PER_SECTION {
        section.pop_last();
    }
}

struct WatchedColumn {
    hashed: HashedColumn,
    is_masked: bool,
    may_have_old_cells: bool,
}

/// Gathers the originals for one receipt, or looks for them.
pub struct Recognizer {
    key: [u8; 32],
    layout: Layout,
    columns: Vec<WatchedColumn>,
    masks_key: bool,
    /// The table is only emptied, or only loses rows.
    masks_nothing: bool,
    /// The write time of the receipt's run.
    written: i64,
    earlier_runs: BTreeSet<i64>,
    originals: Originals,
}

impl Recognizer {
    pub fn new(secret: &Secret, receipt: &Receipt, schema: &TableSchema) -> Self {
        let is_masked = |column: &str| receipt.masked_columns.contains(&name::show(column));
        let may_have_old_cells = |column: &str| match &receipt.originals {
            Some(originals) => originals.old_columns.contains(column),
            None => !is_masked(column),
        };
        let columns = HashedColumn::all(schema).into_iter().zip(&schema.columns);
        let columns = columns.map(|(hashed, column)| WatchedColumn {
            hashed,
            is_masked: is_masked(&column.name),
            may_have_old_cells: may_have_old_cells(&column.name),
        });

        Self {
            key: secret.derive(&["originals", &hex::encode(receipt.salt)]),
            layout: Layout::of(schema),
            columns: columns.collect(),
            masks_key: schema
                .primary_key()
                .iter()
                .any(|column| is_masked(&column.name)),
            masks_nothing: receipt.masked_columns.is_empty(),
            written: receipt.written,
            earlier_runs: receipt.earlier_runs.clone(),
            originals: receipt.originals.clone().unwrap_or_default(),
        }
    }

    /// Notes a row that the run turns into `masked`, or removes. Rows of one token must come in their order.
    pub fn note_original(
        &self,
        row: &Row,
        masked: Option<&Row>,
        token: i64,
        gathered: &mut Gathered,
    ) {
        gathered.rows_seen += 1;
        let section_width = u64::MAX / SECTIONS as u64 + 1;
        let section = token.abs_diff(i64::MIN).saturating_sub(1) / section_width;
        let first_rows = &mut gathered.first_rows[section as usize];

        let is_full = first_rows.len() == HASHES_PER_SECTION;
        if is_full
            && first_rows
                .last()
                .is_some_and(|(last_token, ..)| token >= *last_token)
        {
            return;
        }

        let unchanged = masked.map(|masked| self.hashes(masked)).unwrap_or_default();
        let changed = self
            .hashes(row)
            .into_iter()
            .filter(|value| !unchanged.contains(value));
        first_rows.extend(changed.map(|value| (token, gathered.rows_seen, value)));
        keep_first(first_rows);
    }

    /// Notes a row as the run writes it.
    pub fn note_masked(&self, row: &Row, gathered: &mut Gathered) {
        for position in self.layout.own(row) {
            if write_times(row, position).any(|time| time < self.written) {
                gathered.old_columns.insert(position);
            }
        }
    }

    /// Looks at a row that was found in the table.
    pub fn survey(&self, row: &Row, signs: &mut Signs) {
        for position in self.layout.own(row) {
            signs.has_cell_of_the_run |=
                write_times(row, position).any(|time| time <= self.written);
            if write_times(row, position)
                .any(|time| time < self.written && !self.earlier_runs.contains(&time))
            {
                signs.old_columns.insert(position);
                signs.has_restored_cell |= !self.columns[position].may_have_old_cells;
            }
        }

        signs.all_short = self.originals.short_hashes.len();
        for ValueHash { hash, is_short } in self.hashes(row) {
            if is_short && self.originals.short_hashes.contains(&hash) {
                signs.known_short.insert(hash);
            } else if self.originals.hashes.contains(&hash) {
                signs.known.insert(hash);
            }
        }
    }

    /// Each is of the row's key, with what else would show that the row is an original.
    fn hashes(&self, row: &Row) -> Vec<ValueHash> {
        let own = self.layout.own(row);
        let size =
            |positions: Range<usize>| row.cells[positions].iter().map(Cell::size).sum::<usize>();
        let key_bytes = size(self.layout.key(row));
        let whole_row = || {
            self.hash(
                row,
                own.clone(),
                key_bytes + size(own.clone()) <= SHORT_KEY_BYTES,
            )
        };

        if self.masks_nothing {
            return vec![whole_row()];
        }
        if self.masks_key {
            // Where masked keys only trade places, just the rest of the row tells them apart.
            return vec![
                self.hash(row, 0..0, key_bytes <= SHORT_KEY_BYTES),
                whole_row(),
            ];
        }

        let masked = own
            .clone()
            .filter(|at| self.columns[*at].is_masked && !row.cells[*at].is_null());
        masked
            .map(|at| self.hash(row, at..at + 1, row.cells[at].size() <= SHORT_CELL_BYTES))
            .collect()
    }

    fn hash(&self, row: &Row, positions: Range<usize>, is_short: bool) -> ValueHash {
        let mut bytes = Vec::with_capacity(256);
        self.layout.write_key(row, &mut bytes);

        for position in positions {
            let column = &self.columns[position].hashed;
            column.each_piece(&row.cells[position], |(key, value, _)| {
                column.write(&mut bytes, key, value)
            });
        }
        ValueHash {
            hash: hash::hash(&self.key, &bytes) as u64,
            is_short,
        }
    }
}

fn write_times(row: &Row, position: usize) -> impl Iterator<Item = i64> {
    let stamps = row.cells[position].pieces().map(|(.., stamp)| stamp);
    stamps
        .filter(|stamp| stamp.is_known())
        .map(|stamp| stamp.written)
}

#[cfg(test)]
mod tests {
    use super::*;
    use cassmask_model::testing::{row, table};

    /// Whether `found` shows originals, after a run at time 100 that masks one column.
    fn shows_originals(column: &str, original: &[&str], masked: &[&str], found: &[&str]) -> bool {
        let schema = table("*id int; email text; note text");
        let secret = Secret::placeholder();
        let mut receipt = Receipt {
            written: 100,
            masked_columns: vec![column.into()],
            ..Receipt::default()
        };
        let survey = |receipt: &Receipt, rows: &[&str]| {
            let recognizer = Recognizer::new(&secret, receipt, &schema);
            let mut signs = Signs::default();
            rows.iter()
                .for_each(|text| recognizer.survey(&row(&schema, text), &mut signs));
            signs
        };

        let recognizer = Recognizer::new(&secret, &receipt, &schema);
        let mut gathered = Gathered::default();
        original
            .iter()
            .for_each(|text| recognizer.note_original(&row(&schema, text), None, 0, &mut gathered));
        masked
            .iter()
            .for_each(|text| recognizer.note_masked(&row(&schema, text), &mut gathered));
        receipt.originals = Some(gathered.into_originals(&schema));

        let in_masked = survey(&receipt, masked);
        receipt.originals.as_mut().unwrap().discount(&in_masked);
        survey(&receipt, found).show_originals()
    }

    #[test]
    fn restored_rows_are_a_sign_and_testers_edits_are_none() {
        let original = ["1|ada lovelace@5|a@5", "2|bob@5", "4|eve@5"];
        let masked = ["1|x@100|a@5", "2|y@100"];
        let with_exempt_row = ["1|x@100|a@5", "2|y@100", "3|staff@5"];

        for (masked, found, expected) in [
            (&masked[..], &masked[..], false),
            (&masked, &["1|ada lovelace@200|other@200"], true),
            (&masked, &["2|bob@200"], false),
            (&masked, &["2|bob@200", "4|eve@200"], true),
            (&masked, &["1|x@100|a@5", "9|eve@50"], true),
            (
                &masked,
                &["1|tester@200|a@5", "2|tester@200", "9|eve@200"],
                false,
            ),
            (&with_exempt_row, &with_exempt_row, false),
            (&with_exempt_row, &["1|ada lovelace@5"], true),
        ] {
            assert_eq!(
                shows_originals("email", &original, masked, found),
                expected,
                "{masked:?} then {found:?}"
            );
        }
    }

    #[test]
    fn keys_that_only_trade_places_are_no_sign() {
        let original = ["1", "2", "3"];
        let masked = ["2", "3", "4"];

        assert!(!shows_originals("id", &original, &masked, &masked));
        assert!(shows_originals("id", &original, &masked, &original));
    }

    #[test]
    fn the_first_rows_of_each_section_are_kept_in_whatever_order_they_come() {
        let schema = table("*id int; email text");
        let recognizer = Recognizer::new(&Secret::placeholder(), &Receipt::default(), &schema);
        let mut halves = [Gathered::default(), Gathered::default()];
        for id in (0..500).rev() {
            let row = row(&schema, &id.to_string());
            recognizer.note_original(&row, None, 1 + id, &mut halves[id as usize % 2]);
            recognizer.note_original(&row, None, i64::MAX - id, &mut halves[0]);
        }

        let [mut all, other] = halves;
        all.merge(other);

        let tokens = |section: usize| {
            all.first_rows[section]
                .iter()
                .map(|(token, ..)| *token)
                .collect::<Vec<_>>()
        };
        assert_eq!(tokens(8), (1..=128).collect::<Vec<_>>());
        assert_eq!(
            tokens(15),
            (i64::MAX - 499..=i64::MAX - 372).collect::<Vec<_>>()
        );
    }
}
