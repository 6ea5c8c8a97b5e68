//! A job that writes masked rows of a source into another keyspace. Stopped anywhere, it is simply run again.

use std::{sync::Arc, time::Instant};

use cassmask_cassandra::cql::{scan::Level, staging};
use cassmask_model::{
    cql::{TableName, TableSchema},
    secret::Secret,
};

use crate::{
    claims::{claim::Claim, erase::Listing, manifest::Action},
    cluster::{ClusterHandle, Scan, room},
    evidence::{
        digest::Purpose,
        receipt::{Evidence, TableState},
    },
    failure::{Cause, During, Failure},
    in_place::group::TableGroup,
    job::{Job, Snapshots},
    pipeline::sources::NoRows,
    preflight::copy::{Origins, denied_in_source},
    preflight::in_place::Checked,
    run::report::{Outcome, Step},
};

/// A write that timed out can land after it was repeated, and double a list or a counter.
const ATTEMPTS: usize = 3;

pub async fn run(
    handle: &ClusterHandle,
    source: &ClusterHandle,
    job: &Job,
    checked: Checked,
    origins: Origins,
    secret: &Secret,
) -> Result<(), Failure> {
    let timer = handle.log.step(Step::Claim, None);
    for (definition, from, to) in &origins.missing {
        handle
            .unless_cancelled(async {
                handle
                    .cluster
                    .create_like(definition, from, to, handle.retry())
                    .await
                    .during(
                        "create",
                        format!("{} {to}.{}", definition.kind, definition.name),
                    )
            })
            .await?;
    }
    let erases = job.snapshots == Snapshots::Erase && handle.cluster.config.jmx.is_some();
    let snapshots = if erases {
        Some(Listing::read(handle).await?)
    } else {
        None
    };
    drop(timer);
    let mut tasks = checked.tasks;
    while let Some(keyspace) = tasks.first().map(|it| it.plan.schema.name.keyspace.clone()) {
        handle
            .cluster
            .create_ledger(&keyspace, handle.retry())
            .await
            .during("create the ledger in", &keyspace)?;
        let (scratch, mut claims) = (staging::new_name(&keyspace), Vec::new());
        for task in tasks.extract_if(.., |it| it.plan.schema.name.keyspace == keyspace) {
            let unanswered = task
                .earlier
                .as_ref()
                .is_some_and(|receipt| receipt.has_open_truncate)
                .into();
            let mut claim = Claim::new(handle, task, &scratch, secret);
            claim.manifest.receipt.is_copy = true;
            claim.manifest.unanswered = unanswered;
            (claim.manifest.copies, claim.manifest.snapshots_before) =
                (true, snapshots.as_ref().map(|it| it.of(&claim.name)));
            claims.push(claim);
        }
        handle.log.answer_for(&scratch);
        let copied = copy_all(handle, source, job, &mut claims, &origins).await;
        if copied.is_ok() && tasks.is_empty() {
            handle.log.update(|record| record.is_copied = true);
            handle.log.save();
        }

        let mut released = Ok(());
        for claim in &mut claims {
            claim.next = Some(Action::DropStaging);
            if copied.is_err() && released.is_ok() {
                released = claim
                    .disarm(
                        handle,
                        &cassmask_cassandra::cql::Retry::with_patience(
                            std::time::Duration::from_secs(5),
                        ),
                    )
                    .await;
            }
        }
        if released.is_ok() {
            released = TableGroup::of(handle, claims, false).finish().await;
        }
        copied.and(released)?;
    }
    Ok(())
}

async fn copy_all(
    handle: &ClusterHandle,
    source: &ClusterHandle,
    job: &Job,
    claims: &mut [Claim],
    origins: &Origins,
) -> Result<(), Failure> {
    for claim in claims.iter_mut() {
        let schema = handle
            .ask("read the schema of", &claim.name, || {
                handle.cluster.table(&claim.name)
            })
            .await?;
        let schema = schema.filter(|it| {
            claim
                .plan
                .as_ref()
                .is_some_and(|plan| plan.schema.shape() == it.shape())
        });
        claim.manifest.fingerprint = schema
            .as_ref()
            .map(|it| it.fingerprint())
            .unwrap_or_default();
        claim.take(handle, false).await?;

        if let Some(schema) = schema.filter(|_| !claim.manifest.empties) {
            room::confirm_cdc_takes_writes(handle, &schema).await?;
        }
    }
    let mut open: Vec<&mut Claim> = claims.iter_mut().collect();
    for attempt in 0..ATTEMPTS {
        let Some(scratch) = open.first().map(|claim| claim.scratch()) else {
            break;
        };
        for claim in &mut open {
            let is_new = attempt == 0
                && origins.missing.iter().any(|(it, _, to)| {
                    it.kind == "table" && TableName::new(to, &it.name) == claim.name
                });
            let origin = origins.tables.get(&claim.name);
            let denied = match origin.filter(|_| !claim.manifest.empties) {
                Some(origin) => denied_partitions(source, job, origin).await?,
                None => Vec::new(),
            };
            if let Some(plan) = claim.plan.clone().filter(|_| claim.manifest.empties) {
                let (holder, schema) =
                    origin.map_or((handle, &plan.schema), |origin| (source, origin));
                claim.remember_emptied_rows(holder, schema).await?;
            }

            claim.empty(handle, is_new).await?;
            match origin.filter(|_| !claim.manifest.empties) {
                Some(origin) => {
                    handle
                        .unless_cancelled(claim.copy(handle, source, origin, denied))
                        .await?;
                    confirm_source(source, origin, origins).await?;
                }
                None => claim.leave_empty(handle).await?,
            }
        }
        let timer = handle.log.step(Step::Flush, None);
        handle
            .flush(
                &open
                    .iter()
                    .map(|claim| claim.name.table.as_str())
                    .collect::<Vec<_>>(),
                &scratch,
            )
            .await?;
        drop(timer);
        for claim in std::mem::take(&mut open) {
            if handle.unless_cancelled(claim.is_as_written(handle)).await? {
                (
                    claim.manifest.receipt.incomplete,
                    claim.manifest.receipt.has_open_truncate,
                ) = (false, false);
                claim.manifest.verified_at = handle
                    .ask("ask every node about", &claim.name, || {
                        handle.cluster.clocks()
                    })
                    .await?;
                let now = claim.manifest.verified_at.values().max().copied();
                claim.manifest.receipt.masked_since = claim.manifest.receipt.masked_since.or(now);
                claim.conclude(handle);
                claim.record(handle).await?;
            } else {
                open.push(claim);
            }
        }
    }
    match open.first() {
        Some(claim) => Err(Failure::permanent(
            format!(
                "{} does not hold the rows that were written to it",
                claim.name
            ),
            "stop whatever else writes to it, and run the job again",
        )),
        None => Ok(()),
    }
}

/// The tokens to step round. A partition may have been denied since the checks.
async fn denied_partitions(
    source: &ClusterHandle,
    job: &Job,
    origin: &TableSchema,
) -> Result<Vec<i64>, Failure> {
    let denied = source.denied_tokens(origin).await;
    let finding = denied_in_source(&origin.name, &denied, job.on_denylisted);

    source.log.found(finding.clone());
    Failure::refusal(finding.as_slice(), Cause::Permanent).map_or(Ok(denied), Err)
}

/// After a table has been read: what was checked at the start may have changed since.
async fn confirm_source(
    source: &ClusterHandle,
    origin: &TableSchema,
    origins: &Origins,
) -> Result<(), Failure> {
    let name = &origin.name;
    let now = source
        .ask("read the schema of", name, || source.cluster.table(name))
        .await?;
    let Some(now) = now.filter(|now| now.fingerprint() == origin.fingerprint()) else {
        return Err(Failure::permanent(
            format!("{name} was altered while it was being copied"),
            "run the job again",
        ));
    };
    source.confirm_no_stars(&now).await?;

    let ledger = crate::claims::ledger::read(&source.cluster, &name.keyspace, source.retry()).await;
    let entry = ledger
        .during("read the claims in", &name.keyspace)?
        .remove(&name.table)
        .unwrap_or_default();
    let generation = entry.receipt.as_ref().map(|receipt| receipt.generation);
    if entry.shows_incomplete_table() || generation != origins.generations.get(name).copied() {
        let message = format!("another job rewrote {name} while it was being copied");
        return Err(Failure::transient(
            message,
            "run the job again when that one has ended",
        ));
    }
    Ok(())
}

impl Claim {
    async fn empty(&mut self, handle: &ClusterHandle, is_new: bool) -> Result<(), Failure> {
        let _timer = handle.log.step(Step::Truncate, Some(&self.name));
        let schema = self.schema(handle).await?;
        let before = self.truncations(handle, &schema).await?;
        // Should the copy stop halfway, this keeps a job that masks in place from taking the table for fresh.
        (
            self.manifest.receipt.incomplete,
            self.manifest.receipt.evidence.changed,
        ) = (true, true);
        self.manifest.receipt.has_open_truncate = true;
        self.manifest.receipt.table = Some(TableState::new(schema.id, before.values().copied()));
        self.issue_receipt(handle);
        self.record(handle).await?;
        handle.log.set_outcome(&self.name, Outcome::Incomplete);
        handle.log.save();
        self.truncated_at = Some(Instant::now());
        if !is_new {
            handle
                .cluster
                .truncate(&self.name, handle.truncate_timeout())
                .await
                .during("truncate", &self.name)?;
        }
        self.manifest.truncated_after = self.truncations(handle, &schema).await?;
        if !is_new
            && self
                .manifest
                .truncated_after
                .iter()
                .any(|(node, time)| before.get(node) >= Some(time))
        {
            return Err(Failure::transient(
                format!("a node did not truncate {}", self.name),
                "its log says why",
            ));
        }
        self.expect_stray_truncates(handle);
        self.manifest.receipt.has_open_truncate = self.quiet_at.is_some();
        self.issue_receipt(handle);
        self.record(handle).await
    }

    /// `denied` are the source's tokens to step round.
    async fn copy(
        &mut self,
        handle: &ClusterHandle,
        source: &ClusterHandle,
        origin: &Arc<TableSchema>,
        mut denied: Vec<i64>,
    ) -> Result<(), Failure> {
        let Some(plan) = self.plan.clone() else {
            return Ok(());
        };
        let timer = handle.log.step(Step::Copy, Some(&self.name));
        let schema = self.schema(handle).await?;

        // Where keys stay as they are, what the target denies is dropped from the scan.
        if !plan.masks_key() {
            denied.extend(&self.manifest.denied);
        }
        let scan = Scan {
            filters: &plan.conditions(),
            level: Level::LocalQuorum,
            denied: &denied,
            known: None,
        };
        let rows = source.table(origin, scan).await?;

        let receipt = &self.manifest.receipt;
        let pass = handle
            .reading(&schema, rows, receipt.salt, Purpose::Written)
            .mask(self.masking(handle, &schema))
            .write_to(handle.writer(&schema, receipt.written).await?);
        let mut tally = handle.run(pass, &timer).await?;

        self.take_results(handle, &schema, &mut tally.totals);
        self.manifest.receipt.evidence.forget_keys();
        self.finish_writing(handle, tally);
        Ok(())
    }

    async fn leave_empty(&mut self, handle: &ClusterHandle) -> Result<(), Failure> {
        let timer = handle.log.step(Step::Copy, Some(&self.name));
        let schema = self.schema(handle).await?;

        let nothing = handle.reading(
            &schema,
            Box::new(NoRows),
            self.manifest.receipt.salt,
            Purpose::Written,
        );
        let tally = handle.run(nothing, &timer).await?;
        self.manifest.receipt.evidence = Evidence::default();
        self.finish_writing(handle, tally);
        Ok(())
    }
}
