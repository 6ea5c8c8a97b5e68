//! Indexes and materialized views, and the clauses that a view shares with a table.

use uuid::Uuid;

use super::{
    cursor::Cursor,
    names::{identifier, with_column_renamed},
    options::Options,
    tokens::unquoted,
};
use crate::{
    Finding,
    cql::{Index, View},
};

/// Cassandra 5.0 takes this after USING for an ordinary index.
const ORDINARY_INDEX: &str = "legacy_local_table";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IndexDefinition {
    pub name: String,
    /// Empty for a custom index on the whole row.
    pub column: String,
    /// What stands in the brackets, such as `keys(tags)`.
    pub target: String,
    /// What follows USING.
    pub class: Option<String>,
    pub options: Options,
}

impl IndexDefinition {
    /// Reads what follows the table in CREATE INDEX. The caller gives the index its name.
    pub(super) fn read(cursor: &mut Cursor<'_>) -> Result<Self, Finding> {
        let mut columns = Vec::new();
        let mut targets = Vec::new();

        cursor.expect("(")?;
        while !cursor.accept(")") {
            if !columns.is_empty() {
                cursor.expect(",")?;
            }
            let (column, target) = read_target(cursor)?;
            columns.push(column);
            targets.push(target);
        }

        let mut class = None;
        if cursor.accept("USING") {
            class = Some(unquoted(cursor.constant()?));
        }
        let mut options = Options::default();
        if cursor.accept("WITH") {
            options.read_all(cursor)?;
        }

        Ok(Self {
            name: String::new(),
            column: columns.into_iter().next().unwrap_or_default(),
            target: targets.join(", "),
            class: class.filter(|class| !class.eq_ignore_ascii_case(ORDINARY_INDEX)),
            options,
        })
    }

    pub(super) fn resolve(&self) -> Index {
        let options = self.options.map("options");
        let similarity = options.get("similarity_function");

        Index::new(
            self.name.clone(),
            self.column.clone(),
            self.class.as_deref().unwrap_or_default(),
            similarity.map_or("", String::as_str),
        )
    }
}

/// The column, and the target that names it.
fn read_target(cursor: &mut Cursor<'_>) -> Result<(String, String), Finding> {
    let first = cursor.name()?;
    if !cursor.accept("(") {
        let target = identifier(&first);
        return Ok((first, target));
    }

    let column = cursor.name()?;
    cursor.expect(")")?;
    let target = format!("{first}({})", identifier(&column));
    Ok((column, target))
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ViewDefinition {
    /// The table that it is a view of. A view's snapshot does not define that table.
    pub base: String,
    pub options: Options,
    /// Empty for `*`.
    pub(super) selected: Vec<String>,
    pub(super) condition: String,
    pub(super) key: PrimaryKey,
    pub(super) descending: Vec<String>,
}

impl ViewDefinition {
    /// Reads what follows the name in CREATE MATERIALIZED VIEW.
    pub(super) fn read(cursor: &mut Cursor<'_>) -> Result<Self, Finding> {
        cursor.expect("AS SELECT")?;
        let selected = if cursor.accept("*") {
            Vec::new()
        } else {
            cursor.names()?
        };
        cursor.expect("FROM")?;
        let (_, base) = cursor.qualified_name()?;

        cursor.expect("WHERE")?;
        let first = cursor.next;
        while !cursor.next.is("PRIMARY") && !cursor.is_at_end_of_statement() {
            cursor.skip()?;
        }
        let condition = cursor.text_since(first).to_owned();

        cursor.expect("PRIMARY KEY")?;
        let key = PrimaryKey::read(cursor)?;
        let properties = Properties::read(cursor)?;

        Ok(Self {
            base,
            options: properties.options,
            selected,
            condition,
            key,
            descending: properties.descending,
        })
    }

    pub(super) fn rename_column(&mut self, from: &str, to: &str) {
        let lists = [
            &mut self.selected,
            &mut self.key.partition,
            &mut self.key.clustering,
            &mut self.descending,
        ];
        for column in lists.into_iter().flatten() {
            if column == from {
                *column = to.to_owned();
            }
        }
        self.condition = with_column_renamed(&self.condition, from, to);
    }

    pub(super) fn resolve(&self, name: &str) -> View {
        View {
            name: name.to_owned(),
            key_columns: [&self.key.partition[..], &self.key.clustering[..]].concat(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PrimaryKey {
    pub partition: Vec<String>,
    pub clustering: Vec<String>,
}

impl PrimaryKey {
    /// Reads the brackets after PRIMARY KEY.
    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self, Finding> {
        let mut key = Self::default();

        cursor.expect("(")?;
        if cursor.accept("(") {
            key.partition = cursor.names()?;
            cursor.expect(")")?;
        } else {
            key.partition.push(cursor.name()?);
        }
        if cursor.accept(",") {
            key.clustering = cursor.names()?;
        }
        cursor.expect(")")?;
        Ok(key)
    }
}

/// The WITH clause of a new table or view.
#[derive(Default)]
pub struct Properties {
    pub id: Option<Uuid>,
    pub compact: bool,
    pub descending: Vec<String>,
    pub options: Options,
}

impl Properties {
    pub fn read(cursor: &mut Cursor<'_>) -> Result<Self, Finding> {
        let mut properties = Self::default();

        let mut has_more = cursor.accept("WITH");
        while has_more {
            if cursor.accept("COMPACT STORAGE") {
                properties.compact = true;
            } else if cursor.accept("CLUSTERING ORDER BY") {
                properties.descending = read_descending(cursor)?;
            } else if cursor.accept("ID =") {
                let place = *cursor;
                let id = Uuid::parse_str(&unquoted(cursor.constant()?));
                properties.id = Some(id.map_err(|_| place.error("the id is not a UUID"))?);
            } else {
                properties.options.read_one(cursor)?;
            }
            has_more = cursor.accept("AND");
        }
        Ok(properties)
    }
}

/// Reads the brackets after CLUSTERING ORDER BY, and returns the columns that descend.
fn read_descending(cursor: &mut Cursor<'_>) -> Result<Vec<String>, Finding> {
    let mut descending = Vec::new();

    cursor.expect("(")?;
    loop {
        let column = cursor.name()?;
        if cursor.accept("DESC") {
            descending.push(column);
        } else {
            cursor.expect("ASC")?;
        }

        if cursor.accept(")") {
            return Ok(descending);
        }
        cursor.expect(",")?;
    }
}
