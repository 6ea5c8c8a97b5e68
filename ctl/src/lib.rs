//! The commands of cassmaskctl. `commands` calls the daemon, `render` puts its answers into words, and `output` prints.

pub mod arguments;
pub mod client;
pub mod commands;
pub mod context;
pub mod exit;
pub mod login;
pub mod output;
pub mod render;
mod start;

pub use start::{parse_arguments, run};
