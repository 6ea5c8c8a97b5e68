//! The contents of a staged block: packed rows. `envelope` gives them a version, and protects them.
//!
//! A row is its expiry, then per column a tag: 0 null; 1 bytes and a stamp; or 1 + n, and n times
//! key, value and stamp. A stamp is 0, or 1, a write time and an expiry. Numbers are vints, and a
//! write time is the difference from the one before.
//!
//! The format holds what CQL shows. It has no place for a row marker or a list's cell paths, which come back unknown.

use bytes::Bytes;
use cassmask_model::{
    row::{Cell, Element, Expiry, Layout, Raw, Row, Stamp, WriteTime},
    vint,
};

use super::envelope::{BlockError, OVERHEAD_BYTES};

const NULL_TAG: u64 = 0;
const WHOLE_TAG: u64 = 1;
const UNTIMED: u8 = 0;
const TIMED: u8 = 1;

/// Writes the contents of one block.
#[derive(Default)]
pub struct Packer {
    bytes: Vec<u8>,
    last_written: WriteTime,
}

impl Packer {
    /// The size of the block if it were finished now, and did not compress.
    pub fn size(&self) -> usize {
        self.bytes.len() + OVERHEAD_BYTES
    }

    pub fn has_rows(&self) -> bool {
        !self.bytes.is_empty()
    }

    pub fn push(&mut self, row: &Row) {
        self.put_expiry(row.expires);
        for cell in &row.cells {
            self.put_cell(cell);
        }
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }

    fn put_cell(&mut self, cell: &Cell) {
        match cell {
            Cell::Null => vint::put(&mut self.bytes, NULL_TAG),
            Cell::Whole(value, stamp) => {
                vint::put(&mut self.bytes, WHOLE_TAG);
                vint::put_bytes(&mut self.bytes, value);
                self.put_stamp(*stamp);
            }
            Cell::Elements(elements) => {
                vint::put(&mut self.bytes, WHOLE_TAG + elements.len() as u64);
                for element in elements {
                    vint::put_bytes(&mut self.bytes, &element.key);
                    vint::put_bytes(&mut self.bytes, &element.value);
                    self.put_stamp(element.stamp);
                }
            }
        }
    }

    fn put_stamp(&mut self, stamp: Stamp) {
        let Some(written) = stamp.written else {
            self.bytes.push(UNTIMED);
            return;
        };

        self.bytes.push(TIMED);
        vint::put_signed(&mut self.bytes, written.wrapping_sub(self.last_written));
        self.last_written = written;
        self.put_expiry(stamp.expires);
    }

    /// An expiry is shifted by one, so that "never" wraps round to 0 and takes one byte.
    fn put_expiry(&mut self, expires: Expiry) {
        let shifted = expires.to_stored().wrapping_add(1);
        vint::put(&mut self.bytes, shifted.into());
    }
}

/// Reads the rows of one block.
pub struct Unpacker<'a> {
    contents: &'a Bytes,
    layout: &'a Layout,
    columns: usize,
    unread: &'a [u8],
    last_written: WriteTime,
}

impl<'a> Unpacker<'a> {
    pub fn new(contents: &'a Bytes, layout: &'a Layout, columns: usize) -> Self {
        Self {
            contents,
            layout,
            columns,
            unread: contents,
            last_written: 0,
        }
    }

    fn take_row(&mut self) -> Option<Row> {
        let expires = self.take_expiry()?;
        let mut cells = Vec::with_capacity(self.columns);
        for _ in 0..self.columns {
            cells.push(self.take_cell()?);
        }

        Some(Row {
            kind: self.layout.kind_of(&cells),
            cells,
            expires,
        })
    }

    #[inline(always)]
    fn take_cell(&mut self) -> Option<Cell> {
        match vint::take(&mut self.unread)? {
            NULL_TAG => Some(Cell::Null),
            WHOLE_TAG => {
                let value = vint::take_bytes(&mut self.unread)?;
                let stamp = self.take_stamp()?;
                Some(Cell::Whole(Raw::within(self.contents, value), stamp))
            }
            tag => {
                let elements = (WHOLE_TAG..tag).map(|_| self.take_element());
                Some(Cell::Elements(elements.collect::<Option<_>>()?))
            }
        }
    }

    fn take_element(&mut self) -> Option<Element> {
        let key = self.take_bytes()?;
        let value = self.take_bytes()?;
        let stamp = self.take_stamp()?;
        Some(Element::new(key, value, stamp))
    }

    fn take_bytes(&mut self) -> Option<Bytes> {
        let bytes = vint::take_bytes(&mut self.unread)?;
        Some(self.contents.slice_ref(bytes))
    }

    #[inline(always)]
    fn take_stamp(&mut self) -> Option<Stamp> {
        if *self.unread.split_off_first()? == UNTIMED {
            return Some(Stamp::default());
        }

        let difference = vint::take_signed(&mut self.unread)?;
        self.last_written = self.last_written.wrapping_add(difference);
        let expires = self.take_expiry()?;
        Some(Stamp::new(self.last_written, expires))
    }

    fn take_expiry(&mut self) -> Option<Expiry> {
        let shifted = u32::try_from(vint::take(&mut self.unread)?).ok()?;
        Some(Expiry::from_stored(shifted.wrapping_sub(1)))
    }
}

impl Iterator for Unpacker<'_> {
    type Item = Result<Row, BlockError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.unread.is_empty() {
            return None;
        }
        Some(self.take_row().ok_or(BlockError::Damaged))
    }
}

#[cfg(test)]
mod tests {
    use cassmask_model::testing::{seeded, table};
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::pipeline::envelope::{self, BlockName};

    const NAME: BlockName = BlockName {
        table: "t",
        number: 7,
    };
    const COLUMNS: usize = 3;

    fn layout() -> Layout {
        Layout::of(&table("*id blob; +position blob; data map<blob, blob>"))
    }

    fn row_of(cells: Vec<Cell>, expires: Expiry) -> Row {
        Row {
            expires,
            ..layout().row(cells)
        }
    }

    fn any_bytes() -> impl Strategy<Value = Bytes> {
        vec(any::<u8>(), 0..5).prop_map(Bytes::from)
    }

    fn any_expiry() -> impl Strategy<Value = Expiry> {
        let stored = any::<u32>().prop_map(Expiry::from_stored);
        prop_oneof![Just(Expiry::Never), stored]
    }

    fn any_stamp() -> impl Strategy<Value = Stamp> {
        let timed = (any::<WriteTime>(), any_expiry())
            .prop_map(|(written, expires)| Stamp::new(written, expires));
        prop_oneof![Just(Stamp::default()), timed]
    }

    fn any_cell() -> impl Strategy<Value = Cell> {
        let whole =
            (any_bytes(), any_stamp()).prop_map(|(value, stamp)| Cell::Whole(value.into(), stamp));
        let element = (any_bytes(), any_bytes(), any_stamp())
            .prop_map(|(key, value, stamp)| Element::new(key, value, stamp));
        prop_oneof![whole, vec(element, 0..3).prop_map(Cell::of_elements)]
    }

    fn any_row() -> impl Strategy<Value = Row> {
        (vec(any_cell(), COLUMNS), any_expiry()).prop_map(|(cells, expires)| row_of(cells, expires))
    }

    fn unpack(contents: &Bytes) -> Result<Vec<Row>, BlockError> {
        Unpacker::new(contents, &layout(), COLUMNS).collect()
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn rows_come_back_as_they_were(rows in vec(any_row(), 0..5)) {
            let mut packer = Packer::default();
            for row in &rows {
                packer.push(row);
            }

            prop_assert_eq!(unpack(&packer.finish().into()), Ok(rows));
        }
    }

    #[test]
    fn format_1_stays_readable() {
        let element = Element::new("k".into(), "v".into(), Stamp::new(100, Expiry::At(500)));
        let cells = vec![
            Cell::untimed("a".into()),
            Cell::Null,
            Cell::Elements(vec![element]),
        ];
        let rows = vec![row_of(cells, Expiry::Never)];

        let stored = "0100010161000002016b01760180c881f598917132542eb6819ff7a0a2753b709b";
        let block = Bytes::from(hex::decode(stored).unwrap());

        let contents = envelope::open(&block, NAME, None).unwrap();

        assert_eq!(unpack(&contents), Ok(rows));
    }
}
