//! What the daemon reports about itself, its jobs and its clusters.

pub mod doctor;
pub mod jobs;
pub mod metrics;
pub mod status;
