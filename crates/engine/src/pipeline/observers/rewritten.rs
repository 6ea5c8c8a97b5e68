//! Finds the rows of a copy that others have written to, and leaves them out of a comparison.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use cassmask_cassandra::cql::Clock;
use cassmask_model::{
    hash::checksum,
    row::{Cell, Layout, Row, Scanned, WriteTime},
    system::lock,
};

use super::{
    digest::TakeDigest,
    observer::{Notes, Observer},
};

/// Rows beyond this many are compared like any other, which bounds the memory.
const MAX_ROWS: usize = 1 << 20;
/// How far an application's clock may be ahead of the nodes'.
const MAX_SKEW_MICROS: i64 = 60_000_000;

/// The hashes of primary keys.
pub type RowKeys = HashSet<u128>;

fn key_hash(layout: &Layout, row: &Row) -> u128 {
    let mut bytes = Vec::new();
    layout.write_key(row, &mut bytes);
    checksum(&[0; 32], &bytes)
}

/// Collects the rows with a cell that was written between `since` and now. A later write time
/// proves nothing, since the source may have had it.
pub struct FindRewritten {
    pub layout: Layout,
    pub since: WriteTime,
    pub clock: Clock,
    pub found: Arc<Mutex<RowKeys>>,
}

impl Observer for FindRewritten {
    fn on_read(&self, scanned: &Scanned, _: &mut Notes) {
        let row = &scanned.row;
        let is_recent =
            |written| written > self.since && written <= self.clock.micros() + MAX_SKEW_MICROS;
        let own_cells = &row.cells[self.layout.own(row)];
        if !own_cells.iter().flat_map(Cell::write_times).any(is_recent) {
            return;
        }

        let mut found = lock(&self.found);
        if found.len() < MAX_ROWS {
            found.insert(key_hash(&self.layout, row));
        }
    }
}

/// Takes the digest of all rows but the `rewritten` ones.
pub struct DigestOthers {
    pub layout: Layout,
    pub rewritten: RowKeys,
    pub digest: TakeDigest,
}

impl Observer for DigestOthers {
    fn on_read(&self, scanned: &Scanned, notes: &mut Notes) {
        let key = key_hash(&self.layout, &scanned.row);
        if !self.rewritten.contains(&key) {
            self.digest.on_read(scanned, notes);
        }
    }
}
