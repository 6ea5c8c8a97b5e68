//! Gathers rows into batches that each go to one set of replicas.
//!
//! A batch is a few flat buffers, not thousands of rows' allocations, so a row can be dropped while it is still in the
//! processor's cache.

use std::{collections::BTreeMap, mem, ops::Range};

use cassmask_model::{
    cql::TableSchema,
    row::{Cell, Expiry, Layout, Row, WriteTime},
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
    statements::{self, Form, Statements, Times},
};

/// Past this the server logs a warning for each batch of several partitions.
const MIXED_BATCH_BYTES: usize = 5 << 10;
const PARTITION_BATCH_BYTES: usize = 32 << 10;

pub struct Batch {
    pub(super) rows: Vec<BatchedRow>,
    statements: Vec<Statement>,
    values: Vec<Value>,
    bytes: Vec<u8>,
    weight: usize,
    has_several_partitions: bool,
    last_partition: Vec<Cell>,
}

pub(super) struct BatchedRow {
    /// Positions in the batch's `statements`.
    statements: Range<usize>,
    pub opens_partition: bool,
    pub unrepeatable: Option<Unrepeatable>,
}

/// A list or counter that writing its row twice would double.
pub(super) struct Unrepeatable {
    pub position: usize,
    pub row_key: Vec<Cell>,
}

impl Unrepeatable {
    fn of(schema: &TableSchema, layout: &Layout, row: &Row) -> Option<Self> {
        Some(Self {
            position: statements::unrepeatable(schema, layout, row)?,
            row_key: row.cells[layout.key(row)].to_vec(),
        })
    }
}

struct Statement {
    form: Form,
    times: Times,
    /// Positions in the batch's `values`.
    values: Range<usize>,
}

enum Value {
    Unset,
    Null,
    /// Positions in the batch's `bytes`. No request is near 4 GiB.
    Bytes {
        start: u32,
        end: u32,
    },
}

impl Batch {
    fn new() -> Self {
        Self {
            rows: Vec::with_capacity(32),
            statements: Vec::with_capacity(64),
            values: Vec::with_capacity(512),
            bytes: Vec::with_capacity(MIXED_BATCH_BYTES),
            weight: 0,
            has_several_partitions: false,
            last_partition: Vec::new(),
        }
    }

    /// An empty batch has room for any row.
    fn has_room(&self, weight: usize, is_same_partition: bool) -> bool {
        let limit = if is_same_partition && !self.has_several_partitions {
            PARTITION_BATCH_BYTES
        } else {
            MIXED_BATCH_BYTES
        };
        self.rows.is_empty() || self.weight + weight <= limit
    }

    fn push_statement(&mut self, form: Form, times: Times, values: &[Bound<'_>]) {
        let first_value = self.values.len();
        for bound in values {
            let value = match bound {
                Bound::Unset => Value::Unset,
                Bound::Null => Value::Null,
                Bound::Bytes(bytes) => self.push_bytes(bytes),
                Bound::Int(number) => self.push_bytes(&number.to_be_bytes()),
                Bound::Long(number) => self.push_bytes(&number.to_be_bytes()),
            };
            self.values.push(value);
        }

        self.statements.push(Statement {
            form,
            times,
            values: first_value..self.values.len(),
        });
    }

    fn push_bytes(&mut self, bytes: &[u8]) -> Value {
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(bytes);
        let end = self.bytes.len() as u32;
        Value::Bytes { start, end }
    }

    /// The row's statements as of `now`. Those that have expired are left out, since a TTL of 0 would mean for ever.
    pub(super) fn ready(
        &self,
        row: &BatchedRow,
        now: u32,
        longest_ttl: u32,
        has_times: bool,
    ) -> impl Iterator<Item = Ready<'_>> {
        let statements = self.statements[row.statements.clone()].iter();
        statements.filter_map(move |statement| {
            let Times { written, expires } = statement.times;
            let ttl = match expires {
                Expiry::At(second) if second <= now => return None,
                Expiry::At(second) => (second - now).min(longest_ttl) as i32,
                Expiry::Unknown | Expiry::Never => 0,
            };

            Some(Ready {
                form: statement.form,
                using: has_times.then_some(Using { written, ttl }),
                values: &self.values[statement.values.clone()],
                bytes: &self.bytes,
            })
        })
    }
}

/// A statement's values, with the TTL that is left.
pub(super) struct Ready<'a> {
    pub form: Form,
    /// A counter's statements have no USING clause.
    using: Option<Using>,
    values: &'a [Value],
    bytes: &'a [u8],
}

struct Using {
    written: WriteTime,
    ttl: i32,
}

impl Ready<'_> {
    fn write_times(&self, writer: &mut RowWriter) -> Result<(), SerializationError> {
        if let Some(Using { written, ttl }) = self.using {
            write_bytes(writer, &written.to_be_bytes())?;
            write_bytes(writer, &ttl.to_be_bytes())?;
        }
        Ok(())
    }

    fn write_values(&self, writer: &mut RowWriter) -> Result<(), SerializationError> {
        for value in self.values {
            match *value {
                Value::Unset => {
                    writer.make_cell_writer().set_unset();
                }
                Value::Null => {
                    writer.make_cell_writer().set_null();
                }
                Value::Bytes { start, end } => {
                    write_bytes(writer, &self.bytes[start as usize..end as usize])?;
                }
            }
        }
        Ok(())
    }
}

fn write_bytes(writer: &mut RowWriter, bytes: &[u8]) -> Result<(), SerializationError> {
    let cell = writer.make_cell_writer();
    cell.set_value(bytes).map_err(SerializationError::new)?;
    Ok(())
}

impl SerializeRow for Ready<'_> {
    /// USING comes last in an INSERT, and first in an UPDATE.
    fn serialize(
        &self,
        _: &RowSerializationContext<'_>,
        writer: &mut RowWriter,
    ) -> Result<(), SerializationError> {
        match self.form {
            Form::Insert => {
                self.write_values(writer)?;
                self.write_times(writer)
            }
            Form::Update | Form::UpdateStatics => {
                self.write_times(writer)?;
                self.write_values(writer)
            }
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
    written: WriteTime,
    /// The batch that is being filled for each set of replicas.
    open: BTreeMap<&'a [Uuid], Batch>,
    full: Vec<Batch>,
}

impl<'a> Batcher<'a> {
    pub(super) fn new(
        schema: &'a TableSchema,
        layout: &'a Layout,
        ring: &'a Ring,
        written: WriteTime,
    ) -> Self {
        let replicas_differ = !ring.edges().is_empty();
        Self {
            schema,
            layout,
            ring: replicas_differ.then_some(ring),
            written,
            open: BTreeMap::new(),
            full: Vec::new(),
        }
    }

    pub fn push(&mut self, row: &Row) -> Result<(), CqlError> {
        let layout = self.layout;
        let replicas = match self.ring {
            Some(ring) => ring.replicas(layout.token(row)),
            None => &[],
        };
        let batch = self.open.entry(replicas).or_insert_with(Batch::new);

        let weight = layout.weight(row);
        let partition = &row.cells[layout.partition.clone()];
        let is_same_partition = batch.last_partition == partition;
        if !batch.has_room(weight, is_same_partition) {
            self.full.push(mem::replace(batch, Batch::new()));
        }

        let opens_partition = batch.rows.is_empty() || !is_same_partition;
        if opens_partition {
            batch.has_several_partitions = !batch.rows.is_empty();
            partition.clone_into(&mut batch.last_partition);
        }

        let first_statement = batch.statements.len();
        let statements = Statements {
            schema: self.schema,
            layout,
            written: self.written,
            row,
            emit: |form, times, values: &[Bound<'_>]| batch.push_statement(form, times, values),
        };
        statements.make()?;

        batch.rows.push(BatchedRow {
            statements: first_statement..batch.statements.len(),
            opens_partition,
            unrepeatable: Unrepeatable::of(self.schema, layout, row),
        });
        batch.weight += weight;
        Ok(())
    }

    pub fn finish(mut self) -> Vec<Batch> {
        self.full.extend(self.open.into_values());
        self.full
    }
}
