//! A cluster's `jmx`, turned into the transport that it names.

use std::time::Duration;

use cassmask_cassandra::config::JmxConfig;
use cassmask_model::Finding;
use cassmask_rules::yaml::Node;
use reqwest::{Client, ClientBuilder, Url, redirect::Policy};
use rustls::ClientConfig;

use super::{
    file, login,
    reader::{Reader, place_of},
    tls,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// `hosts` are the cluster's, whose names a certificate may have in place of their addresses.
pub fn resolve(
    file: &file::Jmx,
    hosts: &[String],
    node: &Node,
    reader: &mut Reader,
) -> Result<JmxConfig, Finding> {
    match (&file.jolokia, &file.nodetool) {
        (Some(url), None) => jolokia(url, file, hosts, node, reader),
        (None, Some(command)) if !command.is_empty() => {
            Ok(JmxConfig::nodetool(reader.command(command.clone())))
        }
        _ => Err(node
            .error("`jmx` needs either `jolokia` or `nodetool`")
            .hint("for instance jolokia: \"http://{address}:8778/jolokia\"")),
    }
}

fn jolokia(
    url: &str,
    file: &file::Jmx,
    hosts: &[String],
    node: &Node,
    reader: &mut Reader,
) -> Result<JmxConfig, Finding> {
    let url_node = place_of(node, "jolokia");
    let parsed = parse_url(url, url_node)?;
    let is_plain_http = parsed.scheme() == "http";
    if parsed.password().is_some() || (is_plain_http && file.tls.is_some()) {
        return Err(url_node
            .error("the URL holds a password, or `tls` is given for http")
            .hint("use `username` and `password_file`, and https with `tls`"));
    }

    let mut builder = client_builder();
    if let Some(tls) = &file.tls {
        let tls = tls::client(tls, hosts, place_of(node, "tls"), reader)?;
        builder = builder.tls_backend_preconfigured(ClientConfig::clone(&tls.config));
    } else if is_plain_http {
        // Plain HTTP must work on a system that has no root certificates.
        builder = builder.tls_certs_only([]);
    }
    let client = builder
        .build()
        .map_err(|error| url_node.error(format!("cannot set up HTTP: {error}")))?;

    let login = login::resolve(
        file.username.as_deref(),
        file.password_file.as_deref(),
        node,
        reader,
    )?;
    Ok(JmxConfig::jolokia(url.into(), login, client))
}

/// The URL as it would be for some node.
fn parse_url(url: &str, node: &Node) -> Result<Url, Finding> {
    match Url::parse(&url.replace("{address}", "127.0.0.1")) {
        Ok(parsed) if matches!(parsed.scheme(), "http" | "https") => Ok(parsed),
        _ => Err(node.error("this is not an http or https URL")),
    }
}

fn client_builder() -> ClientBuilder {
    Client::builder()
        .no_proxy()
        .redirect(Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        // Java's HTTP server stalls on a connection that is used again: for 40 ms, and under TLS
        // for much longer.
        .pool_max_idle_per_host(0)
}
