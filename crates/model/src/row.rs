//! Rows as raw cells with their write times and expiries. `Debug` shows no values.

use std::{fmt, ops::Range};

use bytes::Bytes;

use crate::{
    cql::{ColumnKind, CqlType, TableSchema, ValueError, key, nested},
    vint,
};

/// The expiry of a cell without a TTL.
pub const NEVER: u32 = u32::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    /// In microseconds.
    pub written: i64,
    /// In seconds since 1970.
    pub expires: u32,
}

impl Stamp {
    /// For what CQL gives no time: keys, counters, and elements on 4.1. The server takes no such write time.
    pub const UNKNOWN: Self = Self {
        written: i64::MIN,
        expires: NEVER,
    };

    pub fn is_known(&self) -> bool {
        self.written != Self::UNKNOWN.written
    }
}

/// One cell of a collection or UDT that is not frozen.
#[derive(Clone, PartialEq, Eq)]
pub struct Element {
    /// A set's member, a map's key, or a UDT field's position in two bytes. Empty in a list.
    pub key: Bytes,
    /// Empty in a set.
    pub value: Bytes,
    pub stamp: Stamp,
}

impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Element({:?})", self.stamp)
    }
}

impl Element {
    /// Splits a whole value. `stamp` gets each element's position, which for a UDT counts null fields too.
    pub fn split(
        ty: &CqlType,
        whole: &Bytes,
        stamp: impl Fn(usize) -> Stamp,
    ) -> Result<Vec<Self>, ValueError> {
        let parts = nested::split(ty, whole)?;
        let own = |part: Option<&[u8]>| whole.slice_ref(part.unwrap_or_default());
        let stride = if matches!(ty, CqlType::Map(..)) { 2 } else { 1 };
        let present = parts
            .chunks(stride)
            .enumerate()
            .filter(|(_, entry)| entry[0].is_some());
        let elements = present.map(|(position, entry)| {
            let (key, value) = match ty {
                CqlType::Map(..) => (own(entry[0]), own(entry[1])),
                CqlType::Set(_) => (own(entry[0]), Bytes::new()),
                CqlType::Udt(_) => (
                    Bytes::copy_from_slice(&(position as u16).to_be_bytes()),
                    own(entry[0]),
                ),
                _ => (Bytes::new(), own(entry[0])),
            };
            Self {
                key,
                value,
                stamp: stamp(position),
            }
        });
        Ok(elements.collect())
    }

    /// The whole value that these elements make.
    pub fn join(ty: &CqlType, elements: &[Self]) -> Result<Vec<u8>, ValueError> {
        let parts: Vec<Option<&Bytes>> = match ty {
            CqlType::Map(..) => elements
                .iter()
                .flat_map(|it| [Some(&it.key), Some(&it.value)])
                .collect(),
            CqlType::Set(_) => elements.iter().map(|it| Some(&it.key)).collect(),
            CqlType::Udt(udt) => (0..udt.fields.len())
                .map(|field| Self::field(elements, field).map(|it| &it.value))
                .collect(),
            _ => elements.iter().map(|it| Some(&it.value)).collect(),
        };
        nested::join(ty, &parts)
    }

    /// The element that holds a UDT's field.
    pub fn field(elements: &[Self], position: usize) -> Option<&Self> {
        elements
            .iter()
            .find(|element| *element.key == (position as u16).to_be_bytes())
    }
}

#[derive(Clone, PartialEq, Eq, Default)]
pub enum Cell {
    #[default]
    Null,
    Whole(Bytes, Stamp),
    /// Never empty.
    Elements(Vec<Element>),
}

impl fmt::Debug for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cell({} bytes)", self.size())
    }
}

impl Cell {
    pub fn of_elements(elements: Vec<Element>) -> Self {
        if elements.is_empty() {
            Self::Null
        } else {
            Self::Elements(elements)
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The bytes of a key or of another single cell.
    pub fn whole(&self) -> Option<&[u8]> {
        match self {
            Self::Whole(bytes, _) => Some(bytes),
            _ => None,
        }
    }

    /// The value as CQL returns it.
    pub fn bytes(&self, ty: &CqlType) -> Result<Option<Bytes>, ValueError> {
        Ok(match self {
            Self::Null => None,
            Self::Whole(bytes, _) => Some(bytes.clone()),
            Self::Elements(elements) => Some(Element::join(ty, elements)?.into()),
        })
    }

    /// Each stored cell as (key, value, stamp).
    #[inline]
    pub fn pieces(&self) -> impl Iterator<Item = (&[u8], &[u8], Stamp)> {
        let (whole, elements) = match self {
            Self::Null => (None, &[][..]),
            Self::Whole(bytes, stamp) => (Some((&[][..], &bytes[..], *stamp)), &[][..]),
            Self::Elements(elements) => (None, &elements[..]),
        };
        whole.into_iter().chain(
            elements
                .iter()
                .map(|it| (&it.key[..], &it.value[..], it.stamp)),
        )
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Null => 0,
            Self::Whole(bytes, _) => bytes.len(),
            Self::Elements(elements) => elements
                .iter()
                .map(|it| it.key.len() + it.value.len())
                .sum(),
        }
    }

    /// How many stored cells it is.
    pub fn count(&self) -> usize {
        if let Self::Elements(elements) = self {
            elements.len()
        } else {
            usize::from(!self.is_null())
        }
    }

    /// When its longest-lived part expires.
    pub fn expires(&self) -> Option<u32> {
        match self {
            Self::Null => None,
            Self::Whole(_, stamp) => Some(stamp.expires),
            Self::Elements(elements) => elements.iter().map(|it| it.stamp.expires).max(),
        }
    }

    /// Whatever their times.
    pub fn has_same_value(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Whole(a, _), Self::Whole(b, _)) => a == b,
            _ => self
                .pieces()
                .map(|(key, value, _)| (key, value))
                .eq(other.pieces().map(|(key, value, _)| (key, value))),
        }
    }
}

/// A row, or with null clustering cells a partition's static cells.
#[derive(Clone, PartialEq, Eq)]
pub struct Row {
    /// In the order of the schema's columns.
    pub cells: Vec<Cell>,
    /// When the row goes: with its longest-lived cell.
    pub expires: u32,
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Row({} cells)", self.cells.len())
    }
}

/// Where each kind of column lies in a table's rows.
#[derive(Debug, Clone)]
pub struct Layout {
    pub partition: Range<usize>,
    pub clustering: Range<usize>,
    pub statics: Range<usize>,
    pub regular: Range<usize>,
}

impl Layout {
    pub fn of(schema: &TableSchema) -> Self {
        Self {
            partition: schema.range(ColumnKind::Partition),
            clustering: schema.range(ColumnKind::Clustering),
            statics: schema.range(ColumnKind::Static),
            regular: schema.range(ColumnKind::Regular),
        }
    }

    pub fn row(&self, cells: Vec<Cell>) -> Row {
        let mut row = Row {
            cells,
            expires: NEVER,
        };
        row.expires = self.longest_lived(&row).unwrap_or(NEVER);
        row
    }

    pub fn is_static(&self, row: &Row) -> bool {
        !self.clustering.is_empty() && row.cells[self.clustering.start].is_null()
    }

    /// The key cells that the row has.
    pub fn key(&self, row: &Row) -> Range<usize> {
        0..if self.is_static(row) {
            self.partition.end
        } else {
            self.clustering.end
        }
    }

    /// The cells that are the row's own. A scanned row also shows its partition's statics, which are not.
    pub fn own(&self, row: &Row) -> Range<usize> {
        if self.is_static(row) {
            self.statics.clone()
        } else {
            self.regular.clone()
        }
    }

    pub fn longest_lived(&self, row: &Row) -> Option<u32> {
        row.cells[self.own(row)]
            .iter()
            .filter_map(Cell::expires)
            .max()
    }

    /// The bytes that the row's token is made from.
    pub fn partition_key(&self, cells: &[Cell]) -> Vec<u8> {
        key::join(
            &cells[self.partition.clone()]
                .iter()
                .map(|cell| cell.whole().unwrap_or_default())
                .collect::<Vec<_>>(),
        )
    }

    /// Appends bytes that tell this row from every other of its table.
    pub fn write_key(&self, row: &Row, out: &mut Vec<u8>) {
        out.push(u8::from(self.is_static(row)));
        row.cells[self.key(row)]
            .iter()
            .for_each(|cell| vint::put_bytes(out, cell.whole().unwrap_or_default()));
    }

    /// At least what the server counts against its limits when the row is written.
    pub fn weight(&self, row: &Row) -> usize {
        let cells = row.cells[self.key(row)]
            .iter()
            .chain(&row.cells[self.own(row)]);
        32 + cells
            .map(|cell| cell.size() + 20 * cell.count())
            .sum::<usize>()
    }
}

/// A row as a scan hands it on.
#[derive(Debug, Clone)]
pub struct Scanned {
    pub row: Row,
    /// Bit n is set if the plan's nth `where` selects the row; for static cells, any row of the partition.
    pub selected: u64,
}

/// Turns the server's rows, which repeat a partition's static cells, into rows followed by one static row.
pub struct StaticSplitter {
    layout: Layout,
    pending: Option<Scanned>,
}

impl StaticSplitter {
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            pending: None,
        }
    }

    pub fn push(&mut self, scanned: Scanned, out: &mut Vec<Scanned>) {
        if self.layout.statics.is_empty() {
            return out.push(scanned);
        }
        let Layout {
            partition, statics, ..
        } = self.layout.clone();
        let cells = &scanned.row.cells;
        match &mut self.pending {
            Some(pending) if pending.row.cells[partition.clone()] == cells[partition.clone()] => {
                pending.selected |= scanned.selected;
            }
            _ => {
                self.finish(out);
                let is_kept = |index| partition.contains(&index) || statics.contains(&index);
                let kept = cells
                    .iter()
                    .enumerate()
                    .map(|(i, cell)| if is_kept(i) { cell.clone() } else { Cell::Null });
                self.pending = Some(Scanned {
                    row: self.layout.row(kept.collect()),
                    selected: scanned.selected,
                });
            }
        }
        if !self.layout.is_static(&scanned.row) {
            out.push(scanned);
        }
    }

    /// Hands on the last static row. It may have no cells: a mask can fill them.
    pub fn finish(&mut self, out: &mut Vec<Scanned>) {
        out.extend(self.pending.take());
    }
}
