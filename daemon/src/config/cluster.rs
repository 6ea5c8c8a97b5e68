//! A cluster's settings, with its files read.

use std::{path::PathBuf, time::Duration};

use cassmask_cassandra::config::{ClusterConfig, JmxConfig, Login};
use cassmask_model::Finding;
use cassmask_rules::yaml::Node;
use rustls::{ClientConfig, pki_types::ServerName};

use super::{
    file,
    reader::{Reader, at},
    tls,
};

pub fn resolve(
    name: &str,
    mut file: file::Cluster,
    node: &Node,
    reader: &mut Reader,
) -> Result<ClusterConfig, Finding> {
    let hosts = at(node, "hosts");
    if file.hosts.is_empty() || (file.direct_connection && file.hosts.len() > 1) {
        return Err(hosts.error("`hosts` needs a host, and with `direct_connection` exactly one"));
    }
    if let Some(host) = file
        .hosts
        .iter()
        .find(|host| ServerName::try_from(host.as_str()).is_err())
    {
        return Err(hosts
            .error(format!("`{host}` is not a host name or address"))
            .hint("one per item, as in [a, b]; a port goes under `port`"));
    }
    if file.maskable && file.cluster_name.is_none() {
        let hint = "add the name that `nodetool describecluster` prints, so that a wrong address cannot mask the wrong cluster";
        return Err(at(node, "maskable")
            .error("`maskable` needs `cluster_name`")
            .hint(hint));
    }
    // Every connection goes to the one host, so its name is checked, and not an address that DNS gave for it.
    if let Some(tls) = &mut file.tls
        && file.direct_connection
    {
        tls.server_name.get_or_insert_with(|| file.hosts[0].clone());
    }
    // Taken as absent, a bare `tls:` would turn encryption off.
    if node.get("tls").is_some_and(Node::is_null) {
        return Err(at(node, "tls")
            .error("`tls` is empty")
            .hint("write `tls: {}` to trust the system's roots, or remove the line"));
    }
    let earlier = std::mem::take(&mut reader.seen);
    let tls = file
        .tls
        .as_ref()
        .map(|tls| tls::client(tls, &file.hosts, at(node, "tls"), reader))
        .transpose();
    let login = login(file.username, file.password_file, node, reader);
    let jmx = file
        .jmx
        .map(|jmx| resolve_jmx(jmx, &file.hosts, at(node, "jmx"), reader))
        .transpose();
    let mut fingerprint = blake3::Hasher::new();
    node.fingerprint(&mut fingerprint);
    reader
        .seen
        .values()
        .flatten()
        .for_each(|hash| _ = fingerprint.update(hash.as_bytes()));
    reader.seen.extend(earlier);
    Ok(ClusterConfig {
        name: name.into(),
        hosts: file.hosts,
        port: file.port.unwrap_or(9042),
        login: login?,
        local_datacenter: file.local_datacenter,
        tls: tls?,
        direct: file.direct_connection,
        maskable: file.maskable,
        cluster_name: file.cluster_name,
        jmx: jmx?,
        denylist_refresh: file
            .denylist_refresh
            .map_or(Duration::from_secs(600), |it| {
                it.0.max(Duration::from_secs(1))
            }),
        fingerprint: fingerprint.finalize(),
    })
}

fn resolve_jmx(
    file: file::Jmx,
    hosts: &[String],
    node: &Node,
    reader: &mut Reader,
) -> Result<JmxConfig, Finding> {
    let url = match (file.jolokia, file.nodetool) {
        (None, Some(command)) if !command.is_empty() => {
            return Ok(JmxConfig::Nodetool(reader.command(command)));
        }
        (Some(url), None) => url,
        _ => {
            return Err(node
                .error("`jmx` needs either `jolokia` or `nodetool`")
                .hint("for instance jolokia: \"http://{address}:8778/jolokia\""));
        }
    };
    let place = at(node, "jolokia");
    let parsed = reqwest::Url::parse(&url.replace("{address}", "127.0.0.1"))
        .ok()
        .filter(|it| ["http", "https"].contains(&it.scheme()));
    let parsed = parsed.ok_or_else(|| place.error("this is not an http or https URL"))?;
    if parsed.password().is_some() || (file.tls.is_some() && parsed.scheme() == "http") {
        return Err(place
            .error("the URL holds a password, or `tls` is given for http")
            .hint("use `username` and `password_file`, and https with `tls`"));
    }
    let builder = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(Duration::from_secs(5));
    // Java's HTTP server stalls on a connection that is used again: for 40 ms, and under TLS for much longer.
    let builder = builder.pool_max_idle_per_host(0);
    let builder = match &file.tls {
        Some(tls) => {
            let tls = tls::client(tls, hosts, at(node, "tls"), reader)?;
            builder.tls_backend_preconfigured(ClientConfig::clone(&tls.config))
        }
        None if parsed.scheme() == "http" => builder.tls_certs_only([]),
        None => builder,
    };
    let client = builder
        .build()
        .map_err(|error| place.error(format!("cannot set up HTTP: {error}")))?;
    Ok(JmxConfig::Jolokia {
        url,
        login: login(file.username, file.password_file, node, reader)?,
        client,
    })
}

fn login(
    username: Option<String>,
    password_file: Option<PathBuf>,
    node: &Node,
    reader: &mut Reader,
) -> Result<Option<Login>, Finding> {
    match (username, password_file) {
        (None, None) => Ok(None),
        (Some(username), Some(path)) => Ok(Some(Login {
            username,
            password: reader.secret(&path, at(node, "password_file"))?,
        })),
        _ => Err(at(node, "username")
            .error("`username` and `password_file` go together")
            .hint("give both, or neither")),
    }
}
