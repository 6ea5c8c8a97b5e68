//! Sets up child processes, and says why one did not get through to its node.

use std::{io, net::IpAddr};

use tokio::process::Command;

use super::{JmxError, error::shortened};

const LET_US_IN: &str = "let the user that cassmask runs as log in to the node without a prompt, \
    with a key that it can read";

/// What ssh, a shell or sudo prints for a failure that will not pass by itself, and the fix.
const LASTING: [(&str, &str); 7] = [
    ("Permission denied", LET_US_IN),
    ("Too many authentication failures", LET_US_IN),
    (
        "Host key verification failed",
        "put the node's host key in the known_hosts of the user that cassmask runs as",
    ),
    (
        "administratively prohibited",
        "allow forwarding in the node's sshd_config, and in the key's options",
    ),
    ("Name or service not known", "check the command's host"),
    ("command not found", "give the program's full path"),
    ("a password is required", "let sudo run it without one"),
];

/// What ssh or Java prints when the node, or the way to it, is down.
const TRANSIENT: [&str; 13] = [
    "Connection refused",
    "Connection reset",
    "Connection closed",
    "closed by remote host",
    "timed out",
    "Broken pipe",
    "No route to host",
    "Network is unreachable",
    "Temporary failure in name resolution",
    "ConnectException",
    "SocketException",
    "EOFException",
    "NoSuchObjectException",
];

/// Lines that ssh and a JVM print whether or not anything is wrong.
const NOISE: [&str; 3] = ["Warning: Permanently added", "WARNING:", "Picked up "];

/// A child that dies when it is given up on, and cannot speak to systemd in our name.
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command
        .kill_on_drop(true)
        .env_remove("NOTIFY_SOCKET")
        .env_remove("WATCHDOG_USEC");
    command
}

pub(super) fn cannot_run(address: IpAddr, program: &str, cause: &io::Error) -> JmxError {
    let reason = format!("cannot run {program}: {cause}");
    let fix = "install the program, or give its full path under `jmx`";
    JmxError::unusable(address, &reason, fix)
}

/// The failure on the way to the node that a command's standard error tells of, if any. The last
/// one counts, since banners and warnings come before it.
pub(super) fn failure_to_reach(address: IpAddr, stderr: &str) -> Option<JmxError> {
    stderr.lines().rev().map(str::trim).find_map(|line| {
        // A Java exception that says "Permission denied" is about one of the node's files.
        if let Some((_, fix)) = LASTING.iter().find(|(sign, _)| line.contains(sign))
            && !line.contains("Exception")
        {
            return Some(JmxError::unusable(address, line, fix));
        }

        let is_transient = TRANSIENT.iter().any(|sign| line.contains(sign));
        is_transient.then(|| JmxError::Unreachable(address, shortened(line)))
    })
}

/// The end of what a command printed, on one line.
pub(super) fn last_words(printed: &str) -> String {
    const LINES: usize = 3;

    let is_noise = |line: &str| NOISE.iter().any(|start| line.starts_with(start));
    let lines = printed.lines().map(str::trim);
    let lines: Vec<&str> = lines
        .filter(|line| !line.is_empty() && !is_noise(line))
        .collect();

    if lines.is_empty() {
        return "it gave no reason".into();
    }
    lines[lines.len().saturating_sub(LINES)..].join("; ")
}
