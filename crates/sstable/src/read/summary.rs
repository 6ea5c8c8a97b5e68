//! Finds a token's place in Data.db through Summary.db and Index.db.

use std::ops::RangeInclusive;

use cassmask_model::{cql::key::MAX_KEY_BYTES, token};

use super::files::{Buffered, Components, InputFile};
use crate::{error::ReadError, format::component, parser::Parser};

const HEADER_BYTES: u64 = 24;
/// Of a longer summary only every nth entry is kept, so that a file of any size takes little memory.
const MAX_ENTRIES: u64 = 2048;
const SUMMARY_BLOCK_BYTES: usize = 1 << 20;
const INDEX_BLOCK_BYTES: usize = 64 << 10;
/// The most that two vints take.
const TWO_VINTS: usize = 18;

pub struct Summary {
    index: InputFile,
    /// Some partitions' tokens, each with the offset of its entry in Index.db.
    entries: Vec<(i64, u64)>,
    pub tokens: RangeInclusive<i64>,
}

impl Summary {
    pub fn open(components: &Components) -> Result<Self, ReadError> {
        let index = components.require(component::INDEX)?;
        let file = components.require(component::SUMMARY)?;
        let mut summary = Buffered::new(file, SUMMARY_BLOCK_BYTES);

        let count = u64::from(u32::from_be_bytes(summary.array(4)?));
        let size = u64::from_be_bytes(summary.array(8)?);
        if size > file.size() || 4 * count > size {
            return Err(file.damaged("it is shorter than its header says"));
        }

        let mut entries = Vec::new();
        for (start, end) in entry_bounds(&mut summary, count, size)? {
            let length = end.wrapping_sub(start).min(MAX_KEY_BYTES as u64 + 8);
            let entry = summary.exactly(HEADER_BYTES + start, length as usize)?;
            let Some((key, offset)) = entry.split_last_chunk() else {
                return Err(file.damaged("an entry is too short"));
            };
            entries.push((token::of(key), u64::from_le_bytes(*offset)));
        }
        if !entries.is_sorted() {
            return Err(file.damaged("its entries are out of order"));
        }

        let mut offset = HEADER_BYTES + size;
        let first = bounding_token(&mut summary, &mut offset)?;
        let last = bounding_token(&mut summary, &mut offset)?;
        let summary = Self {
            index: index.clone(),
            entries,
            tokens: first..=last,
        };

        summary.check_last_entry()?;
        Ok(summary)
    }

    /// The position of the first partition with a greater token. There must be one.
    pub fn position_after(&self, token: i64) -> Result<u64, ReadError> {
        let earlier = self.entries.partition_point(|entry| entry.0 <= token);
        let mut offset = self.entries[..earlier].last().map_or(0, |entry| entry.1);

        let mut index = Buffered::new(&self.index, INDEX_BLOCK_BYTES);
        loop {
            let (found, position) = next_entry(&mut index, &mut offset)?;
            if found > token {
                return Ok(position);
            }
        }
    }

    /// Notices an Index.db that was cut short, even if no split would look at its end.
    fn check_last_entry(&self) -> Result<(), ReadError> {
        let mut offset = self.entries.last().map_or(0, |entry| entry.1);
        let mut index = Buffered::new(&self.index, INDEX_BLOCK_BYTES);

        let mut last_token = None;
        while offset < self.index.size() {
            last_token = Some(next_entry(&mut index, &mut offset)?.0);
        }
        if offset != self.index.size() || last_token != Some(*self.tokens.end()) {
            return Err(self
                .index
                .damaged("it does not end with the last key of Summary.db"));
        }
        Ok(())
    }
}

/// A partition's token and its position in Data.db. Moves `offset` to the next entry of Index.db.
fn next_entry(index: &mut Buffered, offset: &mut u64) -> Result<(i64, u64), ReadError> {
    let key = index.key(*offset)?;
    let token = token::of(key);
    *offset += 2 + key.len() as u64;

    let mut parser = Parser::new(index.at_least(*offset, TWO_VINTS)?);
    let Some((position, row_index_bytes)) = parser.vint().zip(parser.vint()) else {
        return Err(index.file.damaged("its last entry is not whole"));
    };
    *offset = (*offset + parser.position() as u64).saturating_add(row_index_bytes);
    Ok((token, position))
}

/// Where each entry that is to be kept starts and ends, counted from the end of the header.
fn entry_bounds(
    summary: &mut Buffered,
    count: u64,
    size: u64,
) -> Result<Vec<(u64, u64)>, ReadError> {
    let mut start_of = |entry: u64| -> Result<u64, ReadError> {
        if entry == count {
            return Ok(size);
        }
        Ok(u32::from_le_bytes(summary.array(HEADER_BYTES + 4 * entry)?).into())
    };

    let step = count.div_ceil(MAX_ENTRIES).max(1);
    let kept = (0..count).step_by(step as usize);
    kept.map(|entry| Ok((start_of(entry)?, start_of(entry + 1)?)))
        .collect()
}

/// The token of the first or the last key. Moves `offset` past that key.
fn bounding_token(summary: &mut Buffered, offset: &mut u64) -> Result<i64, ReadError> {
    let length = u32::from_be_bytes(summary.array(*offset)?) as usize;
    if length > MAX_KEY_BYTES {
        return Err(summary.file.damaged("a key is too long"));
    }

    let token = token::of(summary.exactly(*offset + 4, length)?);
    *offset += 4 + length as u64;
    Ok(token)
}
