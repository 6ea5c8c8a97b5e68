//! The store as the engine sees it.

use std::path::Path;

use cassmask_engine::{
    evidence::receipt::Receipt,
    run::{
        record::RunRecord,
        state::{LocalState, StateError},
    },
};
use cassmask_model::cql::TableName;
use uuid::Uuid;

use super::{database::Store, error::StoreError};

impl From<StoreError> for StateError {
    fn from(error: StoreError) -> Self {
        Self(error.into())
    }
}

impl LocalState for Store {
    fn id(&self) -> Uuid {
        self.id
    }

    fn scratch_folder(&self) -> &Path {
        &self.scratch
    }

    fn save_run(&self, record: &RunRecord) -> Result<(), StateError> {
        Ok(Store::save_run(self, record)?)
    }

    fn run(&self, number: u64) -> Result<Option<RunRecord>, StateError> {
        Ok(Store::run(self, number)?)
    }

    fn runs_of(&self, job: &str) -> Result<Vec<RunRecord>, StateError> {
        Ok(self.runs(Some(job), None, usize::MAX)?)
    }

    fn receipt(&self, cluster: &str, table: &TableName) -> Result<Option<Receipt>, StateError> {
        Ok(Store::receipt(self, cluster, table)?)
    }

    fn save_receipt(
        &self,
        cluster: &str,
        table: &TableName,
        receipt: &Receipt,
    ) -> Result<(), StateError> {
        Ok(Store::save_receipt(self, cluster, table, receipt)?)
    }
}
