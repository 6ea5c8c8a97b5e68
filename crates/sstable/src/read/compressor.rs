//! The compressors that Cassandra has, for reading.

use flate2::{Decompress, FlushDecompress, Status};
use ruzstd::decoding::FrameDecoder;

#[derive(Clone, Copy)]
pub enum Compressor {
    Lz4,
    Snappy,
    Deflate,
    Zstd,
    Noop,
}

impl Compressor {
    pub fn named(class: &str) -> Option<Self> {
        let class = class.trim_start_matches("org.apache.cassandra.io.compress.");
        Some(match class {
            "LZ4Compressor" => Self::Lz4,
            "SnappyCompressor" => Self::Snappy,
            "DeflateCompressor" => Self::Deflate,
            "ZstdCompressor" => Self::Zstd,
            "NoopCompressor" => Self::Noop,
            _ => return None,
        })
    }
}

/// The state that two of the compressors need. It is made on first use, and shared by all files of a merge.
#[derive(Default)]
pub struct Decompressor {
    deflate: Option<Decompress>,
    zstd: Option<Box<FrameDecoder>>,
}

impl Decompressor {
    /// None unless `stored` decompresses to exactly as many bytes as `plain` has.
    pub fn run(&mut self, compressor: Compressor, stored: &[u8], plain: &mut [u8]) -> Option<()> {
        let length = match compressor {
            Compressor::Lz4 => lz4(stored, plain)?,
            Compressor::Snappy => snap::raw::Decoder::new().decompress(stored, plain).ok()?,
            Compressor::Deflate => self.deflate(stored, plain)?,
            Compressor::Zstd => self.zstd(stored, plain)?,
            Compressor::Noop => {
                plain.get_mut(..stored.len())?.copy_from_slice(stored);
                stored.len()
            }
        };
        (length == plain.len()).then_some(())
    }

    fn deflate(&mut self, stored: &[u8], plain: &mut [u8]) -> Option<usize> {
        // Cassandra stores an empty chunk as no bytes at all.
        if stored.is_empty() {
            return Some(0);
        }

        let state = self.deflate.get_or_insert_with(|| Decompress::new(true));
        state.reset(true);
        let status = state
            .decompress(stored, plain, FlushDecompress::Finish)
            .ok()?;
        (status == Status::StreamEnd).then_some(state.total_out() as usize)
    }

    fn zstd(&mut self, stored: &[u8], plain: &mut [u8]) -> Option<usize> {
        let state = self.zstd.get_or_insert_with(Box::default);

        // A frame asks for its own window, which need not be larger than its content.
        state.set_max_window_size(plain.len().next_power_of_two().max(1 << 20) as u64);
        state.decode_all(stored, plain).ok()
    }
}

fn lz4(stored: &[u8], plain: &mut [u8]) -> Option<usize> {
    let (length, block) = stored.split_first_chunk()?;
    if u32::from_le_bytes(*length) as usize != plain.len() {
        return None;
    }
    lz4_flex::block::decompress_into(block, plain).ok()
}
