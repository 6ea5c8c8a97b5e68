//! Claims on tables, which both routes hold while they write, and what they do under one.

pub mod claim;
pub mod erase;
pub mod ledger;
pub mod manifest;
pub mod passes;
pub mod recovery;
pub mod results;
pub mod truncate;
pub mod written;

use std::time::Duration;

/// A rollback leaves nothing incomplete, so it does not wait long for a cluster in trouble.
pub const ROLLBACK_PATIENCE: Duration = Duration::from_secs(5);
