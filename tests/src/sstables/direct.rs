//! Calls the crate `cassmask_sstable` on a node's files, with no binary between.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use cassmask_model::{
    cql::{Column, ColumnKind, TableName, TableSchema, UdtSources},
    row::Row,
};
use cassmask_sstable::{
    Components, InputFile, Merge, Output, OutputFile, ReadError, ReadOptions, SsTable,
    WriteOptions, Writer, Written, split,
};
use serde_json::Value;

use crate::{process, scene::Scene};

/// The table as the node's `system_schema` has it.
pub fn schema(scene: &Scene<'_>, table: &str) -> Arc<TableSchema> {
    let of_table = format!("WHERE keyspace_name = '$ks' AND table_name = '{table}'");
    let udts = udts(scene);

    let mut columns = Vec::new();
    for row in scene.select(&format!("* FROM system_schema.columns {of_table}")) {
        let kind = match text(&row["kind"]).as_str() {
            "partition_key" => ColumnKind::Partition,
            "clustering" => ColumnKind::Clustering,
            "static" => ColumnKind::Static,
            _ => ColumnKind::Regular,
        };
        let mut column = Column::new(&text(&row["column_name"]), kind, &text(&row["type"]), &udts);
        column.descending = row["clustering_order"] == "desc";
        columns.push((kind, row["position"].as_i64(), column));
    }
    columns.sort_by_key(|(kind, position, _)| (*kind, *position));

    let columns = columns.into_iter().map(|(_, _, column)| column).collect();
    let mut schema = TableSchema::new(
        TableName::new(&scene.keyspace, table),
        Default::default(),
        columns,
    );

    let drops =
        "column_name, toUnixTimestamp(dropped_time) AS millis FROM system_schema.dropped_columns";
    for row in scene.select(&format!("{drops} {of_table}")) {
        schema.dropped.push((
            text(&row["column_name"]),
            row["millis"].as_i64().unwrap() * 1000,
        ));
    }

    let options = scene.select(&format!("compaction FROM system_schema.tables {of_table}"));
    schema.time_windowed = text(&options[0]["compaction"]["class"]).contains("TimeWindow");
    Arc::new(schema)
}

fn udts(scene: &Scene<'_>) -> UdtSources {
    let texts = |list: &Value| {
        list.as_array()
            .unwrap()
            .iter()
            .map(text)
            .collect::<Vec<_>>()
    };
    let udt = |row: &Value| {
        let fields = texts(&row["field_names"])
            .into_iter()
            .zip(texts(&row["field_types"]));
        (text(&row["type_name"]), fields.collect())
    };

    let rows = scene.select("* FROM system_schema.types WHERE keyspace_name = '$ks'");
    rows.iter().map(udt).collect()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

/// Each file's path and bytes.
pub type Files = Vec<(String, Bytes)>;

pub fn load(paths: &[PathBuf]) -> Files {
    let load = |path: &PathBuf| (path.display().to_string(), fs::read(path).unwrap().into());
    paths.iter().map(load).collect()
}

/// All live rows at the second `now`, read in about this many splits.
pub fn read(
    schema: &Arc<TableSchema>,
    files: &Files,
    now: u32,
    splits: u64,
) -> Result<Vec<Row>, ReadError> {
    let files = files.iter().map(|(name, bytes)| InputFile {
        name: name.clone(),
        bytes: Arc::new(bytes.clone()),
    });
    let mut sstables = Vec::new();
    for components in Components::group(files) {
        sstables.push(SsTable::open(components, schema)?);
    }

    let total: u64 = sstables.iter().map(|sstable| sstable.size()).sum();
    let mut rows = Vec::new();
    let mut bytes_read = 0;
    for split in split(&sstables, total.div_ceil(splits))? {
        let options = ReadOptions {
            range: split.range,
            ..ReadOptions::at(now)
        };
        let mut merge = Merge::new(schema, &sstables, &options)?;
        while let Some(row) = merge.next_row()? {
            rows.push(row);
        }
        bytes_read += merge.bytes_read();
    }

    assert_eq!(bytes_read, total, "the progress of {}", schema.name.table);
    Ok(rows)
}

/// Writes the rows into a new folder.
pub fn write(schema: &Arc<TableSchema>, rows: &[Row], options: WriteOptions) -> (PathBuf, Written) {
    let folder = process::folder("sstables")
        .join(&schema.name.keyspace)
        .join(&schema.name.table);
    fs::create_dir_all(&folder).unwrap();
    let output = Folder {
        path: &folder,
        last_id: 0,
    };

    let mut writer = Writer::new(schema, options, output).unwrap();
    for row in rows {
        writer.push(row).unwrap();
    }
    let written = writer.finish().unwrap();
    (folder, written)
}

struct Folder<'a> {
    path: &'a Path,
    last_id: u32,
}

impl Output for Folder<'_> {
    fn next_id(&mut self) -> io::Result<u32> {
        self.last_id += 1;
        Ok(self.last_id)
    }

    fn create(&mut self, name: &str) -> io::Result<Box<dyn OutputFile>> {
        Ok(Box::new(NewFile(File::create_new(self.path.join(name))?)))
    }
}

struct NewFile(File);

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl OutputFile for NewFile {
    fn close(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}
