//! Where the rows of a pass come from. A new source is a file here that implements `Source`.

mod source;
pub mod sstables;
pub mod staging;
pub mod table;

pub use source::{Chunk, NoRows, RowForm, Source, Split, SplitReader, TakeRow};
