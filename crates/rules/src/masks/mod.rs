//! Masks. Each is a file in `kinds` with a `Definition`, and a line in the registry there.

mod alphabet;
mod args;
mod bind;
mod binder;
pub mod checksum;
mod constant;
mod context;
mod definition;
mod document;
mod draw;
mod effect;
mod error;
pub mod example;
mod ff1;
mod identifier;
mod integers;
mod kinds;
mod layout;
mod limits;
pub mod lists;
mod lookup;
mod mask;
mod matcher;
mod moment;
mod path;
mod pattern;
mod permutation;
mod seed_file;
mod seeds;
mod series;
mod slice;
#[cfg(test)]
mod tests;

pub use args::Args;
pub use bind::column_masks;
pub use binder::{Binder, Files};
pub use constant::constant;
pub use context::Context;
pub use definition::{Definition, Example, Takes};
pub(crate) use document::Opened;
pub use error::MaskError;
pub use kinds::{ALIASES, ALL};
pub use mask::Mask;
pub(crate) use path::Path;
pub use pattern::regex;
