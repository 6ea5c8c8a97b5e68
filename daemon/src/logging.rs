//! Logs go to the journal under systemd, and to standard error otherwise.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

pub fn start(level: LevelFilter) {
    // Only our own lines: the driver's and the RPC server's can quote keys and values.
    let ours = Targets::new().with_target("cassmask", level);
    let journal = std::env::var_os("JOURNAL_STREAM")
        .and(std::env::var_os("NOTIFY_SOCKET"))
        .and_then(|_| tracing_journald::layer().ok());
    let plain = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false)
        .log_internal_errors(false);
    let plain = journal.is_none().then_some(plain);
    tracing_subscriber::registry()
        .with(journal.map(|layer| layer.with_field_prefix(None)))
        .with(plain)
        .with(ours)
        .init();
}
