//! Cassandra's partition denylist: its rows, and the probes that show what a node makes of them.

mod gossip;
mod list;
mod probe;
mod tokens;

pub use list::{List, Listed, TABLE};
pub use probe::{Probe, RefusedProbes};
