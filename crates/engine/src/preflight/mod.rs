//! Everything that can be known before the first write.

mod access;
pub(crate) mod checks;
pub(crate) mod clusters;
pub(crate) mod copy;
mod copy_changes;
mod copy_difference;
mod copy_input;
mod copy_schema;
mod copy_source;
mod copy_target;
pub(crate) mod freshness;
pub(crate) mod in_place;
pub(crate) mod nodes;
pub mod offline;
pub mod origins;
pub mod preview;
pub(crate) mod schema;
mod truncation;
