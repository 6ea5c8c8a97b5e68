//! The logic of cassmask. Nothing here does I/O or reads a clock.

pub mod block;
pub mod cql;
pub mod digest;
pub mod discover;
pub mod expiry;
pub mod manifest;
pub mod mask;
pub mod originals;
pub mod plan;
pub mod receipt;
pub mod row;
pub mod ruleset;
pub mod schedule;
pub mod secret;
pub mod suggest;
#[cfg(test)]
mod testing;
pub mod vint;
pub mod write_counts;
pub mod yaml;
