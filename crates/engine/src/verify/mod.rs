//! What can be said about masked tables afterwards.

pub mod job_check;
pub(crate) mod remains;
mod snapshots;
