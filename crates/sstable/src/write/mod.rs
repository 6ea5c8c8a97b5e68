//! From rows to complete SSTables of the format `nb`.

mod chunks;
mod elements;
mod encode;
mod encoded;
mod file;
mod histogram;
mod index;
mod keys;
mod output;
mod sequence;
mod statistics;
mod times;
mod window;
mod writer;

pub use output::{Output, OutputFile, WrittenFile};
pub use window::time_window;
pub use writer::{WriteOptions, Writer, Written};
