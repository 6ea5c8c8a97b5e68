//! Java's serialisation format, as plain data. No class is loaded, and nothing in a stream is run.

mod graph;
mod limits;
mod read;
pub mod tag;
mod utf;
mod value;
mod write;

pub use graph::{Graph, Item, Object};
pub use limits::Malformed;
pub use read::read_object;
pub use value::Value;
pub use write::{Argument, Writer};

/// The magic number and the version, with which every stream starts.
pub const STREAM_HEADER: [u8; 4] = [0xac, 0xed, 0x00, 0x05];
