//! What the checks have learnt about a copy's source.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_cassandra::cql::ddl::Definition;
use cassmask_model::cql::{TableName, TableSchema};

#[derive(Default)]
pub struct Origins {
    /// The source's tables, by the table that each is copied to.
    pub tables: BTreeMap<TableName, Arc<TableSchema>>,
    /// What the target lacks, with the keyspace that has it and the one that is to get it.
    pub missing: Vec<(Definition, String, String)>,
    /// By source table, the generation of the receipt that a job of ours has left there.
    pub generations: BTreeMap<TableName, u64>,
}
