//! Reads a schema from CQL text: what DESCRIBE prints, a snapshot's `schema.cql`, or migrations.
//!
//! The grammar is our own, since the published parsers lack static columns, vectors, server-side
//! masks and drop times. Only statements that shape a schema are parsed, and the others are skipped.

mod condition;
mod cursor;
mod dependents;
mod keyspace;
mod names;
mod options;
mod print;
mod reader;
mod table;
mod table_statements;
mod terms;
#[cfg(test)]
mod tests;
mod tokens;
mod types;

pub use condition::{CONDITION_FORMS, parse_condition};
pub use dependents::{IndexDefinition, ViewDefinition};
pub use keyspace::Keyspace;
pub use names::columns_in_condition;
pub use options::Options;
pub use print::definitions;
pub use reader::Script;
pub use table::{ColumnDefinition, DroppedColumn, Table};
