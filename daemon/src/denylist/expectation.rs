//! What a round of probes expects of each node.

use std::sync::Arc;

use cassmask_model::cql::TableSchema;

/// What a node should do with some keys of one table.
pub struct Expectation {
    pub schema: Arc<TableSchema>,
    pub keys: Vec<ExpectedKey>,
    /// All of the table's keys, if they were read a moment ago.
    pub listed: Option<Arc<[Vec<u8>]>>,
}

impl Expectation {
    pub fn new(schema: Arc<TableSchema>, keys: Vec<ExpectedKey>) -> Arc<Self> {
        Arc::new(Self {
            schema,
            keys,
            listed: None,
        })
    }
}

pub struct ExpectedKey {
    pub key: Vec<u8>,
    pub is_denied: bool,
}

impl ExpectedKey {
    pub fn denied(key: Vec<u8>) -> Self {
        Self {
            key,
            is_denied: true,
        }
    }
}
