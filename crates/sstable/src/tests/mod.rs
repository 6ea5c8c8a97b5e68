//! Tests of what needs no node. That Cassandra agrees with the formats is shown by `tests/tests/e2e/sstable_*.rs`.

mod memory;
mod merging;
mod order;
mod refusals;
mod writing;

use std::{
    collections::BTreeMap,
    io::{self, Write},
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use cassmask_model::{
    cql::TableSchema,
    row::{Layout, Marker, Row, RowKind},
    testing,
};

use crate::*;

const NOW: u32 = 1000;
const WRITE_TIME: i64 = 77;

/// A folder in memory.
#[derive(Clone, Default)]
struct Folder {
    files: Arc<Mutex<BTreeMap<String, Bytes>>>,
    last_id: Arc<Mutex<u32>>,
}

struct NewFile {
    folder: Folder,
    name: String,
    bytes: Vec<u8>,
}

impl Output for Folder {
    fn next_id(&mut self) -> io::Result<u32> {
        let mut id = self.last_id.lock().unwrap();
        *id += 1;
        Ok(*id)
    }

    fn create(&mut self, name: &str) -> io::Result<Box<dyn OutputFile>> {
        Ok(Box::new(NewFile {
            folder: self.clone(),
            name: name.into(),
            bytes: Vec::new(),
        }))
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl OutputFile for NewFile {
    fn close(self: Box<Self>) -> io::Result<()> {
        let mut files = self.folder.files.lock().unwrap();
        files.insert(self.name, self.bytes.into());
        Ok(())
    }
}

impl Folder {
    fn write(
        &self,
        schema: &Arc<TableSchema>,
        options: WriteOptions,
        rows: &[Row],
    ) -> Result<Written, WriteError> {
        let mut writer = Writer::new(schema, options, self.clone())?;
        rows.iter().try_for_each(|row| writer.push(row))?;
        writer.finish()
    }

    /// Adds an SSTable of these rows, in any order.
    fn add(&self, schema: &Arc<TableSchema>, texts: &[&str]) -> Written {
        let rows = sorted(schema, texts.iter().map(|text| row(schema, text)));
        self.write(schema, WriteOptions::at(WRITE_TIME), &rows)
            .unwrap()
    }

    fn components(&self) -> Vec<Components> {
        let files = self.files.lock().unwrap();
        Components::group(files.iter().map(|(name, bytes)| InputFile {
            name: format!("a-folder/{name}"),
            bytes: Arc::new(bytes.clone()),
        }))
    }

    fn open(&self, schema: &Arc<TableSchema>) -> Result<Vec<Arc<SsTable>>, ReadError> {
        let components = self.components().into_iter();
        components
            .map(|files| SsTable::open(files, schema))
            .collect()
    }

    fn read(&self, schema: &Arc<TableSchema>) -> Result<Vec<Row>, ReadError> {
        Merge::new(schema, &self.open(schema)?, &ReadOptions::at(NOW))?.collect()
    }

    fn show(&self, schema: &Arc<TableSchema>) -> Vec<String> {
        let rows = self.read(schema).unwrap();
        rows.iter().map(|row| testing::show(schema, row)).collect()
    }
}

fn table(columns: &str) -> Arc<TableSchema> {
    Arc::new(testing::table(columns))
}

/// As `testing::row`, but a regular row has no marker.
fn row(schema: &TableSchema, text: &str) -> Row {
    let mut row = testing::row(schema, text);
    if !row.is_static() {
        row.kind = RowKind::Regular(Marker::Absent);
    }
    row
}

fn sorted(schema: &TableSchema, rows: impl IntoIterator<Item = Row>) -> Vec<Row> {
    let order = RowOrder::new(schema);
    let mut rows: Vec<Row> = rows.into_iter().collect();
    rows.sort_by_cached_key(|row| {
        let mut key = Vec::new();
        order.put_key(row, &mut key).unwrap();
        key
    });
    rows
}

/// `count` partitions of one row, for `*id int; v text`.
fn numbered(schema: &TableSchema, count: usize) -> Vec<Row> {
    sorted(
        schema,
        (0..count).map(|id| row(schema, &format!("{id}|value {id}@5"))),
    )
}

fn token_of(schema: &TableSchema, row: &Row) -> i64 {
    Layout::of(schema).token(row)
}
