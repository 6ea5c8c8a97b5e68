//! Finds rows that the table would reject, while there is still time to leave it alone.

use super::RowError;
use crate::{
    cql::{CqlType, TableSchema, key::MAX_KEY_BYTES, name},
    row::{Cell, Layout, Row},
};

const MAX_INDEX_TERM: usize = 8 << 10;
const MAX_VECTOR_TERM: usize = 32 << 10;

/// What the cluster takes from our role.
#[derive(Debug, Clone)]
pub struct Limits {
    pub mutation_bytes: usize,
    pub value_bytes: Option<usize>,
    pub collection_bytes: Option<usize>,
    pub collection_items: Option<usize>,
    /// In microseconds.
    pub write_times: std::ops::RangeInclusive<i64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            mutation_bytes: 16 << 20,
            value_bytes: None,
            collection_bytes: None,
            collection_items: None,
            write_times: i64::MIN..=i64::MAX,
        }
    }
}

impl Limits {
    /// The most that one request should weigh.
    pub fn request_bytes(&self) -> usize {
        self.mutation_bytes.min(16 << 20) / 16 * 15
    }

    pub fn check(&self, schema: &TableSchema, layout: &Layout, row: &Row) -> Result<(), RowError> {
        let size = |range: std::ops::Range<usize>| row.cells[range].iter().map(Cell::size).sum::<usize>();
        let framing = if layout.partition.len() > 1 { 3 * layout.partition.len() } else { 0 };
        if !(1..=MAX_KEY_BYTES).contains(&(size(layout.partition.clone()) + framing))
            || size(layout.clustering.clone()) > MAX_KEY_BYTES
        {
            return Err(RowError::Unfit(format!("a masked key is empty, or longer than {MAX_KEY_BYTES} bytes")));
        }
        if layout.weight(row) > self.request_bytes() {
            let limit = self.request_bytes();
            return Err(RowError::Unfit(format!(
                "a row is larger than the {limit} bytes that fit one write; see max_mutation_size"
            )));
        }
        let is_unguarded = (self.value_bytes, self.collection_bytes, self.collection_items) == (None, None, None)
            && self.write_times == (i64::MIN..=i64::MAX);
        if is_unguarded && schema.indexes.is_empty() && schema.views.is_empty() {
            return Ok(());
        }
        for at in layout.key(row).chain(layout.own(row)) {
            if let Some(cause) = self.misfit(schema, at, &row.cells[at]) {
                return Err(RowError::Unfit(format!(
                    "a value of column `{}` {cause}",
                    name::show(&schema.columns[at].name)
                )));
            }
        }
        Ok(())
    }

    fn misfit(&self, schema: &TableSchema, at: usize, cell: &Cell) -> Option<String> {
        let column = &schema.columns[at];
        let exceeds = |amount: usize, limit: Option<usize>| limit.is_some_and(|limit| amount > limit);
        let longest = cell.pieces().map(|(key, value, _)| key.len().max(value.len())).max()?;
        if exceeds(longest, self.value_bytes) {
            return Some("is past the guardrail column_value_size_fail_threshold".into());
        }
        if column.multi_cell
            && (exceeds(cell.size(), self.collection_bytes) || exceeds(cell.pieces().count(), self.collection_items))
        {
            return Some(
                "is past the guardrail collection_size_fail_threshold or items_per_collection_fail_threshold".into(),
            );
        }
        if cell.pieces().any(|(.., stamp)| stamp.is_known() && !self.write_times.contains(&stamp.written)) {
            return Some("has a write time past the guardrail minimum_timestamp_fail_threshold or maximum_timestamp_fail_threshold".into());
        }
        for index in schema.indexes.iter().filter(|index| index.column == column.name) {
            let is_vector = matches!(column.ty, CqlType::Vector(..));
            let limit = match (index.storage_attached, is_vector) {
                (false, _) => MAX_KEY_BYTES,
                (true, false) => MAX_INDEX_TERM,
                (true, true) => MAX_VECTOR_TERM,
            };
            if longest > limit || (is_vector && index.cosine && !cell.whole().is_some_and(has_direction)) {
                return Some(format!(
                    "is too long for the index {}, or a vector that it cannot hold",
                    name::show(&index.name)
                ));
            }
        }
        let view =
            schema.views.iter().find(|view| longest > MAX_KEY_BYTES && view.key_columns.contains(&column.name))?;
        Some(format!("is too long for the key of the view {}", name::show(&view.name)))
    }
}

fn has_direction(vector: &[u8]) -> bool {
    let mut components = vector.as_chunks().0.iter().map(|bytes| f32::from_be_bytes(*bytes));
    components.clone().all(|it| it.abs() <= 1e17) && components.any(|it| it.abs() > 1e-6)
}
