//! Everything that can be known of a backup and a ruleset before a row is read.

use std::{collections::BTreeMap, sync::Arc};

use cassmask_model::{
    Finding,
    cql::{TableName, TableSchema},
    secret::Secret,
};
use cassmask_rules::plan::{self, TableAction, TablePlan};
use tokio::task::block_in_place;

use super::medusa;
use crate::{
    backup::{Backup, BackupTables},
    failure::Failure,
    job::{BackupSettings, Format, Job, Output},
    preflight::{
        copy::{lost_server_mask, schema_after_copy, undecided_others},
        schema::{Route, bind},
    },
    run::log::RunLog,
};

pub struct Checked {
    pub backup: Arc<Backup>,
    /// Every table, by the name that it has in the output.
    pub plans: Vec<Arc<TablePlan>>,
    /// The backup's schema of each.
    pub origins: BTreeMap<TableName, Arc<TableSchema>>,
    pub tables: BackupTables,
    /// With an error among these, nothing may be written.
    pub findings: Vec<Finding>,
}

pub async fn check(
    job: &Job,
    settings: &BackupSettings,
    secret: &Secret,
    log: &RunLog,
) -> Result<Checked, Failure> {
    let backup = Arc::new(Backup::open(settings, &job.source_keyspaces()).await?);
    log.update(|record| record.run.backup = Some(backup.name.clone()));

    let mut keyspaces = BTreeMap::new();
    let mut origins = BTreeMap::new();
    for name in job.keyspaces() {
        let Some(keyspace) = backup.keyspaces.get(job.source_name(&name)) else {
            continue;
        };
        let schema = keyspace.schema();
        for table in schema.user_tables() {
            origins.insert(TableName::new(&name, &table.name.table), table.clone());
        }
        keyspaces.insert(name.clone(), schema_after_copy(&name, &schema, None));
    }

    let now = log.write_time();
    let bound = block_in_place(|| {
        bind(
            &job.rules,
            job.unlisted,
            Route::Backup,
            &keyspaces,
            secret,
            now / 1000,
        )
    });
    let mut findings = [backup.warnings.clone(), bound.findings].concat();
    for plan in &bound.tables {
        log.report_columns(plan);
        findings.extend(check_table(plan));
    }

    let opening = BackupTables::open(backup.clone(), &bound.tables, &origins, now, &mut findings);
    Ok(Checked {
        tables: opening.await?,
        backup,
        plans: bound.tables,
        origins,
        findings,
    })
}

fn check_table(plan: &TablePlan) -> Vec<Finding> {
    let mut findings = undecided_others(plan);
    if plan.action == TableAction::Keep {
        findings.extend(plan::readable(&plan.schema));
    }

    for (column, planned) in plan.schema.columns.iter().zip(&plan.columns) {
        let is_replaced = planned.masked && !planned.treatment.is_conditional();
        if column.server_masked && !is_replaced && plan.action != TableAction::Empty {
            findings.push(lost_server_mask(plan, planned));
        }
    }
    findings
}

/// A run never writes into its input.
pub fn overlap(settings: &BackupSettings, output: &Output) -> Option<Finding> {
    let mut inputs = settings.locations.iter();
    let input = inputs.find(|input| input.overlaps(&output.location))?;

    let message = format!(
        "the output {} overlaps the backup at {input}",
        output.location
    );
    Some(Finding::error(message).hint("write to a place that is neither inside it nor around it"))
}

impl Checked {
    pub fn plans_with_rows(&self) -> impl Iterator<Item = &Arc<TablePlan>> {
        self.plans
            .iter()
            .filter(|plan| plan.action != TableAction::Empty)
    }

    /// Where the table's files go in the output.
    pub(super) fn folder_of(&self, table: &TableSchema, format: Format) -> String {
        match format {
            Format::Folders => format!("{}/{}", table.name.keyspace, table.name.table),
            Format::Medusa => medusa::table_folder(&self.backup.name, table),
        }
    }

    /// The folders of the output that hold what the run writes.
    pub(super) fn top_folders(&self, format: Format) -> Vec<String> {
        let mut folders: Vec<String> = match format {
            Format::Folders => self
                .origins
                .keys()
                .map(|table| table.keyspace.clone())
                .collect(),
            Format::Medusa => medusa::TOP_FOLDERS.map(String::from).into(),
        };
        folders.dedup();
        folders
    }
}
