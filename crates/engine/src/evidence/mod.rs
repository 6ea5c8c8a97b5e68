//! What is known about the rows of a table without holding them. Nothing here does I/O.

pub(crate) mod digest;
pub(crate) mod originals;
pub mod receipt;
pub(crate) mod write_counts;
