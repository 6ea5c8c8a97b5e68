//! CQL's names, types, values and keys, without a driver.

mod condition;
pub mod ddl;
mod duration;
mod encode;
mod error;
pub mod key;
pub mod key_string;
pub mod literal;
pub mod name;
pub mod nested;
mod number;
mod order;
mod schema;
pub mod script;
pub mod slice;
pub mod temporal;
mod types;
mod value;

pub use condition::Condition;
pub use error::ValueError;
pub use name::TableName;
pub use order::compare;
pub use schema::{Column, ColumnKind, Index, KeyspaceSchema, TableSchema, View};
pub use types::{CqlType, Udt, UdtSources};
pub use value::Value;
