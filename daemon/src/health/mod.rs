//! What the daemon reports about itself, its jobs and its clusters.

mod denylist_metrics;
pub mod doctor;
pub mod jobs;
pub mod metrics;
pub mod probes;
pub mod status;
