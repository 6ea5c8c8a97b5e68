//! How to reach a cluster.

use std::{sync::Arc, time::Duration};

use rustls::ClientConfig;

use crate::verifier::Verifier;
pub use crate::{admin::JmxConfig, login::Login};

pub struct ClusterConfig {
    /// The cluster's name in the configuration.
    pub name: String,
    pub hosts: Vec<String>,
    pub port: u16,
    pub login: Option<Login>,
    pub local_datacenter: Option<String>,
    pub tls: Option<Tls>,
    /// Whether every request goes to the one host, whatever addresses the nodes advertise.
    pub direct: bool,
    /// Whether jobs may write to the cluster.
    pub maskable: bool,
    /// What the cluster must call itself.
    pub cluster_name: Option<String>,
    pub jmx: Option<JmxConfig>,
    /// False if nobody blocks partitions here, so that a denylist which is off is no problem.
    pub uses_denylist: bool,
    pub denylist_refresh: Duration,
    /// The fingerprint changes when a connection must be made anew.
    pub fingerprint: blake3::Hash,
}

pub struct Tls {
    pub config: Arc<ClientConfig>,
    pub verifier: Arc<Verifier>,
}
