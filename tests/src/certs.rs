//! Certificates for the nodes and their clients.

use std::{path::PathBuf, sync::LazyLock};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};

/// Holds NAME.pem, NAME.key, and NAME.both with the key first, for each of:
/// `ca`; `named` (127.0.0.1 and localhost), `host` (localhost alone), `client` and `middle`, which it has signed;
/// `unnamed`, which `middle` has; and the self-signed `other`. chain.pem is `ca` and `middle`.
pub fn path(file: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = crate::process::folder("certs");
        let make = |name: &str, hosts: &[&str], issuer: Option<&Issuer<'_, KeyPair>>| {
            let (key, mut params) = (
                KeyPair::generate().unwrap(),
                CertificateParams::new(hosts.iter().map(|it| it.to_string()).collect::<Vec<_>>())
                    .unwrap(),
            );
            params.distinguished_name.push(DnType::CommonName, name);
            let signs = issuer.is_none() || hosts.is_empty();
            params.is_ca = if signs {
                IsCa::Ca(BasicConstraints::Unconstrained)
            } else {
                IsCa::NoCa
            };
            let pem = issuer
                .map_or_else(
                    || params.self_signed(&key),
                    |issuer| params.signed_by(&key, issuer),
                )
                .unwrap()
                .pem();
            for (end, text) in [
                ("both", key.serialize_pem() + &pem),
                ("key", key.serialize_pem()),
                ("pem", pem),
            ] {
                std::fs::write(folder.join(format!("{name}.{end}")), text).unwrap();
            }
            Issuer::new(params, key)
        };
        let ca = make("ca", &[], None);
        make("named", &["127.0.0.1", "localhost"], Some(&ca));
        make("host", &["localhost"], Some(&ca));
        make(
            "unnamed",
            &["elsewhere.test"],
            Some(&make("middle", &[], Some(&ca))),
        );
        make("client", &["client.test"], Some(&ca));
        make("other", &["elsewhere.test"], None);
        let chain = ["ca.pem", "middle.pem"].map(|file| std::fs::read(folder.join(file)).unwrap());
        std::fs::write(folder.join("chain.pem"), chain.concat()).unwrap();
        folder
    });
    FOLDER.join(file)
}
