//! Finds the person behind a command that runs under sudo.

use std::{env, fs};

use nix::unistd::{Uid, User};

/// The kernel's login uid of a process that no login has started. Looking it up would ask every source of users.
const NO_LOGIN: u32 = u32::MAX;

/// The person who logged in, whichever user they have become since. A daemon takes only root's word for it.
pub fn person() -> Option<String> {
    // A second sudo names root, and `su -` names nobody, but the kernel keeps the user who logged in.
    let sudo_user = env::var("SUDO_USER").ok();
    let sudo_user = sudo_user.filter(|name| !name.is_empty() && name != "root");
    sudo_user.or_else(logged_in_user)
}

fn logged_in_user() -> Option<String> {
    let uid = fs::read_to_string("/proc/self/loginuid").ok()?;
    let uid = uid.trim().parse().ok().filter(|uid| *uid != NO_LOGIN)?;
    let user = User::from_uid(Uid::from_raw(uid)).ok()??;
    Some(user.name)
}
