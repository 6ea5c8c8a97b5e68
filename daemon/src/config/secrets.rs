//! The daemon's own secrets: the one that keys the masks, and those of the TCP listener.

use std::{path::Path, sync::Arc};

use cassmask_model::{
    Finding,
    secret::{MIN_SECRET_CHARS, Secret},
};
use cassmask_rules::yaml::Node;
use rustls::ServerConfig;
use secrecy::{ExposeSecret, SecretString};

use super::{
    file,
    reader::{Reader, place_of},
    tls,
};

pub struct TcpAccess {
    pub tls: Arc<ServerConfig>,
    pub token: SecretString,
}

impl TcpAccess {
    pub(super) fn resolve(
        tcp: &file::Tcp,
        node: &Node,
        reader: &mut Reader,
    ) -> Result<Self, Finding> {
        let token = bearer_token(&tcp.token_file, place_of(node, "token_file"), reader)?;
        let tls = tls::server(tcp, node, reader)?;

        Ok(Self {
            tls: Arc::new(tls),
            token,
        })
    }
}

/// The masking secret may have several lines, and all of them are part of it.
pub fn masking_secret(path: &Path, node: &Node, reader: &mut Reader) -> Result<Secret, Finding> {
    let text = reader.text(path, node)?;
    Secret::new(text.expose_secret()).ok_or_else(|| too_short(path, node))
}

fn bearer_token(path: &Path, node: &Node, reader: &mut Reader) -> Result<SecretString, Finding> {
    let line = reader.secret(path, node)?;

    // An HTTP header cannot carry spaces around its value.
    let token = line.expose_secret().trim();

    // A token must be as long as a masking secret.
    if Secret::new(token).is_none() {
        return Err(too_short(path, node));
    }
    Ok(token.into())
}

fn too_short(path: &Path, node: &Node) -> Finding {
    let path = path.display();
    node.error(format!(
        "{path} has fewer than {MIN_SECRET_CHARS} characters"
    ))
    .hint("make one with `openssl rand -hex 32`")
}
