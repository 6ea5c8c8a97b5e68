//! One SSTable while it is being written.

use std::ops::Range;

use cassmask_model::cql::TableSchema;

use super::{
    chunks::ChunkWriter,
    encoded::Encoded,
    index::{IndexWriter, put_key, put_no_deletion},
    keys::KeySketches,
    output::{Output, Stream, WrittenFile, failure},
    sequence::Place,
    statistics::Statistics,
};
use crate::{
    error::WriteError,
    format::{component, row_flag},
};

/// A static row comes after its partition's rows, but is stored before them. This much waits for it uncompressed.
const MAX_WAITING_BYTES: usize = 1 << 20;

/// A row on its way into a file.
pub struct Entry<'a> {
    pub place: &'a Place,
    pub encoded: &'a Encoded,
    pub first_clustering_value: Option<&'a [u8]>,
}

pub struct OpenFile {
    data: ChunkWriter,
    index: IndexWriter,
    keys: KeySketches,
    statistics: Statistics,
    partition: Partition,
    /// None until the file is too large to be held in memory.
    streams: Option<Streams>,
}

/// The partition that was begun last.
#[derive(Default)]
struct Partition {
    /// As in `Place`, and 0 before the first.
    number: u64,
    key: Vec<u8>,
    position: u64,
    /// The bytes before the first regular row.
    head_bytes: u64,
    /// Where the empty static row lies among the uncompressed bytes, as long as it can be replaced.
    static_row: Option<Range<usize>>,
}

struct Streams {
    id: u32,
    data: Stream,
    index: Stream,
}

impl OpenFile {
    pub fn new() -> Self {
        Self {
            data: ChunkWriter::default(),
            index: IndexWriter::default(),
            keys: KeySketches::new(),
            statistics: Statistics::new(),
            partition: Partition::default(),
            streams: None,
        }
    }

    #[inline]
    pub fn memory(&self) -> usize {
        self.data.memory() + self.index.memory() + self.keys.memory()
    }

    /// At most what Data.db would take if it ended now, but for a few bytes.
    #[inline]
    pub fn stored_bytes(&self) -> u64 {
        self.data.stored_bytes() + self.data.plain.len() as u64
    }

    /// How much `send` would send.
    #[inline]
    pub fn pending_bytes(&self) -> usize {
        self.data.pending.len() + self.index.pending.len()
    }

    pub fn is_streaming(&self) -> bool {
        self.streams.is_some()
    }

    /// False if the partition has so many rows here that its head has been compressed.
    pub fn takes_static_row(&self, place: &Place) -> bool {
        self.partition.number != place.partition_number || self.partition.static_row.is_some()
    }

    /// `empty_static_row` is as the encoder gives it.
    #[inline]
    pub fn append(&mut self, entry: &Entry<'_>, empty_static_row: &[u8]) {
        if self.partition.number != entry.place.partition_number {
            self.end_partition();
            self.data.compress_full_chunks();
            self.begin_partition(entry.place, empty_static_row);
        }

        self.statistics.add_row(entry.encoded);
        if entry.encoded.is_static {
            self.replace_static_row(entry.encoded);
        } else {
            self.append_regular_row(entry);
        }

        if self.data.plain.len() > MAX_WAITING_BYTES {
            self.partition.static_row = None;
        }
        if self.partition.static_row.is_none() {
            self.data.compress_full_chunks();
        }
    }

    fn append_regular_row(&mut self, entry: &Entry<'_>) {
        let start = self.data.position();
        entry.encoded.put(&mut self.data.plain);

        let row_bytes = self.data.position() - start;
        self.index.rows.add(&entry.encoded.clustering, row_bytes);
        self.statistics
            .add_clustering(&entry.place.clustering_key, entry.first_clustering_value);
    }

    fn replace_static_row(&mut self, encoded: &Encoded) {
        if let Some(empty) = self.partition.static_row.take() {
            let mut row = Vec::new();
            encoded.put(&mut row);

            self.partition.head_bytes += row.len() as u64;
            self.partition.head_bytes -= empty.len() as u64;
            self.data.plain.splice(empty, row);
        }
    }

    fn begin_partition(&mut self, place: &Place, empty_static_row: &[u8]) {
        let partition = &mut self.partition;
        partition.number = place.partition_number;
        partition.key.clone_from(&place.partition_key);
        partition.position = self.data.position();
        self.keys.add(&place.partition_key, place.key_hash);

        let plain = &mut self.data.plain;
        put_key(&place.partition_key, plain);
        put_no_deletion(plain);
        if !empty_static_row.is_empty() {
            partition.static_row = Some(plain.len()..plain.len() + empty_static_row.len());
            plain.extend_from_slice(empty_static_row);
        }
        partition.head_bytes = self.data.position() - partition.position;
    }

    fn end_partition(&mut self) {
        let partition = &self.partition;
        if partition.number == 0 {
            return;
        }

        self.data.plain.push(row_flag::END_OF_PARTITION);
        self.index
            .add(&partition.key, partition.position, partition.head_bytes);
        self.statistics
            .end_partition(self.data.position() - partition.position);
    }

    /// Sends what there is of Data.db and Index.db to the output.
    pub fn send(&mut self, output: &mut dyn Output) -> Result<(), WriteError> {
        self.streams = Some(self.send_and_take_streams(output)?);
        Ok(())
    }

    fn send_and_take_streams(&mut self, output: &mut dyn Output) -> Result<Streams, WriteError> {
        let mut streams = match self.streams.take() {
            Some(streams) => streams,
            None => Streams::create(output)?,
        };

        streams.data.write(&self.data.pending)?;
        streams.index.write(&self.index.pending)?;
        self.data.pending.clear();
        self.index.pending.clear();
        Ok(streams)
    }

    /// Writes all that is left. The table of contents comes last.
    pub fn finish(
        mut self,
        schema: &TableSchema,
        output: &mut dyn Output,
    ) -> Result<Vec<WrittenFile>, WriteError> {
        self.end_partition();
        self.data.compress_rest();
        let streams = self.send_and_take_streams(output)?;
        let mut files = vec![streams.data.close()?, streams.index.close()?];

        let ratio = self.data.compression_ratio();
        let statistics = self
            .statistics
            .serialise(schema, self.keys.cardinality(), ratio);
        let mut others = vec![
            (component::COMPRESSION, self.data.compression_info()),
            (component::DIGEST, self.data.digest()),
            (component::FILTER, self.keys.filter()),
            (component::STATISTICS, statistics),
            (component::SUMMARY, self.index.summary(&self.partition.key)),
        ];

        let mut names = vec![component::DATA, component::INDEX, component::TOC];
        names.extend(others.iter().map(|(name, _)| *name));
        others.push((component::TOC, (names.join("\n") + "\n").into_bytes()));

        for (name, bytes) in others {
            let mut stream = Stream::create(output, streams.id, name)?;
            stream.write(&bytes)?;
            files.push(stream.close()?);
        }
        Ok(files)
    }
}

impl Streams {
    fn create(output: &mut dyn Output) -> Result<Self, WriteError> {
        let id = output
            .next_id()
            .map_err(|source| failure("another SSTable", source))?;
        Ok(Self {
            id,
            data: Stream::create(output, id, component::DATA)?,
            index: Stream::create(output, id, component::INDEX)?,
        })
    }
}
