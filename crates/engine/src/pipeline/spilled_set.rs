//! A set of any number of hashes, in bounded memory. A large one is a sorted file that has no name.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    mem,
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use cassmask_model::hash::{Required, RowHash};

use super::sorter::HashSorter;

/// How many hashes a set keeps in memory, which is 16 MiB of them.
const MOST_IN_MEMORY: usize = 1 << 20;
/// How many hashes a lookup reads from the file at once.
const BLOCK_LENGTH: usize = 64;
const PART_LENGTH: usize = 4096;

/// Only the low 96 bits of a hash count.
fn entry_of(hash: u128) -> RowHash {
    RowHash::new(hash, Required::Always)
}

pub struct SpilledSetBuilder {
    folder: PathBuf,
    sorter: HashSorter,
    /// How many hashes were added, with repeats.
    added: usize,
    most_in_memory: usize,
}

impl SpilledSetBuilder {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            sorter: HashSorter::new(folder),
            added: 0,
            most_in_memory: MOST_IN_MEMORY,
        }
    }

    pub fn add(&mut self, hashes: &[u128]) -> io::Result<()> {
        self.added += hashes.len();
        let mut entries = hashes.iter().copied().map(entry_of).collect();
        self.sorter.add(&mut entries)
    }

    /// Takes out all that was added.
    pub fn finish(&mut self) -> io::Result<SpilledSet> {
        let added = mem::take(&mut self.added);
        let stride = added.div_ceil(self.most_in_memory).max(1);
        let mut file = None;
        if stride > 1 {
            file = Some(BufWriter::new(tempfile::tempfile_in(&self.folder)?));
        }

        let mut in_memory = Vec::new();
        let mut length = 0_usize;
        self.sorter.finish()?.each_distinct(|entry| {
            if length.is_multiple_of(stride) {
                in_memory.push(entry);
            }
            length += 1;
            match &mut file {
                Some(file) => file.write_all(&entry.to_bytes()),
                None => Ok(()),
            }
        })?;

        Ok(SpilledSet {
            in_memory,
            stride,
            length,
            file: file.map(BufWriter::into_inner).transpose()?,
        })
    }
}

#[derive(Default)]
pub struct SpilledSet {
    /// Every `stride`th hash, from the first. Without a file, that is every hash.
    in_memory: Vec<RowHash>,
    stride: usize,
    length: usize,
    file: Option<File>,
}

impl SpilledSet {
    /// Visits all hashes, some at a time. No part is empty.
    pub fn each_part(&self, mut visit: impl FnMut(&[u128]) -> io::Result<()>) -> io::Result<()> {
        for start in (0..self.length).step_by(PART_LENGTH) {
            let part = start..self.length.min(start + PART_LENGTH);
            let entries = match &self.file {
                Some(file) => read(file, part)?,
                None => self.in_memory[part].to_vec(),
            };
            visit(&entries.into_iter().map(RowHash::hash).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    pub fn contains(&self, hash: u128) -> io::Result<bool> {
        let wanted = entry_of(hash);
        let (file, next) = match (self.in_memory.binary_search(&wanted), &self.file) {
            (Ok(_), _) => return Ok(true),
            (Err(0), _) | (Err(_), None) => return Ok(false),
            (Err(next), Some(file)) => (file, next),
        };

        let mut range = (next - 1) * self.stride..self.length.min(next * self.stride);
        while range.len() > BLOCK_LENGTH {
            let middle = range.start + range.len() / 2;
            if read(file, middle..middle + 1)?[0] <= wanted {
                range.start = middle;
            } else {
                range.end = middle;
            }
        }
        Ok(read(file, range)?.contains(&wanted))
    }
}

fn read(file: &File, entries: Range<usize>) -> io::Result<Vec<RowHash>> {
    let mut bytes = vec![0; entries.len() * RowHash::BYTES];
    file.read_exact_at(&mut bytes, (entries.start * RowHash::BYTES) as u64)?;

    let (chunks, _) = bytes.as_chunks();
    Ok(chunks.iter().copied().map(RowHash::from_bytes).collect())
}

#[cfg(test)]
mod tests {
    use std::env;

    use super::*;

    #[test]
    fn a_set_has_the_same_members_however_little_memory_it_gets() {
        let multiples_of_3: Vec<u128> = (1..=10_000).rev().map(|number| 3 * number).collect();

        for most_in_memory in [1, 7, 5000, MOST_IN_MEMORY] {
            let mut builder = SpilledSetBuilder::new(&env::temp_dir());
            builder.most_in_memory = most_in_memory;
            builder.add(&multiples_of_3).unwrap();
            builder.add(&multiples_of_3[..100]).unwrap();

            let set = builder.finish().unwrap();

            assert!(set.in_memory.len() <= most_in_memory);
            let members = (0..30_010).filter(|hash| set.contains(*hash).unwrap());
            assert!(members.eq(multiples_of_3.iter().copied().rev()));

            let mut listed = Vec::new();
            let add = |part: &[u128]| {
                listed.extend_from_slice(part);
                Ok(())
            };
            set.each_part(add).unwrap();
            assert!(listed.iter().eq(multiples_of_3.iter().rev()));
        }
    }
}
