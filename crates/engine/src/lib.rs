//! Runs a masking job against a cluster or a backup, and recovers it.
//!
//! The engine knows no database of the daemon's, no RPC and no wire type. Its modules import in
//! one direction:
//!
//! ```text
//! attempt -> copy, in_place, output, job_tables -> verify -> preflight -> claims, backup
//!         -> identities -> cluster, leaks -> pipeline -> environment -> run
//!         -> evidence, job -> storage -> failure
//! ```

pub mod attempt;
mod backup;
mod claims;
mod cluster;
mod copy;
pub mod environment;
pub mod evidence;
pub mod failure;
mod identities;
mod in_place;
pub mod job;
mod job_tables;
pub mod leaks;
pub mod output;
mod pipeline;
pub mod preflight;
pub mod run;
pub mod storage;
pub mod verify;
