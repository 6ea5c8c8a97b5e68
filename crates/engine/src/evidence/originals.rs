//! What a receipt remembers of a table's original rows, by which a later scan sees that they are back.
//!
//! There are two signs. A restored file keeps its old write times, so a cell that is older than the run stands in a
//! column where the run left none. A dump that is loaded again has new write times, so its rows are known by hashes.
//! Those are keyed by the secret, since they are stored in the masked keyspace.

use cassmask_model::hash;
use std::collections::BTreeSet;

use cassmask_model::{
    cql::{TableSchema, name},
    row::{Layout, Row},
    secret::Secret,
};
use serde::{Deserialize, Serialize};

use super::{digest::HashedColumn, receipt::Receipt};

/// The hashes are of the first rows of each equal section of the ring, so that a small sample meets them.
pub const SECTIONS: usize = 16;
pub const ROWS_PER_SECTION: usize = 64;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Originals {
    hashes: BTreeSet<u64>,
    /// The columns in which the masked table has cells that are older than the run.
    old_columns: BTreeSet<String>,
}

impl Originals {
    pub fn has_rows(&self) -> bool {
        !self.hashes.is_empty()
    }

    /// Forgets the rows that the masked table has too, as when masked keys only trade places.
    pub fn discount(&mut self, masked: &Signs) {
        self.hashes.retain(|hash| !masked.known_rows.contains(hash));
    }

    /// For a run that saw no originals itself, because the table was empty or already masked.
    pub fn inherit_rows(&mut self, earlier: &Self) {
        self.hashes.clone_from(&earlier.hashes);
    }
}

/// What a scan saw of a receipt's originals.
#[derive(Debug, Clone, Default)]
pub struct Signs {
    known_rows: BTreeSet<u64>,
    /// A cell is older than the run, in a column where the run left no such cell.
    has_restored_cell: bool,
    /// A cell, of any column, is no newer than the run.
    pub has_cell_of_the_run: bool,
}

impl Signs {
    pub fn merge(&mut self, other: Self) {
        self.known_rows.extend(other.known_rows);
        self.has_restored_cell |= other.has_restored_cell;
        self.has_cell_of_the_run |= other.has_cell_of_the_run;
    }

    pub fn show_originals(&self) -> bool {
        self.has_restored_cell || !self.known_rows.is_empty()
    }
}

/// The originals that a run has met so far.
#[derive(Debug, Default)]
pub struct Gathered {
    /// Per section: the token, the place in the scan and the hash of its first rows.
    first_rows: [BTreeSet<(i64, u64, u64)>; SECTIONS],
    rows_seen: u64,
    old_columns: BTreeSet<usize>,
}

impl Gathered {
    pub fn merge(&mut self, other: Self) {
        for (section, rows) in self.first_rows.iter_mut().zip(other.first_rows) {
            section.extend(rows);
            while section.len() > ROWS_PER_SECTION {
                section.pop_last();
            }
        }
        self.old_columns.extend(other.old_columns);
    }

    pub fn into_originals(self, schema: &TableSchema) -> Originals {
        let hashes = self.first_rows.iter().flatten().map(|(.., hash)| *hash).collect();
        let old_columns = self.old_columns.iter().map(|position| schema.columns[*position].name.clone()).collect();
        Originals { hashes, old_columns }
    }
}

struct WatchedColumn {
    hashed: HashedColumn,
    is_hashed: bool,
    may_have_old_cells: bool,
}

/// Gathers the originals for one receipt, or looks for them.
pub struct Recognizer {
    key: [u8; 32],
    layout: Layout,
    columns: Vec<WatchedColumn>,
    /// The write time of the receipt's run.
    written: i64,
    hashes: BTreeSet<u64>,
}

impl Recognizer {
    pub fn new(secret: &Secret, receipt: &Receipt, schema: &TableSchema) -> Self {
        let is_masked = |column: &str| receipt.masked_columns.contains(&name::show(column));
        let masks_key = schema.primary_key().iter().any(|column| is_masked(&column.name));
        // A masked key alone can equal another row's original one.
        let hashes_every_column = masks_key || receipt.masked_columns.is_empty();

        let may_have_old_cells = |column: &str| match &receipt.originals {
            Some(originals) => originals.old_columns.contains(column),
            None => !is_masked(column),
        };
        let columns = HashedColumn::all(schema).into_iter().zip(&schema.columns);
        let columns = columns.map(|(hashed, column)| WatchedColumn {
            hashed,
            is_hashed: hashes_every_column || is_masked(&column.name),
            may_have_old_cells: may_have_old_cells(&column.name),
        });

        Self {
            key: secret.derive(&["originals", &hex::encode(receipt.salt)]),
            layout: Layout::of(schema),
            columns: columns.collect(),
            written: receipt.written,
            hashes: receipt.originals.as_ref().map(|originals| originals.hashes.clone()).unwrap_or_default(),
        }
    }

    /// Notes a row that the run turns into `masked`, or removes. Rows of one token must come in their order.
    pub fn note_original(&self, row: &Row, masked: Option<&Row>, token: i64, gathered: &mut Gathered) {
        gathered.rows_seen += 1;
        let section_width = u64::MAX / SECTIONS as u64 + 1;
        let section = token.abs_diff(i64::MIN).saturating_sub(1) / section_width;
        let first_rows = &mut gathered.first_rows[section as usize];

        let is_full = first_rows.len() == ROWS_PER_SECTION;
        if is_full && first_rows.last().is_some_and(|(last_token, ..)| token >= *last_token) {
            return;
        }

        let hash = self.hash(row);
        if masked.is_some_and(|masked| self.hash(masked) == hash || self.only_fills_nulls(row, masked)) {
            return;
        }
        if is_full {
            first_rows.pop_last();
        }
        first_rows.insert((token, gathered.rows_seen, hash));
    }

    /// Such an original is what a tester leaves by deleting the made-up values.
    fn only_fills_nulls(&self, row: &Row, masked: &Row) -> bool {
        let mut positions = self.layout.key(row).chain(self.layout.own(row));
        positions.all(|at| row.cells[at].is_null() || row.cells[at].has_same_value(&masked.cells[at]))
    }

    /// Notes a row as the run writes it.
    pub fn note_masked(&self, row: &Row, gathered: &mut Gathered) {
        for position in self.layout.own(row) {
            if self.oldest_time(row, position).is_some_and(|time| time < self.written) {
                gathered.old_columns.insert(position);
            }
        }
    }

    /// Looks at a row that was found in the table.
    pub fn survey(&self, row: &Row, signs: &mut Signs) {
        for position in self.layout.own(row) {
            let Some(time) = self.oldest_time(row, position) else { continue };
            signs.has_cell_of_the_run |= time <= self.written;
            signs.has_restored_cell |= time < self.written && !self.columns[position].may_have_old_cells;
        }

        let hash = self.hash(row);
        if self.hashes.contains(&hash) {
            signs.known_rows.insert(hash);
        }
    }

    fn oldest_time(&self, row: &Row, position: usize) -> Option<i64> {
        let stamps = row.cells[position].pieces().map(|(.., stamp)| stamp);
        stamps.filter(|stamp| stamp.is_known()).map(|stamp| stamp.written).min()
    }

    fn hash(&self, row: &Row) -> u64 {
        let mut bytes = Vec::with_capacity(256);
        self.layout.write_key(row, &mut bytes);

        for position in self.layout.own(row).filter(|position| self.columns[*position].is_hashed) {
            let column = &self.columns[position].hashed;
            column.each_piece(&row.cells[position], |(key, value, _)| column.write(&mut bytes, key, value));
        }
        hash::hash(&self.key, &bytes) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use cassmask_model::testing::{row, table};

    /// Whether `found` shows originals, after a run at time 100 that masks one column.
    fn shows_originals(column: &str, original: &[&str], masked: &[&str], found: &[&str]) -> bool {
        let schema = table("*id int; email text; note text");
        let secret = Secret::placeholder();
        let mut receipt = Receipt { written: 100, masked_columns: vec![column.into()], ..Receipt::default() };
        let survey = |receipt: &Receipt, rows: &[&str]| {
            let recognizer = Recognizer::new(&secret, receipt, &schema);
            let mut signs = Signs::default();
            rows.iter().for_each(|text| recognizer.survey(&row(&schema, text), &mut signs));
            signs
        };

        let recognizer = Recognizer::new(&secret, &receipt, &schema);
        let mut gathered = Gathered::default();
        original.iter().for_each(|text| recognizer.note_original(&row(&schema, text), None, 0, &mut gathered));
        masked.iter().for_each(|text| recognizer.note_masked(&row(&schema, text), &mut gathered));
        receipt.originals = Some(gathered.into_originals(&schema));

        let in_masked = survey(&receipt, masked);
        receipt.originals.as_mut().unwrap().discount(&in_masked);
        survey(&receipt, found).show_originals()
    }

    #[test]
    fn restored_rows_are_a_sign_and_testers_edits_are_none() {
        let original = ["1|ada@5|a@5", "2|bob@5"];
        let masked = ["1|x@100|a@5", "2|y@100"];
        let with_exempt_row = ["1|x@100|a@5", "2|y@100", "3|staff@5"];

        for (masked, found, expected) in [
            (&masked[..], &masked[..], false),
            (&masked, &["1|ada@200|other@200"], true),
            (&masked, &["1|x@100|a@5", "9|eve@50"], true),
            (&masked, &["1|tester@200|a@5", "2|tester@200", "9|eve@200"], false),
            (&with_exempt_row, &with_exempt_row, false),
            (&with_exempt_row, &["2|bob@5"], true),
        ] {
            assert_eq!(shows_originals("email", &original, masked, found), expected, "{masked:?} then {found:?}");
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

        let tokens = |section: usize| all.first_rows[section].iter().map(|(token, ..)| *token).collect::<Vec<_>>();
        assert_eq!(tokens(8), (1..=64).collect::<Vec<_>>());
        assert_eq!(tokens(15), (i64::MAX - 499..=i64::MAX - 436).collect::<Vec<_>>());
    }
}
