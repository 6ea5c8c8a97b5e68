//! Applies a table's plan to rows: `row` decides which rules apply, and `cell` applies one of them.

mod cell;
mod error;
mod exemptions;
mod row;

pub use error::RowError;
pub use row::{Masked, Masker};
