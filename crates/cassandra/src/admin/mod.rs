//! Manages single nodes through their MBeans.
//!
//! Callers use [`Jmx`]. A transport carries its calls to the node. A new transport implements
//! `Transport` in a file of its own, and gets a constructor on [`JmxConfig`].

mod backoff;
mod command;
mod config;
mod error;
mod jmx;
mod jolokia;
mod key;
mod native;
mod nodetool;
mod rights;
mod snapshot;
mod transport;

pub use command::command;
pub use config::JmxConfig;
pub use error::{JmxError, UnsafeKey};
pub use jmx::{Jmx, Refused};
pub use key::KeyArgument;
pub use native::NativeSettings;
pub use rights::Right;
pub use snapshot::Snapshot;
pub use transport::Sampled;
