//! TLS settings, for the nodes, for Jolokia and for our own listener.

use std::{path::Path, sync::Arc};

use cassmask_cassandra::{
    config::Tls,
    verifier::{Names, Verifier},
};
use cassmask_model::Finding;
use cassmask_rules::yaml::Node;
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    client::WebPkiServerVerifier,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName},
};
use rustls_native_certs::load_native_certs;

use super::{
    file, pem,
    reader::{Reader, place_of},
};

/// `hosts` are the cluster's, whose names a certificate may have in place of their addresses.
pub fn client(
    tls: &file::Tls,
    hosts: &[String],
    node: &Node,
    reader: &mut Reader,
) -> Result<Tls, Finding> {
    let verifier = Arc::new(verifier(tls, hosts, node, reader)?);
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| node.error(error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(verifier.clone());

    let config = match (&tls.cert_file, &tls.key_file) {
        (None, None) => builder.with_no_client_auth(),
        (Some(cert_file), Some(key_file)) => {
            let (chain, key) = identity(cert_file, key_file, node, reader)?;
            builder
                .with_client_auth_cert(chain, key)
                .map_err(|error| unusable_identity(node, &error))?
        }
        _ => {
            return Err(node
                .error("`cert_file` and `key_file` go together")
                .hint("give both, or neither"));
        }
    };

    Ok(Tls {
        config: Arc::new(config),
        verifier,
    })
}

pub fn server(tcp: &file::Tcp, node: &Node, reader: &mut Reader) -> Result<ServerConfig, Finding> {
    let (chain, key) = identity(&tcp.cert_file, &tcp.key_file, node, reader)?;

    ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| unusable_identity(node, &error))
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

fn verifier(
    tls: &file::Tls,
    hosts: &[String],
    node: &Node,
    reader: &mut Reader,
) -> Result<Verifier, Finding> {
    let trusted = match &tls.ca_file {
        Some(path) => pem::certificates(path, place_of(node, "ca_file"), reader)?,
        None => load_native_certs().certs,
    };

    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let chain = WebPkiServerVerifier::builder_with_provider(roots.into(), provider())
        .build()
        .map_err(|_| {
            node.error("there is no certificate to trust")
                .hint("name a `ca_file`, or install ca-certificates")
        })?;

    // Only certificates that the user chose are pinned, and never the system's roots.
    let pinned = if tls.ca_file.is_some() {
        trusted
    } else {
        Vec::new()
    };
    let names = accepted_names(tls, hosts, node)?;
    Ok(Verifier::new(chain, pinned, names))
}

fn accepted_names(tls: &file::Tls, hosts: &[String], node: &Node) -> Result<Names, Finding> {
    if tls.verify_name == Some(false) {
        return Ok(Names::Anything);
    }
    let Some(name) = &tls.server_name else {
        return Ok(Names::Node {
            hosts: hosts.to_vec(),
        });
    };

    match ServerName::try_from(name.clone()) {
        Ok(name) => Ok(Names::Shared(name)),
        Err(_) => Err(place_of(node, "server_name")
            .error(format!("`{name}` is not a host name or address"))
            .hint("for a wildcard certificate, give any name that it covers")),
    }
}

/// The certificate chain that we show, and its key.
fn identity(
    cert_file: &Path,
    key_file: &Path,
    node: &Node,
    reader: &mut Reader,
) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>), Finding> {
    let key = pem::private_key(key_file, place_of(node, "key_file"), reader)?;
    let chain = pem::certificates(cert_file, place_of(node, "cert_file"), reader)?;
    Ok((chain, key))
}

fn unusable_identity(node: &Node, error: &rustls::Error) -> Finding {
    let message = format!("the key and the certificate cannot be used: {error}");
    place_of(node, "key_file")
        .error(message)
        .hint("they must belong together, and the certificate must be X.509 v3")
}
