//! The schemas of keyspaces, tables and columns.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use uuid::Uuid;

use super::{CqlType, TableName, UdtSources, name};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ColumnKind {
    Partition,
    Clustering,
    Static,
    Regular,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub kind: ColumnKind,
    pub ty: CqlType,
    /// The type as the server prints it.
    pub declared: String,
    /// A collection or UDT that is not frozen: each element is a cell of its own.
    pub multi_cell: bool,
    pub descending: bool,
    /// Cassandra 5.0 masks the column for roles without UNMASK.
    pub server_masked: bool,
}

impl Column {
    pub fn new(name: &str, kind: ColumnKind, declared: &str, udts: &UdtSources) -> Self {
        let ty = CqlType::parse(declared, udts);
        let can_be_multi_cell = matches!(
            ty,
            CqlType::List(_) | CqlType::Set(_) | CqlType::Map(..) | CqlType::Udt(_)
        );
        Self {
            name: name.to_owned(),
            kind,
            multi_cell: can_be_multi_cell && !declared.starts_with("frozen<"),
            ty,
            declared: declared.to_owned(),
            descending: false,
            server_masked: false,
        }
    }

    pub fn is_key(&self) -> bool {
        self.kind <= ColumnKind::Clustering
    }

    /// Everything that decides how the column's cells are stored.
    pub fn shape(&self) -> String {
        let role = match (self.kind, self.descending) {
            (ColumnKind::Partition, _) => " (partition key)",
            (ColumnKind::Clustering, false) => " (clustering, ascending)",
            (ColumnKind::Clustering, true) => " (clustering, descending)",
            (ColumnKind::Static, _) => " (static)",
            (ColumnKind::Regular, _) => "",
        };
        let frozen = if self.ty.is_nested() && !self.multi_cell {
            "frozen "
        } else {
            ""
        };
        format!(
            "{} {frozen}{}{role}",
            name::show(&self.name),
            self.ty.spelled_out()
        )
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Index {
    pub name: String,
    pub column: String,
    pub storage_attached: bool,
    /// The index compares vectors by direction, so it rejects a vector of zeros.
    pub cosine: bool,
}

impl Index {
    /// `class` and `similarity` are empty where the index has none.
    pub fn new(name: String, column: String, class: &str, similarity: &str) -> Self {
        let class = class.to_lowercase();
        Self {
            name,
            column,
            storage_attached: class == "sai" || class.ends_with("storageattachedindex"),
            cosine: similarity.is_empty() || similarity.eq_ignore_ascii_case("cosine"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct View {
    pub name: String,
    pub key_columns: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableSchema {
    pub name: TableName,
    pub id: Uuid,
    /// Sorted by kind; key columns in key order, the others by name.
    pub columns: Vec<Column>,
    pub default_ttl: u32,
    pub compact: bool,
    pub cdc: bool,
    /// The table is compacted by TimeWindowCompactionStrategy.
    pub time_windowed: bool,
    /// False where 5.0's `allow_auto_snapshot` is off.
    pub auto_snapshot: bool,
    pub indexes: Vec<Index>,
    pub views: Vec<View>,
    /// Columns that were dropped, with the time of the drop in microseconds.
    pub dropped: Vec<(String, i64)>,
}

impl TableSchema {
    pub fn new(name: TableName, id: Uuid, columns: Vec<Column>) -> Self {
        Self {
            name,
            id,
            columns,
            default_ttl: 0,
            compact: false,
            cdc: false,
            time_windowed: false,
            auto_snapshot: true,
            indexes: Vec::new(),
            views: Vec::new(),
            dropped: Vec::new(),
        }
    }

    /// The positions of the columns of one kind.
    pub fn range(&self, kind: ColumnKind) -> Range<usize> {
        let start = self.columns.partition_point(|column| column.kind < kind);
        start..self.columns.partition_point(|column| column.kind <= kind)
    }

    pub fn partition_key(&self) -> &[Column] {
        &self.columns[self.range(ColumnKind::Partition)]
    }

    pub fn primary_key(&self) -> &[Column] {
        &self.columns[..self.range(ColumnKind::Clustering).end]
    }

    pub fn clustering(&self) -> &[Column] {
        &self.columns[self.range(ColumnKind::Clustering)]
    }

    pub fn has_statics(&self) -> bool {
        !self.range(ColumnKind::Static).is_empty()
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|known| known.name == column)
    }

    /// The table as a scan sees it that only asks which rows there are.
    pub fn keys_only(&self) -> Self {
        Self {
            columns: self.partition_key().to_vec(),
            ..self.clone()
        }
    }

    pub fn is_counter(&self) -> bool {
        self.columns
            .iter()
            .any(|column| column.ty == CqlType::Counter)
    }

    /// Equal for two tables exactly when rows of one fit the other.
    pub fn shape(&self) -> Vec<String> {
        self.columns.iter().map(Column::shape).collect()
    }

    /// Changes when the table is altered, or dropped and made again.
    pub fn fingerprint(&self) -> String {
        let description = format!("{}\n{}", self.id, self.shape().join("\n"));
        let hash = blake3::hash(description.as_bytes());
        hash.to_hex()[..32].to_owned()
    }

    /// Changes when the table's columns do.
    pub fn shape_fingerprint(&self) -> String {
        let hash = blake3::hash(self.shape().join("\n").as_bytes());
        hash.to_hex()[..32].to_owned()
    }
}

#[derive(Debug, Clone, Default)]
pub struct KeyspaceSchema {
    pub name: String,
    pub durable_writes: bool,
    /// Includes the tables of cassmask itself, but no views.
    pub tables: BTreeMap<String, Arc<TableSchema>>,
    pub udts: UdtSources,
}

impl KeyspaceSchema {
    pub fn user_tables(&self) -> impl Iterator<Item = &Arc<TableSchema>> {
        self.tables
            .values()
            .filter(|table| !name::is_our_table(&table.name.table))
    }

    /// The table that `view` is a view of.
    pub fn base_of(&self, view: &str) -> Option<&Arc<TableSchema>> {
        self.tables
            .values()
            .find(|table| table.views.iter().any(|known| known.name == view))
    }
}
