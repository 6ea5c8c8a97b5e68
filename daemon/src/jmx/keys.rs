//! Adds and removes denylist keys, which are the only user data that goes through JMX.

use cassmask_core::cql::TableName;
use serde_json::json;

use super::{Jmx, JmxError, PROXY, QUICK, nodetool};
use crate::config::JmxConfig;

/// A key in the MBean's syntax, in a form that reaches the node unchanged.
#[derive(Clone)]
pub struct KeyArgument(String);

impl KeyArgument {
    /// None if the key cannot travel this way.
    pub fn new(config: &JmxConfig, key_string: &str) -> Option<Self> {
        match config {
            JmxConfig::Jolokia { .. } => Some(Self(key_string.to_owned())),
            JmxConfig::Nodetool(_) => nodetool::sjk_argument(key_string).map(Self),
        }
    }
}

/// The MBean's `true` says little, so the caller reads the row back.
impl Jmx<'_> {
    pub async fn add_denylist_key(self, table: &TableName, key: &KeyArgument) -> Result<(), JmxError> {
        self.call(PROXY, "denylistKey", json!([table.keyspace, table.table, key.0]), QUICK).await
    }

    pub async fn remove_denylist_key(self, table: &TableName, key: &KeyArgument) -> Result<(), JmxError> {
        self.call(PROXY, "removeDenylistKey", json!([table.keyspace, table.table, key.0]), QUICK).await
    }
}
