//! A `username` with its `password_file` read.

use std::path::Path;

use cassmask_cassandra::config::Login;
use cassmask_model::Finding;
use cassmask_rules::yaml::Node;

use super::reader::{Reader, place_of};

/// `node` is the map that holds both keys.
pub fn resolve(
    username: Option<&str>,
    password_file: Option<&Path>,
    node: &Node,
    reader: &mut Reader,
) -> Result<Option<Login>, Finding> {
    match (username, password_file) {
        (None, None) => Ok(None),
        (Some(username), Some(path)) => Ok(Some(Login {
            username: username.into(),
            password: reader.secret(path, place_of(node, "password_file"))?,
        })),
        _ => Err(place_of(node, "username")
            .error("`username` and `password_file` go together")
            .hint("give both, or neither")),
    }
}
