//! The JSON-RPC API of `cassmaskd`: every method, its parameters, its result and its errors.

pub mod denylist;
mod duration;
mod error;
mod finding;
pub mod job;
pub mod mbean;
mod method;
pub mod openrpc;
pub mod run;
pub mod search;
pub mod service;
mod words;

pub use duration::Duration;
pub use error::{Code, Error};
pub use finding::{Finding, Severity};
pub use method::{Access, Method};

/// Where the packaged daemon listens.
pub const DEFAULT_SOCKET: &str = "/run/cassmask/cassmask.sock";
/// In this header, root names the person on whose behalf it calls.
pub const PERSON_HEADER: &str = "cassmask-person";
/// The daemon refuses a larger request.
pub const MAX_REQUEST_BYTES: u32 = 1 << 20;
