//! The configuration file as it is written. These comments are the reference's text.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    num::{NonZeroU16, NonZeroU32},
    path::PathBuf,
};

use cassmask_schemas::Duration;
use schemars::JsonSchema;
use serde::Deserialize;

/// The configuration of cassmaskd.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct File {
    /// Holds the history and the secret. Default: systemd's state directory.
    pub state_dir: Option<PathBuf>,
    /// The Unix socket. Default: `cassmask.sock` in systemd's runtime directory.
    pub socket: Option<PathBuf>,
    /// Keys every mask: any 32 characters or more. Default: made once in `state_dir`.
    pub secret_file: Option<PathBuf>,
    /// A group whose members may use the socket, but only to read.
    pub read_group: Option<String>,
    /// How long runs and denylist changes are remembered. Default: 90d.
    pub keep_history: Option<Duration>,
    /// An address and port on which to serve `/metrics`, `/healthz` and `/readyz`, without authentication.
    pub metrics: Option<SocketAddr>,
    /// Also serves JSON-RPC over TCP.
    pub tcp: Option<Tcp>,
    /// The clusters, by a name of your choice.
    #[serde(default)]
    pub clusters: BTreeMap<String, Cluster>,
    /// The jobs, by a name of your choice.
    #[serde(default)]
    pub jobs: BTreeMap<String, Job>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tcp {
    /// An address and port.
    pub listen: SocketAddr,
    /// The server's certificate chain, in PEM.
    pub cert_file: PathBuf,
    /// Its unencrypted key, in PEM.
    pub key_file: PathBuf,
    /// What clients send as `Authorization: Bearer`: 32 characters or more.
    pub token_file: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    /// Names or addresses of nodes to contact first.
    pub hosts: Vec<String>,
    /// The native protocol's port, the same on every node. Default: 9042.
    pub port: Option<u16>,
    /// The role to log in as.
    pub username: Option<String>,
    /// Holds its password.
    pub password_file: Option<PathBuf>,
    /// Where requests go. Default: the contact point's datacenter.
    pub local_datacenter: Option<String>,
    /// Encrypts the connections. `{}` trusts the system's roots.
    pub tls: Option<Tls>,
    /// Sends every request to the one host, for nodes behind NAT or a tunnel. Default: false.
    #[serde(default)]
    pub direct_connection: bool,
    /// Lets jobs write here. Default: false.
    #[serde(default)]
    pub maskable: bool,
    /// What the cluster must call itself. Needed with `maskable`.
    pub cluster_name: Option<String>,
    /// How to flush, erase snapshots and reload the denylist on each node. `{}` speaks JMX to port 7199 of each.
    pub jmx: Option<Jmx>,
    /// How often the denylist is read again, and every node probed and repaired. Default: 10m.
    pub denylist_refresh: Option<Duration>,
    /// With false, `status`, `doctor` and the alerts do not ask whether a partition could be blocked here. Default: true.
    pub denylist: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// The certificates to trust: PEM, or a zip that holds `ca.pem`. Default: the system's roots.
    pub ca_file: Option<PathBuf>,
    /// A name that the nodes' certificates share. Default: each must have its node's address, or its name under `hosts`.
    pub server_name: Option<String>,
    /// With `false`, any trusted certificate passes for any node. Default: true.
    pub verify_name: Option<bool>,
    /// A client certificate chain, in PEM.
    pub cert_file: Option<PathBuf>,
    /// Its unencrypted key, in PEM.
    pub key_file: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Jmx {
    /// The host to connect to for each node. Default: `{address}`, which stands for the node's address.
    pub host: Option<String>,
    /// The JMX port, the same on every node. Default: 7199.
    pub port: Option<NonZeroU16>,
    /// A command, as a list of words, whose standard input and output lead to `{port}` on the loopback of `{address}`.
    pub tunnel: Option<Vec<String>>,
    /// The JMX user or Cassandra role to log in as. With `jolokia`, it is for basic authentication.
    pub username: Option<String>,
    /// Holds its password.
    pub password_file: Option<PathBuf>,
    /// Encrypts the connections. With `jolokia`, it is for an `https` URL.
    pub tls: Option<Tls>,
    /// In place of native JMX: the Jolokia agent's URL, with `{address}` for each node's address.
    pub jolokia: Option<String>,
    /// In place of native JMX: a command that runs nodetool against `{address}`, as a list of words.
    pub nodetool: Option<Vec<String>>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Job {
    /// The cluster that is written. Required, unless the job has an `output`.
    pub cluster: Option<String>,
    /// The keyspace that is written. Required, unless the job has an `output` and its `source` names one.
    pub keyspace: Option<String>,
    /// In place of a cluster: a new location for each masked backup. `{date}` and `{time}` stand for the run's start.
    pub output: Option<String>,
    /// What is written to `output`. Default: `folders`.
    #[serde(default)]
    pub format: Format,
    /// The ruleset's file.
    pub ruleset: PathBuf,
    /// When to run, in crontab's syntax and in quotes.
    pub schedule: Option<String>,
    /// The schedule's zone, like `Europe/Berlin`. Default: the system's.
    pub timezone: Option<String>,
    /// How late a firing may still start, or be tried again after a passing failure. Default: 15m.
    pub grace: Option<Duration>,
    /// Runs a missed firing however late it is. Default: false.
    #[serde(default)]
    pub catch_up: bool,
    /// Makes it a copy job, which reads this cluster or backup.
    pub source: Option<Source>,
    /// For columns with neither a rule nor a line under `keep`. Default: `refuse`.
    #[serde(default)]
    pub unlisted: Unlisted,
    /// For the snapshots of unmasked data that TRUNCATE writes. Default: `erase`.
    #[serde(default)]
    pub snapshots: Snapshots,
    /// For tables that changed since they were masked, and were not restored. Default: `refuse`.
    #[serde(default)]
    pub on_changed: OnChanged,
    /// For denylisted partitions in a table that is to be truncated or copied. Default: `refuse`.
    #[serde(default)]
    pub on_denylisted: OnDenylisted,
    /// For an original that the leak search finds: `refuse` stops the run, and `warn` only reports it. Default: `refuse`.
    #[serde(default)]
    pub on_leak: OnLeak,
    /// Limits each scan and each write. Default: as fast as the cluster goes.
    pub max_rows_per_second: Option<NonZeroU32>,
    /// The most rows to ask a node for at once. Default: as many as the table's size statistics allow.
    pub page_rows: Option<NonZeroU32>,
    /// A command, as a list of words, that gets each ended run as JSON on standard input.
    #[serde(default)]
    pub on_finish: Vec<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// The cluster that is read. Default: the job's.
    pub cluster: Option<String>,
    /// The keyspace that is read. Default: the job's.
    pub keyspace: Option<String>,
    /// Limits the scan of the source.
    pub max_rows_per_second: Option<NonZeroU32>,
    /// In place of a cluster: the data directory of each node, or one Medusa store. Each is a path, `s3://`, `gs://` or `az://`.
    pub backup: Option<Vec<String>>,
    /// The snapshot's tag, or the name of Medusa's backup. Default: `latest`.
    pub name: Option<String>,
    /// Takes a backup that lacks a node, although rows may be missing and deleted ones back. Default: false.
    #[serde(default)]
    pub partial: bool,
    /// Keyspaces of the backup to write to `output` although the ruleset does not name them.
    #[serde(default)]
    pub other_keyspaces: Vec<String>,
}

// A doc comment on one of these enums or their variants would change the generated schema.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Folders,
    Medusa,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unlisted {
    #[default]
    Refuse,
    Keep,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Snapshots {
    #[default]
    Erase,
    Keep,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnChanged {
    #[default]
    Refuse,
    Keep,
    Mask,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnDenylisted {
    #[default]
    Refuse,
    Drop,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnLeak {
    #[default]
    Refuse,
    Warn,
}
