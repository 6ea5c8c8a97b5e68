//! What is known about the rows of a table without holding them. Nothing here does I/O.

pub(crate) mod difference;
pub(crate) mod digest;
mod hashed_column;
mod known_originals;
pub(crate) mod originals;
pub mod receipt;
pub(crate) mod write_counts;
