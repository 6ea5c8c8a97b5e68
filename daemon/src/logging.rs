//! Logs go to the journal under systemd, and to standard error otherwise.

use std::{
    env,
    io::{self, IsTerminal},
};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// The name of each of our crates starts with this.
const CRATE_PREFIX: &str = "cassmask";

pub fn start(level: LevelFilter) {
    let subscriber = tracing_subscriber::registry();

    if let Some(journal) = journal() {
        subscriber.with(journal).with(our_crates(level)).init();
        return;
    }

    let standard_error = fmt::layer()
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .log_internal_errors(false);
    subscriber
        .with(standard_error)
        .with(our_crates(level))
        .init();
}

/// Other crates are silenced, because the driver and the RPC server can quote keys and values.
fn our_crates(level: LevelFilter) -> Targets {
    Targets::new().with_target(CRATE_PREFIX, level)
}

fn journal() -> Option<tracing_journald::Layer> {
    let is_under_systemd =
        env::var_os("JOURNAL_STREAM").is_some() && env::var_os("NOTIFY_SOCKET").is_some();
    if !is_under_systemd {
        return None;
    }

    let layer = tracing_journald::layer().ok()?;
    Some(layer.with_field_prefix(None))
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn only_our_crates_are_logged() {
        let filter = our_crates(LevelFilter::INFO);

        for target in [
            module_path!(),
            "cassmask_cassandra::cql",
            "cassmask_engine::run",
            "cassmask_model",
            "cassmask_rules",
            "cassmask_schemas",
        ] {
            assert!(filter.would_enable(target, &Level::INFO), "{target}");
            assert!(!filter.would_enable(target, &Level::DEBUG), "{target}");
        }
        for target in ["scylla::client", "jsonrpsee", "hyper", "soketto"] {
            assert!(!filter.would_enable(target, &Level::ERROR), "{target}");
        }
    }
}
