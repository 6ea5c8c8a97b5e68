//! The tables of a live cluster, as the sources that identities are resolved from.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use cassmask_cassandra::cql::scan::Level;
use cassmask_model::cql::{TableName, TableSchema};
use cassmask_rules::plan::TablePlan;

use super::reading::Sources;
use crate::{
    cluster::{ClusterHandle, Scan},
    failure::Failure,
    pipeline::Source,
};

pub struct LiveSources<'a> {
    /// The cluster that has the originals.
    pub handle: &'a ClusterHandle,
    /// A copy's source tables, by the table that each is copied to. None in place.
    pub origins: Option<&'a BTreeMap<TableName, Arc<TableSchema>>>,
}

#[async_trait]
impl Sources for LiveSources<'_> {
    /// Each route's rows are read from the replicas that its masking reads.
    async fn open(&self, plan: &TablePlan) -> Result<Box<dyn Source>, Failure> {
        let table = &plan.schema.name;
        let (schema, level) = match self.origins.map(|origins| origins.get(table)) {
            None => (&plan.schema, Level::All),
            Some(Some(origin)) => (origin, Level::LocalQuorum),
            Some(None) => {
                let message = format!("only the target has {table}, the home of an identity");
                let hint = "put a column of one of the source's tables first";
                return Err(Failure::permanent(message, hint));
            }
        };

        let scan = Scan {
            filters: &plan.conditions(),
            level,
            denied: &self.handle.denied_tokens(schema).await?,
            known: None,
            columns: None,
        };
        self.handle.table(schema, scan).await
    }
}
