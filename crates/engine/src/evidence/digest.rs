//! Digests a reading of a table, so that two can be compared without holding either, while cells expire in between.
//!
//! What lasts goes into order-independent sums. What may expire cannot, so each such group of cells leaves a `RowHash`.
//! The caller keeps those, sorted, for `Difference::between`.

use std::collections::BTreeMap;

use cassmask_model::{
    cql::TableSchema,
    hash::{Required, RowHash, checksum},
    row::{Cell, Expiry, Layout, Piece, Row, Scanned, Stamp},
};
use serde::{Deserialize, Serialize};

use super::hashed_column::HashedColumn;

/// What is hashed in place of the write time of a counter, which shows none. Stored digests depend on these bytes.
const NO_WRITE_TIME: [u8; 8] = [0x80, 0, 0, 0, 0, 0, 0, 0];

/// An order-independent sum of hashes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sum(#[serde(with = "hex")] [u8; 16]);

impl Sum {
    pub fn add(&mut self, hash: u128) {
        let sum = u128::from_be_bytes(self.0).wrapping_add(hash);
        self.0 = sum.to_be_bytes();
    }

    pub fn merge(&mut self, other: Self) {
        self.add(u128::from_be_bytes(other.0));
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    /// Cells without a TTL.
    pub lasting: Sum,
    /// What shows no expiry and is taken to have none: rows without cells, and elements on 4.1. Each leaves a
    /// `RowHash` as well.
    pub timeless: Sum,
}

impl Digest {
    pub fn merge(&mut self, other: Self) {
        self.lasting.merge(other.lasting);
        self.timeless.merge(other.timeless);
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// We wrote these rows, so we know every expiry.
    Written,
    /// Others wrote these rows. What shows no expiry may go, if the table or the row uses TTLs.
    Found,
    /// Any row may be missing, and lists may be doubled: only whether other rows are there matters.
    Subset,
    /// We wrote these rows, and others may have added more: only whether ours are all there matters.
    Contained,
}

/// The cells of one row, grouped by what can expire together. The bytes of each group have the row's key in them.
struct Groups {
    /// The row's key, followed by the cells without a TTL.
    lasting: Vec<u8>,
    key_length: usize,
    /// Cells with one stamp were written together and expire together.
    expiring: BTreeMap<Stamp, Vec<u8>>,
    /// The hash and the guessed expiry of each element that shows no times.
    timeless: Vec<(u128, Expiry)>,
}

impl Groups {
    fn key(&self) -> &[u8] {
        &self.lasting[..self.key_length]
    }

    fn has_lasting_cells(&self) -> bool {
        self.lasting.len() > self.key_length
    }

    #[inline]
    fn add_timed(&mut self, column: &HashedColumn, piece: Piece<'_>) {
        let bytes = if piece.stamp.expires.has_ttl() {
            let key = &self.lasting[..self.key_length];
            let group = self.expiring.entry(piece.stamp);
            group.or_insert_with(|| [b"expiring", key].concat())
        } else {
            &mut self.lasting
        };

        column.write(bytes, piece);
        bytes.extend(piece.stamp.written.map_or(NO_WRITE_TIME, i64::to_be_bytes));
    }

    fn add_timeless(&mut self, column: &HashedColumn, piece: Piece<'_>, salt: &[u8; 32]) {
        let mut bytes = self.key().to_vec();
        column.write(&mut bytes, piece);
        self.timeless
            .push((checksum(salt, &bytes), piece.stamp.expires));
    }

    /// Where each element has a hash of its own, only its length shows that a list was doubled.
    fn add_length(&mut self, column: &HashedColumn, list: &Cell, salt: &[u8; 32]) {
        let Some(first_to_expire) = list.stamps().min_by_key(|stamp| stamp.expires) else {
            return;
        };

        let length = Piece {
            key: b"length",
            value: &list.count().to_be_bytes(),
            stamp: first_to_expire,
        };
        self.add_timeless(column, length, salt);
    }
}

pub struct Digester {
    salt: [u8; 32],
    layout: Layout,
    columns: Vec<HashedColumn>,
    purpose: Purpose,
    shows_element_times: bool,
    has_default_ttl: bool,
}

impl Digester {
    pub fn new(
        salt: [u8; 32],
        schema: &TableSchema,
        purpose: Purpose,
        shows_element_times: bool,
    ) -> Self {
        Self {
            salt,
            layout: Layout::of(schema),
            columns: schema.columns.iter().map(HashedColumn::new).collect(),
            purpose,
            shows_element_times,
            has_default_ttl: schema.default_ttl > 0,
        }
    }

    /// A row that a `where` did not select at first, and does later, would otherwise stay unmasked unnoticed.
    pub fn add_selection(&self, scanned: &Scanned, hashes: &mut Vec<RowHash>) {
        let filter_count = u64::BITS - scanned.selected.leading_zeros();
        for filter in 0..filter_count {
            if scanned.is_selected_by(filter as usize) {
                let mut bytes = [b"selected", &filter.to_be_bytes()[..]].concat();
                self.layout.write_key(&scanned.row, &mut bytes);
                hashes.push(RowHash::new(checksum(&self.salt, &bytes), Required::No));
            }
        }
    }

    pub fn add(&self, row: &Row, digest: &mut Digest, hashes: &mut Vec<RowHash>) {
        let groups = self.group_cells(row);
        let uses_ttls = self.has_default_ttl || !groups.expiring.is_empty();
        let mut keep = |hash, expires| {
            hashes.push(RowHash::new(hash, self.required(expires, uses_ttls)));
        };

        if groups.has_lasting_cells() {
            let hash = checksum(&self.salt, &groups.lasting);
            match self.purpose {
                Purpose::Subset | Purpose::Contained => keep(hash, Expiry::Never),
                Purpose::Written | Purpose::Found => digest.lasting.add(hash),
            }
        } else if !row.is_static() {
            // The row itself is hashed, since it may outlive its cells.
            let hash = checksum(&self.salt, groups.key());
            if !groups.expiring.is_empty() && groups.timeless.is_empty() {
                keep(hash, row.expires);
            } else {
                keep(hash, self.hidden_expiry(row.expires));
            }

            let has_no_cells = groups.expiring.is_empty() && groups.timeless.is_empty();
            if has_no_cells && !row.expires.has_ttl() {
                digest.timeless.add(hash);
            }
        }

        for (stamp, bytes) in &groups.expiring {
            keep(checksum(&self.salt, bytes), stamp.expires);
        }

        for (hash, expires) in groups.timeless {
            keep(hash, self.hidden_expiry(expires));
            if !expires.has_ttl() {
                digest.timeless.add(hash);
            }
        }
    }

    fn group_cells(&self, row: &Row) -> Groups {
        let mut key = Vec::with_capacity(512);
        self.layout.write_key(row, &mut key);
        let mut groups = Groups {
            key_length: key.len(),
            lasting: key,
            expiring: BTreeMap::new(),
            timeless: Vec::new(),
        };

        for position in self.layout.own(row) {
            let column = &self.columns[position];
            let cell = &row.cells[position];
            if column.is_list && self.purpose == Purpose::Subset {
                continue;
            }

            if cell.has_elements() && !self.shows_element_times {
                column.each_piece(cell, |piece| groups.add_timeless(column, piece, &self.salt));
                if column.is_list && self.purpose == Purpose::Contained {
                    groups.add_length(column, cell, &self.salt);
                }
            } else {
                column.each_piece(cell, |piece| groups.add_timed(column, piece));
            }
        }
        groups
    }

    /// In rows that others wrote, an expiry that CQL hides is only our guess.
    fn hidden_expiry(&self, guessed: Expiry) -> Expiry {
        match self.purpose {
            Purpose::Found => Expiry::Unknown,
            Purpose::Written | Purpose::Subset | Purpose::Contained => guessed,
        }
    }

    fn required(&self, expires: Expiry, uses_ttls: bool) -> Required {
        match self.purpose {
            Purpose::Subset => Required::No,
            Purpose::Found if uses_ttls && !expires.has_ttl() => Required::No,
            Purpose::Found | Purpose::Written | Purpose::Contained => expires.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use cassmask_model::testing::{row, table};

    use super::*;
    use crate::evidence::difference::Difference;

    const NOW: u32 = 1000;

    /// A cell is `value@written~expires`.
    fn read(purpose: Purpose, rows: &[&str]) -> (Digest, Vec<RowHash>) {
        let schema = table("*id int; a text; b text; l list<text>; s set<text>");
        let digester = Digester::new([1; 32], &schema, purpose, true);

        let mut digest = Digest::default();
        let mut hashes = Vec::new();
        for text in rows {
            digester.add(&row(&schema, text), &mut digest, &mut hashes);
        }
        hashes.sort();
        (digest, hashes)
    }

    /// Whether the later rows pass for the earlier ones.
    fn agree(purpose: Purpose, earlier: &[&str], later: &[&str]) -> bool {
        let (digest_before, before) = read(purpose, earlier);
        let (digest_after, after) = read(purpose, later);

        let difference = Difference::between(before.into_iter(), after.into_iter(), NOW);
        digest_before.lasting == digest_after.lasting && difference.is_none()
    }

    #[test]
    fn only_expiry_and_order_are_no_difference() {
        for (earlier, later, same) in [
            (&["1|x@1", "2|y@1"][..], &["2|y@1", "1|x@1"][..], true),
            (&["1|x@1|y@1~999"], &["1|x@1"], true),
            (&["1|x@1~999"], &[], true),
            (&["1|x@1~999"], &["1"], true),
            (&["1|x@1~5000"], &["1|x@1~5001"], true),
            (&["1|x@1~5000"], &[], false),
            (&["1|x@1~5000"], &["1|x@1"], false),
            (&["1|x@1"], &["1|x@2"], false),
            (&["1|x@1"], &["1|y@1"], false),
            (&["1|x@1"], &["1||x@1"], false),
            (&["1|x@1"], &["1|x@1|y@2~1001"], false),
            (&["1"], &[], false),
            (&[], &["1"], false),
            (&["1|||['a','b']@1"], &["1|||['b','a']@1"], false),
            (&["1|||['a']@1"], &["1|||['a','a']@1"], false),
        ] {
            assert_eq!(
                agree(Purpose::Found, earlier, later),
                same,
                "{earlier:?} then {later:?}"
            );
        }
    }

    #[test]
    fn others_may_add_rows_to_a_copy_but_no_row_may_be_lost_or_doubled() {
        let schema = table("*id int; a text; l list<text>");
        let staged = ["1|x@1|['a']@1", "2"];

        for shows_element_times in [true, false] {
            let digester = Digester::new([1; 32], &schema, Purpose::Contained, shows_element_times);
            let hashes_of = |rows: &[&str]| {
                let mut hashes = Vec::new();
                for text in rows {
                    digester.add(&row(&schema, text), &mut Digest::default(), &mut hashes);
                }
                hashes.sort();
                hashes.into_iter()
            };

            for (found, is_contained) in [
                (&["1|x@1|['a']@1", "2", "3|y@9", "4"][..], true),
                (&["1|x@1|['a']@1", "3"], false),
                (&["1||['a']@1", "2"], false),
                (&["1|x@1|['a','a']@1", "2"], false),
            ] {
                let difference = Difference::between(hashes_of(&staged), hashes_of(found), NOW);
                assert_eq!(difference.missing == 0, is_contained, "{found:?}");
            }
        }
    }

    #[test]
    fn a_subset_may_lack_rows_but_not_have_others() {
        let staged = ["1|x@1||['a']@1", "2|y@1", "3|||['a']@1"];
        let doubled = ["1|x@1||['a','a']@1", "3|||['a','a']@1"];
        assert!(agree(Purpose::Subset, &staged, &doubled));

        for foreign in ["4", "2|y@2", "2|z@1", "1|x@1|||{'new'}@1"] {
            assert!(!agree(Purpose::Subset, &staged, &[foreign]), "{foreign}");
        }
    }
}
