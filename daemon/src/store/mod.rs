//! What the daemon keeps in `state_dir`: JSON records in one redb file, and the secret.
//!
//! `format-1.json` holds records as the first release wrote them. Every later release must still read them.

pub mod change;
mod database;
mod denylist;
mod error;
mod file;
mod jobs;
mod local_state;
mod prune;
mod receipts;
mod runs;
mod secret;
#[cfg(test)]
mod tests;

pub use change::ChangeRecord;
pub use database::Store;
pub use denylist::{DenylistEdits, block_name};
pub use error::StoreError;
pub use jobs::JobState;
pub use secret::create_secret;
