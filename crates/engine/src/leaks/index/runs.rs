//! Sorted runs of records, and their merge into one order.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    io, mem,
    ops::Range,
    path::Path,
};

use cassmask_rules::leaks::Original;

use super::store::{self, Store};

/// The memory that the readers of all runs share.
const READ_AHEAD_BYTES: u64 = 8 << 20;
const READ_BYTES: Range<u64> = 512..64 << 10;

pub struct Runs {
    store: Store,
    runs: Vec<Range<u64>>,
    record_count: u64,
}

impl Runs {
    pub fn new(folder: &Path) -> Self {
        Self {
            store: Store::new(folder),
            runs: Vec::new(),
            record_count: 0,
        }
    }

    pub fn record_count(&self) -> u64 {
        self.record_count
    }

    pub fn add(&mut self, sorted: &[Original]) -> io::Result<()> {
        let start = self.store.len();
        for record in sorted {
            self.store.append(record)?;
        }

        self.runs.push(start..self.store.len());
        self.record_count += sorted.len() as u64;
        Ok(())
    }

    /// Visits the records of all runs in order.
    pub fn merge(self, mut visit: impl FnMut(Original) -> io::Result<()>) -> io::Result<()> {
        let share = READ_AHEAD_BYTES / self.runs.len().max(1) as u64;
        let read_bytes = share.clamp(READ_BYTES.start, READ_BYTES.end);

        let mut readers = Vec::new();
        let mut heads = BinaryHeap::new();
        for unread in self.runs {
            let mut reader = Reader {
                store: &self.store,
                unread,
                read_bytes,
                buffer: Vec::new(),
                used: 0,
            };
            if let Some(record) = reader.next()? {
                heads.push(Reverse((record, readers.len())));
                readers.push(reader);
            }
        }

        while let Some(mut head) = heads.peek_mut() {
            let Reverse((record, reader)) = &mut *head;
            let smallest = match readers[*reader].next()? {
                Some(next) => mem::replace(record, next),
                None => {
                    let Reverse((last, _)) = PeekMut::pop(head);
                    last
                }
            };
            visit(smallest)?;
        }
        Ok(())
    }
}

struct Reader<'a> {
    store: &'a Store,
    unread: Range<u64>,
    read_bytes: u64,
    buffer: Vec<u8>,
    /// How much of `buffer` has been given out.
    used: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> io::Result<Option<Original>> {
        loop {
            let mut rest = &self.buffer[self.used..];
            if let Some(record) = Original::read(&mut rest) {
                self.used = self.buffer.len() - rest.len();
                return Ok(Some(record));
            }

            match (self.unread.is_empty(), rest.is_empty()) {
                (true, true) => return Ok(None),
                (true, false) => return Err(store::damaged()),
                (false, _) => self.read_ahead()?,
            }
        }
    }

    fn read_ahead(&mut self) -> io::Result<()> {
        self.buffer.drain(..self.used);
        self.used = 0;

        let end = self.unread.end.min(self.unread.start + self.read_bytes);
        self.buffer
            .reserve_exact((end - self.unread.start) as usize);
        self.store.read(self.unread.start..end, &mut self.buffer)?;
        self.unread.start = end;
        Ok(())
    }
}
