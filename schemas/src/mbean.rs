//! The operations of Cassandra's `StorageProxyMBean`, under their own names, and the barrier.
//!
//! Keyspace and table names are exact here, and a key is in the MBean's syntax.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, method::method};

/// The one version of the barrier's protocol.
pub const PROTOCOL_VERSION: i32 = 2;

/// A token. JSON numbers lose digits in many languages, so a string will do as well.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "a token: a 64-bit integer, as a number or a string"
)]
pub enum Token {
    Number(i64),
    Text(String),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Synced {
    /// The most recent processed change.
    pub id: u64,
}

macro_rules! key_methods {
    ($($(#[$meta:meta])* $access:ident $name:literal $type:ident;)*) => {$(method! {
        $(#[$meta])*
        $access $name $type { keyspace: String, table: String, key: String, cluster: Option<String> } -> bool
    })*};
}

key_methods! {
    /// Denies a partition. True once every live node refuses it.
    Write "denylistKey" DenylistKey;
    /// Allows a partition again. True once every live node serves it.
    Write "removeDenylistKey" RemoveDenylistKey;
    /// Whether the daemon's snapshot denies a partition.
    Read "isKeyDenylisted" IsKeyDenylisted;
    /// Whether the daemon's snapshot permits a partition.
    Read "isKeyPermitted" IsKeyPermitted;
}

macro_rules! setters {
    ($($name:literal $type:ident($field:ident: $field_type:ty);)*) => {$(method! {
        /// Changes this setting on every node through JMX, reads it back, and sets it again on a node that restarts.
        Write $name $type { $field: $field_type, cluster: Option<String> } -> ()
    })*};
}

setters! {
    "setEnablePartitionDenylist" SetEnabled(enabled: bool);
    "setEnableDenylistWrites" SetWrites(enabled: bool);
    "setEnableDenylistReads" SetReads(enabled: bool);
    "setEnableDenylistRangeReads" SetRangeReads(enabled: bool);
    "setDenylistMaxKeysPerTable" SetMaxKeysPerTable(value: i32);
    "setDenylistMaxKeysTotal" SetMaxKeysTotal(value: i32);
}

method! {
    /// Counts the denied keys in the token range (start, end], which may wrap.
    Read "getDeniedKeysInRangeCount" CountInRange {
        keyspace: String,
        table: String,
        start: Token,
        end: Token,
        cluster: Option<String>,
    } -> usize
}

method! {
    /// Reloads the daemon's snapshot and every node's.
    Write "loadPartitionDenylist" Load {
        cluster: Option<String>,
        /// Reload nodes that cannot read the list, which lifts their blocks.
        #[serde(default)]
        force: bool,
    } -> ()
}

method! {
    /// How often the daemon has tried to load the whole list since it started.
    Read "getPartitionDenylistLoadAttempts" LoadAttempts { cluster: Option<String> } -> u64
}

method! {
    /// How often the daemon has loaded the whole list since it started.
    Read "getPartitionDenylistLoadSuccesses" LoadSuccesses { cluster: Option<String> } -> u64
}

method! {
    /// Blocks until every change up to `id` is processed. Fails with that change's error if it failed.
    Read "syncId" SyncId {
        id: u64,
        cluster: Option<String>,
        /// If given, it must be 2.
        protocol_version: Option<i32>,
        /// Default: 30s.
        timeout: Option<Duration>,
    } -> Synced
}
