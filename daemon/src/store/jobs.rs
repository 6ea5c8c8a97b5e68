//! What is kept about a job between its runs.

use cassmask_model::Finding;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{database::Store, error::StoreError};

const JOB: &str = "job";
const ON_FINISH_FAILURE: &str = "on_finish failure";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct JobState {
    pub paused: bool,
    /// The schedule with its zone, and the time up to which its runs have been started.
    pub fired: Option<(String, Timestamp)>,
}

impl Store {
    pub fn job_state(&self, job: &str) -> Result<JobState, StoreError> {
        let state = self.get((JOB, job, ""))?;
        Ok(state.unwrap_or_default())
    }

    pub fn save_job_state(&self, job: &str, state: &JobState) -> Result<(), StoreError> {
        self.put((JOB, job, ""), state)
    }

    /// How the job's `on_finish` command last failed. `status` shows this until the command next succeeds.
    pub fn on_finish_failure(&self, job: &str) -> Result<Option<Finding>, StoreError> {
        self.get((ON_FINISH_FAILURE, job, ""))
    }

    /// None says that the command succeeded.
    pub fn save_on_finish_failure(
        &self,
        job: &str,
        failure: Option<&Finding>,
    ) -> Result<(), StoreError> {
        let key = (ON_FINISH_FAILURE, job, "");
        match failure {
            Some(failure) => self.put(key, failure),
            None => self.remove(key),
        }
    }
}
