//! Hashes rows for one receipt, to gather its originals or to look for them.

use std::{collections::BTreeSet, ops::Range};

use cassmask_model::{
    cql::{Column, TableSchema, name},
    hash,
    row::{Cell, Layout, Row, WriteTime},
    secret::Secret,
};

use super::gathered::{Gathered, ValueHash};
use crate::evidence::{
    hashed_column::HashedColumn,
    known_originals::{Originals, Signs},
    receipt::Receipt,
};

/// A tester may by chance write the very value that a cell had, if it is as short as a gender or a number.
const SHORT_CELL_BYTES: usize = 6;
/// The same holds for a key, which may be a serial number.
const SHORT_KEY_BYTES: usize = 8;

struct WatchedColumn {
    hashed: HashedColumn,
    is_masked: bool,
    may_have_old_cells: bool,
}

pub struct Recognizer {
    key: [u8; 32],
    layout: Layout,
    columns: Vec<WatchedColumn>,
    masks_key: bool,
    /// The table is only emptied, or only loses rows.
    masks_nothing: bool,
    /// The write time of the receipt's run.
    written: WriteTime,
    earlier_runs: BTreeSet<WriteTime>,
    originals: Originals,
}

impl Recognizer {
    pub fn new(secret: &Secret, receipt: &Receipt, schema: &TableSchema) -> Self {
        let is_masked =
            |column: &Column| receipt.masked_columns.contains(&name::show(&column.name));
        let may_have_old_cells = |column: &Column| match &receipt.originals {
            Some(originals) => originals.old_columns.contains(&column.name),
            None => !is_masked(column),
        };
        let columns = schema.columns.iter().map(|column| WatchedColumn {
            hashed: HashedColumn::new(column),
            is_masked: is_masked(column),
            may_have_old_cells: may_have_old_cells(column),
        });

        Self {
            key: secret.derive(&["originals", &hex::encode(receipt.salt)]),
            layout: Layout::of(schema),
            columns: columns.collect(),
            masks_key: schema.primary_key().iter().any(is_masked),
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
        gathered.add_row(token, || {
            let mut hashes = self.hashes(row);
            if let Some(masked) = masked {
                let still_there = self.hashes(masked);
                hashes.retain(|hash| !still_there.contains(hash));
            }
            hashes
        });
    }

    /// Notes a row as the run writes it.
    pub fn note_masked(&self, row: &Row, gathered: &mut Gathered) {
        for position in self.layout.own(row) {
            let cell = &row.cells[position];
            if cell.write_times().any(|time| time < self.written) {
                gathered.old_columns.insert(position);
            }
        }
    }

    /// Looks at a row that was found in the table.
    pub fn survey(&self, row: &Row, signs: &mut Signs) {
        self.survey_write_times(row, signs);

        signs.all_short = self.originals.short_hashes.len();
        for ValueHash { hash, is_short } in self.hashes(row) {
            if is_short && self.originals.short_hashes.contains(&hash) {
                signs.known_short.insert(hash);
            } else if self.originals.hashes.contains(&hash) {
                signs.known.insert(hash);
            }
        }
    }

    fn survey_write_times(&self, row: &Row, signs: &mut Signs) {
        let is_old = |time: WriteTime| time < self.written && !self.earlier_runs.contains(&time);

        for position in self.layout.own(row) {
            let cell = &row.cells[position];
            signs.has_cell_of_the_run |= cell.write_times().any(|time| time <= self.written);

            if cell.write_times().any(is_old) {
                signs.old_columns.insert(position);
                signs.has_restored_cell |= !self.columns[position].may_have_old_cells;
            }
        }
    }

    /// Each hash is of the row's key, with what else would show that the row is an original.
    fn hashes(&self, row: &Row) -> Vec<ValueHash> {
        if self.masks_nothing {
            return vec![self.hash_of_row(row)];
        }
        if self.masks_key {
            // Where masked keys only trade places, just the rest of the row tells them apart.
            return vec![self.hash_of_key(row), self.hash_of_row(row)];
        }

        let mut hashes = Vec::new();
        for position in self.layout.own(row) {
            if self.columns[position].is_masked && !row.cells[position].is_null() {
                hashes.push(self.hash_of_cell(row, position));
            }
        }
        hashes
    }

    fn hash_of_key(&self, row: &Row) -> ValueHash {
        ValueHash {
            hash: self.hash_key_with(row, 0..0),
            is_short: size(row, self.layout.key(row)) <= SHORT_KEY_BYTES,
        }
    }

    fn hash_of_row(&self, row: &Row) -> ValueHash {
        ValueHash {
            hash: self.hash_key_with(row, self.layout.own(row)),
            is_short: size(row, self.layout.key_and_own(row)) <= SHORT_KEY_BYTES,
        }
    }

    fn hash_of_cell(&self, row: &Row, position: usize) -> ValueHash {
        ValueHash {
            hash: self.hash_key_with(row, position..position + 1),
            is_short: row.cells[position].size() <= SHORT_CELL_BYTES,
        }
    }

    fn hash_key_with(&self, row: &Row, positions: Range<usize>) -> u64 {
        let mut bytes = Vec::with_capacity(256);
        self.layout.write_key(row, &mut bytes);

        for position in positions {
            let column = &self.columns[position].hashed;
            let cell = &row.cells[position];
            column.each_piece(cell, |piece| column.write(&mut bytes, piece));
        }
        hash::hash(&self.key, &bytes) as u64
    }
}

fn size(row: &Row, positions: impl Iterator<Item = usize>) -> usize {
    let cells = positions.map(|position| &row.cells[position]);
    cells.map(Cell::size).sum()
}
