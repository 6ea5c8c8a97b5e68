//! The services for one command of `cassmask`: no socket, no schedule, and nobody to come back later.

use std::{path::Path, sync::Arc};

use cassmask_engine::run::report::{Run, State};
use cassmask_schemas::{Code, Error, Finding};
use jiff::Timestamp;
use nix::unistd::{Uid, User};
use serde_json::Value;

use crate::{
    config::{Config, Files, live::LiveConfig},
    rpc::LocalCaller,
    runs::standalone as runs,
    services::Services,
    store::{Store, StoreError},
};

/// What a command does with runs, which decides what is done around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// It changes no run, and so neither is one recovered for it.
    Look,
    /// It ends a run, and starts none.
    End,
    /// It starts or resumes a run.
    Run,
}

pub struct Standalone {
    services: Arc<Services>,
    caller: LocalCaller,
    purpose: Purpose,
}

impl Standalone {
    /// Takes the configuration's `state_dir` for itself, until the process ends.
    pub fn open(config: Config, purpose: Purpose, person: Option<String>) -> Result<Self, Error> {
        let folder = &config.listening.state_dir;
        let store = match Store::open(folder) {
            Err(StoreError::InUse(_)) => return Err(in_use(folder)),
            opened => opened?,
        };
        Self::new(store, config, purpose, person)
    }

    /// Reads and writes no `state_dir`.
    pub fn in_memory(config: Config, person: Option<String>) -> Result<Self, Error> {
        Self::new(Store::in_memory()?, config, Purpose::Look, person)
    }

    fn new(
        store: Store,
        config: Config,
        purpose: Purpose,
        person: Option<String>,
    ) -> Result<Self, Error> {
        // With no files to compare, nothing is read twice. So a secret may come from a pipe.
        let config = LiveConfig::new(Path::new(""), config, Files::new());
        let services = Services::new(store, config)?;
        let name = person.unwrap_or_else(own_user_name);

        Ok(Self {
            caller: LocalCaller::new(services.clone(), name),
            services,
            purpose,
        })
    }

    /// Deals with what earlier processes left. This comes before the first call.
    pub async fn prepare(&self) -> Result<(), Error> {
        let services = &self.services;
        if self.purpose == Purpose::Look {
            return Ok(runs::show_dead_runs(&services.runs)?);
        }

        runs::record_dead_runs(&services.runs).await?;
        if self.purpose == Purpose::Run {
            runs::clean_up_ended_runs(&services.runs).await;

            let config = services.config.get();
            let clusters = config.clusters.keys().map(String::as_str);
            let before = Timestamp::now() - config.keep_history;
            services.store.prune(before, clusters)?;
        }
        Ok(())
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<Value, Error> {
        self.caller.call(method, params).await
    }

    /// Has the active run roll back, or finish the tables that it has truncated. False if there is none.
    pub fn cancel_run(&self) -> bool {
        runs::cancel_active_runs(&self.services.runs)
    }

    /// Stops the active run where it stands, for a later command to finish.
    pub async fn halt(&self) {
        runs::halt(&self.services.runs).await;
    }

    /// Does what a daemon would do after the answer: it waits for `on_finish`, and cleans up.
    pub async fn finish(&self) {
        runs::wait_for_tasks(&self.services.runs).await;
        if self.purpose == Purpose::Run {
            runs::clean_up_ended_runs(&self.services.runs).await;
        }
    }

    /// Closes the state. After a command that changes runs, it returns what still needs a person.
    pub fn close(&self) -> Vec<Finding> {
        let mut warnings = Vec::new();
        if self.purpose != Purpose::Look {
            runs::save_unsaved(&self.services.runs);

            let unfinished = self.services.runs.unfinished().unwrap_or_default();
            warnings.extend(unfinished.iter().map(unfinished_warning));
            warnings.extend(self.on_finish_warnings());
        }

        self.services.store.close();
        warnings
    }

    fn on_finish_warnings(&self) -> Vec<Finding> {
        let mut warnings = Vec::new();
        for job in self.services.config.get().jobs.values() {
            if !job.file.on_finish.is_empty()
                && let Ok(Some(failure)) = self.services.store.on_finish_failure(&job.name)
            {
                warnings.push(Finding::warning(failure.message));
            }
        }
        warnings
    }
}

fn unfinished_warning(run: &Run) -> Finding {
    let Run { id, job, .. } = run;
    if run.state == State::Interrupted || run.state.is_active() {
        let message = format!("run {id} of {job} is interrupted, and no daemon will resume it");
        return Finding::warning(message)
            .hint(format!("`cassmaskctl run resume {id}` finishes it"));
    }

    let message = format!("run {id} of {job} has left staging or claims in the cluster");
    Finding::warning(message).hint("the next `job run` removes them")
}

fn in_use(folder: &Path) -> Error {
    let message = format!(
        "the state_dir {} is in use by cassmaskd, or by another cassmask",
        folder.display()
    );
    Error::new(Code::Refused, message).hint(
        "while the daemon runs, give this command to `cassmaskctl`; \
         otherwise wait for the other command to end",
    )
}

fn own_user_name() -> String {
    let uid = Uid::current();
    match User::from_uid(uid) {
        Ok(Some(user)) => user.name,
        Ok(None) | Err(_) => format!("uid {uid}"),
    }
}
