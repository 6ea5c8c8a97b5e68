//! What the scheduler asks of runs. Tests answer it without a cluster.

use cassmask_model::Error;
use jiff::Timestamp;

use crate::{
    config::JobConfig,
    runs::{Runs, Trigger},
};

pub trait Launcher: Send + Sync {
    /// The id of the job's run that is queued or running.
    fn active_run(&self, job: &JobConfig) -> Result<Option<String>, Error>;

    fn start_run(&self, job: &JobConfig, retry_until: Timestamp) -> Result<(), Error>;

    /// Records a firing that led to no run.
    fn record_missed(&self, job: &JobConfig, reason: String) -> Result<(), Error>;
}

impl Launcher for Runs {
    fn active_run(&self, job: &JobConfig) -> Result<Option<String>, Error> {
        let mut unfinished = self.unfinished()?.into_iter();
        let active = unfinished.find(|run| run.job == job.name && run.state.is_active());
        Ok(active.map(|run| run.id))
    }

    fn start_run(&self, job: &JobConfig, retry_until: Timestamp) -> Result<(), Error> {
        self.start(&job.name, Trigger::Schedule { retry_until })?;
        Ok(())
    }

    fn record_missed(&self, job: &JobConfig, reason: String) -> Result<(), Error> {
        Ok(self.skip(job, reason)?)
    }
}
