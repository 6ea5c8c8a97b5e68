//! Reads, merges and writes Cassandra's SSTables.
//!
//! To read a table, sort its files into [`Components`], open each [`SsTable`], [`split`] the ring, and take the live
//! rows of each split from a [`Merge`]. A [`Writer`] makes new SSTables of rows that come in the same order. Rows whose
//! keys have changed are first sorted by [`RowOrder`], and [`packed`] is their form while they wait on disk.
//!
//! All calls block. The caller supplies the files, through [`ReadAt`] and [`Output`]. No error holds a cell's value.

mod class_name;
mod counter;
mod error;
mod format;
mod order;
pub mod packed;
mod parser;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use error::{Problem, ReadError, Unsupported, WriteError};
pub use order::RowOrder;
pub use read::{Components, InputFile, Merge, ReadAt, ReadOptions, Sample, Split, SsTable, split};
pub use write::{Output, OutputFile, WriteOptions, Writer, Written, WrittenFile, time_window};
