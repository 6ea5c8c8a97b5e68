//! A JMX client that needs no JVM, and knows nothing of Cassandra.
//!
//! A [`Client`] reads and writes the attributes, and calls the operations, of one server's MBeans.
//! `rmi` is the protocol that carries the calls, and `java` is the format of their arguments and
//! results. A reply is only ever read as data, within a limit on its depth and size.

mod client;
mod endpoint;
mod error;
mod java;
mod rmi;
mod session;
mod tunnel;

pub use client::Client;
pub use endpoint::{Endpoint, Identity, Login, TunnelCommand};
pub use error::{Error, Step};
pub use java::{Argument, Malformed, Value};
