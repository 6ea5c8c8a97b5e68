//! TLS settings, for the nodes, for Jolokia and for our own listener.

use std::{
    io::{Cursor, Read},
    path::Path,
    sync::Arc,
};

use cassmask_core::yaml::Node;
use cassmask_schemas::Finding;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
};

use super::{
    file,
    reader::{Reader, at},
};

/// What a server's certificate must name.
#[derive(Debug, Clone)]
pub enum Names {
    /// The address or name that was dialled.
    Dialled,
    /// Nothing: the CA signs only this cluster's certificates.
    Anything,
    Host(ServerName<'static>),
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

pub fn client(tls: &file::Tls, names: Names, node: &Node, reader: &mut Reader) -> Result<ClientConfig, Finding> {
    let trusted = match &tls.ca_file {
        Some(path) => certificates(path, at(node, "ca_file"), reader)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let chain = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build().map_err(|_| {
        node.error("there is no certificate to trust").hint("name a `ca_file`, or install ca-certificates")
    })?;
    let pinned = if tls.ca_file.is_some() { trusted } else { Vec::new() };
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| node.error(error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { chain, pinned, names }));
    match (&tls.cert_file, &tls.key_file) {
        (None, None) => Ok(builder.with_no_client_auth()),
        (Some(cert), Some(key)) => {
            let (chain, key) = identity(cert, key, node, reader)?;
            builder.with_client_auth_cert(chain, key).map_err(|error| mismatch(node, &error))
        }
        _ => Err(node.error("`cert_file` and `key_file` go together").hint("give both, or neither")),
    }
}

pub fn server(tcp: &file::Tcp, node: &Node, reader: &mut Reader) -> Result<ServerConfig, Finding> {
    let (chain, key) = identity(&tcp.cert_file, &tcp.key_file, node, reader)?;
    let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    builder.and_then(|it| it.with_no_client_auth().with_single_cert(chain, key)).map_err(|error| mismatch(node, &error))
}

fn mismatch(node: &Node, error: &rustls::Error) -> Finding {
    at(node, "key_file")
        .error(format!("the key and the certificate cannot be used: {error}"))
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
        place.error(format!("{} holds no unencrypted PEM key", key.display())).hint("convert it with `openssl pkey`")
    })?;
    Ok((certificates(cert, at(node, "cert_file"), reader)?, private))
}

fn certificates(path: &Path, node: &Node, reader: &mut Reader) -> Result<Vec<CertificateDer<'static>>, Finding> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&pem(path, node, reader)?).collect();
    all.ok().filter(|all| !all.is_empty()).ok_or_else(|| {
        node.error(format!("{} holds no PEM certificate", path.display()))
            .hint("it needs -----BEGIN CERTIFICATE----- blocks; JKS and PKCS#12 cannot be read")
    })
}

fn pem(path: &Path, node: &Node, reader: &mut Reader) -> Result<Vec<u8>, Finding> {
    let mut bytes = reader.bytes(path, node)?.to_vec();
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip")) {
        bytes = unzip(bytes).ok_or_else(|| node.error(format!("{} is not a zip that holds ca.pem", path.display())))?;
    }
    Ok(cassmask_schemas::text::decode(&path.to_string_lossy(), &bytes)?.into())
}

fn unzip(archive: Vec<u8>) -> Option<Vec<u8>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(archive)).ok()?;
    let is_it = |name: &&str| name.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case("ca.pem"));
    let (name, mut bytes) = (archive.file_names().find(is_it)?.to_owned(), Vec::new());
    archive.by_name(&name).ok()?.take(cassmask_schemas::text::MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

#[derive(Debug)]
struct Verifier {
    chain: Arc<WebPkiServerVerifier>,
    /// A self-signed certificate that is in the CA file vouches for itself.
    pinned: Vec<CertificateDer<'static>>,
    names: Names,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        dialled: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let name = if let Names::Host(host) = &self.names { host } else { dialled };
        let refusal = match self.chain.verify_server_cert(own, intermediates, name, ocsp, now) {
            Err(rustls::Error::InvalidCertificate(refusal)) => refusal,
            verdict => return verdict,
        };
        match refusal {
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. }
                if matches!(self.names, Names::Anything) => {}
            // It calls itself a CA, which is checked after its dates and before its names.
            CertificateError::Other(_) if self.pinned.contains(own) && matches!(self.names, Names::Anything) => {}
            CertificateError::Other(_) if self.pinned.contains(own) => {
                rustls::client::verify_server_name(&own.try_into()?, name)?
            }
            refusal => return Err(refusal.into()),
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chain.verify_tls12_signature(message, cert, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chain.verify_tls13_signature(message, cert, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chain.supported_verify_schemes()
    }
}
