//! The records of runs, and the indexes that find them.

use cassmask_engine::{
    leaks,
    run::{record::RunRecord, report::State},
};

use super::{
    database::Store,
    error::StoreError,
    file::{Batch, padded},
};

const RUN: &str = "run";

// Records of these kinds hold a run's number.
const RUN_OF_JOB: &str = "run of job";
const OPEN_RUN: &str = "open run";
const LAST_MASKED: &str = "last masked";

impl Store {
    pub fn save_run(&self, record: &RunRecord) -> Result<(), StoreError> {
        let name = padded(record.number);
        let job = &record.run.job;

        // A run that has ended for good has no further attempt to keep its originals for.
        let state = record.run.state;
        if !state.is_active() && state != State::Interrupted {
            leaks::forget(&self.folder, &record.run.id);
        }

        let mut batch = Batch::default();
        batch.put((RUN, "", &name), record);
        batch.put((RUN_OF_JOB, job, &name), &record.number);
        if record.is_open() {
            batch.put((OPEN_RUN, "", &name), &record.number);
        } else {
            batch.remove((OPEN_RUN, "", &name));
        }
        if record.run.left_all_masked() {
            batch.put((LAST_MASKED, job, ""), &record.number);
        }
        self.commit(&batch)
    }

    pub fn run(&self, number: u64) -> Result<Option<RunRecord>, StoreError> {
        self.get((RUN, "", &padded(number)))
    }

    /// The newest run comes first.
    pub fn runs(
        &self,
        job: Option<&str>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<RunRecord>, StoreError> {
        let before = before.map(padded);
        let Some(job) = job else {
            return self.list(RUN, "", before.as_deref(), limit);
        };

        let numbers = self.list(RUN_OF_JOB, job, before.as_deref(), limit)?;
        self.runs_numbered(numbers)
    }

    pub fn open_runs(&self) -> Result<Vec<RunRecord>, StoreError> {
        let numbers = self.list(OPEN_RUN, "", None, usize::MAX)?;
        self.runs_numbered(numbers)
    }

    /// The job's last run that found or left every table masked.
    pub fn last_masked(&self, job: &str) -> Result<Option<RunRecord>, StoreError> {
        match self.last_masked_number(job)? {
            Some(number) => self.run(number),
            None => Ok(None),
        }
    }

    pub(super) fn last_masked_number(&self, job: &str) -> Result<Option<u64>, StoreError> {
        self.get((LAST_MASKED, job, ""))
    }

    fn runs_numbered(&self, numbers: Vec<u64>) -> Result<Vec<RunRecord>, StoreError> {
        numbers
            .into_iter()
            .filter_map(|number| self.run(number).transpose())
            .collect()
    }
}

/// Removes a run that is no longer open.
pub fn remove_run(batch: &mut Batch, record: &RunRecord) {
    let name = padded(record.number);
    batch.remove((RUN, "", &name));
    batch.remove((RUN_OF_JOB, &record.run.job, &name));
}
