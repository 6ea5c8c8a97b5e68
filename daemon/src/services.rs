//! The daemon's long-lived parts, as RPC and health are given them.

use std::sync::Arc;

use cassmask_schemas::Error;
use jiff::Timestamp;

use crate::{
    config::{Config, live::LiveConfig},
    denylist::Denylists,
    runs::{Runs, auto_resume},
    scheduler::Scheduler,
    store::Store,
};

pub struct Services {
    pub(crate) config: Arc<LiveConfig>,
    pub(crate) store: Arc<Store>,
    pub(crate) runs: Arc<Runs>,
    pub(crate) denylists: Denylists,
    pub(crate) scheduler: Scheduler,
    pub(crate) started_at: Timestamp,
}

impl Services {
    /// Builds the services, and takes up the runs that were active when the daemon last stopped.
    pub fn start(store: Store, config: LiveConfig) -> Result<Arc<Self>, Error> {
        let services = Self::new(store, config)?;
        auto_resume::after_restart(&services.runs)?;
        Ok(services)
    }

    /// Builds the services, and starts nothing.
    pub(crate) fn new(store: Store, config: LiveConfig) -> Result<Arc<Self>, Error> {
        let store = Arc::new(store);
        let config = Arc::new(config);

        let runs = Arc::new(Runs::new(store.clone(), config.clone())?);
        let denylists = Denylists::new(store.clone(), config.clone());
        let wall_clock = Box::new(Timestamp::now);
        let scheduler = Scheduler::new(store.clone(), config.clone(), runs.clone(), wall_clock);

        Ok(Arc::new(Self {
            config,
            store,
            runs,
            denylists,
            scheduler,
            started_at: Timestamp::now(),
        }))
    }
}

/// Opens the daemon's state. A missing secret is only logged, because the denylist needs none.
pub fn open_store(config: &Config) -> Result<Store, Error> {
    let store = Store::open(&config.listening.state_dir)?;
    let secret = match &config.secret {
        Some(configured) => store.secret(Some(configured)),
        None => store.make_first_secret().and_then(|()| store.secret(None)),
    };
    if let Err(error) = secret {
        tracing::error!("no job can run: {}", error.into_finding());
    }
    Ok(store)
}
