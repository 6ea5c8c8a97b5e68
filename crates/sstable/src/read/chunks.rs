//! Data.db as a series of chunks, each with a checksum, and compressed or not.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use cassmask_model::text::printable;
use crc32fast::Hasher;

use super::{
    compressor::{Compressor, Decompressor},
    digest::Digest,
    files::{Buffered, Components, InputFile},
};
use crate::{
    error::{Problem, ReadError},
    format::component,
    parser::Parser,
};

/// A thousand times Cassandra's default.
const MAX_CHUNK_BYTES: u32 = 16 << 20;
const CHECKSUM_BYTES: usize = 4;
/// How much of the list of offsets or checksums is read at once.
const LIST_BLOCK_BYTES: usize = 8 << 10;

/// Where a file's chunks lie. A position counts the plain bytes, and an offset counts the stored ones.
pub struct DataFile {
    pub file: InputFile,
    pub plain_length: u64,
    chunk_length: u64,
    chunk_count: u64,
    /// CompressionInfo.db, which lists the chunks' offsets, or CRC.db, which lists their checksums.
    list: InputFile,
    list_start: u64,
    compression: Option<Compression>,
    digest: Option<Digest>,
}

#[derive(Clone, Copy)]
struct Compression {
    compressor: Compressor,
    /// A chunk of at least this length is stored plain.
    max_length: usize,
}

struct CompressionInfo {
    class: String,
    chunk_length: u32,
    max_length: u32,
    plain_length: u64,
    chunk_count: u32,
}

impl CompressionInfo {
    fn parse(parser: &mut Parser<'_>) -> Option<Self> {
        let class = String::from_utf8_lossy(parser.short_bytes()?).into_owned();
        for _option in 0..parser.u32()? {
            parser.short_bytes()?;
            parser.short_bytes()?;
        }

        Some(Self {
            class,
            chunk_length: parser.u32()?,
            max_length: parser.u32()?,
            plain_length: parser.u64()?,
            chunk_count: parser.u32()?,
        })
    }
}

impl DataFile {
    pub fn open(components: &Components) -> Result<Self, ReadError> {
        let file = components.require(component::DATA)?;
        if file.size() == 0 {
            return Err(file.damaged("it is empty"));
        }

        let mut data = match components.get(component::CRC) {
            Some(list) if components.get(component::COMPRESSION).is_none() => {
                Self::plain(file, list)?
            }
            _ => Self::compressed(file, components.require(component::COMPRESSION)?)?,
        };
        data.digest = components
            .get(component::DIGEST)
            .map(Digest::open)
            .transpose()?;
        Ok(data)
    }

    fn plain(file: &InputFile, list: &InputFile) -> Result<Self, ReadError> {
        let chunk_length = u32::from_be_bytes(Buffered::new(list, 0).array(0)?);
        check_chunk_length(list, chunk_length)?;

        // Cassandra can close a file with one more chunk that is empty.
        let chunk_count = file.size().div_ceil(chunk_length.into());
        let listed = list.size() / CHECKSUM_BYTES as u64 - 1;
        if listed < chunk_count {
            return Err(list.damaged("it lacks checksums for the end of Data.db"));
        }
        if listed > chunk_count + 1 {
            return Err(file.damaged("it is shorter than CRC.db says"));
        }

        Ok(Self {
            file: file.clone(),
            plain_length: file.size(),
            chunk_length: chunk_length.into(),
            chunk_count: listed,
            list: list.clone(),
            list_start: 4,
            compression: None,
            digest: None,
        })
    }

    fn compressed(file: &InputFile, list: &InputFile) -> Result<Self, ReadError> {
        let head = list.read_up_to(0, LIST_BLOCK_BYTES)?;
        let mut parser = Parser::new(&head);
        let Some(info) = CompressionInfo::parse(&mut parser) else {
            return Err(list.damaged("its header cannot be read"));
        };
        check_chunk_length(list, info.chunk_length)?;

        let list_start = parser.position() as u64;
        let chunk_count = u64::from(info.chunk_count);
        let full_count = info.plain_length.div_ceil(info.chunk_length.into());
        let is_whole = list.size() == list_start + 8 * chunk_count;
        if !is_whole || full_count == 0 || chunk_count < full_count {
            return Err(list.damaged("its list of chunks has the wrong length"));
        }

        let Some(compressor) = Compressor::named(&info.class) else {
            return Err(list.error(Problem::Compressor(printable(&info.class))));
        };
        Ok(Self {
            file: file.clone(),
            plain_length: info.plain_length,
            chunk_length: info.chunk_length.into(),
            chunk_count,
            list: list.clone(),
            list_start,
            compression: Some(Compression {
                compressor,
                max_length: info.max_length as usize,
            }),
            digest: None,
        })
    }

    /// The first chunk that starts at or after this position. Empty chunks at the end count as lying before the end.
    fn chunk_from(&self, position: u64) -> u64 {
        if position >= self.plain_length {
            return self.chunk_count;
        }
        position.div_ceil(self.chunk_length)
    }
}

fn check_chunk_length(list: &InputFile, length: u32) -> Result<(), ReadError> {
    if !length.is_power_of_two() || length > MAX_CHUNK_BYTES {
        return Err(list.damaged("the length of a chunk is no power of two up to 16 MiB"));
    }
    Ok(())
}

/// Reads the chunks that hold a range of positions, in order and in large runs.
pub struct ChunkReader {
    data: Arc<DataFile>,
    list: Buffered,
    unread: Range<u64>,
    /// The chunks that start within the range. Each chunk is counted and digested by the one reader that owns it.
    owned: Range<u64>,
    owned_checksum: Hasher,
    owned_bytes_read: u64,
    read_ahead: usize,
    /// The stored bytes that were read last, and the offset of the first.
    run: Bytes,
    run_start: u64,
    end_offset: u64,
}

impl ChunkReader {
    pub fn new(
        data: &Arc<DataFile>,
        positions: Range<u64>,
        read_ahead: usize,
    ) -> Result<Self, ReadError> {
        let end_chunk = data.chunk_from(positions.end);
        let mut reader = Self {
            data: data.clone(),
            list: Buffered::new(&data.list, LIST_BLOCK_BYTES),
            unread: positions.start / data.chunk_length..end_chunk,
            owned: data.chunk_from(positions.start)..end_chunk,
            owned_checksum: Hasher::new(),
            owned_bytes_read: 0,
            read_ahead,
            run: Bytes::new(),
            run_start: 0,
            end_offset: 0,
        };
        reader.end_offset = reader.offset_of(end_chunk)?;
        Ok(reader)
    }

    /// The position of the next chunk's first byte.
    pub fn position(&self) -> u64 {
        self.unread.start * self.data.chunk_length
    }

    pub fn is_done(&self) -> bool {
        self.unread.is_empty()
    }

    pub fn bytes_read(&self) -> u64 {
        self.owned_bytes_read
    }

    /// Checks the next chunk, and appends its plain bytes.
    pub fn append_next(
        &mut self,
        decompressor: &mut Decompressor,
        out: &mut Vec<u8>,
    ) -> Result<(), ReadError> {
        let chunk = self.unread.start;
        let plain_left = self.data.plain_length.saturating_sub(self.position());
        let plain_length = plain_left.min(self.data.chunk_length) as usize;

        let offsets = self.offset_of(chunk)?..self.offset_of(chunk + 1)?;
        let stored = self.read_stored(offsets.clone())?;
        let Some(content) = self.checked(chunk, &stored)? else {
            let offset = offsets.start;
            return Err(self.data.file.error(Problem::Checksum { offset }));
        };

        let start = out.len();
        let done = match self.data.compression {
            Some(compression) if content.len() < compression.max_length => {
                out.resize(start + plain_length, 0);
                decompressor.run(compression.compressor, content, &mut out[start..])
            }
            // The last chunk can be padded.
            _ => content
                .get(..plain_length)
                .map(|plain| out.extend_from_slice(plain)),
        };
        if done.is_none() {
            return Err(self
                .data
                .file
                .damaged("a chunk is not as CompressionInfo.db describes it"));
        }

        self.unread.start += 1;
        self.account_for(chunk, &stored)
    }

    fn offset_of(&mut self, chunk: u64) -> Result<u64, ReadError> {
        let data = &self.data;
        if chunk >= data.chunk_count {
            return Ok(data.file.size());
        }
        if data.compression.is_none() {
            return Ok(data.file.size().min(chunk * data.chunk_length));
        }
        Ok(u64::from_be_bytes(
            self.list.array(data.list_start + 8 * chunk)?,
        ))
    }

    fn read_stored(&mut self, offsets: Range<u64>) -> Result<Bytes, ReadError> {
        let file = &self.data.file;
        let longest = 2 * self.data.chunk_length + 1024;
        let is_sound = offsets.start <= offsets.end && offsets.end - offsets.start <= longest;
        if !is_sound || offsets.end > file.size() {
            return Err(file.damaged("its chunks do not lie where CompressionInfo.db says"));
        }

        let run_end = self.run_start + self.run.len() as u64;
        if offsets.start < self.run_start || offsets.end > run_end {
            let ahead = offsets.start + self.read_ahead as u64;
            let end = ahead.min(self.end_offset).max(offsets.end);

            // The old run is freed first, so that the two are never held at once.
            self.run = Bytes::new();
            self.run = file.read_up_to(offsets.start, (end - offsets.start) as usize)?;
            self.run_start = offsets.start;
        }

        let start = (offsets.start - self.run_start) as usize;
        Ok(self
            .run
            .slice(start..(offsets.end - self.run_start) as usize))
    }

    /// The chunk without its checksum, or None if that is wrong.
    fn checked<'a>(&mut self, chunk: u64, stored: &'a [u8]) -> Result<Option<&'a [u8]>, ReadError> {
        let (content, checksum) = if self.data.compression.is_some() {
            let Some((content, checksum)) = stored.split_last_chunk::<CHECKSUM_BYTES>() else {
                return Ok(None);
            };
            (content, *checksum)
        } else {
            let offset = self.data.list_start + CHECKSUM_BYTES as u64 * chunk;
            (stored, self.list.array(offset)?)
        };

        let is_right = crc32fast::hash(content) == u32::from_be_bytes(checksum);
        Ok(is_right.then_some(content))
    }

    fn account_for(&mut self, chunk: u64, stored: &[u8]) -> Result<(), ReadError> {
        if self.owned.contains(&chunk) {
            self.owned_checksum.update(stored);
            self.owned_bytes_read += stored.len() as u64;
        }

        let data = &self.data;
        if self.is_done()
            && let Some(digest) = &data.digest
            && !digest.add(
                self.owned.clone(),
                self.owned_checksum.clone(),
                data.chunk_count,
            )
        {
            return Err(data
                .file
                .damaged("its checksum is not the one in Digest.crc32"));
        }
        Ok(())
    }
}
