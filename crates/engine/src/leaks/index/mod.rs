//! Keeps any number of gathered originals in bounded memory, and looks them up.
//!
//! The records lie in a scratch file, in the order of their hashes. A filter answers most lookups,
//! and a directory tells the others which stretch of the file to read.

mod filter;
mod order;
mod runs;
pub mod shared;
mod store;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    io::{self, BufWriter, Write},
    iter, mem,
    ops::Range,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use cassmask_rules::leaks::{Census, KeyedHash, Kind, Original, Originals, Outline};
use filter::Filter;
use runs::{Records, Runs};
use store::Store;

/// The memory of the records that are sorted at once. More would not fit the processor's cache.
const RUN_BYTES: usize = 640 << 10;
/// Merging very many runs is slower still, so after this many of one size they grow, up to a limit.
const RUNS_OF_ONE_SIZE: usize = 512;
const LARGEST_RUN_BYTES: usize = 10 << 20;
/// A lookup reads about this many records, until the directory has reached its size.
const RECORDS_PER_SLOT: u64 = 16;
const MAX_SLOTS: u64 = 1 << 20;

/// The originals of all of a job's tables.
pub trait JobOriginals: Originals {
    /// The distinct originals, by origin and kind.
    fn counts(&self) -> BTreeMap<(u32, Kind), u64>;

    /// Fails if any lookup has failed. Such a lookup found nothing, which proves nothing.
    fn check(&self) -> io::Result<()>;
}

pub struct IndexBuilder {
    scratch: PathBuf,
    unsorted: Vec<Original>,
    unsorted_bytes: usize,
    run_bytes: usize,
    runs: Runs,
}

impl IndexBuilder {
    /// Scratch files are made in the folder `scratch`. They have no name, so none is left behind.
    pub fn new(scratch: &Path) -> Self {
        Self {
            scratch: scratch.into(),
            unsorted: Vec::new(),
            unsorted_bytes: 0,
            run_bytes: RUN_BYTES,
            runs: Runs::new(scratch),
        }
    }

    /// Leaves `originals` empty.
    pub fn add(&mut self, originals: &mut Vec<Original>) -> io::Result<()> {
        for original in originals.drain(..) {
            self.unsorted_bytes += original.size();
            self.unsorted.push(original);
            if self.unsorted_bytes >= self.run_bytes {
                self.write_run()?;
            }
        }
        Ok(())
    }

    fn write_run(&mut self) -> io::Result<()> {
        self.runs.add(&self.unsorted)?;

        self.unsorted.clear();
        self.unsorted_bytes = 0;
        if self.runs.count().is_multiple_of(RUNS_OF_ONE_SIZE) {
            self.run_bytes = LARGEST_RUN_BYTES.min(4 * self.run_bytes);
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Index> {
        self.write_run()?;
        drop(mem::take(&mut self.unsorted));

        let mut index = Index::for_records(self.runs.record_count(), &self.scratch);
        self.runs.merge(|record| index.append(record))?;
        index.close();
        Ok(index)
    }

    /// Writes the records in order, for `shared::write` to merge with those of other shards.
    pub fn write_sorted(mut self, out: &mut dyn Write) -> io::Result<()> {
        self.write_run()?;

        let mut out = BufWriter::new(out);
        let mut bytes = Vec::new();
        self.runs.merge(|record| {
            bytes.clear();
            record.write(&mut bytes);
            out.write_all(&bytes)
        })?;
        out.flush()
    }
}

pub struct Index {
    outline: Outline,
    census: Census,
    filter: Filter,
    /// The hashes are divided into this many equal ranges.
    slots: usize,
    /// Where the records of each slot start in `store`, and where the last one's end.
    starts: Vec<u64>,
    store: Store,
    failure: LookupFailure,
}

impl Index {
    fn for_records(most_records: u64, scratch: &Path) -> Self {
        let slots = (most_records / RECORDS_PER_SLOT).clamp(1, MAX_SLOTS) as usize;
        Self {
            outline: Outline::default(),
            census: Census::default(),
            filter: Filter::for_hashes(most_records),
            slots,
            starts: Vec::with_capacity(slots + 1),
            store: Store::new(scratch),
            failure: LookupFailure::default(),
        }
    }

    /// Takes the records in order.
    fn append(&mut self, record: &Original) -> io::Result<()> {
        self.outline.add(record);
        self.census.add(record);
        self.filter.insert(record.hash());

        let slot = filter::slot_of(record.hash(), self.slots);
        self.starts.resize(slot + 1, self.store.len());
        self.store.append(record)
    }

    /// Follows the last record.
    fn close(&mut self) {
        self.starts.resize(self.slots + 1, self.store.len());
    }
}

impl Originals for Index {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn get(&self, hash: KeyedHash) -> Option<Original> {
        if !self.filter.may_contain(hash) {
            return None;
        }

        let slot = filter::slot_of(hash, self.slots);
        let records = self.starts[slot]..self.starts[slot + 1];
        self.failure
            .note(choose(&self.store, records, hash, &self.census))
    }
}

impl JobOriginals for Index {
    fn counts(&self) -> BTreeMap<(u32, Kind), u64> {
        self.census.counts()
    }

    fn check(&self) -> io::Result<()> {
        self.failure.check()
    }
}

/// The record that answers a lookup, out of those in one slot.
fn choose(
    records: &dyn Records,
    slot: Range<u64>,
    hash: KeyedHash,
    census: &Census,
) -> io::Result<Option<Original>> {
    let mut bytes = Vec::new();
    records.read(slot, &mut bytes)?;

    let mut rest = bytes.as_slice();
    let records = iter::from_fn(|| Original::read(&mut rest));
    let equal: Vec<Original> = records.filter(|record| record.hash() == hash).collect();
    if !rest.is_empty() {
        return Err(store::damaged());
    }
    Ok(census.choose(equal.into_iter()))
}

/// The first error that a lookup met.
#[derive(Default)]
struct LookupFailure(OnceLock<io::Error>);

impl LookupFailure {
    fn note(&self, lookup: io::Result<Option<Original>>) -> Option<Original> {
        lookup.unwrap_or_else(|error| {
            self.0.get_or_init(|| error);
            None
        })
    }

    fn check(&self) -> io::Result<()> {
        match self.0.get() {
            Some(error) => Err(io::Error::new(error.kind(), error.to_string())),
            None => Ok(()),
        }
    }
}
