//! Seed files: CSV as a spreadsheet saves it. What may not be data is refused with its line, and
//! never guessed at.

mod cells;
mod column;
mod notes;
mod rows;
mod source;
#[cfg(test)]
mod tests;

pub use column::Seeds;
pub use source::Source;
