//! A range of Data.db's plain bytes, seen through a buffer that moves forward.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;

use super::{
    chunks::{ChunkReader, DataFile},
    compressor::Decompressor,
};
use crate::{error::ReadError, parser::Parser};

/// The buffer is refilled with at least this much, and at most one chunk more, unless a row needs it.
const REFILL_BYTES: usize = 16 << 10;

pub struct Data {
    chunks: ChunkReader,
    positions: Range<u64>,
    /// Cells are slices of this, so a refill makes a new one.
    pub buffer: Bytes,
    /// How much of the buffer has been parsed.
    pub consumed: usize,
}

impl Data {
    pub fn new(
        file: &Arc<DataFile>,
        positions: Range<u64>,
        read_ahead: usize,
    ) -> Result<Self, ReadError> {
        Ok(Self {
            chunks: ChunkReader::new(file, positions.clone(), read_ahead)?,
            positions,
            buffer: Bytes::new(),
            consumed: 0,
        })
    }

    #[inline]
    pub fn parser(&self) -> Parser<'_> {
        Parser::starting_at(&self.buffer, self.consumed)
    }

    #[inline]
    pub fn available(&self) -> usize {
        self.buffer.len() - self.consumed
    }

    pub fn bytes_read(&self) -> u64 {
        self.chunks.bytes_read()
    }

    /// Reads on until `wanted` bytes are available, and returns false if the range ends before that.
    ///
    /// The buffer grows only by what the file really holds, whatever size it claims for a row.
    pub fn refill(
        &mut self,
        wanted: usize,
        decompressor: &mut Decompressor,
    ) -> Result<bool, ReadError> {
        let mut buffer = Vec::with_capacity(self.available() + REFILL_BYTES);
        buffer.extend_from_slice(&self.buffer[self.consumed..]);

        let mut skipped = 0;
        while !self.chunks.is_done() && buffer.len() - skipped < wanted.max(REFILL_BYTES) {
            let position = self.chunks.position();
            let start = buffer.len();
            self.chunks.append_next(decompressor, &mut buffer)?;

            // The first and the last chunk can reach beyond the range.
            skipped += self.positions.start.saturating_sub(position) as usize;
            let in_range = self.positions.end.saturating_sub(position);
            buffer.truncate(start.saturating_add(in_range as usize));
        }

        self.buffer = buffer.into();
        self.consumed = skipped;
        Ok(self.available() >= wanted)
    }
}
