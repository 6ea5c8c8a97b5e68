//! A compact and exact form of a row as bytes, for scratch files. It has no version, so it must not outlive a run.

use bytes::Bytes;
use cassmask_model::{
    row::{Cell, Element, Expiry, Marker, Row, RowKind, Stamp},
    vint,
};
use uuid::Uuid;

use crate::parser::Parser;

const STATIC_ROW: u8 = 0;
const UNKNOWN_MARKER: u8 = 1;
const ABSENT_MARKER: u8 = 2;
const PRESENT_MARKER: u8 = 3;

/// A cell opens with one of these, or with `WHOLE` plus the length of its value.
const NULL: usize = 0;
const ELEMENTS: usize = 1;
const WHOLE: usize = 2;

/// A stamp opens with one of these.
const SAME_STAMP: u8 = 0;
const NO_STAMP: u8 = 1;
const WITHOUT_WRITE_TIME: u8 = 2;
const WITH_WRITE_TIME: u8 = 3;

/// Appends the row.
pub fn put(row: &Row, out: &mut Vec<u8>) {
    let mut packer = Packer {
        out,
        previous: Stamp::default(),
    };
    packer.kind(row.kind);
    packer.expiry(row.expires);

    packer.number(row.cells.len());
    for cell in &row.cells {
        packer.cell(cell);
    }
}

/// The row that `put` made these bytes of. Its values share their memory.
pub fn take(bytes: &Bytes) -> Option<Row> {
    let mut unpacker = Unpacker {
        bytes,
        parser: Parser::new(bytes),
        previous: Stamp::default(),
    };
    let kind = unpacker.kind()?;
    let expires = unpacker.expiry()?;
    let cells = unpacker.list(Unpacker::cell)?;

    let row = Row {
        kind,
        cells,
        expires,
    };
    unpacker.parser.is_done().then_some(row)
}

struct Packer<'a> {
    out: &'a mut Vec<u8>,
    /// Most cells of a row have the same times.
    previous: Stamp,
}

impl Packer<'_> {
    fn number(&mut self, number: usize) {
        vint::put(self.out, number as u64);
    }

    fn kind(&mut self, kind: RowKind) {
        match kind {
            RowKind::Static => self.out.push(STATIC_ROW),
            RowKind::Regular(Marker::Unknown) => self.out.push(UNKNOWN_MARKER),
            RowKind::Regular(Marker::Absent) => self.out.push(ABSENT_MARKER),
            RowKind::Regular(Marker::Present {
                written,
                expires,
                ttl,
            }) => {
                self.out.push(PRESENT_MARKER);
                self.stamp(Stamp::new(written, expires).with_ttl(ttl));
            }
        }
    }

    fn cell(&mut self, cell: &Cell) {
        match cell {
            Cell::Null => self.number(NULL),
            Cell::Whole(value, stamp) => {
                self.number(WHOLE + value.len());
                self.out.extend_from_slice(value);
                self.stamp(*stamp);
            }
            Cell::Elements(elements) => {
                self.number(ELEMENTS);
                self.number(elements.len());
                for element in elements {
                    self.element(element);
                }
            }
        }
    }

    fn element(&mut self, element: &Element) {
        let list_path = element.list_path.as_ref();
        vint::put_bytes(self.out, &element.key);
        vint::put_bytes(self.out, &element.value);
        vint::put_bytes(self.out, list_path.map_or(&[], |path| path.as_bytes()));
        self.stamp(element.stamp);
    }

    fn stamp(&mut self, stamp: Stamp) {
        if stamp == self.previous {
            return self.out.push(SAME_STAMP);
        }
        if stamp == Stamp::default() {
            return self.out.push(NO_STAMP);
        }

        match stamp.written {
            None => self.out.push(WITHOUT_WRITE_TIME),
            Some(written) => {
                self.out.push(WITH_WRITE_TIME);
                vint::put(self.out, written as u64);
            }
        }
        self.expiry(stamp.expires);
        vint::put(self.out, stamp.ttl.into());
        self.previous = stamp;
    }

    fn expiry(&mut self, expires: Expiry) {
        let number = match expires {
            Expiry::Never => 0,
            Expiry::Unknown => 1,
            Expiry::At(second) => 2 + u64::from(second),
        };
        vint::put(self.out, number);
    }
}

struct Unpacker<'a> {
    bytes: &'a Bytes,
    parser: Parser<'a>,
    previous: Stamp,
}

impl Unpacker<'_> {
    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let count = self.parser.length()?;
        let mut items = Vec::with_capacity(count.min(self.bytes.len()));
        for _ in 0..count {
            items.push(item(self)?);
        }
        Some(items)
    }

    fn value(&mut self, length: Option<usize>) -> Option<Bytes> {
        Some(self.bytes.slice(self.parser.value(length)?.range()))
    }

    fn kind(&mut self) -> Option<RowKind> {
        let marker = match self.parser.u8()? {
            STATIC_ROW => return Some(RowKind::Static),
            UNKNOWN_MARKER => Marker::Unknown,
            ABSENT_MARKER => Marker::Absent,
            PRESENT_MARKER => {
                let stamp = self.stamp()?;
                Marker::Present {
                    written: stamp.written?,
                    expires: stamp.expires,
                    ttl: stamp.ttl,
                }
            }
            _ => return None,
        };
        Some(RowKind::Regular(marker))
    }

    fn cell(&mut self) -> Option<Cell> {
        Some(match self.parser.length()? {
            NULL => Cell::Null,
            ELEMENTS => Cell::of_elements(self.list(Self::element)?),
            number => {
                let value = self.parser.value(Some(number - WHOLE))?;
                Cell::Whole(value.raw(self.bytes), self.stamp()?)
            }
        })
    }

    fn element(&mut self) -> Option<Element> {
        Some(Element {
            key: self.value(None)?,
            value: self.value(None)?,
            list_path: Uuid::from_slice(self.parser.vint_bytes()?).ok(),
            stamp: self.stamp()?,
        })
    }

    fn stamp(&mut self) -> Option<Stamp> {
        let written = match self.parser.u8()? {
            SAME_STAMP => return Some(self.previous),
            NO_STAMP => return Some(Stamp::default()),
            WITHOUT_WRITE_TIME => None,
            WITH_WRITE_TIME => Some(self.parser.vint()? as i64),
            _ => return None,
        };

        self.previous = Stamp {
            written,
            expires: self.expiry()?,
            ttl: self.parser.vint()?.try_into().ok()?,
        };
        Some(self.previous)
    }

    fn expiry(&mut self) -> Option<Expiry> {
        Some(match self.parser.vint()? {
            0 => Expiry::Never,
            1 => Expiry::Unknown,
            number => Expiry::At((number - 2).try_into().ok()?),
        })
    }
}
