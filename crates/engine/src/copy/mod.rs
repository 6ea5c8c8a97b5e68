//! A job that writes the masked rows of a source into another keyspace. Wherever a copy is
//! stopped, it is simply run again, so it needs no staging and no recovery.

mod source;
mod table;

use std::time::Duration;

use cassmask_cassandra::cql::{Retry, staging};
use cassmask_model::{cql::TableName, secret::Secret};

use crate::{
    claims::{
        claim::{Claim, TableTask},
        erase::Listing,
        passes::Origin,
        results,
    },
    cluster::ClusterHandle,
    failure::{During, Failure},
    in_place::group::finish_claims,
    job::{Job, Snapshots},
    preflight::{copy::Origins, in_place::Checked},
    run::report::Step,
};

/// A write that timed out can land after it was repeated, and double a list or a counter. The
/// table is then copied again.
const ATTEMPTS: usize = 3;
const ROLLBACK_PATIENCE: Duration = Duration::from_secs(5);

struct Copier<'a> {
    target: &'a ClusterHandle,
    source: &'a ClusterHandle,
    job: &'a Job,
    origins: &'a Origins,
    secret: &'a Secret,
}

pub async fn run(
    target: &ClusterHandle,
    source: &ClusterHandle,
    job: &Job,
    checked: Checked,
    origins: &Origins,
    secret: &Secret,
) -> Result<(), Failure> {
    let copier = Copier {
        target,
        source,
        job,
        origins,
        secret,
    };
    let snapshots = copier.prepare_target().await?;

    let mut keyspaces = TableTask::by_keyspace(checked.tasks).into_iter().peekable();
    while let Some((keyspace, tasks)) = keyspaces.next() {
        let created = target.cluster.create_ledger(&keyspace, target.retry());
        created.await.during("create the ledger in", &keyspace)?;

        // No table of this name is created. The claims share it, and name their scratch table by it.
        let staging = staging::new_name(&keyspace);
        let mut claims: Vec<Claim> = tasks
            .into_iter()
            .map(|task| copier.new_claim(task, &staging, snapshots.as_ref()))
            .collect();
        target.log.record_staging(&staging);

        let copied = copier.copy_keyspace(&mut claims).await;
        if copied.is_ok() && keyspaces.peek().is_none() {
            target.log.update(|record| record.is_copied = true);
            target.log.save();
        }

        let released = release(target, claims, copied.is_err()).await;
        copied.and(released)?;
    }
    Ok(())
}

/// After a failure, the last write to the ledger may or may not have taken effect.
async fn release(
    target: &ClusterHandle,
    mut claims: Vec<Claim>,
    has_failed: bool,
) -> Result<(), Failure> {
    if has_failed {
        for claim in &mut claims {
            let retry = Retry::with_patience(ROLLBACK_PATIENCE);
            claim.roll_back(target, &retry).await?;
        }
    }

    finish_claims(target, claims, false).await
}

impl Copier<'_> {
    /// Creates what the target lacks, and lists its snapshots if the run is to erase its own.
    async fn prepare_target(&self) -> Result<Option<Listing>, Failure> {
        let target = self.target;
        let _timer = target.log.step(Step::Claim, None);

        for (definition, from, to) in &self.origins.missing {
            let subject = format!("{} {to}.{}", definition.kind, definition.name);
            let create = async {
                let created = target
                    .cluster
                    .create_like(definition, from, to, target.retry());
                created.await.during("create", subject)
            };
            target.unless_cancelled(create).await?;
        }

        if self.job.snapshots != Snapshots::Erase || target.cluster.config.jmx.is_none() {
            return Ok(None);
        }
        Ok(Some(Listing::read(target).await?))
    }

    fn new_claim(
        &self,
        task: TableTask,
        staging: &TableName,
        snapshots: Option<&Listing>,
    ) -> Claim {
        let earlier = task.earlier.as_ref();
        let has_open_truncate = earlier.is_some_and(|receipt| receipt.has_open_truncate);

        let mut claim = Claim::new(self.target, task, staging, self.secret);
        claim.manifest.copies = true;
        claim.manifest.receipt.is_copy = true;
        claim.manifest.snapshots_before = snapshots.map(|listing| listing.of(&claim.name));
        if has_open_truncate {
            claim.manifest.unanswered = 1;
        }
        claim
    }

    async fn copy_keyspace(&self, claims: &mut [Claim]) -> Result<(), Failure> {
        for claim in claims.iter_mut() {
            table::take(self.target, claim).await?;
        }

        let mut open: Vec<&mut Claim> = claims.iter_mut().collect();
        for attempt in 0..ATTEMPTS {
            for claim in &mut open {
                let is_new = attempt == 0 && self.has_created(&claim.name);
                self.copy_table(claim, is_new).await?;
            }
            self.flush(&open).await?;

            for claim in std::mem::take(&mut open) {
                if !table::verify(self.target, claim).await? {
                    open.push(claim);
                }
            }
        }

        let Some(Claim { name, .. }) = open.first() else {
            return Ok(());
        };
        Err(Failure::permanent(
            format!("{name} does not hold the rows that were written to it"),
            "stop whatever else writes to it, and run the job again",
        ))
    }

    fn has_created(&self, table: &TableName) -> bool {
        self.origins.missing.iter().any(|(definition, _, to)| {
            definition.kind == "table" && TableName::new(to, &definition.name) == *table
        })
    }

    async fn copy_table(&self, claim: &mut Claim, is_new: bool) -> Result<(), Failure> {
        let target = self.target;
        if claim.manifest.empties {
            self.remember_emptied_rows(claim).await?;
        }

        let schema = match self.origins.tables.get(&claim.name) {
            Some(schema) if !claim.manifest.empties => schema,
            Some(_) | None => {
                table::empty(target, claim, is_new).await?;
                return table::leave_empty(target, claim).await;
            }
        };
        let origin = Origin {
            handle: self.source,
            schema,
            denied: source::denied_partitions(self.source, self.job, schema).await?,
        };

        table::empty(target, claim, is_new).await?;
        let copy = table::copy(target, claim, origin);
        target.unless_cancelled(copy).await?;
        source::confirm_unchanged(self.source, schema, self.origins).await
    }

    /// The originals are in the source, unless only the target has the table.
    async fn remember_emptied_rows(&self, claim: &mut Claim) -> Result<(), Failure> {
        if let Some(origin) = self.origins.tables.get(&claim.name) {
            return results::remember_emptied_rows(self.source, claim, origin).await;
        }

        let Some(plan) = claim.plan.clone() else {
            return Ok(());
        };
        results::remember_emptied_rows(self.target, claim, &plan.schema).await
    }

    async fn flush(&self, claims: &[&mut Claim]) -> Result<(), Failure> {
        let Some(first) = claims.first() else {
            return Ok(());
        };
        let _timer = self.target.log.step(Step::Flush, None);

        let names = claims.iter().map(|claim| claim.name.table.as_str());
        let tables: Vec<&str> = names.collect();
        self.target.flush(&tables, &first.scratch()).await
    }
}
