//! What the engine needs of the place where runs and receipts are kept.

use std::path::Path;

use cassmask_model::{Error, cql::TableName};
use uuid::Uuid;

use super::record::RunRecord;
use crate::{
    evidence::receipt::Receipt,
    failure::{Cause, Failure},
};

/// The local state cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct StateError(pub Error);

impl From<StateError> for Failure {
    fn from(error: StateError) -> Self {
        Self::new(error.0, Cause::Transient)
    }
}

pub trait LocalState: Send + Sync {
    /// An id that no other state has. A claim in the ledger names its owner by this id.
    fn id(&self) -> Uuid;

    /// A folder for files that last only as long as a run.
    fn scratch_folder(&self) -> &Path;

    /// The record is on disk when this returns.
    fn save_run(&self, record: &RunRecord) -> Result<(), StateError>;

    fn run(&self, number: u64) -> Result<Option<RunRecord>, StateError>;

    fn runs_of(&self, job: &str) -> Result<Vec<RunRecord>, StateError>;

    fn receipt(&self, cluster: &str, table: &TableName) -> Result<Option<Receipt>, StateError>;

    fn save_receipt(
        &self,
        cluster: &str,
        table: &TableName,
        receipt: &Receipt,
    ) -> Result<(), StateError>;
}
