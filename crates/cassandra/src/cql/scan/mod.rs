//! Reads a table by token ranges, as raw cells with their write times and expiries.

mod answer;
mod decode;
mod scanner;
mod selection;

pub(super) use super::statements::{in_range, key_list};
pub use scanner::{Cursor, Level, Page, Scanner, Settings};
