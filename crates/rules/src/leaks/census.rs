//! Counts the distinct originals of each column, and decides which columns hold people's names.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    kind::Kind,
    original::{Basis, Form, Original},
};

/// A column whose name says nothing holds people's names if one in this many of its distinct
/// name-shaped values has a well-known first or last name. Towns and titles stay far below that.
const KNOWN_NAMES_ONE_IN: u64 = 4;

#[derive(Default, Serialize, Deserialize)]
struct Column {
    certain: [u64; Kind::ALL.len()],
    known_names: u64,
    name_shapes: u64,
}

impl Column {
    fn holds_names(&self) -> bool {
        self.known_names * KNOWN_NAMES_ONE_IN >= self.known_names + self.name_shapes
    }

    fn count(&self, kind: Kind) -> u64 {
        let certain = self.certain[kind as usize];
        if kind == Kind::Name && self.holds_names() {
            certain + self.known_names + self.name_shapes
        } else {
            certain
        }
    }
}

/// It counts values and never rows, since one person's name may fill a denormalised table.
#[derive(Default, Serialize, Deserialize)]
pub struct Census {
    columns: BTreeMap<u32, Column>,
}

impl Census {
    /// Takes each record once, without those that repeat it.
    pub fn add(&mut self, original: &Original) {
        if !original.is_counted() {
            return;
        }

        let column = self.columns.entry(original.origin).or_default();
        match original.basis {
            Basis::Certain => column.certain[original.kind as usize] += 1,
            Basis::KnownName => column.known_names += 1,
            Basis::NameShape => column.name_shapes += 1,
        }
    }

    /// The distinct originals, by origin and kind.
    pub fn counts(&self) -> BTreeMap<(u32, Kind), u64> {
        let mut counts = BTreeMap::new();
        for (origin, column) in &self.columns {
            counts.extend(Kind::ALL.map(|kind| ((*origin, kind), column.count(kind))));
        }
        counts.retain(|_, count| *count > 0);
        counts
    }

    /// The record that answers a lookup, out of the sorted records of one hash.
    pub fn choose(&self, records: impl Iterator<Item = Original>) -> Option<Original> {
        records
            .filter(|record| self.is_original(record))
            .min_by_key(|record| {
                let is_weak = record.form != Form::Whole;
                (is_weak, record.stand_in.is_none(), record.form)
            })
    }

    fn is_original(&self, record: &Original) -> bool {
        let column = || self.columns.get(&record.origin);
        record.basis == Basis::Certain || column().is_some_and(Column::holds_names)
    }
}
