//! The settings that only a restart changes: where the daemon listens, and keeps its state.

use std::{
    env,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use cassmask_model::Finding;
use cassmask_rules::yaml::Node;
use cassmask_schemas::DEFAULT_SOCKET;
use nix::unistd::{Gid, Group};

use super::{
    file::File,
    reader::{Reader, place_of},
};

#[derive(Clone, PartialEq)]
pub struct Listening {
    pub state_dir: PathBuf,
    pub socket: PathBuf,
    pub read_group: Option<Gid>,
    pub metrics: Option<SocketAddr>,
    pub tcp: Option<SocketAddr>,
}

impl Listening {
    pub(super) fn resolve(file: &File, root: &Node, reader: &Reader) -> Result<Self, Finding> {
        let state_dir = file.state_dir.clone().unwrap_or_else(default_state_dir);
        let socket = file.socket.clone().unwrap_or_else(default_socket);
        let read_group = match &file.read_group {
            Some(name) => Some(group_id(name, place_of(root, "read_group"))?),
            None => None,
        };

        Ok(Self {
            state_dir: reader.resolve(&state_dir),
            socket: reader.resolve(&socket),
            read_group,
            metrics: file.metrics,
            tcp: file.tcp.as_ref().map(|tcp| tcp.listen),
        })
    }
}

/// systemd names the unit's folders in the environment.
fn default_state_dir() -> PathBuf {
    match env::var_os("STATE_DIRECTORY") {
        Some(folder) => folder.into(),
        None => "/var/lib/cassmask".into(),
    }
}

fn default_socket() -> PathBuf {
    match env::var_os("RUNTIME_DIRECTORY") {
        Some(folder) => Path::new(&folder).join("cassmask.sock"),
        None => DEFAULT_SOCKET.into(),
    }
}

fn group_id(name: &str, node: &Node) -> Result<Gid, Finding> {
    match Group::from_name(name) {
        Ok(Some(group)) => Ok(group.gid),
        Ok(None) | Err(_) => Err(node
            .error(format!("there is no group `{name}`"))
            .hint("create it with groupadd")),
    }
}
