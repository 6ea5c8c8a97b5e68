//! The JSON-RPC server. `methods` ties each method to the service that does the work, and the
//! other files bring calls to it.

mod access;
mod budget;
mod connection;
mod dispatch;
mod listen;
mod local;
mod meter;
mod methods;
mod post;
mod rate_limit;
mod registry;
mod socket;
mod websocket;

pub use listen::Listeners;
pub use local::LocalCaller;
pub use methods::openrpc;
