//! Masks a backup into new SSTables, with no cluster.
//!
//! The run's plan and a checkpoint for each finished split lie in the output's work folder, and `manifest.json` is
//! written last. Given the plan, a split always gives the same files. So any step may be killed and run again, or
//! run twice at once.

pub mod checks;
mod files;
mod manifest;
mod medusa;
mod plan;
mod publish;
mod schema;
mod shards;
mod sorting;
mod table;
mod workspace;

use std::sync::Arc;

use cassmask_model::secret::Secret;
pub use manifest::verify;
pub use plan::obstacle;

use self::{
    checks::Checked,
    plan::{Opened, Plan},
    table::MaskedTable,
    workspace::Workspace,
};
use crate::{
    environment::Environment,
    failure::{Cause, Failure, blocking},
    identities::{self, Resolution},
    job::{Job, Output, Part},
    leaks::{JobTable, LeakSearch},
    run::{log::RunLog, report::Step},
};

/// One process's work on a masked backup whose plan is fixed.
struct Work<'a> {
    environment: &'a Environment,
    job: &'a Job,
    output: &'a Output,
    secret: &'a Secret,
    log: &'a Arc<RunLog>,
    checked: Checked,
    plan: Plan,
    workspace: Arc<Workspace>,
}

pub async fn run(
    environment: &Environment,
    job: &Job,
    output: &Output,
    log: &Arc<RunLog>,
) -> Result<(), Failure> {
    let secret = environment.secret.clone()?;
    log.update(|record| record.run.part = describe(output.part));

    let timer = log.step(Step::Check, None);
    let opened = log
        .unless_cancelled(plan::open(job, output, &secret, log))
        .await?;
    drop(timer);

    let (checked, plan, workspace) = match opened {
        Opened::Published(manifest) => {
            manifest.report_as_found(log);
            return Ok(());
        }
        Opened::Unfinished(parts) => *parts,
    };
    let mut work = Work {
        environment,
        job,
        output,
        secret: &secret,
        log,
        checked,
        plan,
        workspace,
    };

    let result = log.unless_cancelled(work.perform()).await;
    if result.is_ok() && matches!(output.part, Part::Whole | Part::Finish) {
        return Ok(());
    }
    work.end_unpublished(result).await
}

fn describe(part: Part) -> Option<String> {
    match part {
        Part::Whole | Part::Finish => None,
        Part::Prepare { .. } => Some("prepare".into()),
        Part::Gather { shard } => Some(format!("gather of shard {shard}")),
        Part::Mask { shard } => Some(format!("mask of shard {shard}")),
    }
}

impl Work<'_> {
    async fn perform(&mut self) -> Result<(), Failure> {
        match self.output.part {
            Part::Whole => self.do_all().await,
            Part::Prepare { .. } => shards::prepare(self).await,
            Part::Gather { shard } => shards::gather(self, shard).await,
            Part::Mask { shard } => shards::mask(self, shard).await,
            Part::Finish => shards::finish(self).await,
        }
    }

    async fn do_all(&self) -> Result<(), Failure> {
        self.resolve_identities().await?;

        let tables = &self.checked.tables;
        let scratch = self.environment.state.scratch_folder().to_owned();
        let gathering = LeakSearch::gather(
            self.job,
            self.searched_tables(),
            tables,
            self.secret,
            self.log,
            scratch,
        );
        let search = gathering.await?;

        let masked = self.mask_tables(&search).await?;
        self.sort_and_publish(masked).await
    }

    async fn resolve_identities(&self) -> Result<Resolution, Failure> {
        let scratch = self.environment.state.scratch_folder();
        let reading = self.checked.tables.reading(self.log, scratch);

        let resolution = identities::resolve(&self.checked.plans, &reading).await?;
        self.log.add_findings(resolution.warnings.clone());
        Ok(resolution)
    }

    fn searched_tables(&self) -> Vec<JobTable> {
        let plans = self.checked.plans_with_rows();
        let table = |plan: &Arc<_>| JobTable {
            plan: Arc::clone(plan),
            is_masked_already: false,
            unreadable: Vec::new(),
        };
        plans.map(table).collect()
    }

    /// Masks and searches each split that is not finished. A refusal names every hit.
    async fn mask_tables(&self, search: &LeakSearch) -> Result<Vec<MaskedTable>, Failure> {
        let tables = &self.checked.tables;

        let mut masked = Vec::new();
        for plan in self.checked.plans_with_rows() {
            match table::mask(self, plan, search).await {
                Ok(table) => masked.push(table),
                Err(failure) => return Err(search.explain(failure, tables).await),
            }
        }
        search.finish(tables).await?;
        Ok(masked)
    }

    async fn sort_and_publish(&self, mut tables: Vec<MaskedTable>) -> Result<(), Failure> {
        for table in tables.iter_mut().filter(|table| table.plan.masks_key()) {
            table.written = sorting::merge_runs(self, table).await?;
        }
        publish::publish(self, tables).await
    }

    /// Ends a step, or a run that failed. A failure that will come again leaves nothing behind, unless other shards
    /// may be at work.
    async fn end_unpublished(&self, result: Result<(), Failure>) -> Result<(), Failure> {
        let is_permanent = matches!(&result, Err(failure) if failure.cause == Cause::Permanent);
        let removes_files = is_permanent && self.output.part == Part::Whole;
        let folders = self.checked.top_folders(self.output.format);
        let basis = self.plan.basis.clone();
        let workspace = self.workspace.clone();

        let closing = blocking(move || {
            workspace.close();

            // Another process may have published the same result, and taken the work folder away.
            let published = workspace.manifest()?;
            if published.is_none() && removes_files {
                workspace.remove_unpublished(&folders)?;
            }
            let is_own = published
                .as_ref()
                .is_some_and(|manifest| manifest.basis == basis);
            let Some(manifest) = published.filter(|_| is_own) else {
                return Ok(None);
            };
            workspace.remove_work_folder()?;

            let is_whole = manifest.changed_files(&workspace.storage)?.is_empty();
            Ok(is_whole.then_some(manifest))
        });

        match closing.await {
            Ok(Some(manifest)) => {
                manifest.report_as_found(self.log);
                Ok(())
            }
            Ok(None) => result,
            Err(left) => {
                tracing::warn!("unfinished output is left: {}", left.error.message);
                result
            }
        }
    }
}
