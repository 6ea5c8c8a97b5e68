//! Sorts any number of marks in bounded memory, through a file that has no name.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    fs::File,
    io::{self, Write},
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use cassmask_model::hash::RowHash;

use crate::evidence::digest::{self, Difference};

const IN_MEMORY: usize = 1 << 18;
const READ_AHEAD: u64 = 16 << 10;

pub struct HashSorter {
    folder: PathBuf,
    fresh: Vec<RowHash>,
    /// The file, and where each sorted run lies in it.
    spilled: Option<(File, Vec<Range<u64>>)>,
}

impl HashSorter {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            fresh: Vec::new(),
            spilled: None,
        }
    }

    pub fn add(&mut self, marks: &mut Vec<RowHash>) -> io::Result<()> {
        self.fresh.append(marks);
        if self.fresh.len() >= IN_MEMORY {
            self.spill()
        } else {
            Ok(())
        }
    }

    /// After the last `add`. What stays in memory is little enough to keep for many tables.
    pub fn seal(&mut self) -> io::Result<()> {
        if self.fresh.len() > IN_MEMORY / 32 {
            self.spill()?;
        }
        self.fresh.sort_unstable();
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        let (file, runs) = match &mut self.spilled {
            Some(spilled) => spilled,
            none => none.insert((tempfile::tempfile_in(&self.folder)?, Vec::new())),
        };
        let mut marks = std::mem::take(&mut self.fresh);
        marks.sort_unstable();
        let bytes: Vec<u8> = marks.iter().flat_map(|mark| mark.0.to_be_bytes()).collect();
        file.write_all(&bytes)?;
        let start = runs.last().map_or(0, |run| run.end);
        runs.push(start..start + bytes.len() as u64);
        Ok(())
    }

    /// Ends early if the file fails, and leaves the error in `failure`.
    fn sorted<'a>(&'a self, failure: &'a mut io::Result<()>) -> impl Iterator<Item = RowHash> + 'a {
        let on_disk = self
            .spilled
            .iter()
            .flat_map(|(_, runs)| runs)
            .map(|run| (Vec::new().into_iter(), run.clone()));
        let mut runs: Vec<_> = on_disk
            .chain([(self.fresh.clone().into_iter(), 0..0)])
            .collect();
        let count = runs.len();
        let mut take = move |at: usize| {
            let (ready, rest) = &mut runs[at];
            if let Some((file, _)) = self
                .spilled
                .as_ref()
                .filter(|_| ready.len() == 0 && !rest.is_empty())
            {
                let mut bytes = vec![0; READ_AHEAD.min(rest.end - rest.start) as usize];
                file.read_exact_at(&mut bytes, rest.start)
                    .map_err(|error| *failure = Err(error))
                    .ok()?;
                rest.start += bytes.len() as u64;
                *ready = bytes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|chunk| RowHash(u128::from_be_bytes(*chunk)))
                    .collect::<Vec<_>>()
                    .into_iter();
            }
            Some(Reverse((ready.next()?, at)))
        };
        let mut heads: BinaryHeap<_> = (0..count).filter_map(&mut take).collect();
        std::iter::from_fn(move || {
            let Reverse((mark, at)) = heads.pop()?;
            heads.extend(take(at));
            Some(mark)
        })
    }

    /// `now` is a time by which `later` was complete.
    pub fn compare(&self, later: &Self, now: u32) -> io::Result<Difference> {
        let (mut first, mut second) = (Ok(()), Ok(()));
        let difference =
            digest::compare_marks(self.sorted(&mut first), later.sorted(&mut second), now);
        first.and(second).map(|()| difference)
    }

    pub fn repeats(&self) -> io::Result<usize> {
        let mut failure = Ok(());
        let repeats = cassmask_model::hash::count_repeats(self.sorted(&mut failure));
        failure.map(|()| repeats)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeat_is_found_across_the_runs_of_the_file() {
        let mut marks = HashSorter::new(&std::env::temp_dir());
        let mark =
            |n: u128| RowHash::new(n.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c061), u32::MAX);
        for start in [0, 1, 2] {
            marks
                .add(
                    &mut (0..IN_MEMORY as u128)
                        .map(|n| mark(3 * n + start))
                        .collect(),
                )
                .unwrap();
        }
        marks
            .add(&mut vec![mark(5), mark(u128::from(u64::MAX))])
            .unwrap();
        marks.seal().unwrap();
        assert_eq!(marks.repeats().unwrap(), 1);
        assert_eq!(
            marks
                .compare(&HashSorter::new(Path::new("")), 0)
                .unwrap()
                .missing,
            3 * IN_MEMORY as u64 + 2
        );
    }
}
