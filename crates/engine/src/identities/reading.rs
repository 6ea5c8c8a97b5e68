//! Shows a function each row of a table, as the job's source has it.

use std::{
    path::Path,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use cassmask_cassandra::cql::Clock;
use cassmask_model::{
    row::{Layout, Scanned},
    system::lock,
};
use cassmask_rules::{identities::IdentityError, plan::TablePlan};

use crate::{
    failure::Failure,
    pipeline::{
        Pass, Source,
        observers::{Notes, Observer},
    },
    run::{log::RunLog, report::Step},
};

/// Where a route finds the original rows.
#[async_trait]
pub trait Sources: Send + Sync {
    /// The rows that would be masked by this plan, marked with the `where` that select them.
    async fn open(&self, plan: &TablePlan) -> Result<Box<dyn Source>, Failure>;
}

pub struct Reading<'a> {
    pub sources: Box<dyn Sources + 'a>,
    pub log: &'a Arc<RunLog>,
    /// The folder for what does not fit in memory.
    pub scratch: &'a Path,
    pub clock: Clock,
}

/// Why a row could not be taken.
pub(super) enum RowFailure {
    Unreadable(IdentityError),
    Other(Failure),
}

impl From<IdentityError> for RowFailure {
    fn from(error: IdentityError) -> Self {
        Self::Unreadable(error)
    }
}

impl Reading<'_> {
    /// The rows are those that CQL would show: static cells are a row only where their partition
    /// has no other. Workers call `take` side by side.
    pub(super) async fn each_row(
        &self,
        plan: &Arc<TablePlan>,
        source: Box<dyn Source>,
        take: impl Fn(&TablePlan, &Scanned) -> Result<(), RowFailure> + Send + Sync + 'static,
    ) -> Result<(), Failure> {
        let timer = self.log.step(Step::Check, Some(&plan.schema.name));
        let first_failure = Arc::new(Mutex::new(None));
        let observer = EachRow {
            plan: plan.clone(),
            layout: Layout::of(&plan.schema),
            take,
            first_failure: first_failure.clone(),
        };

        let pass = Pass::new(&plan.schema, source, self.clock)
            .guess_expiries(false)
            .observe(observer);
        pass.run(self.log, &timer.meter, self.scratch).await?;

        let failure = lock(&first_failure).take();
        failure.map_or(Ok(()), Err)
    }
}

struct EachRow<F> {
    plan: Arc<TablePlan>,
    layout: Layout,
    take: F,
    first_failure: Arc<Mutex<Option<Failure>>>,
}

impl<F> EachRow<F> {
    /// Whether this is a static row, whose cells the rows before it have shown.
    fn repeats_static_cells(&self, scanned: &Scanned, notes: &mut Notes) -> bool {
        if self.layout.statics.is_empty() {
            return false;
        }

        let key = &scanned.row.cells[self.layout.partition.clone()];
        if notes.last_partition_key == key {
            return scanned.row.is_static();
        }
        notes.last_partition_key = key.to_vec();
        false
    }

    fn failure_of(&self, scanned: &Scanned, failure: RowFailure) -> Failure {
        match failure {
            RowFailure::Other(failure) => failure,
            RowFailure::Unreadable(error) => {
                let table = &self.plan.schema.name;
                let token = self.layout.token(&scanned.row);
                let message = format!("in {table} at token {token}, {error}");
                Failure::permanent(message, "change the row or the ruleset, and try again")
            }
        }
    }
}

impl<F> Observer for EachRow<F>
where
    F: Fn(&TablePlan, &Scanned) -> Result<(), RowFailure> + Send + Sync,
{
    fn on_read(&self, scanned: &Scanned, notes: &mut Notes) {
        if self.repeats_static_cells(scanned, notes) {
            return;
        }
        if let Err(failure) = (self.take)(&self.plan, scanned) {
            lock(&self.first_failure).get_or_insert_with(|| self.failure_of(scanned, failure));
        }
    }
}
