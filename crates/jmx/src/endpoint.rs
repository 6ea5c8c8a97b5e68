//! Where a server is, and how to be let in.

use std::sync::Arc;

use rustls::ClientConfig;
use secrecy::SecretString;
use tokio::process::Command;

/// Makes a command whose standard input and output lead to the given port of the server.
pub type TunnelCommand = Box<dyn Fn(u16) -> Command + Send + Sync>;

pub struct Endpoint {
    /// The only host that is ever dialled, and the name that its certificate is checked against.
    pub host: String,
    /// The RMI registry's port. The registry may name a second port for the session.
    pub port: u16,
    /// Runs once for each connection, in place of dialling `host`.
    pub tunnel: Option<TunnelCommand>,
    pub tls: Option<Arc<ClientConfig>>,
    pub login: Option<Login>,
    pub identity: Identity,
}

pub struct Login {
    pub username: String,
    pub password: SecretString,
}

/// An attribute that tells the intended server from any other. Each session reads it first.
pub struct Identity {
    pub bean: String,
    pub attribute: String,
    pub value: String,
}
