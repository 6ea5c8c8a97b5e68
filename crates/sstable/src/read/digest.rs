//! Checks Digest.crc32, which covers a whole Data.db, although the file is read in parts and in any order.

use std::{collections::BTreeMap, ops::Range, sync::Mutex};

use cassmask_model::system::lock;
use crc32fast::Hasher;

use super::files::InputFile;
use crate::error::ReadError;

pub struct Digest {
    expected: u32,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The checksum of all chunks before `next_chunk`.
    checksum: Hasher,
    next_chunk: u64,
    /// The later runs of chunks that have been read, by their first chunk.
    waiting: BTreeMap<u64, (u64, Hasher)>,
}

impl Digest {
    pub fn open(file: &InputFile) -> Result<Self, ReadError> {
        let bytes = file.read_whole(64)?;
        let Ok(expected) = String::from_utf8_lossy(&bytes).trim().parse() else {
            return Err(file.damaged("it holds no checksum"));
        };
        Ok(Self {
            expected,
            progress: Mutex::default(),
        })
    }

    /// Takes the checksum of a run of chunks. Returns false once all chunks are known, and give another digest.
    pub fn add(&self, chunks: Range<u64>, checksum: Hasher, chunk_count: u64) -> bool {
        let mut progress = lock(&self.progress);
        let progress = &mut *progress;
        if !chunks.is_empty() && chunks.start >= progress.next_chunk {
            progress
                .waiting
                .insert(chunks.start, (chunks.end, checksum));
        }

        while let Some((end, checksum)) = progress.waiting.remove(&progress.next_chunk) {
            progress.checksum.combine(&checksum);
            progress.next_chunk = end;
        }
        progress.next_chunk < chunk_count || progress.checksum.clone().finalize() == self.expected
    }
}
