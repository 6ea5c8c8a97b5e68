//! What the checks have learnt about a copy's source, and how the target differs.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_model::cql::{TableName, TableSchema};

use super::copy_changes::SchemaChanges;
use crate::backup::BackupTables;

#[derive(Default)]
pub struct Origins {
    /// The source's tables, by the table that each is copied to.
    pub tables: BTreeMap<TableName, Arc<TableSchema>>,
    /// By keyspace of the target, what makes its schema follow the source's.
    pub schema_changes: BTreeMap<String, SchemaChanges>,
    /// The fingerprint of each table that the target has already.
    pub target_tables: BTreeMap<TableName, String>,
    /// By source table, the generation of the receipt that a job of ours has left there.
    pub generations: BTreeMap<TableName, u64>,
    /// The source's rows, if it is a backup.
    pub backup: Option<BackupTables>,
}
