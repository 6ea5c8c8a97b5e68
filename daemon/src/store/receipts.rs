//! The receipt of each table that a run has masked.

use cassmask_engine::evidence::receipt::Receipt;
use cassmask_model::cql::TableName;

use super::{database::Store, error::StoreError};

const RECEIPT: &str = "receipt";

impl Store {
    pub fn receipt(
        &self,
        cluster_name: &str,
        table: &TableName,
    ) -> Result<Option<Receipt>, StoreError> {
        self.get((RECEIPT, cluster_name, &table.to_string()))
    }

    pub fn save_receipt(
        &self,
        cluster_name: &str,
        table: &TableName,
        receipt: &Receipt,
    ) -> Result<(), StoreError> {
        self.put((RECEIPT, cluster_name, &table.to_string()), receipt)
    }
}
