//! Finds rows that the table would reject, while there is still time to leave it alone.

use std::{collections::BTreeMap, ops::RangeInclusive};

use cassmask_model::{
    cql::{Column, CqlType, Index, TableSchema, key::MAX_KEY_BYTES, name, nested},
    row::{Cell, Layout, Row, Stamp, WriteTime},
};

use super::masker::RowError;

/// What the server counts for the path of a list's element.
const LIST_PATH_BYTES: usize = 16;
/// Each component of a composite partition key has a length before it and a zero after it.
const COMPONENT_FRAMING_BYTES: usize = 3;
const ANY_WRITE_TIME: RangeInclusive<WriteTime> = WriteTime::MIN..=WriteTime::MAX;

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
    pub write_times: RangeInclusive<WriteTime>,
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
            write_times: ANY_WRITE_TIME,
        }
    }
}

/// Why the server would reject a cell. Each message continues "a value of column `x`".
#[derive(Debug, thiserror::Error)]
enum Misfit {
    #[error("is past the guardrail {0}")]
    Guardrail(&'static str),

    #[error(
        "has a write time past the guardrail minimum_timestamp_fail_threshold \
         or maximum_timestamp_fail_threshold"
    )]
    WriteTime,

    #[error("is longer than the {} bytes that the index {index} takes{}", limit.bytes, limit.advice)]
    IndexTerm { index: String, limit: TermLimit },

    #[error("is refused by the index {index}, as a vector that it cannot hold")]
    IndexVector { index: String },

    #[error("is too long for the key of the view {view}")]
    ViewKey { view: String },
}

/// The longest term that an index takes.
#[derive(Debug)]
struct TermLimit {
    bytes: usize,
    /// Words that name the setting behind the limit, if there is one.
    advice: &'static str,
}

/// What one statement writes to a collection, as the guardrails count it.
#[derive(Default)]
struct CollectionWrite {
    items: usize,
    bytes: usize,
}

impl Limits {
    /// The most that one request should weigh.
    pub fn request_bytes(&self) -> usize {
        self.mutation_bytes.min(16 << 20) / 16 * 15
    }

    pub fn check(&self, schema: &TableSchema, layout: &Layout, row: &Row) -> Result<(), RowError> {
        if !has_valid_key(layout, row) {
            return Err(RowError::Unfit(format!(
                "a masked key is empty, or longer than {MAX_KEY_BYTES} bytes"
            )));
        }

        let limit = self.request_bytes();
        if layout.weight(row) > limit {
            return Err(RowError::Unfit(format!(
                "a row is larger than the {limit} bytes that fit one write; see max_mutation_size"
            )));
        }

        if !self.has_guardrails() && schema.indexes.is_empty() && schema.views.is_empty() {
            return Ok(());
        }
        for position in layout.key_and_own(row) {
            let column = &schema.columns[position];
            if let Err(misfit) = self.check_cell(schema, column, &row.cells[position]) {
                let column = name::show(&column.name);
                return Err(RowError::Unfit(format!(
                    "a value of column `{column}` {misfit}"
                )));
            }
        }
        Ok(())
    }

    fn has_guardrails(&self) -> bool {
        self.value_bytes.is_some()
            || self.guards_collections()
            || self.write_times != ANY_WRITE_TIME
    }

    fn guards_collections(&self) -> bool {
        self.collection_bytes.is_some() || self.collection_items.is_some()
    }

    fn check_cell(&self, schema: &TableSchema, column: &Column, cell: &Cell) -> Result<(), Misfit> {
        let lengths = cell
            .pieces()
            .map(|piece| piece.key.len().max(piece.value.len()));
        let Some(longest) = lengths.max() else {
            return Ok(());
        };

        self.check_guardrails(column, cell, longest)?;

        for index in &schema.indexes {
            if index.column == column.name {
                self.check_index(index, column, cell, longest)?;
            }
        }

        for view in &schema.views {
            if longest > MAX_KEY_BYTES && view.key_columns.contains(&column.name) {
                let view = name::show(&view.name);
                return Err(Misfit::ViewKey { view });
            }
        }
        Ok(())
    }

    /// `longest` is the length of the cell's longest key or value.
    fn check_guardrails(&self, column: &Column, cell: &Cell, longest: usize) -> Result<(), Misfit> {
        if exceeds(longest, self.value_bytes) {
            return Err(Misfit::Guardrail("column_value_size_fail_threshold"));
        }

        if self.guards_collections() {
            for write in self.collection_writes(column, cell) {
                if exceeds(write.items, self.collection_items) {
                    return Err(Misfit::Guardrail("items_per_collection_fail_threshold"));
                }
                if exceeds(write.bytes, self.collection_bytes) {
                    return Err(Misfit::Guardrail("collection_size_fail_threshold"));
                }
            }
        }

        let mut write_times = cell.write_times();
        if write_times.any(|time| !self.write_times.contains(&time)) {
            return Err(Misfit::WriteTime);
        }
        Ok(())
    }

    fn check_index(
        &self,
        index: &Index,
        column: &Column,
        cell: &Cell,
        longest: usize,
    ) -> Result<(), Misfit> {
        let limit = self.term_limit(column, index);
        if longest > limit.bytes {
            let index = name::show(&index.name);
            return Err(Misfit::IndexTerm { index, limit });
        }

        let needs_direction = index.cosine && matches!(column.ty, CqlType::Vector(..));
        if needs_direction && !cell.whole().is_some_and(has_direction) {
            let index = name::show(&index.name);
            return Err(Misfit::IndexVector { index });
        }
        Ok(())
    }

    fn collection_writes(&self, column: &Column, cell: &Cell) -> Vec<CollectionWrite> {
        let is_collection = matches!(
            column.ty,
            CqlType::List(_) | CqlType::Set(_) | CqlType::Map(..)
        );
        if column.is_key() || !is_collection {
            return Vec::new();
        }

        if let Some(frozen) = cell.whole() {
            let parts = nested::split(&column.ty, frozen).map_or(0, |parts| parts.len());
            let items = match column.ty {
                CqlType::Map(..) => parts / 2,
                _ => parts,
            };
            let bytes = frozen.len() + self.cell_overhead;
            return vec![CollectionWrite { items, bytes }];
        }

        let overhead = match column.ty {
            CqlType::List(_) => self.cell_overhead + LIST_PATH_BYTES,
            _ => self.cell_overhead,
        };

        // Elements with one write time and expiry share a statement.
        let mut writes = BTreeMap::<Stamp, CollectionWrite>::new();
        for piece in cell.pieces() {
            let write = writes.entry(piece.stamp).or_default();
            write.items += 1;
            write.bytes += piece.size() + overhead;
        }
        writes.into_values().collect()
    }

    fn term_limit(&self, column: &Column, index: &Index) -> TermLimit {
        if !index.storage_attached {
            TermLimit {
                bytes: MAX_KEY_BYTES,
                advice: "",
            }
        } else if matches!(column.ty, CqlType::Vector(..)) {
            TermLimit {
                bytes: self.vector_term_bytes,
                advice: "; see sai_vector_term_size_fail_threshold",
            }
        } else if column.ty.is_nested() && !column.multi_cell {
            TermLimit {
                bytes: self.frozen_term_bytes,
                advice: "; see sai_frozen_term_size_fail_threshold",
            }
        } else {
            TermLimit {
                bytes: self.string_term_bytes,
                advice: "; see sai_string_term_size_fail_threshold",
            }
        }
    }
}

fn exceeds(amount: usize, limit: Option<usize>) -> bool {
    limit.is_some_and(|limit| amount > limit)
}

fn has_valid_key(layout: &Layout, row: &Row) -> bool {
    let size = |cells: &[Cell]| cells.iter().map(Cell::size).sum::<usize>();
    let partition_key = &row.cells[layout.partition.clone()];
    let clustering = &row.cells[layout.clustering.clone()];

    let mut partition_bytes = size(partition_key);
    if partition_key.len() > 1 {
        partition_bytes += COMPONENT_FRAMING_BYTES * partition_key.len();
    }
    (1..=MAX_KEY_BYTES).contains(&partition_bytes) && size(clustering) <= MAX_KEY_BYTES
}

/// An index by cosine takes no vector that is next to zero, or so long that its length overflows.
fn has_direction(vector: &[u8]) -> bool {
    let (components, _) = vector.as_chunks();
    let mut magnitudes = components
        .iter()
        .map(|bytes| f32::from_be_bytes(*bytes).abs());

    let is_bounded = magnitudes.clone().all(|magnitude| magnitude <= 1e17);
    is_bounded && magnitudes.any(|magnitude| magnitude > 1e-6)
}
