//! The record of a run, and how it is kept.

pub mod log;
pub(crate) mod meter;
pub mod record;
pub mod report;
pub mod search;
pub mod state;
pub mod verdict;
