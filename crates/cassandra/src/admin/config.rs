//! The transport that is configured for a cluster's nodes.

use std::sync::Arc;

use super::{
    backoff::Backoff,
    jolokia::Jolokia,
    native::{Native, NativeSettings},
    nodetool::Nodetool,
    transport::Transport,
};
use crate::login::Login;

#[derive(Clone)]
pub struct JmxConfig {
    pub(super) transport: Arc<dyn Transport>,
    backoff: Arc<Backoff>,
}

impl JmxConfig {
    pub fn native(settings: NativeSettings) -> Self {
        let backoff = Arc::<Backoff>::default();
        Self {
            transport: Arc::new(Native::new(settings, backoff.clone())),
            backoff,
        }
    }

    /// In `url`, `{address}` stands for each node's address. `native` is used only for what
    /// Jolokia 1.x cannot do.
    pub fn jolokia(
        url: String,
        login: Option<Login>,
        client: reqwest::Client,
        native: NativeSettings,
    ) -> Self {
        let backoff = Arc::<Backoff>::default();
        let jolokia = Jolokia {
            url,
            login,
            client,
            native: Native::new(native, backoff.clone()),
        };
        Self {
            transport: Arc::new(jolokia),
            backoff,
        }
    }

    /// In the words of `command`, `{address}` stands for each node's address.
    pub fn nodetool(command: Vec<String>) -> Self {
        let backoff = Arc::<Backoff>::default();
        let nodetool = Nodetool {
            command,
            backoff: backoff.clone(),
        };
        Self {
            transport: Arc::new(nodetool),
            backoff,
        }
    }

    /// Whether a call takes milliseconds, rather than the start of a JVM.
    pub fn has_cheap_calls(&self) -> bool {
        self.transport.has_cheap_calls()
    }

    /// Lets the next call to each node really be tried, however lately the last one failed.
    pub fn end_backoff(&self) {
        self.backoff.clear();
    }
}
