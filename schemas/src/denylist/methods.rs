//! The `denylist.*` methods.

use super::types::{Answer, Change, DenylistStatus, Entry, HotPartitions, Key, LogEntry};
use crate::{Duration, method::method};

method! {
    /// Denies a partition, and returns when every live node was seen to refuse it.
    Write "denylist.add" Add {
        /// `keyspace.table`, folded to lower case unless in double quotes.
        table: String,
        key: Key,
        cluster: Option<String>,
        reason: Option<String>,
        /// Lift the block after this long.
        duration: Option<Duration>,
        /// Return once the change is stored.
        #[serde(default)]
        no_wait: bool,
        /// Default: 30s.
        timeout: Option<Duration>,
        #[serde(default)]
        dry_run: bool,
        /// Go ahead although lookups by index will fail.
        #[serde(default)]
        force: bool,
    } -> Change
}

method! {
    /// Allows a partition again, and returns when every live node was seen to serve it.
    Write "denylist.remove" Remove {
        /// Give either `table` and `key`, or `change_id`.
        table: Option<String>,
        key: Option<Key>,
        cluster: Option<String>,
        #[serde(default)]
        no_wait: bool,
        /// Default: 30s.
        timeout: Option<Duration>,
        reason: Option<String>,
        /// The add whose block is to be lifted.
        change_id: Option<u64>,
    } -> Change
}

method! {
    /// Says whether a partition is denied.
    Read "denylist.check" Check { table: String, key: Key, cluster: Option<String> } -> Answer
}

method! {
    /// Lists the denylist's rows, whoever wrote them.
    Read "denylist.list" List { table: Option<String>, cluster: Option<String> } -> Vec<Entry>
}

method! {
    /// Reloads the daemon's snapshot and every node.
    Write "denylist.reload" Reload {
        cluster: Option<String>,
        /// Reload nodes that cannot read the list, which lifts their blocks.
        #[serde(default)]
        force: bool,
    } -> DenylistStatus
}

method! {
    /// Probes every node, and returns its switches, limits and counters.
    Read "denylist.status" Status { cluster: Option<String> } -> DenylistStatus
}

method! {
    /// Lists changes, newest first.
    Read "denylist.log" Log {
        cluster: Option<String>,
        /// Default: 50. At most 1000.
        limit: Option<usize>,
        /// Only the changes to this table's keys.
        table: Option<String>,
    } -> Vec<LogEntry>
}

method! {
    /// Lists the changes that are under way, with what each node has shown so far.
    Read "denylist.pending" Pending { cluster: Option<String> } -> Vec<Change>
}

method! {
    /// Changes a setting on every node, reads it back, and sets it again on a node that restarts.
    Write "denylist.set" Set {
        /// `enabled`, `writes`, `reads`, `range_reads`, `max_keys_per_table` or `max_keys_total`.
        setting: String,
        value: String,
        cluster: Option<String>,
        reason: Option<String>,
    } -> DenylistStatus
}

method! {
    /// Forgets a setting, so that each node takes it from cassandra.yaml at its next restart.
    Write "denylist.unset" Unset {
        setting: String,
        cluster: Option<String>,
        reason: Option<String>,
    } -> DenylistStatus
}

method! {
    /// Samples the busiest partitions on all nodes.
    Write "denylist.top" Top {
        cluster: Option<String>,
        /// Default: 3s. At most 60s.
        duration: Option<Duration>,
        /// Default: 10. At most 100.
        limit: Option<usize>,
        /// Only this table's.
        table: Option<String>,
    } -> HotPartitions
}
