//! Walks the partitions of one file, and the rows and range bounds of each, without decoding any cell.

use std::{iter, mem, sync::Arc};

use bytes::Bytes;
use cassmask_model::{
    cql::{Column, key::MAX_KEY_BYTES},
    token,
};

use super::{compressor::Decompressor, data::Data, sstable::SsTable};
use crate::{
    error::{Problem, ReadError},
    format::{NO_DELETION, VALUES_PER_HEADER, row_flag},
    order::{self, next},
    parser::{Parser, Span},
};

/// Cassandra's default limit on one value.
const MAX_ROW_MIB: usize = 256;
/// What a partition has instead of a deletion, since `oa`.
const NOT_DELETED: u8 = 0x80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Item {
    StaticRow,
    Row,
    /// A bound of deleted ranges. It can close one range, open one, or do both.
    Bound {
        closes: bool,
        opens: bool,
    },
    EndOfPartition,
}

/// What comes before the body of an item.
struct Head {
    item: Item,
    flags: u8,
    /// What follows the clustering values in the item's sort key.
    key_end: u8,
    body: Span,
}

pub struct Cursor {
    pub sstable: Arc<SsTable>,
    data: Data,
    range: token::Range,

    pub token: i64,
    pub partition_key: Bytes,
    pub partition_deletion: i64,
    /// The write time of the deleted range that the file has open.
    pub range_deletion: i64,

    pub item: Item,
    pub flags: u8,
    /// These spans point into the buffer, until the cursor moves on.
    pub clustering: Vec<Option<Span>>,
    body: Span,
    /// Orders the item within its partition.
    pub sort_key: Vec<u8>,
    previous_sort_key: Vec<u8>,
}

impl Cursor {
    /// None if the file has nothing in the range.
    pub fn new(
        sstable: &Arc<SsTable>,
        range: token::Range,
        read_ahead: usize,
    ) -> Result<Option<Self>, ReadError> {
        let positions = sstable.positions_of(range)?;
        if positions.is_empty() {
            return Ok(None);
        }

        Ok(Some(Self {
            sstable: sstable.clone(),
            data: Data::new(&sstable.data, positions, read_ahead)?,
            range,
            token: i64::MIN,
            partition_key: Bytes::new(),
            partition_deletion: NO_DELETION,
            range_deletion: NO_DELETION,
            item: Item::EndOfPartition,
            flags: 0,
            clustering: Vec::new(),
            body: Span::default(),
            sort_key: Vec::new(),
            previous_sort_key: Vec::new(),
        }))
    }

    #[inline]
    pub fn buffer(&self) -> &Bytes {
        &self.data.buffer
    }

    /// A parser of the current item's body.
    #[inline]
    pub fn body(&self) -> Parser<'_> {
        Parser::starting_at(&self.data.buffer[..self.body.end], self.body.start)
    }

    #[inline]
    pub fn partition(&self) -> (i64, &[u8]) {
        (self.token, &self.partition_key)
    }

    pub fn bytes_read(&self) -> u64 {
        self.data.bytes_read()
    }

    pub fn damaged(&self, reason: &'static str) -> ReadError {
        self.sstable.data.file.damaged(reason)
    }

    /// Moves to the head of the next partition. Returns false at the end of the range.
    pub fn next_partition(&mut self, decompressor: &mut Decompressor) -> Result<bool, ReadError> {
        let (key, deletion) = loop {
            let mut parser = self.data.parser();
            if let Some(head) = parse_partition(&mut parser, self.sstable.has_short_deletions) {
                self.data.consumed = parser.position();
                break head;
            }

            if !self.data.refill(self.data.available() + 1, decompressor)? {
                if self.data.available() > 0 {
                    return Err(self.sstable.index_mismatch());
                }
                return Ok(false);
            }
        };

        let key = self.data.buffer.slice(key.range());
        let token = token::of(&key);
        if token <= self.range.after || token > self.range.last {
            return Err(self.sstable.index_mismatch());
        }
        if (token, &*key) <= self.partition() {
            return Err(self.damaged("its partitions are out of order"));
        }

        self.token = token;
        self.partition_key = key;
        self.partition_deletion = deletion;
        self.sort_key.clear();
        Ok(true)
    }

    /// Moves to the next item of the partition. `columns` are the table's clustering columns.
    pub fn next_item(
        &mut self,
        columns: &[Column],
        decompressor: &mut Decompressor,
    ) -> Result<(), ReadError> {
        let head = self.read_head(decompressor)?;
        self.data.consumed = head.body.end;
        self.item = head.item;
        self.flags = head.flags;
        self.body = head.body;

        if head.item == Item::EndOfPartition {
            if self.range_deletion != NO_DELETION {
                return Err(self.damaged("a deleted range has no end"));
            }
            return Ok(());
        }
        self.make_sort_key(columns, head.key_end)
    }

    /// Takes note of the range that the current item, a bound, closes or opens.
    pub fn pass_bound(&mut self, closes: bool, opens: bool) -> Result<(), ReadError> {
        match self.parse_bound(closes, opens) {
            Some(deletion) => self.range_deletion = deletion,
            None => return Err(self.damaged("the bound of a deleted range cannot be read")),
        }
        Ok(())
    }

    fn parse_bound(&self, closes: bool, opens: bool) -> Option<i64> {
        let bases = self.sstable.header.bases;
        let mut parser = self.body();
        let _previous_size = parser.vint()?;

        if closes {
            bases.deletion(&mut parser)?;
        }
        let opened = if opens {
            bases.deletion(&mut parser)?
        } else {
            NO_DELETION
        };
        parser.is_done().then_some(opened)
    }

    /// Reads on until the whole item is in the buffer.
    #[inline]
    fn read_head(&mut self, decompressor: &mut Decompressor) -> Result<Head, ReadError> {
        loop {
            let widths = &self.sstable.header.clustering_widths;
            let head = parse_head(&mut self.data.parser(), widths, &mut self.clustering);

            let longest_head = (widths.len() + 1) * (MAX_KEY_BYTES + 16);
            let wanted = match head {
                Some(head) if head.body.end <= self.data.buffer.len() => return Ok(head),
                Some(head) => head.body.end - self.data.consumed,
                None if self.data.available() < longest_head => self.data.available() + 1,
                None => return Err(self.damaged("a row cannot be read")),
            };

            if wanted > MAX_ROW_MIB << 20 {
                let problem = Problem::RowTooLarge {
                    limit_mib: MAX_ROW_MIB,
                };
                return Err(self.sstable.data.file.error(problem));
            }
            if !self.data.refill(wanted, decompressor)? {
                return Err(self.sstable.index_mismatch());
            }
        }
    }

    fn make_sort_key(&mut self, columns: &[Column], key_end: u8) -> Result<(), ReadError> {
        mem::swap(&mut self.sort_key, &mut self.previous_sort_key);
        self.sort_key.clear();

        for (column, span) in iter::zip(columns, &self.clustering) {
            let value = span.map(|span| &self.data.buffer[span.range()]);
            if order::put_clustering_value(column, value, &mut self.sort_key).is_none() {
                return Err(self.damaged("a clustering value is not of its type"));
            }
        }
        self.sort_key.push(key_end);

        // One range can end just where the next begins.
        let order = self.previous_sort_key.cmp(&self.sort_key);
        if order.is_gt() || (order.is_eq() && !matches!(self.item, Item::Bound { .. })) {
            return Err(self.damaged("the rows of a partition are out of order"));
        }
        Ok(())
    }
}

/// The key, and the write time of the partition's deletion.
#[inline]
fn parse_partition(parser: &mut Parser<'_>, has_short_deletions: bool) -> Option<(Span, i64)> {
    let length = parser.u16()?;
    let key = parser.span(length.into())?;

    if !has_short_deletions {
        let _deleted_at = parser.u32()?;
        return Some((key, parser.i64()?));
    }
    if parser.peek()? == NOT_DELETED {
        parser.u8()?;
        return Some((key, NO_DELETION));
    }

    let write_time = parser.i64()?;
    let _deleted_at = parser.u32()?;
    Some((key, write_time))
}

/// The body may reach past the end of the buffer.
#[inline]
fn parse_head(
    parser: &mut Parser<'_>,
    widths: &[Option<usize>],
    clustering: &mut Vec<Option<Span>>,
) -> Option<Head> {
    let flags = parser.u8()?;
    let (item, value_count, key_end) = if flags == row_flag::END_OF_PARTITION {
        (Item::EndOfPartition, 0, next::PARTITION_END)
    } else if flags == row_flag::RANGE_BOUND {
        let (item, key_end) = bound_of_kind(parser.u8()?)?;
        (item, usize::from(parser.u16()?), key_end)
    } else if flags & (row_flag::END_OF_PARTITION | row_flag::RANGE_BOUND) != 0 {
        return None;
    } else if flags & row_flag::EXTENDED != 0 && parser.u8()? & row_flag::STATIC != 0 {
        (Item::StaticRow, 0, next::PARTITION_START)
    } else {
        (Item::Row, widths.len(), next::ROW)
    };

    clustering.clear();
    for widths in widths.get(..value_count)?.chunks(VALUES_PER_HEADER) {
        let mut header = parser.vint()?;
        for width in widths {
            clustering.push(match header & 0b11 {
                0b00 => Some(parser.value(*width)?),
                0b01 => Some(Span::default()),
                _ => None,
            });
            header >>= 2;
        }
    }

    let size = if item == Item::EndOfPartition {
        0
    } else {
        parser.length()?
    };
    let start = parser.position();
    let end = start.checked_add(size)?;
    Some(Head {
        item,
        flags,
        key_end,
        body: Span { start, end },
    })
}

fn bound_of_kind(kind: u8) -> Option<(Item, u8)> {
    let (closes, opens, side) = match kind {
        0 => (true, false, next::BOUND_BEFORE),
        1 => (false, true, next::BOUND_BEFORE),
        2 => (true, true, next::BOUND_BEFORE),
        5 => (true, true, next::BOUND_AFTER),
        6 => (true, false, next::BOUND_AFTER),
        7 => (false, true, next::BOUND_AFTER),
        _ => return None,
    };
    Some((Item::Bound { closes, opens }, side))
}
