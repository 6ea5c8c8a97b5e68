//! Creates the Unix socket, with the permissions that say who may connect.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::{
        fs::{FileTypeExt, MetadataExt, PermissionsExt},
        net::UnixStream,
    },
    path::{Path, PathBuf},
};

use nix::unistd::Gid;
use rustix::fs::{XattrFlags, setxattr};
use tokio::net::{UnixListener, UnixSocket};

pub struct ControlSocket {
    pub listener: UnixListener,
    pub path: PathBuf,
    /// The socket's own group, if a group of readers may connect too.
    pub writers: Option<Gid>,
}

impl ControlSocket {
    pub fn bind(path: &Path, readers: Option<Gid>, backlog: u32) -> io::Result<Self> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        remove_stale_socket(path)?;

        // Nobody can connect before `listen`, and the permissions are set by then.
        let socket = UnixSocket::new_stream()?;
        socket.bind(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o660))?;
        if let Some(readers) = readers {
            let acl = acl_admitting(readers);
            setxattr(path, "system.posix_acl_access", &acl, XattrFlags::empty())?;
        }
        let listener = socket.listen(backlog)?;

        let socket_group = Gid::from_raw(path.metadata()?.gid());
        Ok(Self {
            listener,
            path: path.to_owned(),
            writers: readers.is_some().then_some(socket_group),
        })
    }
}

/// Removes the socket that a killed daemon left behind.
fn remove_stale_socket(path: &Path) -> io::Result<()> {
    let metadata = path.symlink_metadata();
    if !metadata.is_ok_and(|metadata| metadata.file_type().is_socket()) {
        return Ok(());
    }

    match UnixStream::connect(path) {
        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => fs::remove_file(path),
        _ => Err(io::Error::other("another daemon is listening there")),
    }
}

/// The POSIX ACL of mode 0660 with one more group, in the form of `linux/posix_acl_xattr.h`.
///
/// The crates that write ACLs link to libacl, which the daemon would then need at run time.
fn acl_admitting(group: Gid) -> Vec<u8> {
    const VERSION: u32 = 2;
    const OWNER: u16 = 0x01;
    const OWNING_GROUP: u16 = 0x04;
    const NAMED_GROUP: u16 = 0x08;
    const MASK: u16 = 0x10;
    const OTHERS: u16 = 0x20;
    const READ_WRITE: u16 = 6;
    const NO_ACCESS: u16 = 0;
    const NO_ID: u32 = u32::MAX;

    let entries = [
        (OWNER, READ_WRITE, NO_ID),
        (OWNING_GROUP, READ_WRITE, NO_ID),
        (NAMED_GROUP, READ_WRITE, group.as_raw()),
        (MASK, READ_WRITE, NO_ID),
        (OTHERS, NO_ACCESS, NO_ID),
    ];

    let mut acl = VERSION.to_le_bytes().to_vec();
    for (tag, permissions, id) in entries {
        acl.extend(tag.to_le_bytes());
        acl.extend(permissions.to_le_bytes());
        acl.extend(id.to_le_bytes());
    }
    acl
}
