//! Adds and removes denylist keys, which are the only user data that goes through JMX.

use cassmask_model::cql::TableName;
use serde_json::json;

use super::{Jmx, JmxError, PROXY, QUICK, nodetool};
use crate::config::JmxConfig;

/// A key in the MBean's syntax, in a form that reaches the node unchanged.
#[derive(Clone)]
pub struct KeyArgument(String);

#[derive(Debug, thiserror::Error)]
pub enum UnsafeKey {
    #[error(
        "the key cannot be passed to nodetool safely, because a shell on the way could change it"
    )]
    ForNodetool,
    #[error(
        "the key cannot be passed to Jolokia, which takes this text for a null or an empty string"
    )]
    ForJolokia,
}

impl KeyArgument {
    pub fn new(config: &JmxConfig, key_string: &str) -> Result<Self, UnsafeKey> {
        match config {
            JmxConfig::Jolokia { .. } if ["[null]", "\"\""].contains(&key_string) => {
                Err(UnsafeKey::ForJolokia)
            }
            JmxConfig::Jolokia { .. } => Ok(Self(key_string.to_owned())),
            JmxConfig::Nodetool(_) => nodetool::sjk_argument(key_string)
                .map(Self)
                .ok_or(UnsafeKey::ForNodetool),
        }
    }
}

/// The MBean's `true` says little, so the caller reads the row back.
impl Jmx<'_> {
    pub async fn add_denylist_key(
        self,
        table: &TableName,
        key: &KeyArgument,
    ) -> Result<(), JmxError> {
        self.call(
            PROXY,
            "denylistKey",
            json!([table.keyspace, table.table, key.0]),
            QUICK,
        )
        .await
    }

    pub async fn remove_denylist_key(
        self,
        table: &TableName,
        key: &KeyArgument,
    ) -> Result<(), JmxError> {
        self.call(
            PROXY,
            "removeDenylistKey",
            json!([table.keyspace, table.table, key.0]),
            QUICK,
        )
        .await
    }
}
