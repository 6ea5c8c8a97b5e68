//! The rows of a result, as raw bytes.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use cassmask_model::cql::{CqlType, nested};
use scylla::{
    deserialize::{FrameSlice, row::ColumnIterator},
    response::query_result::{QueryResult, QueryRowsResult},
};
use uuid::Uuid;

use super::CqlError;

/// A row of a system table or of one of ours. An absent column reads as null, because the system
/// tables differ between versions of Cassandra.
pub(super) struct Record {
    names: Arc<[String]>,
    cells: Vec<Option<Bytes>>,
}

impl Record {
    pub fn bytes(&self, column: &str) -> Option<&Bytes> {
        let index = self.names.iter().position(|name| name == column)?;
        self.cells.get(index)?.as_ref()
    }

    /// A null reads as the empty text.
    pub fn text(&self, column: &str) -> String {
        match self.bytes(column) {
            Some(bytes) => String::from_utf8_lossy(bytes).into(),
            None => String::new(),
        }
    }

    pub fn number(&self, column: &str) -> Option<i64> {
        number(self.bytes(column)?)
    }

    pub fn flag(&self, column: &str) -> Option<bool> {
        let byte = self.bytes(column)?.first()?;
        Some(*byte != 0)
    }

    pub fn uuid(&self, column: &str) -> Option<Uuid> {
        Uuid::from_slice(self.bytes(column)?).ok()
    }

    /// A collection's parts. Those of a map are key, value, key, value.
    pub fn parts(&self, column: &str) -> Vec<&[u8]> {
        let Some(bytes) = self.bytes(column) else {
            return Vec::new();
        };

        let list_of_blobs = CqlType::List(CqlType::Blob.into());
        let parts = nested::split(&list_of_blobs, bytes).unwrap_or_default();
        parts.into_iter().flatten().collect()
    }

    pub fn texts(&self, column: &str) -> Vec<String> {
        self.parts(column)
            .into_iter()
            .map(|part| String::from_utf8_lossy(part).into())
            .collect()
    }

    pub fn text_map(&self, column: &str) -> BTreeMap<String, String> {
        let texts = self.texts(column);
        let (pairs, _) = texts.as_chunks();

        pairs
            .iter()
            .map(|[key, value]| (key.clone(), value.clone()))
            .collect()
    }
}

/// The rows of a result. The result of a write has none.
pub(super) fn records(result: QueryResult) -> Result<Vec<Record>, CqlError> {
    let Ok(rows) = result.into_rows_result() else {
        return Ok(Vec::new());
    };
    let names: Arc<[String]> = rows
        .column_specs()
        .iter()
        .map(|spec| spec.name().to_owned())
        .collect();

    let mut records = Vec::with_capacity(rows.rows_num());
    each_row(&rows, |cells| {
        let cells = cells.iter().map(|cell| cell.map(|slice| slice.to_bytes()));
        records.push(Record {
            names: names.clone(),
            cells: cells.collect(),
        });
        Ok(())
    })?;
    Ok(records)
}

/// Calls `visit` with the cells of each row, without copying them.
pub(super) fn each_row<'a>(
    rows: &'a QueryRowsResult,
    mut visit: impl FnMut(&[Option<FrameSlice<'a>>]) -> Result<(), CqlError>,
) -> Result<(), CqlError> {
    let rows = rows
        .rows::<ColumnIterator>()
        .map_err(|_| CqlError::Malformed)?;
    let mut cells = Vec::new();

    for row in rows {
        cells.clear();
        for column in row.map_err(|_| CqlError::Malformed)? {
            let column = column.map_err(|_| CqlError::Malformed)?;
            cells.push(column.slice);
        }
        visit(&cells)?;
    }
    Ok(())
}

/// Reads a big-endian `bigint` or `int`.
pub(super) fn number(bytes: &[u8]) -> Option<i64> {
    if let Ok(bigint) = bytes.try_into() {
        return Some(i64::from_be_bytes(bigint));
    }

    let int = bytes.try_into().ok()?;
    Some(i32::from_be_bytes(int).into())
}
