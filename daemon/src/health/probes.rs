//! The two questions that Kubernetes asks of a process. Neither depends on a cluster, which a restart would not mend.

use cassmask_model::Finding;

use crate::services::Services;

/// The answers need no authentication, so they name no job and no file.
#[derive(Debug, thiserror::Error)]
pub enum Unhealthy {
    #[error("the daemon cannot read its state; see its log")]
    State,
    #[error("the configuration or a ruleset has errors; see `cassmaskctl status`")]
    Configuration,
}

pub fn is_alive(services: &Services) -> Result<(), Unhealthy> {
    services.store.check_readable().map_err(|error| {
        tracing::error!("{error}");
        Unhealthy::State
    })
}

pub fn is_ready(services: &Services) -> Result<(), Unhealthy> {
    is_alive(services)?;
    if !is_configuration_sound(services) {
        return Err(Unhealthy::Configuration);
    }
    Ok(())
}

/// Whether the configuration and every ruleset on disk are free of errors.
pub fn is_configuration_sound(services: &Services) -> bool {
    let has_errors = services.config.problems().iter().any(Finding::is_error);
    let config = services.config.get();
    !has_errors && config.jobs.values().all(|job| job.rules.is_sound())
}
