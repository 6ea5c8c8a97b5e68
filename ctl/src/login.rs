//! Finds the person behind a command that runs under sudo.

use std::{env, fs};

use nix::unistd::{Uid, User};

/// The person who logged in, whichever user they have become since. A daemon takes only root's word for it.
pub fn person() -> Option<String> {
    // A second sudo names root, and `su -` names nobody, but the kernel keeps the user who logged in.
    let sudo_user = env::var("SUDO_USER").ok();
    let sudo_user = sudo_user.filter(|name| !name.is_empty() && name != "root");
    sudo_user.or_else(logged_in_user)
}

fn logged_in_user() -> Option<String> {
    let uid = fs::read_to_string("/proc/self/loginuid").ok()?;
    let user = User::from_uid(Uid::from_raw(uid.trim().parse().ok()?)).ok()??;
    Some(user.name)
}
