//! Compares two readings of a table without holding either, while cells expire in between.
//!
//! What lasts goes into order-independent sums. What may expire cannot, so each such group of cells leaves a `RowHash`;
//! the caller keeps those, sorted, and `compare_marks` forgives the ones whose time has come.

use cassmask_model::hash::{OPTIONAL, RowHash, checksum, hash};
use cassmask_model::{
    cql::{CqlType, TableSchema},
    row::{Cell, Layout, NEVER, Row, Scanned, Stamp},
    vint,
};
use serde::{Deserialize, Serialize};

/// A TTL is read in whole seconds and added to our clock, so an expiry can be this far off.
const EXPIRY_SLACK: u32 = 2;
/// An order-independent sum of hashes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sum(#[serde(with = "hex")] [u8; 16]);

impl Sum {
    pub fn add(&mut self, hash: u128) {
        self.0 = u128::from_be_bytes(self.0).wrapping_add(hash).to_be_bytes();
    }

    pub fn merge(&mut self, other: Self) {
        self.add(u128::from_be_bytes(other.0));
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    /// Cells without a TTL.
    pub lasting: Sum,
    /// What shows no expiry and is taken to have none: rows without cells, and elements on 4.1. It is marked as well.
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
    /// Others wrote them. What shows no expiry may go, if the table or the row uses TTLs.
    Found,
    /// Any row may be missing, and lists may be doubled: only whether other rows are there matters.
    Subset,
}

/// A column as hashes see it: by its name, so that adding another changes nothing.
#[derive(Clone)]
pub(crate) struct HashedColumn {
    name: [u8; 8],
    is_list: bool,
}

impl HashedColumn {
    pub(crate) fn all(schema: &TableSchema) -> Vec<Self> {
        let name = |name: &str| (hash(&[0; 32], name.as_bytes()) as u64).to_be_bytes();
        let is_list = |column: &cassmask_model::cql::Column| {
            column.multi_cell && matches!(column.ty, CqlType::List(_))
        };
        schema
            .columns
            .iter()
            .map(|column| Self {
                name: name(&column.name),
                is_list: is_list(column),
            })
            .collect()
    }

    /// The cell's pieces in an order that does not depend on who sorted them.
    pub(crate) fn each_piece<'a>(
        &self,
        cell: &'a Cell,
        mut visit: impl FnMut((&'a [u8], &'a [u8], Stamp)),
    ) {
        match cell {
            Cell::Null => return,
            Cell::Whole(bytes, stamp) => return visit((&[], bytes, *stamp)),
            Cell::Elements(_) if self.is_list => return cell.pieces().for_each(visit),
            Cell::Elements(_) => {}
        }
        let mut pieces: Vec<_> = cell.pieces().collect();
        pieces.sort_unstable();
        pieces.into_iter().for_each(visit);
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>, key: &[u8], value: &[u8]) {
        out.extend(self.name);
        vint::put_bytes(out, key);
        vint::put_bytes(out, value);
    }
}

#[derive(Clone)]
pub struct Digester {
    key: [u8; 32],
    layout: Layout,
    columns: Vec<HashedColumn>,
    purpose: Purpose,
    element_times: bool,
    has_default_ttl: bool,
}

impl Digester {
    /// `element_times` says whether the cluster shows the write times of elements.
    pub fn new(key: [u8; 32], schema: &TableSchema, purpose: Purpose, element_times: bool) -> Self {
        let (layout, columns) = (Layout::of(schema), HashedColumn::all(schema));
        Self {
            key,
            layout,
            columns,
            purpose,
            element_times,
            has_default_ttl: schema.default_ttl > 0,
        }
    }

    /// A row that a `where` did not select at first, and does later, would otherwise stay unmasked unnoticed.
    pub fn add_selection(&self, scanned: &Scanned, marks: &mut Vec<RowHash>) {
        for filter in (0..u64::BITS - scanned.selected.leading_zeros())
            .filter(|bit| scanned.selected >> bit & 1 == 1)
        {
            let mut bytes = [b"selected", &filter.to_be_bytes()[..]].concat();
            self.layout.write_key(&scanned.row, &mut bytes);
            marks.push(RowHash::optional(checksum(&self.key, &bytes)));
        }
    }

    pub fn add(&self, row: &Row, digest: &mut Digest, marks: &mut Vec<RowHash>) {
        let lasting = &mut Vec::with_capacity(512);
        self.layout.write_key(row, lasting);
        let key_length = lasting.len();
        let mut expiring = std::collections::BTreeMap::<Stamp, Vec<u8>>::new();
        let mut timeless = Vec::new();
        for index in self.layout.own(row) {
            let (column, cell) = (&self.columns[index], &row.cells[index]);
            if column.is_list && self.purpose == Purpose::Subset {
                continue;
            }
            let is_timeless = !self.element_times && matches!(cell, Cell::Elements(_));
            column.each_piece(cell, |(key, value, stamp)| {
                if is_timeless {
                    let mut bytes = lasting[..key_length].to_vec();
                    column.write(&mut bytes, key, value);
                    return timeless.push((checksum(&self.key, &bytes), stamp.expires));
                }
                // Cells with one stamp were written together and expire together.
                let bytes = match stamp.expires {
                    NEVER => &mut *lasting,
                    _ => expiring
                        .entry(stamp)
                        .or_insert_with(|| [b"expiring", &lasting[..key_length]].concat()),
                };
                column.write(bytes, key, value);
                bytes.extend(stamp.written.to_be_bytes());
            });
        }
        let uses_ttls = self.has_default_ttl || !expiring.is_empty();
        let mut mark = |hash, expires| match self.purpose {
            Purpose::Subset => marks.push(RowHash::optional(hash)),
            Purpose::Found if expires == NEVER && uses_ttls => marks.push(RowHash::optional(hash)),
            _ => marks.push(RowHash::new(hash, expires)),
        };
        // In rows that others wrote, an expiry that CQL hides is only our guess.
        let unless_guessed = |expires: u32| {
            if self.purpose == Purpose::Found {
                NEVER
            } else {
                expires
            }
        };
        let has_lasting = lasting.len() > key_length;
        if has_lasting && self.purpose == Purpose::Subset {
            mark(checksum(&self.key, lasting), NEVER);
        } else if has_lasting {
            digest.lasting.add(checksum(&self.key, lasting));
        }
        if !has_lasting && !self.layout.is_static(row) {
            // The row itself, which may outlive its cells.
            let presence = checksum(&self.key, &lasting[..key_length]);
            let shows_expiry = !expiring.is_empty() && timeless.is_empty();
            mark(
                presence,
                if shows_expiry {
                    row.expires
                } else {
                    unless_guessed(row.expires)
                },
            );
            if expiring.is_empty() && timeless.is_empty() && row.expires == NEVER {
                digest.timeless.add(presence);
            }
        }
        expiring
            .iter()
            .for_each(|(stamp, bytes)| mark(checksum(&self.key, bytes), stamp.expires));
        for (hash, expires) in timeless {
            if expires == NEVER {
                digest.timeless.add(hash);
            }
            mark(hash, unless_guessed(expires));
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Difference {
    /// HashSorter that the earlier reading had, that had not expired, and that the later one lacks.
    pub missing: u64,
    /// HashSorter that only the later reading has.
    pub extra: u64,
    /// HashSorter that the later reading lacks, and that may have expired at a time that nobody can see.
    pub vanished: u64,
}

impl Difference {
    /// Whether expiry alone can account for it.
    pub fn is_none(&self) -> bool {
        self.missing == 0 && self.extra == 0
    }
}

/// Compares two sorted runs of marks, the later of which was complete at `now`.
pub fn compare_marks(
    earlier: impl Iterator<Item = RowHash>,
    later: impl Iterator<Item = RowHash>,
    now: u32,
) -> Difference {
    let (mut earlier, mut later) = (earlier.peekable(), later.peekable());
    let mut difference = Difference::default();
    while let Some(hash) = [earlier.peek(), later.peek()]
        .into_iter()
        .flatten()
        .map(|mark| mark.hash())
        .min()
    {
        let (mut allowed, mut required, mut found) = (0u64, 0u64, 0u64);
        let mut optional = 0u64;
        while let Some(mark) = earlier.next_if(|mark| mark.hash() == hash) {
            allowed += 1;
            optional += u64::from(mark.expires() == OPTIONAL);
            required += u64::from(mark.expires() > now.saturating_add(EXPIRY_SLACK));
        }
        while later.next_if(|mark| mark.hash() == hash).is_some() {
            found += 1;
        }
        difference.missing += required.saturating_sub(found);
        difference.extra += found.saturating_sub(allowed);
        difference.vanished += optional.saturating_sub(found);
    }
    difference
}

#[cfg(test)]
mod tests {
    use super::*;
    use cassmask_model::testing::{row, table};

    const NOW: u32 = 1000;

    /// Whether the later rows pass for the earlier ones. A cell is `value@written~expires`.
    fn agree(purpose: Purpose, earlier: &[&str], later: &[&str]) -> bool {
        let schema = table("*id int; a text; b text; l list<text>; s set<text>");
        let read = |rows: &[&str]| {
            let rows: Vec<Row> = rows.iter().map(|text| row(&schema, text)).collect();
            let (mut digest, mut marks) = (Digest::default(), Vec::new());
            let digester = Digester::new([1; 32], &schema, purpose, true);
            rows.iter()
                .for_each(|row| digester.add(row, &mut digest, &mut marks));
            marks.sort();
            (digest.lasting, marks.into_iter())
        };
        let ((sum_before, before), (sum_after, after)) = (read(earlier), read(later));
        sum_before == sum_after && compare_marks(before, after, NOW).is_none()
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
    fn a_subset_may_lack_rows_but_not_have_others() {
        let staged = ["1|x@1||['a']@1", "2|y@1", "3|||['a']@1"];
        assert!(agree(
            Purpose::Subset,
            &staged,
            &["1|x@1||['a','a']@1", "3|||['a','a']@1"]
        ));
        for foreign in ["4", "2|y@2", "2|z@1", "1|x@1|||{'new'}@1"] {
            assert!(!agree(Purpose::Subset, &staged, &[foreign]), "{foreign}");
        }
    }
}
