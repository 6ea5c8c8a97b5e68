//! Gathers rows into batches that each go to one set of replicas. A batch is a few flat buffers, not thousands of rows'
//! allocations, so a row can be dropped while it is still in the processor's cache.

use std::{collections::BTreeMap, ops::Range};

use cassmask_model::{
    cql::TableSchema,
    row::{Cell, Layout, NEVER, Row, Stamp},
};
use scylla::serialize::{
    SerializationError,
    row::{RowSerializationContext, SerializeRow},
    writers::RowWriter,
};
use uuid::Uuid;

use super::{
    CqlError,
    query::Bound,
    ring::Ring,
    statements::{self, Form, Statements},
};

/// Past this the server logs a warning for each batch of several partitions.
const MIXED_BATCH_BYTES: usize = 5 << 10;
const PARTITION_BATCH_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct Batch {
    pub(super) rows: Vec<Entry>,
    statements: Vec<Statement>,
    values: Vec<Span>,
    bytes: Vec<u8>,
    weight: usize,
    is_mixed: bool,
    last_partition: Vec<Cell>,
}

/// One row of a batch.
pub(super) struct Entry {
    statements: Range<usize>,
    pub opens_partition: bool,
    /// The column that writing it twice would double, and its key.
    pub unrepeatable: Option<(usize, Vec<Cell>)>,
}

struct Statement {
    form: Form,
    stamp: Stamp,
    values: Range<usize>,
}

enum Span {
    Unset,
    Null,
    /// No request is near 4 GiB.
    Bytes(u32, u32),
}

/// A statement's values, with the TTL that is left.
pub(super) struct Ready<'a> {
    pub form: Form,
    /// None for counters.
    times: Option<(i64, i32)>,
    values: &'a [Span],
    bytes: &'a [u8],
}

impl Batch {
    fn with_room() -> Self {
        Self {
            rows: Vec::with_capacity(32),
            statements: Vec::with_capacity(64),
            values: Vec::with_capacity(512),
            bytes: Vec::with_capacity(MIXED_BATCH_BYTES),
            ..Self::default()
        }
    }

    fn put(&mut self, form: Form, stamp: Stamp, values: &[Bound<'_>]) {
        let (first, bytes) = (self.values.len(), &mut self.bytes);
        let mut put = |value: &[u8]| {
            bytes.extend_from_slice(value);
            Span::Bytes((bytes.len() - value.len()) as u32, bytes.len() as u32)
        };
        self.values.extend(values.iter().map(|value| match value {
            Bound::Unset => Span::Unset,
            Bound::Null => Span::Null,
            Bound::Bytes(bytes) => put(bytes),
            Bound::Int(number) => put(&number.to_be_bytes()),
            Bound::Long(number) => put(&number.to_be_bytes()),
        }));
        self.statements.push(Statement {
            form,
            stamp,
            values: first..self.values.len(),
        });
    }

    /// The row's statements as of `now`. Those that have expired are left out, since a TTL of 0 would mean for ever.
    pub(super) fn ready(
        &self,
        row: &Entry,
        now: u32,
        longest_ttl: u32,
        has_times: bool,
    ) -> impl Iterator<Item = Ready<'_>> {
        self.statements[row.statements.clone()]
            .iter()
            .filter(move |it| it.stamp.expires > now)
            .map(move |it| {
                let ttl = if it.stamp.expires == NEVER {
                    0
                } else {
                    (it.stamp.expires - now).min(longest_ttl)
                };
                let times = has_times.then_some((it.stamp.written, ttl as i32));
                Ready {
                    form: it.form,
                    times,
                    values: &self.values[it.values.clone()],
                    bytes: &self.bytes,
                }
            })
    }
}

impl SerializeRow for Ready<'_> {
    fn serialize(
        &self,
        _: &RowSerializationContext<'_>,
        writer: &mut RowWriter,
    ) -> Result<(), SerializationError> {
        let put = |writer: &mut RowWriter, bytes: &[u8]| {
            writer
                .make_cell_writer()
                .set_value(bytes)
                .map(drop)
                .map_err(SerializationError::new)
        };
        let put_times = |writer: &mut RowWriter| {
            let Some((written, ttl)) = self.times else {
                return Ok(());
            };
            put(writer, &written.to_be_bytes()).and_then(|()| put(writer, &ttl.to_be_bytes()))
        };
        if self.form != Form::Insert {
            put_times(writer)?;
        }
        for value in self.values {
            match value {
                Span::Unset => _ = writer.make_cell_writer().set_unset(),
                Span::Null => _ = writer.make_cell_writer().set_null(),
                Span::Bytes(start, end) => {
                    put(writer, &self.bytes[*start as usize..*end as usize])?
                }
            }
        }
        if self.form == Form::Insert {
            put_times(writer)
        } else {
            Ok(())
        }
    }

    fn is_empty(&self) -> bool {
        false
    }
}

pub struct Batcher<'a> {
    schema: &'a TableSchema,
    layout: &'a Layout,
    /// None if every token has the same replicas.
    ring: Option<&'a Ring>,
    /// The write time of whatever has none of its own.
    written: i64,
    open: BTreeMap<&'a [Uuid], Batch>,
    full: Vec<Batch>,
}

impl<'a> Batcher<'a> {
    pub(super) fn new(
        schema: &'a TableSchema,
        layout: &'a Layout,
        ring: &'a Ring,
        written: i64,
    ) -> Self {
        let ring = Some(ring).filter(|ring| !ring.edges().is_empty());
        Self {
            schema,
            layout,
            ring,
            written,
            open: BTreeMap::new(),
            full: Vec::new(),
        }
    }

    pub fn push(&mut self, row: &Row) -> Result<(), CqlError> {
        let Self {
            schema,
            layout,
            written,
            ..
        } = *self;
        let replicas = self.ring.map_or(&[][..], |ring| {
            ring.replicas(cassmask_model::token::of(&layout.partition_key(&row.cells)))
        });
        let batch = self.open.entry(replicas).or_insert_with(Batch::with_room);
        let (partition, weight) = (&row.cells[layout.partition.clone()], layout.weight(row));
        let is_same_partition = batch.last_partition == partition;
        let limit = if batch.is_mixed || !is_same_partition {
            MIXED_BATCH_BYTES
        } else {
            PARTITION_BATCH_BYTES
        };
        if !batch.rows.is_empty() && batch.weight + weight > limit {
            self.full.push(std::mem::replace(batch, Batch::with_room()));
        }
        let opens_partition = batch.rows.is_empty() || !is_same_partition;
        if opens_partition {
            batch.is_mixed = !batch.rows.is_empty();
            partition.clone_into(&mut batch.last_partition);
        }
        let first = batch.statements.len();
        Statements {
            schema,
            layout,
            written,
            row,
            emit: |form, stamp, values: &[Bound<'_>]| batch.put(form, stamp, values),
        }
        .make()?;
        let unrepeatable = statements::unrepeatable(schema, layout, row)
            .map(|at| (at, row.cells[layout.key(row)].to_vec()));
        batch.rows.push(Entry {
            statements: first..batch.statements.len(),
            opens_partition,
            unrepeatable,
        });
        batch.weight += weight;
        Ok(())
    }

    pub fn finish(mut self) -> Vec<Batch> {
        self.full.extend(self.open.into_values());
        self.full
    }
}
