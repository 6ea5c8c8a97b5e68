//! Java's remote method invocation, as far as JMX uses it.

mod call;
mod connection;
mod exception;
mod reply;
#[cfg(test)]
mod reply_tests;
mod stub;

pub use call::Call;
pub use connection::Connection;
pub use stub::Stub;
