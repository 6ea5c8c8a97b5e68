//! Rulesets and what they do to rows. Nothing here does I/O or reads a clock.

pub mod discover;
pub mod identities;
pub mod leaks;
pub mod masks;
pub mod plan;
pub mod ruleset;
mod text;
pub mod yaml;
