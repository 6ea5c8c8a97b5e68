//! The parts of cassmaskd, which masks personal data in Apache Cassandra and manages its
//! partition denylist.

pub mod command_line;
mod config;
mod denylist;
mod health;
pub mod lifecycle;
pub mod logging;
mod rpc;
mod runs;
mod schedule;
mod scheduler;
mod services;
pub mod standalone;
mod store;
mod wire;

pub use config::{Config, Files, live::LiveConfig, read_ruleset};
pub use rpc::Listeners;
pub use services::{Services, open_store};
pub use store::create_secret;
