//! The partition denylist of each cluster: our copy of it, the changes to it, and the proof that nodes obey it.
//!
//! `state` defines `Denylist`, and each operation on it has a file. A change passes through `request`, `target`,
//! `draft`, `change`, `write` and `enforce`, in that order. In the background, `upkeep` repairs nodes, `restarts`
//! gives a node its settings again, and `expiry` lifts timed blocks.

mod advice;
mod audit;
mod barrier;
mod cache;
mod change;
mod change_log;
mod check;
mod counters;
mod displacement;
mod doubts;
mod draft;
mod enforce;
mod errors;
mod expectation;
mod expiry;
mod findings;
mod health;
mod jmx_failures;
mod load;
mod mistyped;
mod nodes;
mod overdue;
mod partition;
mod questions;
mod registry;
mod reload;
mod reloads;
mod remembered;
mod replay;
mod request;
mod restarts;
mod review;
mod round;
mod route;
mod set;
mod setting;
pub mod settings;
mod snapshot;
mod state;
mod status;
mod stored;
mod survey;
mod tally;
mod target;
mod top;
mod upkeep;
mod wait;
mod write;

pub use errors::needs_superuser_or_jmx;
pub use health::Health;
pub use registry::Denylists;
pub use request::{Request, table_name};
pub use set::SettingRequest;
