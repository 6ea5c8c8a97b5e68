//! Runs the services as a process: limits, signals, systemd's notifications and an orderly stop.

use std::{sync::Arc, time::Duration};

use cassmask_schemas::{Code, Error};
use nix::{
    libc::SIGXFSZ,
    sys::resource::{Resource, getrlimit, setrlimit},
};
use sd_notify::NotifyState;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::{rpc::Listeners, runs::auto_resume, services::Services};

const MAX_OPEN_FILES: u64 = 1 << 16;
/// Clients that wait for a run get this long to hear how it ended.
const LAST_REPLIES: Duration = Duration::from_millis(50);

/// The signals that the daemon handles.
pub struct Signals {
    hangup: Signal,
    terminate: Signal,
    interrupt: Signal,
    /// With a handler, a limit on file size fails the write and does not kill the process.
    _file_too_large: Signal,
}

enum SignalRequest {
    Reload,
    Stop,
}

impl Signals {
    pub fn handle() -> Result<Self, Error> {
        let handle = |kind| {
            signal(kind).map_err(|error| {
                Error::new(Code::Internal, format!("cannot handle signals: {error}"))
            })
        };

        Ok(Self {
            hangup: handle(SignalKind::hangup())?,
            terminate: handle(SignalKind::terminate())?,
            interrupt: handle(SignalKind::interrupt())?,
            _file_too_large: handle(SignalKind::from_raw(SIGXFSZ))?,
        })
    }

    /// Waits for SIGTERM or SIGINT. A SIGHUP, as from a terminal that has closed, is passed over.
    pub async fn next_stop(&mut self) {
        while let SignalRequest::Reload = self.next_request().await {}
    }

    async fn next_request(&mut self) -> SignalRequest {
        tokio::select! {
            _ = self.hangup.recv() => SignalRequest::Reload,
            _ = self.terminate.recv() => SignalRequest::Stop,
            _ = self.interrupt.recv() => SignalRequest::Stop,
        }
    }
}

/// A limit that cannot be set is left as it is.
pub fn set_resource_limits() {
    // Each client takes a descriptor.
    if let Ok((_, hard_limit)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let soft_limit = hard_limit.min(MAX_OPEN_FILES);
        _ = setrlimit(Resource::RLIMIT_NOFILE, soft_limit, hard_limit);
    }

    // A core dump would hold unmasked rows.
    _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
}

/// Serves until a signal says to stop.
pub async fn run(services: Arc<Services>, listeners: Listeners, mut signals: Signals) {
    let socket = listeners.socket_path().to_owned();
    listeners.serve(&services);

    tokio::spawn(follow_denylist_configuration(services.clone()));
    tokio::spawn(watch_configuration(services.clone()));
    let scheduler = tokio::spawn(run_scheduler(services.clone()));
    let auto_resume = tokio::spawn(auto_resume::watch_open_runs(services.runs.clone()));
    tokio::spawn(ping_watchdog());

    let version = env!("CARGO_PKG_VERSION");
    tracing::info!("cassmaskd {version} is listening on {}", socket.display());
    notify_systemd(NotifyState::Ready);

    while let SignalRequest::Reload = signals.next_request().await {
        notify_systemd(NotifyState::Reloading);
        services.config.reload();
        notify_systemd(NotifyState::Ready);
    }

    notify_systemd(NotifyState::Stopping);
    tracing::info!("stopping");

    // These two tasks start runs, so they end before the runs do.
    scheduler.abort();
    auto_resume.abort();
    services.runs.stop().await;

    _ = std::fs::remove_file(&socket);
    tokio::time::sleep(LAST_REPLIES).await;
    services.store.close();
}

async fn follow_denylist_configuration(services: Arc<Services>) {
    services.denylists.follow_configuration().await;
}

async fn watch_configuration(services: Arc<Services>) {
    if let Err(error) = services.config.watch().await {
        tracing::warn!("cannot watch files, so reload with SIGHUP: {error}");
    }
}

async fn run_scheduler(services: Arc<Services>) {
    services.scheduler.run().await;
}

async fn ping_watchdog() {
    while let Some(period) = sd_notify::watchdog_enabled() {
        notify_systemd(NotifyState::Watchdog);
        tokio::time::sleep(period / 3).await;
    }
}

fn notify_systemd(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}
