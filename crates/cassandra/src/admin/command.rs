//! Sets up child processes.

use tokio::process::Command;

/// A child that dies when it is given up on, and cannot speak to systemd in our name.
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command
        .kill_on_drop(true)
        .env_remove("NOTIFY_SOCKET")
        .env_remove("WATCHDOG_USEC");
    command
}
