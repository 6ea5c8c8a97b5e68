//! Real Cassandra nodes and the real binaries, for the tests, the demo and the benchmark.
//!
//! Whatever goes wrong in this crate panics.

pub mod backups;
pub mod certs;
pub mod cluster;
pub mod copy_crash;
pub mod cql;
pub mod crash;
mod dice;
pub mod history;
pub mod listeners;
pub mod manual;
pub mod node;
pub mod parts;
pub mod point;
pub mod process;
pub mod proxy;
mod reply;
pub mod scene;
mod sshd;
pub mod sstables;
pub mod tools;
pub mod tour;
mod wait;

pub use cluster::Cluster;
pub use dice::Dice;
pub use point::{Place, Point};
pub use reply::Reply;
pub use scene::Scene;
pub use serde_json::{Value, json};
pub use sshd::Sshd;
pub use tools::Version;
pub use wait::{RUNTIME, wait_closely_until, wait_for, wait_until};
