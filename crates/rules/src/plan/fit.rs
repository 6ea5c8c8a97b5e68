//! Finds rows that the table would reject, while there is still time to leave it alone.

use std::collections::BTreeMap;

use cassmask_model::{
    cql::{Column, CqlType, Index, TableSchema, key::MAX_KEY_BYTES, name, nested},
    row::{Cell, Layout, Row, Stamp},
};

use super::RowError;

/// What the server counts for the path of a list's element.
const LIST_PATH_BYTES: usize = 16;

/// What the cluster takes from our role.
#[derive(Debug, Clone)]
pub struct Limits {
    pub mutation_bytes: usize,
    pub value_bytes: Option<usize>,
    pub collection_bytes: Option<usize>,
    pub collection_items: Option<usize>,
    /// What the server adds to each cell of a collection when it weighs one.
    pub cell_overhead: usize,
    /// The longest terms that a storage-attached index takes.
    pub string_term_bytes: usize,
    pub frozen_term_bytes: usize,
    pub vector_term_bytes: usize,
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
            cell_overhead: 20,
            string_term_bytes: 8 << 10,
            frozen_term_bytes: 8 << 10,
            vector_term_bytes: 32 << 10,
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
        let size =
            |range: std::ops::Range<usize>| row.cells[range].iter().map(Cell::size).sum::<usize>();
        let framing = if layout.partition.len() > 1 {
            3 * layout.partition.len()
        } else {
            0
        };
        if !(1..=MAX_KEY_BYTES).contains(&(size(layout.partition.clone()) + framing))
            || size(layout.clustering.clone()) > MAX_KEY_BYTES
        {
            return Err(RowError::Unfit(format!(
                "a masked key is empty, or longer than {MAX_KEY_BYTES} bytes"
            )));
        }
        if layout.weight(row) > self.request_bytes() {
            let limit = self.request_bytes();
            return Err(RowError::Unfit(format!(
                "a row is larger than the {limit} bytes that fit one write; see max_mutation_size"
            )));
        }
        let is_unguarded = (
            self.value_bytes,
            self.collection_bytes,
            self.collection_items,
        ) == (None, None, None)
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
        let exceeds =
            |amount: usize, limit: Option<usize>| limit.is_some_and(|limit| amount > limit);
        let longest = cell
            .pieces()
            .map(|(key, value, _)| key.len().max(value.len()))
            .max()?;
        if exceeds(longest, self.value_bytes) {
            return Some("is past the guardrail column_value_size_fail_threshold".into());
        }
        if self.collection_bytes.is_some() || self.collection_items.is_some() {
            for (items, bytes) in self.collection_writes(column, cell) {
                if exceeds(items, self.collection_items) {
                    return Some(
                        "is past the guardrail items_per_collection_fail_threshold".into(),
                    );
                }
                if exceeds(bytes, self.collection_bytes) {
                    return Some("is past the guardrail collection_size_fail_threshold".into());
                }
            }
        }
        if cell
            .pieces()
            .any(|(.., stamp)| stamp.is_known() && !self.write_times.contains(&stamp.written))
        {
            return Some("has a write time past the guardrail minimum_timestamp_fail_threshold or maximum_timestamp_fail_threshold".into());
        }
        for index in schema
            .indexes
            .iter()
            .filter(|index| index.column == column.name)
        {
            let (limit, setting) = self.term_limit(column, index);
            let index_name = name::show(&index.name);
            if longest > limit {
                return Some(format!(
                    "is longer than the {limit} bytes that the index {index_name} takes{setting}"
                ));
            }
            if matches!(column.ty, CqlType::Vector(..))
                && index.cosine
                && !cell.whole().is_some_and(has_direction)
            {
                return Some(format!(
                    "is refused by the index {index_name}, as a vector that it cannot hold"
                ));
            }
        }
        let view = schema
            .views
            .iter()
            .find(|view| longest > MAX_KEY_BYTES && view.key_columns.contains(&column.name))?;
        Some(format!(
            "is too long for the key of the view {}",
            name::show(&view.name)
        ))
    }

    /// The items and bytes of each statement that writes to a collection, as the guardrails count them.
    fn collection_writes(&self, column: &Column, cell: &Cell) -> Vec<(usize, usize)> {
        let (path_bytes, parts_per_item) = match column.ty {
            _ if column.is_key() => return Vec::new(),
            CqlType::List(_) => (LIST_PATH_BYTES, 1),
            CqlType::Set(_) => (0, 1),
            CqlType::Map(..) => (0, 2),
            _ => return Vec::new(),
        };

        if let Some(frozen) = cell.whole() {
            let parts = nested::split(&column.ty, frozen).map_or(0, |parts| parts.len());
            return vec![(parts / parts_per_item, frozen.len() + self.cell_overhead)];
        }

        // Elements with one write time and expiry share a statement.
        let mut statements = BTreeMap::<Stamp, (usize, usize)>::new();
        for (key, value, stamp) in cell.pieces() {
            let (items, bytes) = statements.entry(stamp).or_default();
            *items += 1;
            *bytes += key.len() + value.len() + path_bytes + self.cell_overhead;
        }
        statements.into_values().collect()
    }

    /// The longest term that the index takes, and words that name the setting behind that.
    fn term_limit(&self, column: &Column, index: &Index) -> (usize, &'static str) {
        match column.ty {
            _ if !index.storage_attached => (MAX_KEY_BYTES, ""),
            CqlType::Vector(..) => (
                self.vector_term_bytes,
                "; see sai_vector_term_size_fail_threshold",
            ),
            _ if column.ty.is_nested() && !column.multi_cell => (
                self.frozen_term_bytes,
                "; see sai_frozen_term_size_fail_threshold",
            ),
            _ => (
                self.string_term_bytes,
                "; see sai_string_term_size_fail_threshold",
            ),
        }
    }
}

fn has_direction(vector: &[u8]) -> bool {
    let mut components = vector
        .as_chunks()
        .0
        .iter()
        .map(|bytes| f32::from_be_bytes(*bytes));
    components.clone().all(|it| it.abs() <= 1e17) && components.any(|it| it.abs() > 1e-6)
}
