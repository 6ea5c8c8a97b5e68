//! The tables of a job in their clusters, as the leak search reads them.

use std::sync::Arc;

use async_trait::async_trait;
use cassmask_cassandra::cql::scan::Level;
use cassmask_model::{
    cql::{TableSchema, name},
    text::count,
};
use cassmask_rules::plan::{TableAction, TablePlan};

use crate::{
    cluster::{ClusterHandle, Scan},
    failure::Failure,
    leaks::{JobTable, Reader},
    pipeline::Pass,
    preflight::{clusters::Clusters, in_place::Checked, origins::Origins},
};

pub struct JobTables<'a> {
    pub clusters: &'a Clusters,
    /// Only a copy job has origins.
    pub origins: Option<&'a Origins>,
}

impl JobTables<'_> {
    /// Every table that has rows when the run is over.
    pub async fn list(&self, checked: &Checked) -> Result<Vec<JobTable>, Failure> {
        let mut tables = Vec::new();
        for plan in &checked.plans {
            let mut tasks = checked.tasks.iter();
            let is_written = tasks.any(|task| task.plan.schema.name == plan.schema.name);

            if plan.action != TableAction::Empty {
                tables.push(JobTable {
                    plan: plan.clone(),
                    is_masked_already: plan.action == TableAction::Mask && !is_written,
                    unreadable: self.unreadable(plan, is_written).await?,
                });
            }
        }
        Ok(tables)
    }

    /// What cannot be read of a table that is written is refused, or does not arrive.
    async fn unreadable(&self, plan: &TablePlan, is_written: bool) -> Result<Vec<String>, Failure> {
        let mut parts = Vec::new();
        if is_written {
            return Ok(parts);
        }

        let (handle, schema) = self.place_of(plan);
        let table = &schema.name;
        for column in &schema.columns {
            if column.ty.is_unsupported() {
                let column = name::show(&column.name);
                parts.push(format!("{table}.{column}, whose type is a Java class"));
            }
        }

        let denied = handle.denied_tokens(schema).await?;
        if !denied.is_empty() {
            let partitions = count(denied.len(), "denylisted partition");
            parts.push(format!("{partitions} of {table}"));
        }
        if handle.is_masked_by_server(schema).await? {
            parts.push(format!(
                "the columns of {table} that the server masks, since the role lacks UNMASK"
            ));
        }
        Ok(parts)
    }

    fn place_of<'a>(&'a self, plan: &'a TablePlan) -> (&'a ClusterHandle, &'a Arc<TableSchema>) {
        let name = &plan.schema.name;
        let origin = self.origins.and_then(|origins| origins.tables.get(name));

        match (&self.clusters.source, origin) {
            (Some(source), Some(origin)) => (source, origin),
            _ => (&self.clusters.target, &plan.schema),
        }
    }
}

#[async_trait]
impl Reader for JobTables<'_> {
    async fn pass(&self, table: &JobTable, columns: &[bool]) -> Result<Pass, Failure> {
        let plan = &table.plan;
        if let Some(origins) = self.origins
            && let Some(backup) = &origins.backup
            && origins.tables.contains_key(table.name())
        {
            return backup.pass(table, columns).await;
        }
        let (handle, schema) = self.place_of(plan);

        // After a restore the replicas may differ, and an original on any of them counts.
        let level = if handle.is_live {
            Level::LocalQuorum
        } else {
            Level::All
        };
        let filters = if plan.action == TableAction::Mask {
            plan.conditions()
        } else {
            Vec::new()
        };

        let scan = Scan {
            filters: &filters,
            level,
            denied: &handle.denied_tokens(schema).await?,
            known: None,
            columns: Some(columns),
        };
        let source = handle.table(schema, scan).await?;
        Ok(self.clusters.target.pass(&plan.schema, source))
    }
}
