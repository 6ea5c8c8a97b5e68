//! From an SSTable's files to the live rows of many SSTables.

mod chunks;
mod compressor;
mod cursor;
mod data;
mod digest;
mod files;
mod header;
mod merge;
mod reconcile;
mod splits;
mod sstable;
mod summary;
mod trie;
mod versions;

pub use files::{Components, InputFile, ReadAt};
pub use merge::{Merge, ReadOptions};
pub use splits::{Split, split};
pub use sstable::{Sample, SsTable};
