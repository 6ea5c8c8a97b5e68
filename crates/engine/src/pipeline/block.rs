//! Staging's format: rows packed into versioned, checksummed blocks.
//!
//! A block is a version byte, the rows, and 16 bytes of BLAKE3 over both and the block's name. A row is its expiry, then
//! per column a tag: 0 null; 1 bytes and a stamp; or 1 + n, and n times key, value and stamp. A stamp is 0, or 1, a write
//! time and an expiry. Numbers are vints, and a write time is the difference from the one before.
//!
//! The format holds what CQL shows. It has no place for a row marker or a list's cell paths, which come back unknown.

use bytes::Bytes;
use cassmask_model::{
    row::{Cell, Element, Expiry, Layout, Row, Stamp, WriteTime},
    vint,
};

const VERSION: u8 = 1;
const CHECKSUM_BYTES: usize = 16;

const NULL_TAG: u64 = 0;
const WHOLE_TAG: u64 = 1;
const UNTIMED: u8 = 0;
const TIMED: u8 = 1;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BlockError {
    #[error("it is damaged")]
    Damaged,
    #[error("its format {0} is from a newer cassmask")]
    Newer(u8),
}

/// The checksum covers a block's name, so that one block cannot stand in for another.
#[derive(Debug, Clone, Copy)]
pub struct BlockName<'a> {
    pub table: &'a str,
    pub number: u64,
}

impl BlockName<'_> {
    fn checksum(&self, body: &[u8]) -> blake3::Hash {
        blake3::Hasher::new()
            .update(body)
            .update(self.table.as_bytes())
            .update(&self.number.to_be_bytes())
            .finalize()
    }
}

/// Writes one block.
pub struct Packer {
    bytes: Vec<u8>,
    last_written: WriteTime,
}

impl Default for Packer {
    fn default() -> Self {
        Self {
            bytes: vec![VERSION],
            last_written: 0,
        }
    }
}

impl Packer {
    /// The size of the block, if it were finished now.
    pub fn size(&self) -> usize {
        self.bytes.len() + CHECKSUM_BYTES
    }

    pub fn has_rows(&self) -> bool {
        self.bytes.len() > 1
    }

    pub fn push(&mut self, row: &Row) {
        self.put_expiry(row.expires);
        for cell in &row.cells {
            self.put_cell(cell);
        }
    }

    pub fn finish(mut self, name: BlockName<'_>) -> Vec<u8> {
        let checksum = name.checksum(&self.bytes);
        self.bytes.extend(&checksum.as_bytes()[..CHECKSUM_BYTES]);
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
    block: &'a Bytes,
    layout: &'a Layout,
    columns: usize,
    unread: &'a [u8],
    last_written: WriteTime,
}

impl<'a> Unpacker<'a> {
    /// Fails unless the block's version and checksum are right.
    pub fn new(
        block: &'a Bytes,
        name: BlockName<'_>,
        layout: &'a Layout,
        columns: usize,
    ) -> Result<Self, BlockError> {
        let (body, checksum) = block
            .split_last_chunk::<CHECKSUM_BYTES>()
            .ok_or(BlockError::Damaged)?;
        let (&version, rows) = body.split_first().ok_or(BlockError::Damaged)?;

        if version > VERSION {
            return Err(BlockError::Newer(version));
        }
        if !name.checksum(body).as_bytes().starts_with(checksum) {
            return Err(BlockError::Damaged);
        }

        Ok(Self {
            block,
            layout,
            columns,
            unread: rows,
            last_written: 0,
        })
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

    fn take_cell(&mut self) -> Option<Cell> {
        match vint::take(&mut self.unread)? {
            NULL_TAG => Some(Cell::Null),
            WHOLE_TAG => {
                let value = self.take_bytes()?;
                let stamp = self.take_stamp()?;
                Some(Cell::Whole(value, stamp))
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
        Some(self.block.slice_ref(bytes))
    }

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
    use proptest::{collection::vec, prelude::*, sample::Index};

    use super::*;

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
        let whole = (any_bytes(), any_stamp()).prop_map(|(value, stamp)| Cell::Whole(value, stamp));
        let element = (any_bytes(), any_bytes(), any_stamp())
            .prop_map(|(key, value, stamp)| Element::new(key, value, stamp));
        prop_oneof![whole, vec(element, 0..3).prop_map(Cell::of_elements)]
    }

    fn any_row() -> impl Strategy<Value = Row> {
        (vec(any_cell(), COLUMNS), any_expiry()).prop_map(|(cells, expires)| row_of(cells, expires))
    }

    fn pack(rows: &[Row]) -> Vec<u8> {
        let mut packer = Packer::default();
        for row in rows {
            packer.push(row);
        }
        packer.finish(NAME)
    }

    fn unpack(block: &[u8], name: BlockName<'_>) -> Result<Vec<Row>, BlockError> {
        let block = Bytes::copy_from_slice(block);
        Unpacker::new(&block, name, &layout(), COLUMNS)?.collect()
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn rows_come_back_whole_or_not_at_all(rows in vec(any_row(), 0..5), damaged: Index) {
            let mut block = pack(&rows);
            prop_assert_eq!(unpack(&block, NAME), Ok(rows));

            let other_name = BlockName { number: 8, ..NAME };
            prop_assert!(unpack(&block, other_name).is_err());

            *damaged.get_mut(&mut block) ^= 0x40;
            prop_assert!(unpack(&block, NAME).is_err());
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

        let block = pack(&rows);

        assert_eq!(
            hex::encode(&block),
            "0100010161000002016b01760180c881f598917132542eb6819ff7a0a2753b709b"
        );
        assert_eq!(unpack(&block, NAME), Ok(rows));
    }
}
