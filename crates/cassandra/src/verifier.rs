//! Decides whether a node's certificate is trusted, and is that node's.

use std::{
    collections::HashMap,
    net::{IpAddr, ToSocketAddrs},
    sync::{Arc, Mutex},
};

use cassmask_model::system::lock;
use rustls::{
    CertificateError, DigitallySignedStruct, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

/// The fix for a certificate that is trusted, but names something else.
pub const WRONG_NAME_HINT: &str = "under `tls`, set `server_name: NAME` to a name that the \
    nodes' certificates share; or set `verify_name: false` to accept \
    every certificate of the CA for every node";

/// What a certificate must name, unless it is pinned.
#[derive(Debug)]
pub enum Names {
    /// What was dialled, or one of the configured `hosts` that resolves to it.
    Node {
        hosts: Vec<String>,
    },
    /// This name, whichever node it is.
    Shared(ServerName<'static>),
    Anything,
}

#[derive(Debug)]
pub struct Verifier {
    chain: Arc<WebPkiServerVerifier>,
    /// The certificates in `ca_file`. A node that shows one of these very certificates needs
    /// no issuer and no name.
    pinned: Vec<CertificateDer<'static>>,
    names: Names,
    /// The nodes whose last certificate named something else. The driver only says that it
    /// has no connection to them.
    misnamed: Mutex<HashMap<IpAddr, CertificateError>>,
}

impl Verifier {
    pub fn new(
        chain: Arc<WebPkiServerVerifier>,
        pinned: Vec<CertificateDer<'static>>,
        names: Names,
    ) -> Self {
        Self {
            chain,
            pinned,
            names,
            misnamed: Mutex::default(),
        }
    }

    /// Why the last certificate of the node at this address was refused, if that was for its names.
    pub fn wrong_name(&self, address: IpAddr) -> Option<CertificateError> {
        lock(&self.misnamed).get(&address).cloned()
    }

    /// The driver keeps dialling a node that is refused. The last refusal stands until the next verdict, so that
    /// `wrong_name` has it at every moment.
    fn record(&self, address: IpAddr, error: Option<&rustls::Error>) {
        let mut misnamed = lock(&self.misnamed);
        match error {
            Some(rustls::Error::InvalidCertificate(refusal)) if is_wrong_name(refusal) => {
                misnamed.insert(address, refusal.clone());
            }
            _ => {
                misnamed.remove(&address);
            }
        }
    }

    /// Whether the certificate will do although the check of its chain refused it.
    ///
    /// That check looks at the dates first, then at whether the certificate calls itself a CA
    /// (`Other`), then at its issuer, and at its names last.
    fn accepts_despite(
        &self,
        refusal: &CertificateError,
        certificate: &CertificateDer<'_>,
        dialled: Option<IpAddr>,
    ) -> bool {
        let is_pinned = self.pinned.contains(certificate);

        match refusal {
            CertificateError::Other(_) | CertificateError::UnknownIssuer => is_pinned,
            refusal if is_wrong_name(refusal) => {
                is_pinned || self.accepts_other_name(certificate, dialled)
            }
            _ => false,
        }
    }

    /// Whether a trusted certificate will do although it lacks the name that was checked first.
    fn accepts_other_name(
        &self,
        certificate: &CertificateDer<'_>,
        dialled: Option<IpAddr>,
    ) -> bool {
        match (&self.names, dialled) {
            (Names::Anything, _) => true,
            (Names::Node { hosts }, Some(address)) => hosts
                .iter()
                .any(|host| has_name(certificate, host) && resolves_to(host, address)),
            (Names::Node { .. }, None) | (Names::Shared(_), _) => false,
        }
    }
}

fn has_name(certificate: &CertificateDer<'_>, host: &str) -> bool {
    let Ok(certificate) = ParsedCertificate::try_from(certificate) else {
        return false;
    };
    let Ok(name) = ServerName::try_from(host) else {
        return false;
    };

    verify_server_name(&certificate, &name).is_ok()
}

fn resolves_to(host: &str, address: IpAddr) -> bool {
    let resolved = tokio::task::block_in_place(|| (host, 0).to_socket_addrs());
    resolved.is_ok_and(|mut sockets| sockets.any(|socket| socket.ip() == address))
}

pub fn is_wrong_name(refusal: &CertificateError) -> bool {
    matches!(
        refusal,
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. }
    )
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        dialled: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let address = match dialled {
            ServerName::IpAddress(address) => Some(IpAddr::from(*address)),
            _ => None,
        };
        let name = match &self.names {
            Names::Shared(name) => name,
            Names::Node { .. } | Names::Anything => dialled,
        };

        let mut verdict =
            self.chain
                .verify_server_cert(certificate, intermediates, name, ocsp, now);
        if let Err(rustls::Error::InvalidCertificate(refusal)) = &verdict
            && self.accepts_despite(refusal, certificate, address)
        {
            verdict = Ok(ServerCertVerified::assertion());
        }

        if let Some(address) = address {
            self.record(address, verdict.as_ref().err());
        }
        verdict
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chain
            .verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chain
            .verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chain.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::{net::Ipv4Addr, thread};

    use rustls::{RootCertStore, crypto::aws_lc_rs::default_provider};

    use super::*;

    const NODE: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 2));

    fn certificate_for(name: &str) -> CertificateDer<'static> {
        let certified = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
        certified.cert.into()
    }

    #[test]
    fn a_wrong_name_is_known_at_every_moment_until_the_node_shows_the_right_one() {
        let wrong = certificate_for("elsewhere.test");
        let right = certificate_for("127.0.0.2");
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates([wrong.clone(), right.clone()]);

        let builder =
            WebPkiServerVerifier::builder_with_provider(roots.into(), default_provider().into());
        let chain = builder.build().unwrap();
        let verifier = Verifier::new(chain, Vec::new(), Names::Node { hosts: Vec::new() });
        let accepts = |certificate| {
            let verdict =
                verifier.verify_server_cert(certificate, &[], &NODE.into(), &[], UnixTime::now());
            verdict.is_ok()
        };

        assert!(!accepts(&wrong));
        thread::scope(|scope| {
            let driver = scope.spawn(|| (0..500).all(|_| !accepts(&wrong)));
            while !driver.is_finished() {
                assert!(verifier.wrong_name(NODE).is_some());
            }
            assert!(driver.join().unwrap());
        });

        assert!(accepts(&right));
        assert!(verifier.wrong_name(NODE).is_none());
    }
}
