//! The files that the caller supplies, and how they are sorted into SSTables.

use std::{collections::BTreeMap, io, sync::Arc};

use bytes::Bytes;

use crate::{
    error::{Problem, ReadError},
    format::component,
};

/// A file, or an object in a store, of which any part can be read.
pub trait ReadAt: Send + Sync {
    fn size(&self) -> u64;

    /// Exactly `length` bytes. The range is never empty, and lies within `size`.
    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes>;
}

impl ReadAt for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let rest = self.get(offset as usize..).unwrap_or_default();
        let part = rest.get(..length).ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.slice_ref(part))
    }
}

#[derive(Clone)]
pub struct InputFile {
    /// The path or URL that errors show. It ends as Cassandra named the file.
    pub name: String,
    pub bytes: Arc<dyn ReadAt>,
}

impl InputFile {
    pub(super) fn size(&self) -> u64 {
        self.bytes.size()
    }

    pub(super) fn error(&self, problem: Problem) -> ReadError {
        ReadError::new(&self.name, problem)
    }

    pub(super) fn damaged(&self, reason: &'static str) -> ReadError {
        self.error(Problem::Damaged(reason))
    }

    /// Refuses a range that the file does not have, before any memory is taken for it.
    pub(super) fn read(&self, offset: u64, length: usize) -> Result<Bytes, ReadError> {
        if offset.saturating_add(length as u64) > self.size() {
            return Err(self.damaged("a part of it lies past its end"));
        }
        if length == 0 {
            return Ok(Bytes::new());
        }

        match self.bytes.read_at(offset, length) {
            Ok(bytes) if bytes.len() == length => Ok(bytes),
            Ok(_) => Err(self.damaged("it is shorter than it was listed")),
            Err(error) => Err(self.error(Problem::Io(error))),
        }
    }

    /// Reads `length` bytes, or fewer at the end of the file.
    pub(super) fn read_up_to(&self, offset: u64, length: usize) -> Result<Bytes, ReadError> {
        let left = self.size().saturating_sub(offset);
        self.read(offset, left.min(length as u64) as usize)
    }

    pub(super) fn read_whole(&self, limit: usize) -> Result<Bytes, ReadError> {
        if self.size() > limit as u64 {
            return Err(self.damaged("it is larger than such a file can be"));
        }
        self.read_up_to(0, limit)
    }
}

/// Serves many small reads that lie close together from a few large ones.
pub(super) struct Buffered {
    pub file: InputFile,
    block_bytes: usize,
    start: u64,
    block: Bytes,
}

impl Buffered {
    pub fn new(file: &InputFile, block_bytes: usize) -> Self {
        Self {
            file: file.clone(),
            block_bytes,
            start: 0,
            block: Bytes::new(),
        }
    }

    /// At least `length` bytes from `offset` on, or else all that the file has from there.
    pub fn at_least(&mut self, offset: u64, length: usize) -> Result<&[u8], ReadError> {
        if offset > self.file.size() {
            return Err(self.file.damaged("a part of it lies past its end"));
        }

        let end = offset.saturating_add(length as u64).min(self.file.size());
        if offset < self.start || end > self.start + self.block.len() as u64 {
            self.block = self.file.read_up_to(offset, length.max(self.block_bytes))?;
            self.start = offset;
        }
        Ok(&self.block[(offset - self.start) as usize..])
    }

    pub fn exactly(&mut self, offset: u64, length: usize) -> Result<&[u8], ReadError> {
        if offset.saturating_add(length as u64) > self.file.size() {
            return Err(self.file.damaged("a part of it lies past its end"));
        }
        Ok(&self.at_least(offset, length)?[..length])
    }

    pub fn array<const N: usize>(&mut self, offset: u64) -> Result<[u8; N], ReadError> {
        let mut array = [0; N];
        array.copy_from_slice(self.exactly(offset, N)?);
        Ok(array)
    }

    /// A partition key that follows its length as a u16.
    pub fn key(&mut self, offset: u64) -> Result<&[u8], ReadError> {
        let length = u16::from_be_bytes(self.array(offset)?);
        self.exactly(offset + 2, length.into())
    }
}

/// The files of one SSTable.
#[derive(Clone)]
pub struct Components {
    /// What the files' names have in common, such as `shop/users/nb-7-big`.
    prefix: String,
    files: BTreeMap<&'static str, InputFile>,
}

impl Components {
    /// Sorts files into SSTables, in the order of their names. Files that are no component of one are left out.
    pub fn group(files: impl IntoIterator<Item = InputFile>) -> Vec<Self> {
        let mut groups: BTreeMap<String, BTreeMap<_, _>> = BTreeMap::new();
        for file in files {
            let Some((prefix, ending)) = file.name.rsplit_once('-') else {
                continue;
            };
            if let Some(component) = component::ALL.into_iter().find(|known| *known == ending) {
                let group = groups.entry(prefix.to_owned()).or_default();
                group.insert(component, file);
            }
        }

        let groups = groups.into_iter();
        groups
            .map(|(prefix, files)| Self { prefix, files })
            .collect()
    }

    /// The version and the format in the files' names, such as `nb-big`.
    pub(super) fn format(&self) -> String {
        let name = self.prefix.rsplit('/').next().unwrap_or_default();
        let words: Vec<&str> = name.split('-').collect();
        match words.as_slice() {
            [version, _id, format] => format!("{version}-{format}"),
            // Before 2.2, a name began with the keyspace and the table.
            [.., version, _id] => (*version).to_owned(),
            _ => name.to_owned(),
        }
    }

    pub(super) fn error(&self, component: &str, problem: Problem) -> ReadError {
        ReadError::new(&format!("{}-{component}", self.prefix), problem)
    }

    pub(super) fn get(&self, component: &str) -> Option<&InputFile> {
        self.files.get(component)
    }

    pub(super) fn require(&self, component: &str) -> Result<&InputFile, ReadError> {
        let missing = || self.error(component, Problem::Missing);
        self.get(component).ok_or_else(missing)
    }

    /// Requires all that the table of contents lists, except for the files of secondary indexes.
    pub(super) fn require_listed(&self) -> Result<(), ReadError> {
        let Some(contents) = self.get(component::TOC) else {
            return Ok(());
        };

        let contents = contents.read_whole(1 << 20)?;
        for line in String::from_utf8_lossy(&contents).lines() {
            if component::ALL.contains(&line) {
                self.require(line)?;
            }
        }
        Ok(())
    }
}
