//! An index in one file, which many processes read. Each reads only the pages that its lookups meet.
//!
//! The file holds the records, the filter's words, the directory, the outline, the head, and the head's length.
//! The last two blocks are encrypted. All else is keyed hashes and stand-ins.

use std::{
    collections::BTreeMap,
    io::{self, BufWriter, Write},
    ops::Range,
    path::Path,
    sync::{Arc, OnceLock},
};

use cassmask_rules::leaks::{Census, KeyedHash, Kind, Original, Originals, Outline};
use cassmask_sstable::ReadAt;
use serde::{Deserialize, Serialize};

use super::{
    Index, JobOriginals, LookupFailure, choose, filter,
    runs::{self, Records},
    store::damaged,
};
use crate::pipeline::envelope::{self, BlockKey, BlockName};

const PAGE_WORDS: u64 = 512;
const WORD_BYTES: u64 = 8;
const COPIED_BYTES: u64 = 1 << 20;
/// A record without a stand-in has at least this many bytes.
const LEAST_RECORD_BYTES: u64 = 18;

const OUTLINE: BlockName = BlockName {
    table: "index",
    number: 0,
};
const HEAD: BlockName = BlockName {
    number: 1,
    ..OUTLINE
};

#[derive(Serialize, Deserialize)]
struct Head {
    census: Census,
    record_bytes: u64,
    filter_words: u64,
    slots: u64,
    outline_bytes: u64,
}

impl Records for Arc<dyn ReadAt> {
    fn read(&self, range: Range<u64>, out: &mut Vec<u8>) -> io::Result<()> {
        if range.end > self.size() {
            return Err(damaged());
        }
        if !range.is_empty() {
            out.extend(self.read_at(range.start, (range.end - range.start) as usize)?);
        }
        Ok(())
    }
}

/// Merges what `IndexBuilder::write_sorted` has written for each shard.
pub fn write(
    parts: &[Arc<dyn ReadAt>],
    key: &BlockKey,
    scratch: &Path,
    out: &mut dyn Write,
) -> io::Result<()> {
    let all_bytes: u64 = parts.iter().map(|part| part.size()).sum();
    let mut index = Index::for_records(all_bytes / LEAST_RECORD_BYTES, scratch);
    let sorted = parts
        .iter()
        .map(|part| (part as &dyn Records, 0..part.size()));
    runs::merge(sorted.collect(), |record| index.append(record))?;
    index.close();

    let mut out = BufWriter::new(out);
    let record_bytes = index.store.len();
    for start in (0..record_bytes).step_by(COPIED_BYTES as usize) {
        let mut bytes = Vec::new();
        index
            .store
            .read(start..record_bytes.min(start + COPIED_BYTES), &mut bytes)?;
        out.write_all(&bytes)?;
    }
    for word in index.filter.words().iter().chain(&index.starts) {
        out.write_all(&word.to_be_bytes())?;
    }

    let seal = |contents, name| envelope::seal(contents, name, Some(key)).map_err(io::Error::other);
    let outline = seal(index.outline.to_bytes(), OUTLINE)?;
    let head = Head {
        record_bytes,
        filter_words: index.filter.words().len() as u64,
        slots: index.slots as u64,
        outline_bytes: outline.len() as u64,
        census: index.census,
    };
    let head = seal(serde_json::to_vec(&head)?, HEAD)?;

    out.write_all(&outline)?;
    out.write_all(&head)?;
    out.write_all(&(head.len() as u64).to_be_bytes())?;
    out.flush()
}

pub struct SharedIndex {
    file: Arc<dyn ReadAt>,
    head: Head,
    outline: Outline,
    /// The filter's words and the directory, as far as they have been read.
    pages: Vec<OnceLock<Box<[u64]>>>,
    failure: LookupFailure,
}

impl SharedIndex {
    pub fn open(file: Arc<dyn ReadAt>, key: &BlockKey) -> io::Result<Self> {
        let mut end = file.size();
        let mut take_last = |length: u64| {
            let start = end.checked_sub(length).ok_or_else(damaged)?;
            let mut bytes = Vec::new();
            file.read(start..end, &mut bytes)?;
            end = start;
            io::Result::Ok(bytes)
        };
        let open = |block: Vec<u8>, name| {
            envelope::open(&block.into(), name, Some(key)).map_err(|_| damaged())
        };

        let head_bytes = take_last(WORD_BYTES)?.try_into().map_err(|_| damaged())?;
        let head: Head =
            serde_json::from_slice(&open(take_last(u64::from_be_bytes(head_bytes))?, HEAD)?)?;
        let outline = Outline::from_bytes(&open(take_last(head.outline_bytes)?, OUTLINE)?);

        let words = head.filter_words + head.slots + 1;
        if end != head.record_bytes + words * WORD_BYTES {
            return Err(damaged());
        }
        Ok(Self {
            file,
            head,
            outline: outline.ok_or_else(damaged)?,
            pages: (0..words.div_ceil(PAGE_WORDS))
                .map(|_| OnceLock::new())
                .collect(),
            failure: LookupFailure::default(),
        })
    }

    fn word(&self, position: u64) -> io::Result<u64> {
        let page = &self.pages[(position / PAGE_WORDS) as usize];
        let words = match page.get() {
            Some(words) => words,
            None => {
                let read = self.read_page(position / PAGE_WORDS)?;
                page.get_or_init(|| read)
            }
        };
        let word = words.get((position % PAGE_WORDS) as usize);
        word.copied().ok_or_else(damaged)
    }

    fn read_page(&self, page: u64) -> io::Result<Box<[u64]>> {
        let start = self.head.record_bytes + page * PAGE_WORDS * WORD_BYTES;
        let end = self.file.size().min(start + PAGE_WORDS * WORD_BYTES);
        let mut bytes = Vec::new();
        self.file.read(start..end, &mut bytes)?;

        let (words, _) = bytes.as_chunks();
        Ok(words.iter().copied().map(u64::from_be_bytes).collect())
    }

    fn find(&self, hash: KeyedHash) -> io::Result<Option<Original>> {
        let Head {
            filter_words,
            slots,
            ..
        } = self.head;
        let word = self.word(filter::slot_of(hash, filter_words as usize) as u64)?;
        if !filter::may_be_in(hash, word) {
            return Ok(None);
        }

        let slot = filter_words + filter::slot_of(hash, slots as usize) as u64;
        let records = self.word(slot)?..self.word(slot + 1)?;
        choose(&self.file, records, hash, &self.head.census)
    }
}

impl Originals for SharedIndex {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn get(&self, hash: KeyedHash) -> Option<Original> {
        self.failure.note(self.find(hash))
    }
}

impl JobOriginals for SharedIndex {
    fn counts(&self) -> BTreeMap<(u32, Kind), u64> {
        self.head.census.counts()
    }

    fn check(&self) -> io::Result<()> {
        self.failure.check()
    }
}
