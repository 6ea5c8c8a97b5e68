//! Claims on tables, which both routes hold while they write, and what they do under one.

pub mod claim;
pub mod erase;
pub mod ledger;
pub mod manifest;
mod results;
