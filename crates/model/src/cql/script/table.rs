//! A table as its statements define it.

use std::cmp::Ordering;

use uuid::Uuid;

use super::{dependents::IndexDefinition, options::Options};
use crate::cql::{Column, ColumnKind, TableName, UdtSources};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Table {
    pub name: TableName,
    /// Only a snapshot and DESCRIBE WITH INTERNALS give the id.
    pub id: Option<Uuid>,
    /// In the order of `TableSchema::columns`.
    pub columns: Vec<ColumnDefinition>,
    pub compact: bool,
    pub options: Options,
    /// By name. A column that was added again is among the columns too.
    pub dropped: Vec<DroppedColumn>,
    /// By name.
    pub indexes: Vec<IndexDefinition>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnDefinition {
    pub name: String,
    pub kind: ColumnKind,
    /// The type as the server prints it.
    pub declared: String,
    pub descending: bool,
    /// The call that follows MASKED WITH.
    pub mask: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DroppedColumn {
    pub column: ColumnDefinition,
    /// The time after USING TIMESTAMP, in microseconds.
    pub dropped_at: Option<i64>,
}

impl ColumnDefinition {
    pub fn is_key(&self) -> bool {
        self.kind <= ColumnKind::Clustering
    }

    pub fn resolve(&self, types: &UdtSources) -> Column {
        Column {
            descending: self.descending,
            server_masked: self.mask.is_some(),
            ..Column::new(&self.name, self.kind, &self.declared, types)
        }
    }
}

impl Table {
    pub(super) fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|known| known.name == column)
    }

    /// The sort is stable, so key columns keep their order.
    pub(super) fn sort_columns(&mut self) {
        self.columns.sort_by(|left, right| {
            let by_name = if left.is_key() {
                Ordering::Equal
            } else {
                left.name.cmp(&right.name)
            };
            left.kind.cmp(&right.kind).then(by_name)
        });
    }

    pub(super) fn drop_column(&mut self, position: usize, dropped_at: Option<i64>) {
        let column = self.columns.remove(position);

        // The server remembers only the last drop of a name.
        self.dropped
            .retain(|earlier| earlier.column.name != column.name);
        self.dropped.push(DroppedColumn { column, dropped_at });
        self.dropped
            .sort_by(|left, right| left.column.name.cmp(&right.column.name));
    }
}
