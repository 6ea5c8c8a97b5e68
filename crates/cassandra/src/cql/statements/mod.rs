//! The statements that write a table's rows: `text` spells them, and `values` binds a row to them.

mod text;
mod values;

pub use text::{Form, cql, in_range, key_condition, key_list};
pub use values::{Cost, Statements, Times, unrepeatable};
