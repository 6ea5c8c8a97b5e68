//! Index.db with the row indexes of wide partitions, and Summary.db.

use cassmask_model::vint;

use crate::format::NO_DELETION;

/// A row index has an entry for about this many bytes of rows.
const BLOCK_BYTES: u64 = 64 << 10;
/// The summary holds every nth key. This is the default of `min_index_interval`.
const SUMMARY_INTERVAL: u32 = 128;
/// The sampling level of a summary that has not been thinned out.
const FULL_SAMPLING: u32 = 128;
/// Says in a row index that what follows is a row's clustering, and no range's bound.
const CLUSTERING_KIND: u8 = 4;

/// The deletion of a partition that is not deleted.
#[inline]
pub fn put_no_deletion(out: &mut Vec<u8>) {
    out.extend(i32::MAX.to_be_bytes());
    out.extend(NO_DELETION.to_be_bytes());
}

/// Appends a key behind its length.
#[inline]
pub fn put_key(key: &[u8], out: &mut Vec<u8>) {
    out.extend((key.len() as u16).to_be_bytes());
    out.extend_from_slice(key);
}

struct Block {
    first: Vec<u8>,
    last: Vec<u8>,
    width: u64,
}

/// The rows of one partition, in blocks.
#[derive(Default)]
pub struct RowIndex {
    full: Vec<Block>,
    full_memory: usize,
    /// The first and last clustering and the bytes of the block that is being filled.
    first: Vec<u8>,
    last: Vec<u8>,
    width: u64,
}

impl RowIndex {
    #[inline]
    pub fn add(&mut self, clustering: &[u8], row_bytes: u64) {
        if self.width >= BLOCK_BYTES {
            self.close_block();
        }
        if self.width == 0 {
            clustering.clone_into(&mut self.first);
        }
        clustering.clone_into(&mut self.last);
        self.width += row_bytes;
    }

    fn close_block(&mut self) {
        self.full_memory += size_of::<Block>() + self.first.len() + self.last.len();
        self.full.push(Block {
            first: self.first.clone(),
            last: self.last.clone(),
            width: self.width,
        });
        self.width = 0;
    }

    /// Appends the index, which is empty for a single block, and starts afresh.
    ///
    /// `head_bytes` is all that comes before the partition's first regular row.
    #[inline]
    fn finish(&mut self, head_bytes: u64, out: &mut Vec<u8>) {
        if self.full.is_empty() {
            self.width = 0;
            return out.push(0);
        }

        // The last block takes in the byte that ends the partition.
        self.width += 1;
        self.close_block();
        vint::put_bytes(out, &self.serialise(head_bytes));
        self.full.clear();
        self.full_memory = 0;
    }

    fn serialise(&self, head_bytes: u64) -> Vec<u8> {
        let mut out = Vec::new();
        vint::put(&mut out, head_bytes);
        put_no_deletion(&mut out);
        vint::put(&mut out, self.full.len() as u64);

        let blocks_start = out.len();
        let mut block_offsets = Vec::new();
        let mut position = head_bytes;
        for block in &self.full {
            block_offsets.extend(((out.len() - blocks_start) as u32).to_be_bytes());
            for clustering in [&block.first, &block.last] {
                out.push(CLUSTERING_KIND);
                out.extend(clustering);
            }

            let has_open_range = false;
            vint::put(&mut out, position);
            vint::put_signed(&mut out, block.width as i64 - BLOCK_BYTES as i64);
            out.push(has_open_range.into());
            position += block.width;
        }

        out.extend(block_offsets);
        out
    }
}

#[derive(Default)]
pub struct IndexWriter {
    /// The bytes of Index.db that have not been sent to the output yet.
    pub pending: Vec<u8>,
    /// The rows of the partition that will be added next.
    pub rows: RowIndex,
    size: u64,
    partitions: u64,
    first_key: Vec<u8>,
    /// The summary's entries, and where each starts among them.
    summary_entries: Vec<u8>,
    summary_offsets: Vec<u32>,
}

impl IndexWriter {
    #[inline]
    pub fn memory(&self) -> usize {
        self.pending.capacity()
            + self.rows.full_memory
            + self.summary_entries.capacity()
            + 4 * self.summary_offsets.capacity()
    }

    /// Adds a partition that starts at `position` in Data.db, once all its rows are known.
    pub fn add(&mut self, key: &[u8], position: u64, head_bytes: u64) {
        if self.partitions == 0 {
            self.first_key = key.to_vec();
        }
        if self.partitions.is_multiple_of(SUMMARY_INTERVAL.into()) {
            self.summary_offsets.push(self.summary_entries.len() as u32);
            self.summary_entries.extend(key);
            self.summary_entries.extend(self.size.to_le_bytes());
        }
        self.partitions += 1;

        let start = self.pending.len();
        put_key(key, &mut self.pending);
        vint::put(&mut self.pending, position);
        self.rows.finish(head_bytes, &mut self.pending);
        self.size += (self.pending.len() - start) as u64;
    }

    pub fn summary(&self, last_key: &[u8]) -> Vec<u8> {
        let count = self.summary_offsets.len() as u32;
        let offsets_bytes = 4 * count;
        let size = u64::from(offsets_bytes) + self.summary_entries.len() as u64;

        let mut out = Vec::new();
        out.extend(SUMMARY_INTERVAL.to_be_bytes());
        out.extend(count.to_be_bytes());
        out.extend(size.to_be_bytes());
        out.extend(FULL_SAMPLING.to_be_bytes());
        out.extend(count.to_be_bytes());

        // Offsets and entries are an image of the server's memory, and so are little-endian.
        for offset in &self.summary_offsets {
            out.extend((offsets_bytes + offset).to_le_bytes());
        }
        out.extend(&self.summary_entries);

        for key in [&self.first_key, last_key] {
            out.extend((key.len() as u32).to_be_bytes());
            out.extend(key);
        }
        out
    }
}
