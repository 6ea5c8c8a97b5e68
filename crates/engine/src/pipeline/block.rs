//! Staging's format: rows packed into versioned, checksummed blocks.
//!
//! A block is a version byte, the rows, and 16 bytes of BLAKE3 over both and the block's name. A row is its expiry, then
//! per column a tag: 0 null; 1 bytes and a stamp; or 1 + n, and n times key, value and stamp. Numbers are vints, and a
//! write time is the difference from the one before.

use bytes::Bytes;
use cassmask_model::{
    row::{Cell, Element, Row, Stamp},
    vint,
};

const VERSION: u8 = 1;
const CHECKSUM_BYTES: usize = 16;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BlockError {
    #[error("it is damaged")]
    Damaged,
    #[error("its format {0} is from a newer cassmask")]
    Newer(u8),
}

/// Names a block, so that one cannot stand in for another.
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

pub struct Packer {
    bytes: Vec<u8>,
    last_written: i64,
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
    pub fn size(&self) -> usize {
        self.bytes.len() + CHECKSUM_BYTES
    }

    pub fn has_rows(&self) -> bool {
        self.bytes.len() > 1
    }

    pub fn push(&mut self, row: &Row) {
        self.put_expiry(row.expires);
        for cell in &row.cells {
            match cell {
                Cell::Null => self.bytes.push(0),
                Cell::Whole(bytes, stamp) => {
                    self.bytes.push(1);
                    self.put_value(bytes, *stamp);
                }
                Cell::Elements(elements) => {
                    vint::put(&mut self.bytes, 1 + elements.len() as u64);
                    for element in elements {
                        vint::put_bytes(&mut self.bytes, &element.key);
                        self.put_value(&element.value, element.stamp);
                    }
                }
            }
        }
    }

    pub fn finish(mut self, name: BlockName<'_>) -> Vec<u8> {
        let checksum = name.checksum(&self.bytes);
        self.bytes.extend(&checksum.as_bytes()[..CHECKSUM_BYTES]);
        self.bytes
    }

    fn put_value(&mut self, bytes: &[u8], stamp: Stamp) {
        vint::put_bytes(&mut self.bytes, bytes);
        self.bytes.push(stamp.is_known().into());
        if stamp.is_known() {
            vint::put_signed(
                &mut self.bytes,
                stamp.written.wrapping_sub(self.last_written),
            );
            self.last_written = stamp.written;
            self.put_expiry(stamp.expires);
        }
    }

    /// Shifted by one, so that "never" takes one byte.
    fn put_expiry(&mut self, expires: u32) {
        vint::put(&mut self.bytes, expires.wrapping_add(1).into());
    }
}

/// The bytes of its rows, if the block is sound.
fn check<'a>(block: &'a [u8], name: BlockName<'_>) -> Result<&'a [u8], BlockError> {
    let (body, checksum) = block
        .split_last_chunk::<CHECKSUM_BYTES>()
        .ok_or(BlockError::Damaged)?;
    let (&version, rest) = body.split_first().ok_or(BlockError::Damaged)?;
    if version > VERSION {
        return Err(BlockError::Newer(version));
    }
    if !name.checksum(body).as_bytes().starts_with(checksum) {
        return Err(BlockError::Damaged);
    }
    Ok(rest)
}

pub fn unpack<'a>(
    block: &'a Bytes,
    name: BlockName<'_>,
    columns: usize,
) -> Result<impl Iterator<Item = Result<Row, BlockError>> + use<'a>, BlockError> {
    let mut reader = Reader {
        block,
        rest: check(block, name)?,
        last_written: 0,
    };
    Ok(std::iter::from_fn(move || {
        (!reader.rest.is_empty()).then(|| reader.row(columns).ok_or(BlockError::Damaged))
    }))
}

struct Reader<'a> {
    block: &'a Bytes,
    rest: &'a [u8],
    last_written: i64,
}

impl Reader<'_> {
    fn row(&mut self, columns: usize) -> Option<Row> {
        let expires = self.expiry()?;
        let mut cells = Vec::with_capacity(columns);
        for _ in 0..columns {
            cells.push(match vint::take(&mut self.rest)? {
                0 => Cell::Null,
                1 => Cell::Whole(self.bytes()?, self.stamp()?),
                tag => Cell::Elements((1..tag).map(|_| self.element()).collect::<Option<_>>()?),
            });
        }
        Some(Row { cells, expires })
    }

    fn element(&mut self) -> Option<Element> {
        Some(Element {
            key: self.bytes()?,
            value: self.bytes()?,
            stamp: self.stamp()?,
        })
    }

    fn bytes(&mut self) -> Option<Bytes> {
        vint::take_bytes(&mut self.rest).map(|bytes| self.block.slice_ref(bytes))
    }

    fn stamp(&mut self) -> Option<Stamp> {
        if *self.rest.split_off_first()? == 0 {
            return Some(Stamp::UNKNOWN);
        }
        self.last_written = self
            .last_written
            .wrapping_add(vint::take_signed(&mut self.rest)?);
        Some(Stamp {
            written: self.last_written,
            expires: self.expiry()?,
        })
    }

    fn expiry(&mut self) -> Option<u32> {
        u32::try_from(vint::take(&mut self.rest)?)
            .ok()
            .map(|shifted| shifted.wrapping_sub(1))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use cassmask_model::row::NEVER;

    const NAME: BlockName = BlockName {
        table: "t",
        number: 7,
    };

    fn cell() -> impl Strategy<Value = Cell> {
        let bytes = || vec(any::<u8>(), 0..5).prop_map(Bytes::from);
        let known = || {
            (i64::MIN + 1.., any::<u32>()).prop_map(|(written, expires)| Stamp { written, expires })
        };
        let stamp = || prop_oneof![Just(Stamp::UNKNOWN), known()];
        let element = (bytes(), bytes(), stamp()).prop_map(|(key, value, stamp)| Element {
            key,
            value,
            stamp,
        });
        prop_oneof![
            (bytes(), stamp()).prop_map(|(b, s)| Cell::Whole(b, s)),
            vec(element, 0..3).prop_map(Cell::of_elements)
        ]
    }

    fn pack(rows: &[Row]) -> Vec<u8> {
        let mut packer = Packer::default();
        rows.iter().for_each(|row| packer.push(row));
        packer.finish(NAME)
    }

    fn unpacked(block: &[u8], name: BlockName<'_>) -> Result<Vec<Row>, BlockError> {
        unpack(&Bytes::copy_from_slice(block), name, 3)?.collect()
    }

    proptest! {
        #![proptest_config(cassmask_model::testing::seeded(300))]
        #[test]
        fn rows_come_back_whole_or_not_at_all(
            rows in vec((vec(cell(), 3), any::<u32>()).prop_map(|(cells, expires)| Row { cells, expires }), 0..5),
            damaged: prop::sample::Index,
        ) {
            let (mut block, other) = (pack(&rows), BlockName { number: 8, ..NAME });
            prop_assert_eq!(unpacked(&block, NAME), Ok(rows));
            prop_assert!(unpacked(&block, other).is_err());
            *damaged.get_mut(&mut block) ^= 0x40;
            prop_assert!(unpacked(&block, NAME).is_err());
        }
    }

    #[test]
    fn format_1_stays_readable() {
        let stamp = Stamp {
            written: 100,
            expires: 500,
        };
        let element = Element {
            key: "k".into(),
            value: "v".into(),
            stamp,
        };
        let cells = vec![
            Cell::Whole("a".into(), Stamp::UNKNOWN),
            Cell::Null,
            Cell::Elements(vec![element]),
        ];
        let rows = vec![Row {
            cells,
            expires: NEVER,
        }];
        let stored = hex::encode(pack(&rows));
        assert_eq!(
            stored,
            "0100010161000002016b01760180c881f598917132542eb6819ff7a0a2753b709b"
        );
        assert_eq!(unpacked(&hex::decode(stored).unwrap(), NAME), Ok(rows));
    }
}
