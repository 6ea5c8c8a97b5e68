//! Records one after another, of which the latest are in memory and the others in a scratch file.

use std::{
    fs::File,
    io::{self, ErrorKind},
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use cassmask_rules::leaks::Original;

use super::runs::Records;

/// A small job never reaches this, and so makes no file.
const MEMORY_BYTES: usize = 2 << 20;

pub struct Store {
    folder: PathBuf,
    pub(super) file: Option<File>,
    file_bytes: u64,
    latest: Vec<u8>,
}

pub fn damaged() -> io::Error {
    io::Error::new(
        ErrorKind::InvalidData,
        "a scratch file of the leak search is damaged",
    )
}

impl Store {
    pub fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            file: None,
            file_bytes: 0,
            latest: Vec::new(),
        }
    }

    pub fn len(&self) -> u64 {
        self.file_bytes + self.latest.len() as u64
    }

    pub fn append(&mut self, record: &Original) -> io::Result<()> {
        if self.latest.len() >= MEMORY_BYTES {
            self.spill()?;
        }
        record.write(&mut self.latest);
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        file.write_all_at(&self.latest, self.file_bytes)?;

        self.file_bytes = self.len();
        self.latest.clear();
        Ok(())
    }
}

impl Records for Store {
    fn read(&self, range: Range<u64>, out: &mut Vec<u8>) -> io::Result<()> {
        let in_file = range.start.min(self.file_bytes)..range.end.min(self.file_bytes);
        if let Some(file) = &self.file
            && !in_file.is_empty()
        {
            let start = out.len();
            out.resize(start + (in_file.end - in_file.start) as usize, 0);
            file.read_exact_at(&mut out[start..], in_file.start)?;
        }

        let in_memory = |position: u64| position.saturating_sub(self.file_bytes) as usize;
        out.extend_from_slice(&self.latest[in_memory(range.start)..in_memory(range.end)]);
        Ok(())
    }
}
