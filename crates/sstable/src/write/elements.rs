//! Puts the elements of a collection or UDT into the order in which a file must hold them.

use std::ops::Range;

use cassmask_model::{
    cql::{Column, CqlType},
    row::Element,
};

use crate::{error::WriteError, order};

/// The time in the first path that is made up for a list: 2 January 2010, in a UUID's units. Cassandra prepends
/// elements with times before that year, and appends them with the present time.
const FIRST_LIST_TIME: u64 = (12_219_292_800 + 1_262_390_400) * 10_000_000;

#[derive(Default)]
pub struct ElementSorter {
    keys: Vec<u8>,
    /// Where each element's sort key lies in `keys`, and the element's index.
    entries: Vec<(Range<usize>, usize)>,
}

impl ElementSorter {
    /// Hands each element to `take` with its path, in the order of the paths.
    pub fn visit(
        &mut self,
        column: &Column,
        elements: &[Element],
        mut take: impl FnMut(&[u8], &Element),
    ) -> Result<(), WriteError> {
        let has_keys = self.make_keys(&column.ty, elements).is_some();

        // A list keeps the order that it has. If its paths do not give that order, it gets new ones.
        if matches!(column.ty, CqlType::List(_)) {
            let keeps_paths = has_keys && self.is_ascending();
            for (index, element) in elements.iter().enumerate() {
                match element.list_path {
                    Some(path) if keeps_paths => take(path.as_bytes(), element),
                    _ => take(&list_path(index), element),
                }
            }
            return Ok(());
        }

        if !has_keys {
            return Err(WriteError::value(
                column,
                "an element's key is not of its type",
            ));
        }
        if !self.is_ascending() {
            self.entries.sort_by_key(|(key, _)| &self.keys[key.clone()]);
            if !self.is_ascending() {
                return Err(WriteError::value(
                    column,
                    "two of its elements have the same key",
                ));
            }
        }

        for (_, index) in &self.entries {
            take(&elements[*index].key, &elements[*index]);
        }
        Ok(())
    }

    /// None if an element lacks its path, or has one that is not of its type.
    fn make_keys(&mut self, ty: &CqlType, elements: &[Element]) -> Option<()> {
        self.keys.clear();
        self.entries.clear();

        for (index, element) in elements.iter().enumerate() {
            let path: &[u8] = match ty {
                CqlType::List(_) => element.list_path.as_ref()?.as_bytes(),
                _ => &element.key,
            };
            let start = self.keys.len();
            order::put_path(ty, path, &mut self.keys)?;
            self.entries.push((start..self.keys.len(), index));
        }
        Some(())
    }

    fn is_ascending(&self) -> bool {
        let keys = self.entries.iter().map(|(key, _)| &self.keys[key.clone()]);
        keys.is_sorted_by(|left, right| left < right)
    }
}

/// A timeuuid that sorts by `index`.
fn list_path(index: usize) -> [u8; 16] {
    let time = FIRST_LIST_TIME + index as u64;
    let id = uuid::Builder::from_gregorian_timestamp(time, 0, &[0; 6]);
    id.into_uuid().into_bytes()
}
