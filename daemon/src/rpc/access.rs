//! Who is calling, and whether they may make changes.

use std::ffi::CString;

use cassmask_model::text::is_unprintable;
use cassmask_schemas::Access;
use nix::unistd::{Gid, Uid, User, getgrouplist};
use tokio::net::unix::UCred;

const MAX_NAME_BYTES: usize = 256;

#[derive(Debug, Clone)]
pub struct Caller {
    pub name: String,
    pub access: Access,
}

impl Caller {
    /// Identifies a client of the Unix socket.
    ///
    /// `writers` is the socket's group if a group of readers may connect too. Without one, whoever
    /// could connect may write.
    pub fn of_peer(peer: UCred, writers: Option<Gid>) -> Self {
        let uid = Uid::from_raw(peer.uid());
        let gid = Gid::from_raw(peer.gid());
        let user_name = User::from_uid(uid).ok().flatten().map(|user| user.name);

        let may_write = uid.is_root()
            || uid == Uid::effective()
            || writers.is_none_or(|group| is_member(user_name.as_deref(), gid, group));
        let access = if may_write {
            Access::Write
        } else {
            Access::Read
        };

        let name = user_name.unwrap_or_else(|| format!("uid {uid}"));
        Self { name, access }
    }

    /// Gives the call the name of the person behind it, which only root is trusted to tell.
    pub fn on_behalf_of(mut self, person: Option<&str>) -> Self {
        if let Some(person) = person
            && (1..=MAX_NAME_BYTES).contains(&person.len())
            && !person.chars().any(is_unprintable)
        {
            self.name = person.to_owned();
        }
        self
    }
}

fn is_member(user_name: Option<&str>, primary_group: Gid, group: Gid) -> bool {
    if primary_group == group {
        return true;
    }

    let Some(Ok(user_name)) = user_name.map(CString::new) else {
        return false;
    };
    getgrouplist(&user_name, primary_group).is_ok_and(|groups| groups.contains(&group))
}
