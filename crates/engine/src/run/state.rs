//! What the engine needs of the place where runs and receipts are kept.

use std::path::Path;

use cassmask_model::{Error, cql::TableName};
use uuid::Uuid;

use super::record::RunRecord;
use crate::evidence::receipt::Receipt;

/// The local state cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct StateError(pub Error);

pub trait LocalState: Send + Sync {
    /// Tells this state from every other. A claim in the ledger names its owner by it.
    fn id(&self) -> Uuid;

    /// Where files may be put that last only as long as a run.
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
