//! Randomness, locks and child processes.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic elsewhere is no reason to stop serving.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the kernel provides random bytes");
    bytes
}

/// A child that dies when it is given up on, and cannot speak to systemd in our name.
pub fn command(program: &str) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(program);
    command.kill_on_drop(true).env_remove("NOTIFY_SOCKET").env_remove("WATCHDOG_USEC");
    command
}
