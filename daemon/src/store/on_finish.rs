//! How each job's `on_finish` command last ended, which `status` shows until the command next succeeds.

use cassmask_model::Finding;

use super::{Store, StoreError, json};

const KIND: &str = "on_finish failure";

impl Store {
    pub fn on_finish_failure(&self, job: &str) -> Result<Option<Finding>, StoreError> {
        self.get((KIND, job, ""))
    }

    /// None says that the command succeeded.
    pub fn save_on_finish_failure(
        &self,
        job: &str,
        failure: Option<&Finding>,
    ) -> Result<(), StoreError> {
        self.commit(&[((KIND, job, ""), failure.and_then(json))])
    }
}
