//! The transport that is configured for a cluster's nodes.

use std::sync::Arc;

use super::{jolokia::Jolokia, nodetool::Nodetool, transport::Transport};
use crate::login::Login;

#[derive(Clone)]
pub struct JmxConfig {
    pub(super) transport: Arc<dyn Transport>,
}

impl JmxConfig {
    /// In `url`, `{address}` stands for each node's address.
    pub fn jolokia(url: String, login: Option<Login>, client: reqwest::Client) -> Self {
        Self {
            transport: Arc::new(Jolokia { url, login, client }),
        }
    }

    /// In the words of `command`, `{address}` stands for each node's address.
    pub fn nodetool(command: Vec<String>) -> Self {
        Self {
            transport: Arc::new(Nodetool { command }),
        }
    }

    /// Whether a call takes milliseconds, rather than the start of a JVM.
    pub fn has_cheap_calls(&self) -> bool {
        self.transport.has_cheap_calls()
    }
}
