//! TLS settings, for the nodes, for Jolokia and for our own listener.

use std::{
    io::{Cursor, Read},
    path::Path,
    sync::Arc,
};

use cassmask_cassandra::config::Tls;
use cassmask_cassandra::verifier::{Names, Verifier};
use cassmask_model::Finding;
use cassmask_rules::yaml::Node;
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    client::WebPkiServerVerifier,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
};

use super::{
    file,
    reader::{Reader, at},
};

fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// `hosts` are the cluster's, whose names a certificate may have in place of their addresses.
pub fn client(
    tls: &file::Tls,
    hosts: &[String],
    node: &Node,
    reader: &mut Reader,
) -> Result<Tls, Finding> {
    let trusted = match &tls.ca_file {
        Some(path) => certificates(path, at(node, "ca_file"), reader)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let chain = WebPkiServerVerifier::builder_with_provider(roots.into(), provider())
        .build()
        .map_err(|_| {
            node.error("there is no certificate to trust")
                .hint("name a `ca_file`, or install ca-certificates")
        })?;
    let pinned = if tls.ca_file.is_some() {
        trusted
    } else {
        Vec::new()
    };
    let verifier = Arc::new(Verifier::new(chain, pinned, names(tls, hosts, node)?));
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| node.error(error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(verifier.clone());
    let config = match (&tls.cert_file, &tls.key_file) {
        (None, None) => builder.with_no_client_auth(),
        (Some(cert), Some(key)) => {
            let (chain, key) = identity(cert, key, node, reader)?;
            builder
                .with_client_auth_cert(chain, key)
                .map_err(|error| mismatch(node, &error))?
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

fn names(tls: &file::Tls, hosts: &[String], node: &Node) -> Result<Names, Finding> {
    if tls.verify_name == Some(false) {
        return Ok(Names::Anything);
    }
    let Some(name) = &tls.server_name else {
        return Ok(Names::Node {
            hosts: hosts.to_vec(),
        });
    };
    ServerName::try_from(name.clone())
        .map(Names::Shared)
        .map_err(|_| {
            at(node, "server_name")
                .error(format!("`{name}` is not a host name or address"))
                .hint("for a wildcard certificate, give any name that it covers")
        })
}

pub fn server(tcp: &file::Tcp, node: &Node, reader: &mut Reader) -> Result<ServerConfig, Finding> {
    let (chain, key) = identity(&tcp.cert_file, &tcp.key_file, node, reader)?;
    let builder =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    builder
        .and_then(|it| it.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| mismatch(node, &error))
}

fn mismatch(node: &Node, error: &rustls::Error) -> Finding {
    at(node, "key_file")
        .error(format!(
            "the key and the certificate cannot be used: {error}"
        ))
        .hint("they must belong together, and the certificate must be X.509 v3")
}

fn identity(
    cert: &Path,
    key: &Path,
    node: &Node,
    reader: &mut Reader,
) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>), Finding> {
    let place = at(node, "key_file");
    let private = PrivateKeyDer::from_pem_slice(&pem(key, place, reader)?).map_err(|_| {
        place
            .error(format!("{} holds no unencrypted PEM key", key.display()))
            .hint("convert it with `openssl pkey`")
    })?;
    Ok((certificates(cert, at(node, "cert_file"), reader)?, private))
}

fn certificates(
    path: &Path,
    node: &Node,
    reader: &mut Reader,
) -> Result<Vec<CertificateDer<'static>>, Finding> {
    let all: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(&pem(path, node, reader)?).collect();
    all.ok().filter(|all| !all.is_empty()).ok_or_else(|| {
        node.error(format!("{} holds no PEM certificate", path.display()))
            .hint("it needs -----BEGIN CERTIFICATE----- blocks; JKS and PKCS#12 cannot be read")
    })
}

fn pem(path: &Path, node: &Node, reader: &mut Reader) -> Result<Vec<u8>, Finding> {
    let mut bytes = reader.bytes(path, node)?.to_vec();
    if path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("zip"))
    {
        bytes = unzip(bytes).ok_or_else(|| {
            node.error(format!("{} is not a zip that holds ca.pem", path.display()))
        })?;
    }
    Ok(cassmask_model::text::decode(&path.to_string_lossy(), &bytes)?.into())
}

fn unzip(archive: Vec<u8>) -> Option<Vec<u8>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(archive)).ok()?;
    let is_it = |name: &&str| {
        name.rsplit('/')
            .next()
            .is_some_and(|name| name.eq_ignore_ascii_case("ca.pem"))
    };
    let (name, mut bytes) = (archive.file_names().find(is_it)?.to_owned(), Vec::new());
    archive
        .by_name(&name)
        .ok()?
        .take(cassmask_model::text::MAX_FILE_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(bytes)
}
