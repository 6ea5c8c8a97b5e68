//! Statistics.db. No import checks it, and yet reads skip files by it, and compaction deletes files by it.

use cassmask_model::{
    cql::{ColumnKind, TableSchema},
    vint,
};

use super::{
    encode::in_file_order,
    encoded::Encoded,
    histogram::{ExpiryHistogram, SizeHistogram},
    index::put_key,
    keys::FILTER_CHANCE,
    times::Extremes,
};
use crate::{
    class_name,
    format::{PARTITIONER, part},
};

/// The first or the last of a file's rows in clustering order, across all partitions.
#[derive(Default)]
struct Bound {
    /// Empty before the first row.
    sort_key: Vec<u8>,
    /// The value of the first clustering column. Cassandra takes a bound as a prefix, so the others can be left out.
    first_value: Vec<u8>,
}

impl Bound {
    fn set(&mut self, sort_key: &[u8], first_value: &[u8]) {
        sort_key.clone_into(&mut self.sort_key);
        first_value.clone_into(&mut self.first_value);
    }
}

pub struct Statistics {
    partition_bytes: SizeHistogram,
    partition_cells: SizeHistogram,
    cells_in_partition: u64,
    extremes: Extremes,
    expiries: ExpiryHistogram,
    least: Bound,
    greatest: Bound,
    /// A row has no first clustering value, so the bounds must stay open.
    is_unbounded: bool,
    columns: u64,
    rows: u64,
}

impl Statistics {
    pub fn new() -> Self {
        Self {
            partition_bytes: SizeHistogram::of_bytes(),
            partition_cells: SizeHistogram::of_cells(),
            cells_in_partition: 0,
            extremes: Extremes::NONE,
            expiries: ExpiryHistogram::new(),
            least: Bound::default(),
            greatest: Bound::default(),
            is_unbounded: false,
            columns: 0,
            rows: 0,
        }
    }

    #[inline]
    pub fn add_row(&mut self, row: &Encoded) {
        self.rows += 1;
        self.columns += row.columns;
        self.cells_in_partition += row.cells;
        self.extremes.merge(row.extremes);
        for alike in row.expiries.chunk_by(|left, right| left == right) {
            self.expiries.add(alike[0], alike.len() as u64);
        }
    }

    #[inline]
    pub fn add_clustering(&mut self, sort_key: &[u8], first_value: Option<&[u8]>) {
        let Some(first_value) = first_value else {
            self.is_unbounded = true;
            return;
        };

        if self.least.sort_key.is_empty() || *sort_key < *self.least.sort_key {
            self.least.set(sort_key, first_value);
        }
        if *sort_key > *self.greatest.sort_key {
            self.greatest.set(sort_key, first_value);
        }
    }

    #[inline]
    pub fn end_partition(&mut self, bytes: u64) {
        self.partition_bytes.add(bytes);
        self.partition_cells.add(self.cells_in_partition);
        self.cells_in_partition = 0;
    }

    /// The whole file. `cardinality` is the sketch of the number of keys.
    pub fn serialise(
        &self,
        schema: &TableSchema,
        cardinality: Vec<u8>,
        compression_ratio: f64,
    ) -> Vec<u8> {
        join_parts(&[
            (part::VALIDATION, validation()),
            (part::COMPACTION, cardinality),
            (part::STATS, self.stats(compression_ratio)),
            (part::HEADER, header(schema)),
        ])
    }

    fn stats(&self, compression_ratio: f64) -> Vec<u8> {
        const NO_COMMIT_LOG_POSITION: [u8; 12] =
            [255, 255, 255, 255, 255, 255, 255, 255, 0, 0, 0, 0];
        const LEVEL: u32 = 0;
        const UNREPAIRED: u64 = 0;
        const COMMIT_LOG_INTERVALS: u32 = 0;

        let mut out = Vec::new();
        self.partition_bytes.put(&mut out);
        self.partition_cells.put(&mut out);
        out.extend(NO_COMMIT_LOG_POSITION);

        let Extremes {
            written,
            expires,
            ttl,
        } = self.extremes;
        out.extend(written.0.to_be_bytes());
        out.extend(written.1.to_be_bytes());
        for seconds in [expires.0, expires.1, ttl.0, ttl.1] {
            out.extend(seconds.to_be_bytes());
        }

        out.extend(compression_ratio.to_be_bytes());
        self.expiries.put(&mut out);
        out.extend(LEVEL.to_be_bytes());
        out.extend(UNREPAIRED.to_be_bytes());
        self.put_bound(&self.least, &mut out);
        self.put_bound(&self.greatest, &mut out);

        // There are no counter shards of the old kinds.
        out.push(0);
        out.extend(self.columns.to_be_bytes());
        out.extend(self.rows.to_be_bytes());
        out.extend(NO_COMMIT_LOG_POSITION);
        out.extend(COMMIT_LOG_INTERVALS.to_be_bytes());

        // No repair is pending, the data is not transient, and no node is its origin.
        out.extend([0, 0, 0]);
        out
    }

    fn put_bound(&self, bound: &Bound, out: &mut Vec<u8>) {
        let has_value = !self.is_unbounded && !bound.sort_key.is_empty();
        out.extend(u32::from(has_value).to_be_bytes());
        if has_value {
            put_key(&bound.first_value, out);
        }
    }
}

fn validation() -> Vec<u8> {
    let mut out = Vec::new();
    put_key(PARTITIONER.as_bytes(), &mut out);
    out.extend(FILTER_CHANCE.to_be_bytes());
    out
}

fn header(schema: &TableSchema) -> Vec<u8> {
    // The bases of write times, expiries and TTLs are the format's own.
    let mut out = vec![0, 0, 0];
    vint::put_bytes(&mut out, class_name::of_partition_key(schema).as_bytes());

    vint::put(&mut out, schema.clustering().len() as u64);
    for column in schema.clustering() {
        vint::put_bytes(&mut out, class_name::of_column(schema, column).as_bytes());
    }

    for kind in [ColumnKind::Static, ColumnKind::Regular] {
        let slots = in_file_order(schema, schema.range(kind));
        vint::put(&mut out, slots.len() as u64);
        for slot in slots {
            let column = &schema.columns[slot.position];
            vint::put_bytes(&mut out, column.name.as_bytes());
            vint::put_bytes(&mut out, class_name::of_column(schema, column).as_bytes());
        }
    }
    out
}

/// The count, the table of contents and each part are followed by a checksum. The second also covers the count.
fn join_parts(parts: &[(u32, Vec<u8>)]) -> Vec<u8> {
    let count = (parts.len() as u32).to_be_bytes();
    let mut contents = Vec::new();
    let mut offset = 12 + 8 * parts.len();
    for (kind, part) in parts {
        contents.extend(kind.to_be_bytes());
        contents.extend((offset as u32).to_be_bytes());
        offset += part.len() + 4;
    }

    let mut out = count.to_vec();
    out.extend(crc32fast::hash(&count).to_be_bytes());
    out.extend(&contents);
    out.extend(crc32fast::hash(&[&count[..], &contents].concat()).to_be_bytes());
    for (_, part) in parts {
        out.extend(part);
        out.extend(crc32fast::hash(part).to_be_bytes());
    }
    out
}
