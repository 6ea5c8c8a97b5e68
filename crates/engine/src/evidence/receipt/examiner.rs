//! Hashes rows for one receipt, to record its evidence or to look for it.

use std::collections::HashSet;

use cassmask_model::{
    cql::{Column, TableSchema, name},
    hash::checksum,
    row::{Cell, Layout, Piece, Row, WriteTime},
};

use super::{
    evidence::{Evidence, Survey, Witness},
    stored::Receipt,
};
use crate::evidence::{difference::EXPIRY_SLACK_SECONDS, hashed_column::HashedColumn};

struct ExaminedColumn {
    hashed: HashedColumn,
    is_masked: bool,
}

pub struct Examiner {
    receipt: Receipt,
    /// The hashes of the receipt's witnesses.
    witnesses: HashSet<u64>,
    layout: Layout,
    columns: Vec<ExaminedColumn>,
    masks_key: bool,
    shows_element_times: bool,
}

impl Examiner {
    pub fn new(receipt: &Receipt, schema: &TableSchema, shows_element_times: bool) -> Self {
        let is_masked =
            |column: &Column| receipt.masked_columns.contains(&name::show(&column.name));
        let columns = schema.columns.iter().map(|column| ExaminedColumn {
            hashed: HashedColumn::new(column),
            is_masked: is_masked(column),
        });
        let witnesses = receipt.evidence.witnesses.iter().map(|(_, hash)| *hash);

        Self {
            receipt: receipt.clone(),
            witnesses: witnesses.collect(),
            layout: Layout::of(schema),
            columns: columns.collect(),
            masks_key: schema.primary_key().iter().any(is_masked),
            shows_element_times,
        }
    }

    /// Notes a masked row.
    pub fn record(&self, row: &Row, changed: bool, evidence: &mut Evidence) {
        if changed {
            evidence.changed = true;
            evidence.add_witness(self.witness(row));
            if let Some(hash) = self.masked_key(row) {
                evidence.add_key(hash);
            }
        }

        if let Some(hash) = self.unvouched(row) {
            evidence.add_unvouched(hash);
        }
    }

    /// Notes a row that was found in the table.
    pub fn survey(&self, row: &Row, survey: &mut Survey) {
        let evidence = &self.receipt.evidence;

        let (_, witness) = self.witness(row);
        if self.witnesses.contains(&witness) {
            survey.witnesses.insert(witness);
        }

        if let Some(hash) = self.masked_key(row)
            && evidence.keys.contains(&hash)
        {
            survey.keys.insert(hash);
        }

        let cells = &row.cells[self.layout.own(row)];
        let mut write_times = cells.iter().flat_map(Cell::write_times);
        survey.stamped |= write_times.any(|time| self.is_time_of_a_run(time));

        if let Some(hash) = self.unvouched(row) {
            survey.unvouched_sum.add(hash.into());
            survey.has_unlisted |= !evidence.unvouched.contains(&hash);
        }
    }

    fn is_time_of_a_run(&self, time: WriteTime) -> bool {
        time == self.receipt.written || self.receipt.earlier_runs.contains(&time)
    }

    /// The key with the longest-lived of the cells that show masking. Times are left out, so that a dump which is
    /// loaded again is still known.
    fn witness(&self, row: &Row) -> Witness {
        let positions = self
            .layout
            .own(row)
            .filter(|position| self.masks_key || self.columns[*position].is_masked);
        let expiries = positions
            .clone()
            .filter_map(|position| row.cells[position].expires());
        let latest = expiries.max().unwrap_or(row.expires).to_stored();

        let mut bytes = Vec::with_capacity(256);
        self.layout.write_key(row, &mut bytes);
        for position in positions {
            let column = &self.columns[position].hashed;
            column.each_piece(&row.cells[position], |piece| {
                let expires = piece.stamp.expires.to_stored();
                if expires.saturating_add(EXPIRY_SLACK_SECONDS) >= latest {
                    column.write(&mut bytes, piece);
                }
            });
        }
        (latest, self.hash(&bytes))
    }

    /// The hash of the key columns that are masked, and of no others.
    fn masked_key(&self, row: &Row) -> Option<u64> {
        let mut bytes = Vec::new();
        for position in self.layout.key(row) {
            let column = &self.columns[position];
            if column.is_masked
                && let Cell::Whole(value, stamp) = &row.cells[position]
            {
                column.hashed.write(&mut bytes, Piece::whole(value, *stamp));
            }
        }

        if bytes.is_empty() {
            return None;
        }
        Some(self.hash(&bytes))
    }

    /// The digest leaves out what expires. This hash covers the part of that which could be plaintext, if there is any.
    fn unvouched(&self, row: &Row) -> Option<u64> {
        let mut bytes = Vec::new();
        for position in self.layout.own(row) {
            let column = &self.columns[position];
            if !column.is_masked {
                continue;
            }

            let cell = &row.cells[position];
            column.hashed.each_piece(cell, |piece| {
                if piece.stamp.expires.has_ttl() && !self.is_vouched(piece, cell) {
                    column.hashed.write(&mut bytes, piece);
                }
            });
        }

        if bytes.is_empty() && !self.has_unvouched_key(row) {
            return None;
        }
        self.layout.write_key(row, &mut bytes);
        Some(self.hash(&bytes))
    }

    /// A piece is no plaintext if it is empty, or if the run wrote to its cell and the piece is no newer than that.
    fn is_vouched(&self, piece: Piece<'_>, cell: &Cell) -> bool {
        let written = piece.stamp.written;
        let is_newer = written.is_some_and(|time| time > self.receipt.written);
        piece.size() == 0 || (!is_newer && self.bears_run_time(cell))
    }

    /// Whether the row has a masked key that expires, and no cell to show that the run wrote it.
    fn has_unvouched_key(&self, row: &Row) -> bool {
        let mut cells = row.cells[self.layout.own(row)].iter();
        self.masks_key && row.expires.has_ttl() && !cells.any(|cell| self.bears_run_time(cell))
    }

    fn bears_run_time(&self, cell: &Cell) -> bool {
        let shows_times = self.shows_element_times || !cell.has_elements();
        shows_times && cell.write_times().any(|time| time == self.receipt.written)
    }

    fn hash(&self, bytes: &[u8]) -> u64 {
        checksum(&self.receipt.salt, bytes) as u64
    }
}
