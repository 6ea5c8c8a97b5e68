//! How native JMX reaches each node of a cluster.

use std::sync::Arc;

use cassmask_jmx::{Endpoint, Identity, TunnelCommand};
use rustls::ClientConfig;

use crate::{
    admin::{
        command,
        transport::{Peer, STORAGE_SERVICE},
    },
    login::Login,
};

pub struct NativeSettings {
    /// `{address}` stands for each node's address.
    pub host: String,
    pub port: u16,
    /// The words of a command. `{address}` stands for the host, and `{port}` for a port on it.
    pub tunnel: Option<Vec<String>>,
    pub login: Option<Login>,
    pub tls: Option<Arc<ClientConfig>>,
}

impl NativeSettings {
    pub(super) fn username(&self) -> &str {
        self.login.as_ref().map_or("", |login| &login.username)
    }

    pub(super) fn endpoint(&self, peer: Peer) -> Endpoint {
        let host = self.host.replace("{address}", &peer.address.to_string());
        let login = self.login.clone().map(|login| cassmask_jmx::Login {
            username: login.username,
            password: login.password,
        });

        Endpoint {
            tunnel: self.tunnel.as_ref().map(|words| tunnel(words, &host)),
            host,
            port: self.port,
            tls: self.tls.clone(),
            login,
            identity: Identity {
                bean: STORAGE_SERVICE.into(),
                attribute: "LocalHostId".into(),
                value: peer.host_id.to_string(),
            },
        }
    }
}

fn tunnel(words: &[String], host: &str) -> TunnelCommand {
    let words: Vec<String> = words
        .iter()
        .map(|word| word.replace("{address}", host))
        .collect();

    Box::new(move |port| {
        let port = port.to_string();
        let mut words = words.iter().map(|word| word.replace("{port}", &port));

        let mut process = command(&words.next().unwrap_or_default());
        process.args(words);
        process
    })
}
