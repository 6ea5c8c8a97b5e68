//! How to reach a cluster.

use std::{sync::Arc, time::Duration};

use rustls::ClientConfig;
use secrecy::SecretString;

use crate::verifier::Verifier;

pub struct ClusterConfig {
    pub name: String,
    pub hosts: Vec<String>,
    pub port: u16,
    pub login: Option<Login>,
    pub local_datacenter: Option<String>,
    pub tls: Option<Tls>,
    pub direct: bool,
    pub maskable: bool,
    pub cluster_name: Option<String>,
    pub jmx: Option<JmxConfig>,
    pub denylist_refresh: Duration,
    /// Changes when a connection must be made anew.
    pub fingerprint: blake3::Hash,
}

#[derive(Clone)]
pub struct Login {
    pub username: String,
    pub password: SecretString,
}

#[derive(Clone)]
pub enum JmxConfig {
    Jolokia {
        url: String,
        login: Option<Login>,
        client: reqwest::Client,
    },
    Nodetool(Vec<String>),
}

pub struct Tls {
    pub config: Arc<ClientConfig>,
    pub verifier: Arc<Verifier>,
}
