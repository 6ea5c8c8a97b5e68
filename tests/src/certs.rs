//! Certificates for the nodes and their clients.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};

use crate::process;

type Signer = Issuer<'static, KeyPair>;

/// The path of NAME.pem, NAME.key, or NAME.both, which has the key and then the certificate.
///
/// | NAME      | Valid for            | Signed by |
/// |-----------|----------------------|-----------|
/// | `ca`      |                      | itself    |
/// | `middle`  |                      | `ca`      |
/// | `named`   | 127.0.0.1, localhost | `ca`      |
/// | `host`    | localhost            | `ca`      |
/// | `client`  | client.test          | `ca`      |
/// | `unnamed` | elsewhere.test       | `middle`  |
/// | `other`   | elsewhere.test       | itself    |
///
/// chain.pem holds `ca` and `middle`.
pub fn path(file: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(make_all);
    FOLDER.join(file)
}

fn make_all() -> PathBuf {
    let folder = process::folder("certs");

    let ca = make(&folder, "ca", &[], None);
    let middle = make(&folder, "middle", &[], Some(&ca));
    make(&folder, "named", &["127.0.0.1", "localhost"], Some(&ca));
    make(&folder, "host", &["localhost"], Some(&ca));
    make(&folder, "client", &["client.test"], Some(&ca));
    make(&folder, "unnamed", &["elsewhere.test"], Some(&middle));
    make(&folder, "other", &["elsewhere.test"], None);

    let chain = ["ca.pem", "middle.pem"].map(|file| fs::read(folder.join(file)).unwrap());
    fs::write(folder.join("chain.pem"), chain.concat()).unwrap();
    folder
}

/// Writes the three files of one certificate.
fn make(folder: &Path, name: &str, hosts: &[&str], signer: Option<&Signer>) -> Signer {
    let hosts: Vec<String> = hosts.iter().map(ToString::to_string).collect();
    let is_authority = signer.is_none() || hosts.is_empty();

    let mut params = CertificateParams::new(hosts).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = if is_authority {
        IsCa::Ca(BasicConstraints::Unconstrained)
    } else {
        IsCa::NoCa
    };

    let key = KeyPair::generate().unwrap();
    let certificate = match signer {
        Some(signer) => params.signed_by(&key, signer),
        None => params.self_signed(&key),
    };
    let pem = certificate.unwrap().pem();

    let path = folder.join(name);
    fs::write(path.with_extension("both"), key.serialize_pem() + &pem).unwrap();
    fs::write(path.with_extension("key"), key.serialize_pem()).unwrap();
    fs::write(path.with_extension("pem"), pem).unwrap();

    Issuer::new(params, key)
}
