//! A cluster's `jmx`, turned into the transport that it names.

use std::{num::NonZeroU16, path::Path, time::Duration};

use cassmask_cassandra::{
    admin::NativeSettings,
    config::{JmxConfig, Login},
};
use cassmask_model::Finding;
use cassmask_rules::yaml::Node;
use reqwest::{Client, ClientBuilder, Url, redirect::Policy};
use rustls::{ClientConfig, pki_types::ServerName};

use super::{
    file, login,
    reader::{Reader, place_of},
    tls,
};

const DEFAULT_PORT: u16 = 7199;
const NOT_FOR_NODETOOL: [&str; 6] = ["host", "port", "tunnel", "username", "password_file", "tls"];
const TUNNEL_EXAMPLE: &str = r#"tunnel: [ssh, -W, "localhost:{port}", "{address}"]"#;
const NODETOOL_EXAMPLE: &str = r#"nodetool: [ssh, "{address}", nodetool]"#;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// `hosts` are the cluster's, whose names a certificate may have in place of their addresses.
pub fn resolve(
    file: &file::Jmx,
    hosts: &[String],
    node: &Node,
    reader: &mut Reader,
) -> Result<JmxConfig, Finding> {
    match (&file.jolokia, &file.nodetool) {
        (None, None) => native(file, hosts, node, reader),
        (Some(url), None) => jolokia(url, file, hosts, node, reader),
        (None, Some(words)) => nodetool(words, node, reader),
        (Some(_), Some(_)) => Err(node
            .error("`jmx` has both `jolokia` and `nodetool`")
            .hint("keep one of them, or neither for native JMX")),
    }
}

fn native(
    file: &file::Jmx,
    hosts: &[String],
    node: &Node,
    reader: &mut Reader,
) -> Result<JmxConfig, Finding> {
    // Taken as absent, a bare `tls:` would send the password in the clear.
    if node.get("tls").is_some_and(Node::is_null) {
        return Err(place_of(node, "tls")
            .error("`tls` is empty")
            .hint("write `tls: {}` to trust the system's roots, or remove the line"));
    }

    let mut settings = route(file, node, reader)?;
    settings.login = resolve_login(file, node, reader)?;
    if let Some(tls) = &file.tls {
        let tls = tls::client(tls, hosts, place_of(node, "tls"), reader)?;
        settings.tls = Some(tls.config);
    }
    Ok(JmxConfig::native(settings))
}

/// The way to each node's JMX port, with no login and no TLS.
fn route(file: &file::Jmx, node: &Node, reader: &Reader) -> Result<NativeSettings, Finding> {
    let host = file.host.as_deref().unwrap_or("{address}");
    if ServerName::try_from(host.replace("{address}", "127.0.0.1")).is_err() {
        return Err(place_of(node, "host")
            .error(format!("`{host}` is not a host name or address"))
            .hint("a port goes under `port`, and \"{address}\" stands for each node's address"));
    }

    let words = file.tunnel.as_ref();
    Ok(NativeSettings {
        host: host.into(),
        port: file.port.map_or(DEFAULT_PORT, NonZeroU16::get),
        tunnel: words.map(|words| tunnel(words, node, reader)).transpose()?,
        login: None,
        tls: None,
    })
}

fn tunnel(words: &[String], node: &Node, reader: &Reader) -> Result<Vec<String>, Finding> {
    let node = place_of(node, "tunnel");
    let command = command(words, TUNNEL_EXAMPLE, node, reader)?;

    if !command.iter().any(|word| word.contains("{port}")) {
        return Err(node
            .error("`tunnel` needs `{port}`, since a node names a second port for each session")
            .hint(format!("for instance {TUNNEL_EXAMPLE}")));
    }
    Ok(command)
}

fn nodetool(words: &[String], node: &Node, reader: &Reader) -> Result<JmxConfig, Finding> {
    for key in NOT_FOR_NODETOOL {
        if let Some(value) = node.get(key).filter(|value| !value.is_null()) {
            let hint = "remove it, and give nodetool its own options among its words, such as \
                        [nodetool, -h, \"{address}\", -p, \"7199\", -u, USER, -pwf, FILE]";
            let message = format!("`{key}` has no effect with `nodetool`");
            return Err(value.error(message).hint(hint));
        }
    }

    let command = command(words, NODETOOL_EXAMPLE, place_of(node, "nodetool"), reader)?;
    Ok(JmxConfig::nodetool(command))
}

/// No shell splits a command, so a whole line in one word would be taken for a program's name.
fn command(
    words: &[String],
    example: &str,
    node: &Node,
    reader: &Reader,
) -> Result<Vec<String>, Finding> {
    let command = reader.command(words.to_vec());
    let program = command.first().map_or("", String::as_str);

    let is_a_line = program.contains(char::is_whitespace) && !Path::new(program).is_file();
    if program.is_empty() || is_a_line {
        return Err(node
            .error("a command is a list of words, of which the first is the program")
            .hint(format!("for instance {example}")));
    }
    Ok(command)
}

fn resolve_login(
    file: &file::Jmx,
    node: &Node,
    reader: &mut Reader,
) -> Result<Option<Login>, Finding> {
    let username = file.username.as_deref();
    login::resolve(username, file.password_file.as_deref(), node, reader)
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

    let login = resolve_login(file, node, reader)?;
    let native = route(file, node, reader)?;
    Ok(JmxConfig::jolokia(url.into(), login, client, native))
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
