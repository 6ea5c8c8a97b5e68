//! A cluster's settings, with its files read.

use std::{mem, time::Duration};

use cassmask_cassandra::config::ClusterConfig;
use cassmask_model::Finding;
use cassmask_rules::yaml::Node;
use rustls::pki_types::ServerName;

use super::{
    file, jmx, login,
    reader::{Files, Reader, place_of},
    tls,
};

const DEFAULT_PORT: u16 = 9042;
const DEFAULT_DENYLIST_REFRESH: Duration = Duration::from_secs(600);
const SHORTEST_DENYLIST_REFRESH: Duration = Duration::from_secs(1);

pub fn resolve(
    name: &str,
    mut file: file::Cluster,
    node: &Node,
    reader: &mut Reader,
) -> Result<ClusterConfig, Finding> {
    check_hosts(&file, place_of(node, "hosts"))?;
    check_safeguards(&file, node)?;

    // A direct connection always goes to the one host. So its name is checked, and not an address
    // that DNS gave for it.
    if file.direct_connection
        && let Some(tls) = &mut file.tls
        && tls.server_name.is_none()
    {
        tls.server_name = file.hosts.first().cloned();
    }

    // The files that were read before are set aside, since only this cluster's are fingerprinted.
    // No mistake returns until they are put back, so every file of the cluster is watched too.
    let earlier_files = mem::take(&mut reader.seen);
    let tls = file
        .tls
        .as_ref()
        .map(|tls| tls::client(tls, &file.hosts, place_of(node, "tls"), reader));
    let login = login::resolve(
        file.username.as_deref(),
        file.password_file.as_deref(),
        node,
        reader,
    );
    let jmx = file
        .jmx
        .as_ref()
        .map(|jmx| jmx::resolve(jmx, &file.hosts, place_of(node, "jmx"), reader));
    let fingerprint = fingerprint(node, &reader.seen);
    reader.seen.extend(earlier_files);

    let denylist_refresh = match file.denylist_refresh {
        Some(duration) => duration.0.max(SHORTEST_DENYLIST_REFRESH),
        None => DEFAULT_DENYLIST_REFRESH,
    };

    Ok(ClusterConfig {
        name: name.into(),
        hosts: file.hosts,
        port: file.port.unwrap_or(DEFAULT_PORT),
        login: login?,
        local_datacenter: file.local_datacenter,
        tls: tls.transpose()?,
        direct: file.direct_connection,
        maskable: file.maskable,
        cluster_name: file.cluster_name,
        jmx: jmx.transpose()?,
        uses_denylist: file.denylist.unwrap_or(true),
        denylist_refresh,
        fingerprint,
    })
}

fn check_hosts(file: &file::Cluster, node: &Node) -> Result<(), Finding> {
    if file.hosts.is_empty() || (file.direct_connection && file.hosts.len() > 1) {
        return Err(node.error("`hosts` needs a host, and with `direct_connection` exactly one"));
    }

    for host in &file.hosts {
        if ServerName::try_from(host.as_str()).is_err() {
            return Err(node
                .error(format!("`{host}` is not a host name or address"))
                .hint("one per item, as in [a, b]; a port goes under `port`"));
        }
    }
    Ok(())
}

/// Refuses settings that would leave out a protection which the user most likely wants.
fn check_safeguards(file: &file::Cluster, node: &Node) -> Result<(), Finding> {
    if file.maskable && file.cluster_name.is_none() {
        let hint = "add the name that `nodetool describecluster` prints, \
                    so that a wrong address cannot mask the wrong cluster";
        return Err(place_of(node, "maskable")
            .error("`maskable` needs `cluster_name`")
            .hint(hint));
    }

    // Taken as absent, a bare `tls:` would turn encryption off.
    if node.get("tls").is_some_and(Node::is_null) {
        return Err(place_of(node, "tls")
            .error("`tls` is empty")
            .hint("write `tls: {}` to trust the system's roots, or remove the line"));
    }
    Ok(())
}

/// A hash of the cluster's settings, and of what its files hold.
fn fingerprint(node: &Node, files: &Files) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();

    node.fingerprint(&mut hasher);
    for hash in files.values().flatten() {
        hasher.update(hash.as_bytes());
    }
    hasher.finalize()
}
