//! Compresses Data.db chunk by chunk, and describes the chunks in CompressionInfo.db.

use crc32fast::Hasher;
use lz4_flex::block;

/// Cassandra's default.
const CHUNK_BYTES: usize = 16 << 10;
const COMPRESSOR: &str = "LZ4Compressor";

#[derive(Default)]
pub struct ChunkWriter {
    /// The bytes that have not been compressed yet.
    pub plain: Vec<u8>,
    /// The compressed bytes that have not been sent to the output yet.
    pub pending: Vec<u8>,
    compressed_plain_bytes: u64,
    stored_bytes: u64,
    /// Each chunk's offset, as CompressionInfo.db has it.
    offsets: Vec<u8>,
    digest: Hasher,
}

impl ChunkWriter {
    /// The number of plain bytes so far.
    #[inline]
    pub fn position(&self) -> u64 {
        self.compressed_plain_bytes + self.plain.len() as u64
    }

    /// The size of Data.db so far, without what has not been compressed yet.
    #[inline]
    pub fn stored_bytes(&self) -> u64 {
        self.stored_bytes
    }

    #[inline]
    pub fn memory(&self) -> usize {
        self.plain.capacity() + self.pending.capacity() + self.offsets.capacity()
    }

    #[inline]
    pub fn compress_full_chunks(&mut self) {
        if self.plain.len() >= CHUNK_BYTES {
            self.compress(self.plain.len() / CHUNK_BYTES * CHUNK_BYTES);
        }
    }

    pub fn compress_rest(&mut self) {
        self.compress(self.plain.len());
    }

    fn compress(&mut self, length: usize) {
        let first = self.pending.len();
        for chunk in self.plain[..length].chunks(CHUNK_BYTES) {
            let start = self.pending.len();
            self.pending
                .extend(block::compress_prepend_size(chunk).as_slice());
            let checksum = crc32fast::hash(&self.pending[start..]);
            self.pending.extend(checksum.to_be_bytes());

            self.offsets.extend(self.stored_bytes.to_be_bytes());
            self.stored_bytes += (self.pending.len() - start) as u64;
        }

        self.digest.update(&self.pending[first..]);
        self.compressed_plain_bytes += length as u64;
        self.plain.drain(..length);

        // One very large row must not keep its memory until the file ends.
        self.plain.shrink_to(4 * CHUNK_BYTES);
    }

    pub fn compression_ratio(&self) -> f64 {
        self.stored_bytes as f64 / self.position() as f64
    }

    pub fn digest(&self) -> Vec<u8> {
        self.digest.clone().finalize().to_string().into_bytes()
    }

    pub fn compression_info(&self) -> Vec<u8> {
        let option_count = 0u32;
        let max_compressed_length = i32::MAX;
        let chunk_count = self.offsets.len() as u32 / 8;

        let mut out = Vec::new();
        out.extend((COMPRESSOR.len() as u16).to_be_bytes());
        out.extend(COMPRESSOR.bytes());
        out.extend(option_count.to_be_bytes());
        out.extend((CHUNK_BYTES as u32).to_be_bytes());
        out.extend(max_compressed_length.to_be_bytes());
        out.extend(self.position().to_be_bytes());
        out.extend(chunk_count.to_be_bytes());
        out.extend(&self.offsets);
        out
    }
}
