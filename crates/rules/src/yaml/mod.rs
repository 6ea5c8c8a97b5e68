//! YAML as a tree that remembers where each node stands, and each scalar as it was typed.

mod deserialize;
mod fields;
mod node;
mod parse;
mod quote;

pub use deserialize::deserialize;
pub use fields::{Fields, Param, Shape};
pub use node::{Content, MAX_DEPTH, MAX_NODES, Node, Place};
pub use parse::{MAX_FILE_BYTES, parse};
pub use quote::quote_name;
