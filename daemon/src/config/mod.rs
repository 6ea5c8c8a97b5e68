//! The configuration: read, checked, and with every file that it names loaded.

mod backup;
mod cluster;
pub mod file;
mod jmx;
mod job;
mod listening;
pub mod live;
mod login;
mod pem;
mod reader;
pub mod reference;
mod root;
mod rules;
mod secrets;
mod standalone;
mod tls;

pub use job::JobConfig;
pub use listening::Listening;
pub use reader::Files;
pub use root::Config;
pub use standalone::read_ruleset;
