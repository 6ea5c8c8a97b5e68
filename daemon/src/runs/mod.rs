//! Runs: starting them, following them, and seeing them through.

mod abandon;
pub mod auto_resume;
mod backoff;
pub mod job_check;
mod locks;
pub mod on_finish;
pub mod preview;
mod record;
mod registry;
mod runner;
mod service;
pub mod standalone;

pub use service::{Runs, Trigger};
