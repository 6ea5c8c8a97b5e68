//! What a copy reads, as its checks see it: a live cluster or a backup.

use std::sync::Arc;

use cassmask_model::{
    Code, Error,
    cql::{KeyspaceSchema, TableSchema, script::definitions},
};
use cassmask_rules::plan::{self, TableAction, TablePlan};

use super::{
    access::time_windows_warning, checks::Checks, copy_changes::Side, copy_schema, copy_source,
    origins::Origins, schema,
};
use crate::{
    backup::{Backup, BackupTables},
    cluster::ClusterHandle,
    failure::Failure,
};

pub enum CopySource<'a> {
    Live(&'a ClusterHandle),
    Backup(Arc<Backup>),
}

impl<'a> CopySource<'a> {
    pub async fn open(
        checks: &mut Checks<'_>,
        live: Option<&'a ClusterHandle>,
    ) -> Result<Self, Failure> {
        let job = checks.job;
        let settings = match (live, job.backup()) {
            (Some(handle), _) => return Ok(Self::Live(handle)),
            (None, Some(settings)) => settings,
            (None, None) => return Err(Error::new(Code::Internal, "the copy has no source").into()),
        };

        // A later attempt reads the same backup, even if there is a later one by now.
        let log = &checks.handle.log;
        let mut settings = settings.clone();
        settings.name = settings
            .name
            .or(log.read(|record| record.run.backup.clone()));

        let backup = Backup::open(&settings, &job.source_keyspaces()).await?;
        log.update(|record| record.run.backup = Some(backup.name.clone()));
        checks.findings.extend(backup.warnings.clone());
        Ok(Self::Backup(Arc::new(backup)))
    }

    /// Two entries of the configuration may name the same cluster.
    pub fn shares_a_node_with(&self, target: &ClusterHandle) -> bool {
        let Self::Live(source) = self else {
            return false;
        };

        let target_nodes = target.cluster.nodes();
        let mut source_nodes = source.cluster.nodes().into_iter();
        source_nodes.any(|node| target_nodes.iter().any(|other| other.id == node.id))
    }

    pub async fn keyspace(
        &self,
        checks: &mut Checks<'_>,
        name: &str,
    ) -> Result<Option<KeyspaceSchema>, Failure> {
        match self {
            Self::Live(source) => schema::require_keyspace(checks, source, name).await,
            Self::Backup(backup) => {
                Ok(backup.keyspaces.get(name).map(|keyspace| keyspace.schema()))
            }
        }
    }

    /// None for a live cluster.
    pub async fn open_tables(
        &self,
        checks: &mut Checks<'_>,
        plans: &[Arc<TablePlan>],
        origins: &Origins,
    ) -> Result<Option<BackupTables>, Failure> {
        let Self::Backup(backup) = self else {
            return Ok(None);
        };

        let now = checks.handle.log.write_time();
        let opening = BackupTables::open(
            backup.clone(),
            plans,
            &origins.tables,
            now,
            &mut checks.findings,
        );
        let mut tables = opening.await?;
        tables.cut(1).await?;
        Ok(Some(tables))
    }

    pub async fn check_table(
        &self,
        checks: &mut Checks<'_>,
        origin: &Arc<TableSchema>,
        plan: &TablePlan,
    ) -> Result<(), Failure> {
        // A copy reads the tables that have no rule, too.
        if plan.action == TableAction::Keep {
            checks.findings.extend(plan::readable(origin));
        }

        match self {
            Self::Live(source) => copy_source::check_table(checks, source, origin, plan).await?,
            Self::Backup(_) if origin.time_windowed && plan.action != TableAction::Empty => {
                checks.add(time_windows_warning(plan));
            }
            Self::Backup(_) => {}
        }
        Ok(())
    }

    pub async fn describe(&self, schema: KeyspaceSchema) -> Result<Side, Failure> {
        match self {
            Self::Live(source) => copy_schema::describe(source, schema).await,
            Self::Backup(backup) => {
                let keyspace = backup.keyspaces.get(&schema.name);
                let all = keyspace.map(|keyspace| definitions(keyspace, keyspace.tables.values()));
                Ok(Side {
                    definitions: all.unwrap_or_default(),
                    schema,
                })
            }
        }
    }
}
