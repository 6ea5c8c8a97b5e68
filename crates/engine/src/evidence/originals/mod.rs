//! Gathers a receipt's originals while a table is masked, and recognizes them in a later scan.

mod gathered;
mod recognizer;
#[cfg(test)]
mod tests;

pub use super::known_originals::{Originals, Signs};
pub use gathered::{Gathered, ROWS_PER_SECTION, SECTIONS};
pub use recognizer::Recognizer;
