//! Puts the daemon's parts together, and runs them until a signal says to stop.

use std::{path::Path, sync::Arc};

use cassmask_schemas::{Code, Error};
use jiff::Timestamp;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    config::{Config, Files, live::LiveConfig},
    denylist::Denylists,
    rpc::Listeners,
    runs::Runs,
    scheduler::Scheduler,
    store::Store,
};

pub struct App {
    pub config: Arc<LiveConfig>,
    pub store: Arc<Store>,
    pub runs: Arc<Runs>,
    pub denylists: Denylists,
    pub scheduler: Scheduler,
    pub started_at: Timestamp,
}

fn tell_systemd(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}

pub async fn run(path: &Path, config: Config, files: Files) -> Result<(), Error> {
    let listen = |kind| {
        signal(kind)
            .map_err(|error| Error::new(Code::Internal, format!("cannot handle signals: {error}")))
    };
    let (mut hangup, mut terminate, mut interrupt) = (
        listen(SignalKind::hangup())?,
        listen(SignalKind::terminate())?,
        listen(SignalKind::interrupt())?,
    );
    // Handled, a limit on file size makes a write fail rather than the process die.
    let _file_too_large = listen(SignalKind::from_raw(nix::libc::SIGXFSZ))?;
    // Each client takes a descriptor, and a core dump would hold rows.
    _ = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most.min(1 << 16), most));
    _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
    let (listening, store) = (
        config.listening.clone(),
        Arc::new(Store::open(&config.listening.state_dir)?),
    );
    if let Err(error) = store.secret(config.secret.as_ref()) {
        tracing::error!("no job can run: {}", error.into_finding());
    }
    let (listeners, config) = (
        Listeners::bind(&listening).await?,
        Arc::new(LiveConfig::new(path, config, files)),
    );
    let runs = Runs::new(store.clone(), config.clone())?;
    runs.pick_up()?;
    let (denylists, scheduler) = (
        Denylists::new(store.clone(), config.clone()),
        Scheduler::new(store.clone(), config.clone(), runs.clone()),
    );
    let app = Arc::new(App {
        config,
        store,
        runs,
        denylists,
        scheduler,
        started_at: Timestamp::now(),
    });
    let [for_denylists, for_scheduler, for_watch] = [(); 3].map(|()| app.clone());
    listeners.serve(&app);
    tokio::spawn(async move { for_denylists.denylists.follow_configuration().await });
    tokio::spawn(async move {
        for_watch.config.watch().await.inspect_err(|error| {
            tracing::warn!("cannot watch files, so reload with SIGHUP: {error}")
        })
    });
    let starters = [
        tokio::spawn(async move { for_scheduler.scheduler.run().await }),
        tokio::spawn(app.runs.clone().sweep()),
    ];
    tokio::spawn(async {
        while let Some(period) = sd_notify::watchdog_enabled() {
            tell_systemd(NotifyState::Watchdog);
            tokio::time::sleep(period / 3).await;
        }
    });
    tracing::info!(
        "cassmaskd {} is listening on {}",
        env!("CARGO_PKG_VERSION"),
        listening.socket.display()
    );
    loop {
        tell_systemd(NotifyState::Ready);
        tokio::select! {
            _ = hangup.recv() => {}
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
        }
        tell_systemd(NotifyState::Reloading);
        app.config.reload();
    }
    tell_systemd(NotifyState::Stopping);
    tracing::info!("stopping");
    starters.iter().for_each(|task| task.abort());
    app.runs.stop().await;
    _ = std::fs::remove_file(&listening.socket);
    // Lets those who wait for a run hear how it ended.
    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    app.store.close();
    Ok(())
}
