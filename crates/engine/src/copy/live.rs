//! A live cluster as the origin of a copy. It stays in use, so some checks are repeated.

use std::sync::Arc;

use async_trait::async_trait;
use cassmask_cassandra::cql::scan::Level;
use cassmask_model::{
    cql::{TableName, TableSchema},
    row::Row,
};
use cassmask_rules::plan::TablePlan;

use super::origin::Origin;
use crate::{
    claims::ledger,
    cluster::{ClusterHandle, Scan, sample},
    failure::{Cause, During, Failure},
    job::{Job, OnDenylisted},
    pipeline::{Source, sources::NoRows},
    preflight::copy::{Origins, denied_in_source},
};

pub struct LiveOrigin<'a> {
    pub handle: &'a ClusterHandle,
    pub origins: &'a Origins,
    pub on_denylisted: OnDenylisted,
}

impl<'a> LiveOrigin<'a> {
    pub fn new(handle: &'a ClusterHandle, origins: &'a Origins, job: &Job) -> Self {
        Self {
            handle,
            origins,
            on_denylisted: job.on_denylisted,
        }
    }

    /// The tokens to step round. A partition may have been denied since the run's first checks.
    async fn denied_partitions(&self, schema: &TableSchema) -> Result<Vec<i64>, Failure> {
        let denied = self.handle.denied_tokens(schema).await?;
        let finding = denied_in_source(&schema.name, &denied, self.on_denylisted);
        self.handle.log.add_findings(finding.clone());

        match Failure::refusal(finding.as_slice(), Cause::Permanent) {
            Some(refusal) => Err(refusal),
            None => Ok(denied),
        }
    }

    async fn confirm_not_altered(&self, checked: &TableSchema) -> Result<(), Failure> {
        let source = self.handle;
        let name = &checked.name;

        let read = || source.cluster.table(name);
        let current = source.ask("read the schema of", name, read).await?;
        match current.filter(|schema| schema.fingerprint() == checked.fingerprint()) {
            Some(schema) => source.confirm_not_masked_by_server(&schema).await,
            None => Err(Failure::transient(
                format!("{name} was altered while it was being copied"),
                "run the job again",
            )),
        }
    }

    async fn confirm_not_rewritten(&self, name: &TableName) -> Result<(), Failure> {
        let source = self.handle;
        let mut entries = ledger::read(&source.cluster, &name.keyspace, source.retry())
            .await
            .during("read the claims in", &name.keyspace)?;

        let entry = entries.remove(&name.table).unwrap_or_default();
        let generation = entry.receipt.as_ref().map(|receipt| receipt.generation);
        let checked_generation = self.origins.generations.get(name).copied();
        if entry.shows_incomplete_table() || generation != checked_generation {
            return Err(Failure::transient(
                format!("another job rewrote {name} while it was being copied"),
                "run the job again when that one has ended",
            ));
        }
        Ok(())
    }
}

#[async_trait]
impl Origin for LiveOrigin<'_> {
    fn schema(&self, table: &TableName) -> Option<&Arc<TableSchema>> {
        self.origins.tables.get(table)
    }

    fn version(&self, table: &TableName) -> String {
        let Some(schema) = self.schema(table) else {
            return String::new();
        };

        let generation = self.origins.generations.get(&schema.name).unwrap_or(&0);
        let default_ttl = schema.default_ttl;
        format!("{} {default_ttl} {generation}", schema.fingerprint())
    }

    async fn split_count(&self, table: &TableName) -> usize {
        match self.schema(table) {
            Some(schema) => self.handle.range_count(&schema.name, None).await,
            None => 0,
        }
    }

    async fn rows(
        &self,
        plan: &TablePlan,
        split_count: usize,
        skipped: &[i64],
    ) -> Result<Box<dyn Source>, Failure> {
        let Some(schema) = self.schema(&plan.schema.name) else {
            return Ok(Box::new(NoRows));
        };
        let mut denied = self.denied_partitions(schema).await?;
        denied.extend(skipped);

        let scan = Scan {
            filters: &plan.conditions(),
            level: Level::LocalQuorum,
            denied: &denied,
            known: None,
            columns: None,
        };
        self.handle.table_in_ranges(schema, scan, split_count).await
    }

    async fn sample(&self, table: &TableName) -> Vec<Row> {
        let Some(schema) = self.schema(table) else {
            return Vec::new();
        };

        let sampled = sample::rows(self.handle, schema, Level::LocalQuorum).await;
        sampled.unwrap_or_default()
    }

    async fn confirm_unchanged(&self, table: &TableName) -> Result<(), Failure> {
        let Some(schema) = self.schema(table) else {
            return Ok(());
        };

        self.confirm_not_altered(schema).await?;
        self.confirm_not_rewritten(&schema.name).await
    }
}
