//! Sorts any number of hashes in bounded memory, through a file that has no name.
//!
//! The crates for external sorting do not fit. `extsort` and `ext-sort` give an iterator that can be read only once,
//! while a tally is compared again at each rescan. Both also work in named folders, which a killed daemon leaves behind.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    fs::File,
    io::{self, Write},
    mem,
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    vec,
};

use cassmask_model::hash::{self, RowHash};

use crate::{evidence::difference::Difference, failure::Failure};

/// How many hashes are gathered before they are sorted and written out as one run.
const RUN_LENGTH: usize = 1 << 18;
/// How many hashes a finished sort may keep in memory. It is few enough to keep them for many tables.
const KEPT_IN_MEMORY: usize = RUN_LENGTH / 32;
const READ_AHEAD_BYTES: u64 = 16 << 10;

pub fn scratch_failure(error: io::Error) -> Failure {
    Failure::transient(
        format!("cannot use a scratch file in state_dir: {error}"),
        "free some space there: 16 bytes for each masked key and each row with a TTL",
    )
}

/// Sorted runs, one after another in one file.
struct RunFile {
    file: File,
    runs: Vec<Range<u64>>,
}

pub struct HashSorter {
    folder: PathBuf,
    unsorted: Vec<RowHash>,
    on_disk: Option<RunFile>,
}

impl HashSorter {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            unsorted: Vec::new(),
            on_disk: None,
        }
    }

    /// Leaves `hashes` empty.
    pub fn add(&mut self, hashes: &mut Vec<RowHash>) -> io::Result<()> {
        self.unsorted.append(hashes);
        if self.unsorted.len() >= RUN_LENGTH {
            self.write_run()?;
        }
        Ok(())
    }

    /// Takes out all that was added.
    pub fn finish(&mut self) -> io::Result<SortedHashes> {
        if self.unsorted.len() > KEPT_IN_MEMORY {
            self.write_run()?;
        }

        Ok(SortedHashes {
            in_memory: self.take_sorted(),
            on_disk: self.on_disk.take(),
        })
    }

    fn take_sorted(&mut self) -> Vec<RowHash> {
        let mut hashes = mem::take(&mut self.unsorted);
        hashes.sort_unstable();
        hashes
    }

    fn write_run(&mut self) -> io::Result<()> {
        let hashes = self.take_sorted();
        let bytes: Vec<u8> = hashes.into_iter().flat_map(RowHash::to_bytes).collect();

        let RunFile { file, runs } = match &mut self.on_disk {
            Some(on_disk) => on_disk,
            none => none.insert(RunFile {
                file: tempfile::tempfile_in(&self.folder)?,
                runs: Vec::new(),
            }),
        };
        file.write_all(&bytes)?;

        let start = runs.last().map_or(0, |run| run.end);
        runs.push(start..start + bytes.len() as u64);
        Ok(())
    }
}

/// Hashes that can be read in order, any number of times.
#[derive(Default)]
pub struct SortedHashes {
    in_memory: Vec<RowHash>,
    on_disk: Option<RunFile>,
}

impl SortedHashes {
    /// `now` is a time by which `later` was complete.
    pub fn compare(&self, later: &Self, now: u32) -> io::Result<Difference> {
        let mut earlier = self.merge();
        let mut later = later.merge();
        let difference = Difference::between(&mut earlier, &mut later, now);

        earlier.status?;
        later.status?;
        Ok(difference)
    }

    pub fn count_repeats(&self) -> io::Result<usize> {
        let mut hashes = self.merge();
        let repeats = hash::count_repeats(&mut hashes);

        hashes.status?;
        Ok(repeats)
    }

    /// Visits the hashes in order, each of them once.
    pub fn each_distinct(
        &self,
        mut visit: impl FnMut(RowHash) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut hashes = self.merge();
        let mut previous = None;
        for hash in &mut hashes {
            if previous.replace(hash) != Some(hash) {
                visit(hash)?;
            }
        }
        hashes.status
    }

    fn merge(&self) -> Merge<'_> {
        let mut readers = vec![RunReader {
            ready: self.in_memory.clone().into_iter(),
            unread: None,
        }];
        if let Some(RunFile { file, runs }) = &self.on_disk {
            readers.extend(runs.iter().map(|run| RunReader {
                ready: Vec::new().into_iter(),
                unread: Some((file, run.clone())),
            }));
        }
        Merge::new(readers)
    }
}

struct RunReader<'a> {
    ready: vec::IntoIter<RowHash>,
    /// Where the rest of the run lies, if it is on disk.
    unread: Option<(&'a File, Range<u64>)>,
}

impl RunReader<'_> {
    fn next(&mut self) -> io::Result<Option<RowHash>> {
        if self.ready.len() == 0 {
            self.read_ahead()?;
        }
        Ok(self.ready.next())
    }

    fn read_ahead(&mut self) -> io::Result<()> {
        let Some((file, unread)) = &mut self.unread else {
            return Ok(());
        };

        let length = READ_AHEAD_BYTES.min(unread.end - unread.start);
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, unread.start)?;
        unread.start += length;

        let (chunks, _) = bytes.as_chunks();
        let hashes: Vec<RowHash> = chunks.iter().copied().map(RowHash::from_bytes).collect();
        self.ready = hashes.into_iter();
        Ok(())
    }
}

/// The hashes of all runs, in order. A run that cannot be read ends early, so `status` must be checked afterwards.
struct Merge<'a> {
    readers: Vec<RunReader<'a>>,
    /// The next hash of each run, with the index of its reader.
    heads: BinaryHeap<Reverse<(RowHash, usize)>>,
    status: io::Result<()>,
}

impl<'a> Merge<'a> {
    fn new(readers: Vec<RunReader<'a>>) -> Self {
        let mut merge = Self {
            readers,
            heads: BinaryHeap::new(),
            status: Ok(()),
        };
        for index in 0..merge.readers.len() {
            merge.advance(index);
        }
        merge
    }

    fn advance(&mut self, index: usize) {
        match self.readers[index].next() {
            Ok(Some(hash)) => self.heads.push(Reverse((hash, index))),
            Ok(None) => {}
            Err(error) => self.status = Err(error),
        }
    }
}

impl Iterator for Merge<'_> {
    type Item = RowHash;

    fn next(&mut self) -> Option<RowHash> {
        let Reverse((hash, index)) = self.heads.pop()?;
        self.advance(index);
        Some(hash)
    }
}

#[cfg(test)]
mod tests {
    use std::env;

    use cassmask_model::hash::Required;

    use super::*;

    /// Different numbers get different hashes, in no order.
    fn hash_of(number: u128) -> RowHash {
        let scattered = number.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c061);
        RowHash::new(scattered, Required::Always)
    }

    #[test]
    fn a_repeat_is_found_across_the_runs_of_the_file() {
        let mut sorter = HashSorter::new(&env::temp_dir());
        for start in [0, 1, 2] {
            let run = (0..RUN_LENGTH as u128).map(|step| hash_of(3 * step + start));
            sorter.add(&mut run.collect()).unwrap();
        }
        let mut last = vec![hash_of(5), hash_of(u64::MAX.into())];
        sorter.add(&mut last).unwrap();

        let sorted = sorter.finish().unwrap();

        assert_eq!(sorted.count_repeats().unwrap(), 1);
        let difference = sorted.compare(&SortedHashes::default(), 0).unwrap();
        assert_eq!(difference.missing, 3 * RUN_LENGTH as u64 + 2);
    }
}
