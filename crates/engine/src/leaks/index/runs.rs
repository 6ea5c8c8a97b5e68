//! Sorted runs of records, and their merge into one order.

use std::{
    io,
    ops::Range,
    panic,
    path::Path,
    sync::mpsc::{SyncSender, sync_channel},
    thread,
};

use cassmask_rules::leaks::Original;

use super::{
    filter::slot_of,
    order,
    store::{self, Store},
};

/// The memory that the readers of all runs share.
const READ_AHEAD_BYTES: u64 = 8 << 20;
const READ_BYTES: Range<u64> = 512..1 << 20;
/// The runs are merged a range of hashes at a time, which has about this many bytes of records.
const PART_BYTES: u64 = 256 << 10;
const PARTS_AHEAD: usize = 2;

/// Where records lie, one after another.
pub trait Records: Sync {
    /// Appends the bytes in `range` to `out`.
    fn read(&self, range: Range<u64>, out: &mut Vec<u8>) -> io::Result<()>;
}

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

    pub fn count(&self) -> usize {
        self.runs.len()
    }

    pub fn record_count(&self) -> u64 {
        self.record_count
    }

    pub fn add(&mut self, records: &[Original]) -> io::Result<()> {
        let sorted = order::distinct(records, 1);
        let start = self.store.len();
        for record in &sorted {
            self.store.append(record)?;
        }

        self.runs.push(start..self.store.len());
        self.record_count += sorted.len() as u64;
        Ok(())
    }

    pub fn merge(self, visit: impl FnMut(&Original) -> io::Result<()>) -> io::Result<()> {
        let store: &dyn Records = &self.store;
        merge(
            self.runs.into_iter().map(|run| (store, run)).collect(),
            visit,
        )
    }
}

/// Visits the records of all runs in order, without those that repeat the one before.
/// All other work waits for this, so a second thread reads the runs meanwhile.
pub fn merge(
    runs: Vec<(&dyn Records, Range<u64>)>,
    mut visit: impl FnMut(&Original) -> io::Result<()>,
) -> io::Result<()> {
    let all_bytes: u64 = runs.iter().map(|(_, run)| run.end - run.start).sum();
    let parts = all_bytes.div_ceil(PART_BYTES) as usize;

    thread::scope(|scope| {
        let (sender, receiver) = sync_channel(PARTS_AHEAD);
        let read = move || read_parts(runs, parts, &sender);
        let reading = thread::Builder::new().spawn_scoped(scope, read)?;

        for records in receiver {
            for record in order::distinct(&records, parts) {
                visit(record)?;
            }
        }
        reading
            .join()
            .unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}

/// Sends the records of each of `parts` equal ranges of hashes, in turn.
fn read_parts(
    runs: Vec<(&dyn Records, Range<u64>)>,
    parts: usize,
    sender: &SyncSender<Vec<Original>>,
) -> io::Result<()> {
    let share = READ_AHEAD_BYTES / runs.len().max(1) as u64;
    let read_bytes = share.clamp(READ_BYTES.start, READ_BYTES.end);

    let mut readers = Vec::new();
    for (store, unread) in runs {
        let mut reader = Reader {
            store,
            unread,
            read_bytes,
            buffer: Vec::new(),
            used: 0,
        };
        readers.push((reader.next()?, reader));
    }

    let mut last_count = 0;
    for part in 0..parts {
        let is_in_part = |record: &mut Original| slot_of(record.hash(), parts) == part;
        let mut records = Vec::with_capacity(last_count + last_count / 8);
        for (head, reader) in &mut readers {
            while let Some(record) = head.take_if(is_in_part) {
                records.push(record);
                *head = reader.next()?;
            }
        }

        last_count = records.len();
        sender
            .send(records)
            .map_err(|_| io::ErrorKind::BrokenPipe)?;
    }

    // Only a run that is out of order has records left.
    if readers.iter().any(|(head, _)| head.is_some()) {
        return Err(store::damaged());
    }
    Ok(())
}

struct Reader<'a> {
    store: &'a dyn Records,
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
