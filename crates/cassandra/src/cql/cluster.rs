//! A session with a cluster, and what the cluster said of itself when the session was made.

use std::sync::Arc;

use scylla::client::session::Session;
use uuid::Uuid;

use super::{prepared::PreparedCache, window::WriteWindow};
use crate::config::ClusterConfig;

pub struct Cluster {
    pub(super) session: Arc<Session>,
    pub(super) prepared: PreparedCache,
    pub config: Arc<ClusterConfig>,
    /// What the cluster calls itself.
    pub name: String,
    pub version: String,
    pub(super) partitioner: String,
    /// The datacenter that requests go to.
    pub(super) datacenter: String,
    /// The node that answered first.
    pub(super) contact: Uuid,
    pub(super) write_window: WriteWindow,
}

impl Cluster {
    /// Whether the server shows the write times and TTLs of a collection's elements.
    pub fn has_element_times(&self) -> bool {
        !self.version.starts_with("4.")
    }

    /// The role that we log in as, quoted for a statement.
    pub fn role(&self) -> Option<String> {
        let login = self.config.login.as_ref()?;
        Some(format!("'{}'", login.username.replace('\'', "''")))
    }
}
