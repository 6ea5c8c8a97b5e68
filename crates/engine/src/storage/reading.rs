//! Other ways to read a stored file than by ranges.

use std::{
    fs::File,
    io::{self, Read},
    os::unix::fs::FileExt,
    path::Path,
    sync::{
        Arc,
        atomic::{
            AtomicBool,
            Ordering::{Acquire, Release},
        },
    },
};

use bytes::Bytes;
use cassmask_sstable::{InputFile, ReadAt};

const PAGE_BYTES: u64 = 256 << 10;

/// Reads a file from its start to its end.
pub struct Sequential {
    file: Arc<dyn ReadAt>,
    offset: u64,
}

impl Sequential {
    pub fn new(file: InputFile) -> Self {
        Self {
            file: file.bytes,
            offset: 0,
        }
    }
}

impl Read for Sequential {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = (self.file.size() - self.offset).min(buffer.len() as u64) as usize;
        if length == 0 {
            return Ok(0);
        }

        let bytes = self.file.read_at(self.offset, length)?;
        self.offset += bytes.len() as u64;
        (&bytes[..]).read(buffer)
    }
}

/// The same file, each page of which is fetched once and then kept in a scratch file. That has no name.
pub fn cached(file: Arc<dyn ReadAt>, scratch: &Path) -> io::Result<Arc<dyn ReadAt>> {
    let pages = file.size().div_ceil(PAGE_BYTES);
    Ok(Arc::new(Cached {
        copy: tempfile::tempfile_in(scratch)?,
        is_copied: (0..pages).map(|_| AtomicBool::new(false)).collect(),
        file,
    }))
}

struct Cached {
    file: Arc<dyn ReadAt>,
    copy: File,
    is_copied: Vec<AtomicBool>,
}

impl Cached {
    /// Two threads may both fetch a page, and then write the same bytes.
    fn copy_page(&self, page: u64) -> io::Result<()> {
        let is_copied = self.is_copied.get(page as usize);
        let is_copied = is_copied.ok_or(io::ErrorKind::UnexpectedEof)?;
        if is_copied.load(Acquire) {
            return Ok(());
        }

        let start = page * PAGE_BYTES;
        let length = PAGE_BYTES.min(self.size() - start);
        let bytes = self.file.read_at(start, length as usize)?;
        self.copy.write_all_at(&bytes, start)?;
        is_copied.store(true, Release);
        Ok(())
    }
}

impl ReadAt for Cached {
    fn size(&self) -> u64 {
        self.file.size()
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let end = offset + length as u64;
        for page in offset / PAGE_BYTES..end.div_ceil(PAGE_BYTES) {
            self.copy_page(page)?;
        }

        let mut bytes = vec![0; length];
        self.copy.read_exact_at(&mut bytes, offset)?;
        Ok(bytes.into())
    }
}

#[cfg(test)]
mod tests {
    use std::env;

    use super::*;

    #[test]
    fn a_cached_file_gives_the_same_bytes_in_any_order() {
        let length = 3 * PAGE_BYTES as usize + 5;
        let original: Bytes = (0..length).map(|index| (index % 251) as u8).collect();
        let file = cached(Arc::new(original.clone()), &env::temp_dir()).unwrap();

        for range in [length - 7..length, 10..20, 15..length - 1, 0..length] {
            let read = file.read_at(range.start as u64, range.len()).unwrap();
            assert!(read == original[range]);
        }
    }
}
