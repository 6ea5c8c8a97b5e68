//! What one column holds in one row.

use std::fmt;

use bytes::Bytes;
use uuid::Uuid;

use super::{
    raw::Raw,
    times::{Expiry, Stamp, WriteTime},
};
use crate::cql::{CqlType, ValueError, nested};

/// One stored cell of a collection or UDT that is not frozen.
#[derive(Clone, PartialEq, Eq)]
pub struct Element {
    /// A set's member, a map's key, or a UDT field's position in two bytes. A list's elements have no key.
    pub key: Bytes,
    /// A set's elements have no value.
    pub value: Bytes,
    /// The cell path by which the server orders a list. Neither CQL nor staging shows it.
    pub list_path: Option<Uuid>,
    pub stamp: Stamp,
}

impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Element({:?})", self.stamp)
    }
}

impl Element {
    /// An element whose list path, if it has one, is unknown.
    #[inline]
    pub fn new(key: Bytes, value: Bytes, stamp: Stamp) -> Self {
        Self {
            key,
            value,
            list_path: None,
            stamp,
        }
    }

    fn size(&self) -> usize {
        self.key.len() + self.value.len()
    }

    /// Splits a whole value. `stamp_at` gets each element's position, which for a UDT counts null fields too.
    pub fn split(
        ty: &CqlType,
        whole: &Bytes,
        stamp_at: impl Fn(usize) -> Stamp,
    ) -> Result<Vec<Self>, ValueError> {
        let parts = nested::split(ty, whole)?;
        let parts_per_element = if matches!(ty, CqlType::Map(..)) { 2 } else { 1 };

        let mut elements = Vec::with_capacity(parts.len() / parts_per_element);
        for (position, entry) in parts.chunks(parts_per_element).enumerate() {
            let Some(first) = entry[0] else {
                continue;
            };
            let first = whole.slice_ref(first);
            let stamp = stamp_at(position);

            elements.push(match ty {
                CqlType::Map(..) => {
                    let value = whole.slice_ref(entry[1].unwrap_or_default());
                    Self::new(first, value, stamp)
                }
                CqlType::Set(_) => Self::new(first, Bytes::new(), stamp),
                CqlType::Udt(_) => {
                    let key = Bytes::copy_from_slice(&field_key(position));
                    Self::new(key, first, stamp)
                }
                _ => Self::new(Bytes::new(), first, stamp),
            });
        }
        Ok(elements)
    }

    /// The whole value that these elements make.
    pub fn join(ty: &CqlType, elements: &[Self]) -> Result<Vec<u8>, ValueError> {
        let all = elements.iter();
        let parts: Vec<Option<&Bytes>> = match ty {
            CqlType::Map(..) => all
                .flat_map(|entry| [Some(&entry.key), Some(&entry.value)])
                .collect(),
            CqlType::Set(_) => all.map(|member| Some(&member.key)).collect(),
            CqlType::Udt(udt) => (0..udt.fields.len())
                .map(|position| Self::field(elements, position).map(|field| &field.value))
                .collect(),
            _ => all.map(|item| Some(&item.value)).collect(),
        };
        nested::join(ty, &parts)
    }

    /// The element that holds a UDT's field.
    pub fn field(elements: &[Self], position: usize) -> Option<&Self> {
        let key = field_key(position);
        elements.iter().find(|element| *element.key == key)
    }
}

fn field_key(position: usize) -> [u8; 2] {
    (position as u16).to_be_bytes()
}

/// One stored cell, whether it is a column's whole value or one of its elements.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Piece<'a> {
    /// Only an element can have a key.
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub stamp: Stamp,
}

impl<'a> Piece<'a> {
    #[inline]
    pub fn whole(value: &'a [u8], stamp: Stamp) -> Self {
        Self {
            key: &[],
            value,
            stamp,
        }
    }

    #[inline]
    fn of_element(element: &'a Element) -> Self {
        Self {
            key: &element.key,
            value: &element.value,
            stamp: element.stamp,
        }
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.key.len() + self.value.len()
    }
}

#[derive(Clone, PartialEq, Eq, Default)]
pub enum Cell {
    #[default]
    Null,
    Whole(Raw, Stamp),
    /// There is at least one element.
    Elements(Vec<Element>),
}

impl fmt::Debug for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cell({} bytes)", self.size())
    }
}

impl Cell {
    /// A value without times, such as a key's.
    #[inline]
    pub fn untimed(bytes: Raw) -> Self {
        Self::Whole(bytes, Stamp::default())
    }

    pub fn of_elements(elements: Vec<Element>) -> Self {
        if elements.is_empty() {
            Self::Null
        } else {
            Self::Elements(elements)
        }
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline]
    pub fn has_elements(&self) -> bool {
        matches!(self, Self::Elements(_))
    }

    /// The bytes of a key or of another single cell.
    #[inline]
    pub fn whole(&self) -> Option<&[u8]> {
        match self {
            Self::Whole(bytes, _) => Some(bytes),
            Self::Null | Self::Elements(_) => None,
        }
    }

    #[inline]
    pub fn elements(&self) -> &[Element] {
        match self {
            Self::Elements(elements) => elements,
            Self::Null | Self::Whole(..) => &[],
        }
    }

    #[inline]
    pub fn elements_mut(&mut self) -> &mut [Element] {
        match self {
            Self::Elements(elements) => elements,
            Self::Null | Self::Whole(..) => &mut [],
        }
    }

    /// The value as CQL returns it.
    pub fn bytes(&self, ty: &CqlType) -> Result<Option<Raw>, ValueError> {
        Ok(match self {
            Self::Null => None,
            Self::Whole(bytes, _) => Some(bytes.clone()),
            Self::Elements(elements) => Some(Element::join(ty, elements)?.into()),
        })
    }

    #[inline]
    pub fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        let whole = match self {
            Self::Whole(bytes, stamp) => Some(Piece::whole(bytes, *stamp)),
            Self::Null | Self::Elements(_) => None,
        };
        let elements = self.elements().iter().map(Piece::of_element);
        whole.into_iter().chain(elements)
    }

    #[inline]
    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        let whole = match self {
            Self::Whole(_, stamp) => Some(stamp),
            Self::Null | Self::Elements(_) => None,
        };
        let elements = self.elements().iter().map(|element| &element.stamp);
        whole.into_iter().chain(elements).copied()
    }

    /// The write times that are known.
    #[inline]
    pub fn write_times(&self) -> impl Iterator<Item = WriteTime> {
        self.stamps().filter_map(|stamp| stamp.written)
    }

    /// The bytes of all keys and values.
    #[inline]
    pub fn size(&self) -> usize {
        match self {
            Self::Null => 0,
            Self::Whole(bytes, _) => bytes.len(),
            Self::Elements(elements) => elements.iter().map(Element::size).sum(),
        }
    }

    /// The number of pieces.
    #[inline]
    pub fn count(&self) -> usize {
        match self {
            Self::Null => 0,
            Self::Whole(..) => 1,
            Self::Elements(elements) => elements.len(),
        }
    }

    /// The expiry of the longest-lived piece. A null has none.
    #[inline]
    pub fn expires(&self) -> Option<Expiry> {
        match self {
            Self::Null => None,
            Self::Whole(_, stamp) => Some(stamp.expires),
            Self::Elements(_) => self.stamps().map(|stamp| stamp.expires).max(),
        }
    }

    /// Compares two cells without regard to their times.
    pub fn has_same_value(&self, other: &Self) -> bool {
        if let (Self::Whole(ours, _), Self::Whole(theirs, _)) = (self, other) {
            return ours == theirs;
        }

        let ours = self.pieces().map(|piece| (piece.key, piece.value));
        let theirs = other.pieces().map(|piece| (piece.key, piece.value));
        ours.eq(theirs)
    }
}
