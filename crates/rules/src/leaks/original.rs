//! The record of one hash of an original, and its form in bytes.

use std::cmp::Ordering;

use cassmask_model::vint;

use super::{
    key::{Class, KeyedHash},
    kind::Kind,
};

/// The origin of a value that the ruleset passes on purpose. Such a value is no hit, unless a rule replaces it elsewhere.
pub(crate) const PASSED: u32 = u32::MAX;

/// Which spelling of an original was hashed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Whole,
    /// The whole of an original that could as well be a common word. It is a hit only where its
    /// surroundings say that it names someone.
    Ambiguous,
    /// Another spelling, such as a name without its middle names.
    Variant,
    /// A name with its last word first.
    Reversed,
    /// A phone number without its country code.
    National,
    Md5,
    Sha256,
}

impl Form {
    const ALL: [Self; 7] = [
        Self::Whole,
        Self::Ambiguous,
        Self::Variant,
        Self::Reversed,
        Self::National,
        Self::Md5,
        Self::Sha256,
    ];
}

/// Why a value is taken for an original. `Census` decides the doubtful ones, a column at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    Certain,
    /// The value has a well-known first or last name, in a column whose name says nothing.
    KnownName,
    /// The value only has the shape of a name, in such a column.
    NameShape,
}

impl Basis {
    const ALL: [Self; 3] = [Self::Certain, Self::KnownName, Self::NameShape];
}

/// One keyed hash of an original. It does not hold the value. Records sort by their hash.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Original {
    pub(super) hash: KeyedHash,
    pub(super) origin: u32,
    pub(super) kind: Kind,
    pub(super) form: Form,
    pub(super) basis: Basis,
    pub(super) class: Class,
    /// `length` and `opening` are what `Outline` keeps of the hashed text.
    pub(super) length: u8,
    pub(super) opening: u32,
    pub(super) stand_in: Option<Box<str>>,
}

impl Original {
    #[inline]
    pub fn hash(&self) -> KeyedHash {
        self.hash
    }

    /// The memory that the record takes.
    #[inline]
    pub fn size(&self) -> usize {
        const ALLOCATOR_OVERHEAD: usize = 16;
        let stand_in = self.stand_in.as_ref();
        size_of::<Self>() + stand_in.map_or(0, |text| text.len() + ALLOCATOR_OVERHEAD)
    }

    /// Whether the two differ in their stand-ins at most. Of such records, the first in order is
    /// the one to keep.
    #[inline]
    pub fn repeats(&self, other: &Self) -> bool {
        self.hash == other.hash && self.source() == other.source()
    }

    pub(crate) fn forget_stand_in(&mut self) {
        self.stand_in = None;
    }

    /// Whether the record is the one by which its original is counted.
    pub(super) fn is_counted(&self) -> bool {
        matches!(self.form, Form::Whole | Form::Ambiguous)
    }

    fn source(&self) -> (u32, Form, Kind, Basis) {
        (self.origin, self.form, self.kind, self.basis)
    }

    /// Orders records of one hash. One with a stand-in comes before its repeat without.
    fn details(&self) -> impl Ord {
        let stand_in = (self.stand_in.is_none(), self.stand_in.as_deref());
        let outline = (self.class, self.length, self.opening);
        (self.source(), stand_in, outline)
    }

    /// Appends about 18 bytes, and the stand-in. Whoever stores them gives the format a version.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        let mut head = [0; 15];
        head[..8].copy_from_slice(&self.hash.high.to_be_bytes());
        head[8..12].copy_from_slice(&self.hash.low.to_be_bytes());
        head[12] = (self.kind as u8) << 4 | self.form as u8;
        head[13] = (self.class as u8) << 4 | self.basis as u8;
        head[14] = self.length;
        out.extend_from_slice(&head);

        vint::put(out, self.origin.into());
        vint::put(out, self.opening.into());
        vint::put_bytes(out, self.stand_in.as_deref().unwrap_or("").as_bytes());
    }

    /// Takes one record off the front. None if the bytes are cut short, or are not a record.
    #[inline]
    pub fn read(bytes: &mut &[u8]) -> Option<Self> {
        let (high, rest) = bytes.split_first_chunk()?;
        let (low, rest) = rest.split_first_chunk()?;
        let (&[kind_and_form, class_and_basis, length], mut rest) = rest.split_first_chunk()?;
        let origin = vint::take(&mut rest)?;
        let opening = vint::take(&mut rest)?;
        let stand_in = match vint::take_bytes(&mut rest)? {
            [] => None,
            text => Some(str::from_utf8(text).ok()?.into()),
        };

        let original = Self {
            hash: KeyedHash {
                high: u64::from_be_bytes(*high),
                low: u32::from_be_bytes(*low),
            },
            origin: origin.try_into().ok()?,
            kind: *Kind::ALL.get(usize::from(kind_and_form >> 4))?,
            form: *Form::ALL.get(usize::from(kind_and_form & 0xf))?,
            class: *Class::ALL.get(usize::from(class_and_basis >> 4))?,
            basis: *Basis::ALL.get(usize::from(class_and_basis & 0xf))?,
            length,
            opening: opening.try_into().ok()?,
            stand_in,
        };
        *bytes = rest;
        Some(original)
    }
}

impl Ord for Original {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let by_hash = self.hash.cmp(&other.hash);
        by_hash.then_with(|| self.details().cmp(&other.details()))
    }
}

impl PartialOrd for Original {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
