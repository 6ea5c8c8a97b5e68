//! Who is calling, what they may do, and how often.

use std::{collections::HashMap, ffi::CString, io, path::Path, sync::Mutex, time::Instant};

use cassmask_model::system::lock;
use cassmask_schemas::{Access, Code, Error};
use nix::unistd::{Gid, Uid, User};
use tokio::net::unix::UCred;

const CALLS_PER_SECOND: f64 = 1000.0;
const BURST: f64 = 10_000.0;

#[derive(Debug, Clone)]
pub struct Caller {
    pub name: String,
    pub access: Access,
}

impl Caller {
    /// `writers` is the socket's group, if a second one may connect as well. If not, whoever got in may write.
    pub fn of(peer: UCred, writers: Option<Gid>) -> Self {
        let (uid, gid) = (Uid::from_raw(peer.uid()), Gid::from_raw(peer.gid()));
        let name = User::from_uid(uid).ok().flatten().map(|user| user.name);
        let groups = || nix::unistd::getgrouplist(&CString::new(name.clone()?).ok()?, gid).ok();
        let is_member =
            |group: Gid| gid == group || groups().is_some_and(|groups| groups.contains(&group));
        let may_write = uid.is_root() || uid == Uid::effective() || writers.is_none_or(is_member);
        Self {
            name: name.unwrap_or(format!("uid {uid}")),
            access: if may_write {
                Access::Write
            } else {
                Access::Read
            },
        }
    }
}

/// Lets a second group open the socket, by a POSIX ACL. Its mode stays 0660.
pub fn admit_group(socket: &Path, group: Gid) -> io::Result<()> {
    const NO_ID: u32 = u32::MAX;
    // In the kernel's format: version 2, then tag, permissions and id for the owner, the group, ours, the mask and others.
    let entries: [(u16, u16, u32); 5] = [
        (0x01, 6, NO_ID),
        (0x04, 6, NO_ID),
        (0x08, 6, group.as_raw()),
        (0x10, 6, NO_ID),
        (0x20, 0, NO_ID),
    ];
    let mut acl = 2u32.to_le_bytes().to_vec();
    entries.iter().for_each(|(tag, permissions, id)| {
        acl.extend(
            [
                &tag.to_le_bytes()[..],
                &permissions.to_le_bytes(),
                &id.to_le_bytes(),
            ]
            .concat(),
        )
    });
    Ok(rustix::fs::setxattr(
        socket,
        "system.posix_acl_access",
        &acl,
        rustix::fs::XattrFlags::empty(),
    )?)
}

/// A bucket per caller and kind of call, so that a flood of questions holds up no change.
#[derive(Default)]
pub struct Rates(Mutex<HashMap<(String, Access), (f64, Instant)>>);

impl Rates {
    pub fn admit(&self, caller: &Caller, kind: Access) -> Result<(), Error> {
        let mut buckets = lock(&self.0);
        let (calls, filled) = buckets
            .entry((caller.name.clone(), kind))
            .or_insert((BURST, Instant::now()));
        *calls = BURST.min(
            *calls
                + std::mem::replace(filled, Instant::now())
                    .elapsed()
                    .as_secs_f64()
                    * CALLS_PER_SECOND,
        );
        if *calls < 1.0 {
            return Err(Error::new(
                Code::Refused,
                format!("too many calls: the limit is {CALLS_PER_SECOND} a second, after a burst of {BURST}"),
            )
            .hint("slow down"));
        }
        *calls -= 1.0;
        Ok(())
    }
}
