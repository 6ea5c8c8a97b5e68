//! Reads certificates and keys from PEM files.

use std::{
    io::{Cursor, Read},
    path::Path,
};

use cassmask_model::{Finding, text};
use cassmask_rules::yaml::Node;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use zip::ZipArchive;

use super::reader::Reader;

/// `node` is the key that names the file.
pub fn private_key(
    path: &Path,
    node: &Node,
    reader: &mut Reader,
) -> Result<PrivateKeyDer<'static>, Finding> {
    let pem = read(path, node, reader)?;

    PrivateKeyDer::from_pem_slice(&pem).map_err(|_| {
        node.error(format!("{} holds no unencrypted PEM key", path.display()))
            .hint("convert it with `openssl pkey`")
    })
}

/// `node` is the key that names the file.
pub fn certificates(
    path: &Path,
    node: &Node,
    reader: &mut Reader,
) -> Result<Vec<CertificateDer<'static>>, Finding> {
    let pem = read(path, node, reader)?;
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&pem).collect();

    match parsed {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(node
            .error(format!("{} holds no PEM certificate", path.display()))
            .hint("it needs -----BEGIN CERTIFICATE----- blocks; JKS and PKCS#12 cannot be read")),
    }
}

/// The file's text in UTF-8. A zip stands for the `ca.pem` in it.
fn read(path: &Path, node: &Node, reader: &mut Reader) -> Result<Vec<u8>, Finding> {
    let mut bytes = reader.bytes(path, node)?.to_vec();

    let is_zip = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("zip"));
    if is_zip {
        bytes = unzip_ca(bytes).ok_or_else(|| {
            node.error(format!("{} is not a zip that holds ca.pem", path.display()))
        })?;
    }

    let text = text::decode(&path.to_string_lossy(), &bytes)?;
    Ok(text.into())
}

fn unzip_ca(archive: Vec<u8>) -> Option<Vec<u8>> {
    let mut archive = ZipArchive::new(Cursor::new(archive)).ok()?;
    let path = archive.file_names().find(|path| is_ca(path))?.to_owned();
    let entry = archive.by_name(&path).ok()?;

    let mut bytes = Vec::new();
    entry
        .take(text::MAX_FILE_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(bytes)
}

fn is_ca(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.eq_ignore_ascii_case("ca.pem")
}
