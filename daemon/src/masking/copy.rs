//! A job that writes masked rows of a source into another keyspace. Stopped anywhere, it is simply run again.

use std::{sync::Arc, time::Instant};

use cassmask_core::{
    cql::{TableName, TableSchema},
    digest::Purpose,
    manifest::Action,
    receipt::{Evidence, TableState},
    secret::Secret,
};
use cassmask_schemas::run::{Outcome, Step};

use super::{
    claim::Claim,
    copy_check::{Origins, denied_in_source},
    erase::Listing,
    failure::{Cause, During, Failure},
    in_place::Checked,
    pass::{Pass, Source},
    room,
    site::{Scan, Site},
    wave::Wave,
};
use crate::{
    cassandra::{scan::Level, staging},
    config::{JobConfig, file::Snapshots},
};

/// A write that timed out can land after it was repeated, and double a list or a counter.
const ATTEMPTS: usize = 3;

pub async fn run(
    site: &Site,
    source: &Site,
    job: &JobConfig,
    checked: Checked,
    origins: Origins,
    secret: &Secret,
) -> Result<(), Failure> {
    let timer = site.journal.step(Step::Claim, None);
    for (definition, from, to) in &origins.missing {
        site.unless_cancelled(async {
            site.cluster
                .create_like(definition, from, to, site.pace())
                .await
                .during("create", format!("{} {to}.{}", definition.kind, definition.name))
        })
        .await?;
    }
    let erases = job.file.snapshots == Snapshots::Erase && site.cluster.config.jmx.is_some();
    let snapshots = if erases { Some(Listing::read(site).await?) } else { None };
    drop(timer);
    let mut assignments = checked.assignments;
    while let Some(keyspace) = assignments.first().map(|it| it.plan.schema.name.keyspace.clone()) {
        site.cluster.create_ledger(&keyspace, site.pace()).await.during("create the ledger in", &keyspace)?;
        let (scratch, mut claims) = (staging::new_name(&keyspace), Vec::new());
        for assignment in assignments.extract_if(.., |it| it.plan.schema.name.keyspace == keyspace) {
            let unanswered = assignment.earlier.as_ref().is_some_and(|receipt| receipt.has_open_truncate).into();
            let mut claim = Claim::new(site, assignment, &scratch, secret);
            claim.manifest.receipt.is_copy = true;
            claim.manifest.unanswered = unanswered;
            (claim.manifest.copies, claim.manifest.snapshots_before) =
                (true, snapshots.as_ref().map(|it| it.of(&claim.name)));
            claims.push(claim);
        }
        site.journal.answer_for(&scratch);
        let copied = copy_all(site, source, job, &mut claims, &origins).await;
        if copied.is_ok() && assignments.is_empty() {
            site.journal.update(|record| record.is_copied = true);
            site.journal.save();
        }

        let mut released = Ok(());
        for claim in &mut claims {
            claim.next = Some(Action::DropStaging);
            if copied.is_err() && released.is_ok() {
                released =
                    claim.disarm(site, &crate::cassandra::Pace::with_patience(std::time::Duration::from_secs(5))).await;
            }
        }
        if released.is_ok() {
            released = Wave::of(site, claims, false).finish().await;
        }
        copied.and(released)?;
    }
    Ok(())
}

async fn copy_all(
    site: &Site,
    source: &Site,
    job: &JobConfig,
    claims: &mut [Claim],
    origins: &Origins,
) -> Result<(), Failure> {
    for claim in claims.iter_mut() {
        let schema = site.ask("read the schema of", &claim.name, || site.cluster.table(&claim.name)).await?;
        let schema = schema.filter(|it| claim.plan.as_ref().is_some_and(|plan| plan.schema.shape() == it.shape()));
        claim.manifest.fingerprint = schema.as_ref().map(|it| it.fingerprint()).unwrap_or_default();
        claim.take(site, false).await?;

        if let Some(schema) = schema.filter(|_| !claim.manifest.empties) {
            room::confirm_cdc_takes_writes(site, &schema).await?;
        }
    }
    let mut open: Vec<&mut Claim> = claims.iter_mut().collect();
    for attempt in 0..ATTEMPTS {
        let Some(scratch) = open.first().map(|claim| claim.scratch()) else { break };
        for claim in &mut open {
            let is_new = attempt == 0
                && origins
                    .missing
                    .iter()
                    .any(|(it, _, to)| it.kind == "table" && TableName::new(to, &it.name) == claim.name);
            let origin = origins.tables.get(&claim.name);
            let denied = match origin.filter(|_| !claim.manifest.empties) {
                Some(origin) => denied_partitions(source, job, origin).await?,
                None => Vec::new(),
            };
            if let Some(plan) = claim.plan.clone().filter(|_| claim.manifest.empties) {
                let (holder, schema) = origin.map_or((site, &plan.schema), |origin| (source, origin));
                claim.remember_emptied_rows(holder, schema).await?;
            }

            claim.empty(site, is_new).await?;
            match origin.filter(|_| !claim.manifest.empties) {
                Some(origin) => {
                    site.unless_cancelled(claim.copy(site, source, origin, denied)).await?;
                    confirm_source(source, origin, origins).await?;
                }
                None => claim.leave_empty(site).await?,
            }
        }
        let timer = site.journal.step(Step::Flush, None);
        site.flush(&open.iter().map(|claim| claim.name.table.as_str()).collect::<Vec<_>>(), &scratch).await?;
        drop(timer);
        for claim in std::mem::take(&mut open) {
            if site.unless_cancelled(claim.is_as_written(site)).await? {
                (claim.manifest.receipt.incomplete, claim.manifest.receipt.has_open_truncate) = (false, false);
                claim.manifest.verified_at =
                    site.ask("ask every node about", &claim.name, || site.cluster.clocks()).await?;
                let now = claim.manifest.verified_at.values().max().copied();
                claim.manifest.receipt.masked_since = claim.manifest.receipt.masked_since.or(now);
                claim.conclude(site);
                claim.record(site).await?;
            } else {
                open.push(claim);
            }
        }
    }
    match open.first() {
        Some(claim) => Err(Failure::lasting(
            format!("{} does not hold the rows that were written to it", claim.name),
            "stop whatever else writes to it, and run the job again",
        )),
        None => Ok(()),
    }
}

/// The tokens to step round. A partition may have been denied since the checks.
async fn denied_partitions(source: &Site, job: &JobConfig, origin: &TableSchema) -> Result<Vec<i64>, Failure> {
    let denied = source.denied_tokens(origin).await;
    let finding = denied_in_source(&origin.name, &denied, job.file.on_denylisted);

    source.journal.found(finding.clone());
    Failure::refusal(finding.as_slice(), Cause::Lasting).map_or(Ok(denied), Err)
}

/// After a table has been read: what was checked at the start may have changed since.
async fn confirm_source(source: &Site, origin: &TableSchema, origins: &Origins) -> Result<(), Failure> {
    let name = &origin.name;
    let now = source.ask("read the schema of", name, || source.cluster.table(name)).await?;
    let Some(now) = now.filter(|now| now.fingerprint() == origin.fingerprint()) else {
        return Err(Failure::lasting(format!("{name} was altered while it was being copied"), "run the job again"));
    };
    source.confirm_no_stars(&now).await?;

    let ledger = source.cluster.ledger(&name.keyspace, source.pace()).await;
    let entry = ledger.during("read the claims in", &name.keyspace)?.remove(&name.table).unwrap_or_default();
    let generation = entry.receipt.as_ref().map(|receipt| receipt.generation);
    if entry.shows_incomplete_table() || generation != origins.generations.get(name).copied() {
        let message = format!("another job rewrote {name} while it was being copied");
        return Err(Failure::passing(message, "run the job again when that one has ended"));
    }
    Ok(())
}

impl Claim {
    async fn empty(&mut self, site: &Site, is_new: bool) -> Result<(), Failure> {
        let _timer = site.journal.step(Step::Truncate, Some(&self.name));
        let schema = self.schema(site).await?;
        let before = self.truncations(site, &schema).await?;
        // Should the copy stop halfway, this keeps a job that masks in place from taking the table for fresh.
        (self.manifest.receipt.incomplete, self.manifest.receipt.evidence.changed) = (true, true);
        self.manifest.receipt.has_open_truncate = true;
        self.manifest.receipt.table = Some(TableState::new(schema.id, before.values().copied()));
        self.issue_receipt(site);
        self.record(site).await?;
        site.journal.set_outcome(&self.name, Outcome::Incomplete);
        site.journal.save();
        self.truncated_at = Some(Instant::now());
        if !is_new {
            site.cluster.truncate(&self.name, site.truncate_timeout()).await.during("truncate", &self.name)?;
        }
        self.manifest.truncated_after = self.truncations(site, &schema).await?;
        if !is_new && self.manifest.truncated_after.iter().any(|(node, time)| before.get(node) >= Some(time)) {
            return Err(Failure::passing(format!("a node did not truncate {}", self.name), "its log says why"));
        }
        self.expect_stray_truncates(site);
        self.manifest.receipt.has_open_truncate = self.quiet_at.is_some();
        self.issue_receipt(site);
        self.record(site).await
    }

    /// `denied` are the source's tokens to step round.
    async fn copy(
        &mut self,
        site: &Site,
        source: &Site,
        origin: &Arc<TableSchema>,
        mut denied: Vec<i64>,
    ) -> Result<(), Failure> {
        let Some(plan) = self.plan.clone() else { return Ok(()) };
        let timer = site.journal.step(Step::Copy, Some(&self.name));
        let schema = self.schema(site).await?;

        // Where keys stay as they are, what the target denies is dropped from the scan.
        if !plan.masks_key() {
            denied.extend(&self.manifest.denied);
        }
        let scan = Scan { filters: &plan.conditions(), level: Level::LocalQuorum, denied: &denied, known: None };
        let rows = source.table(origin, scan).await?;

        let receipt = &self.manifest.receipt;
        let pass = Pass {
            masking: self.masking(site, &schema),
            sink: site.writer(&schema, receipt.written).await?,
            ..site.reading(&schema, rows, receipt.salt, Purpose::Written)
        };
        let mut tally = site.run(pass, &timer).await?;

        self.take_results(site, &schema, &mut tally.totals);
        self.manifest.receipt.evidence.forget_keys();
        self.finish_writing(site, tally);
        Ok(())
    }

    async fn leave_empty(&mut self, site: &Site) -> Result<(), Failure> {
        let timer = site.journal.step(Step::Copy, Some(&self.name));
        let schema = self.schema(site).await?;

        let nothing = site.reading(&schema, Source::Nothing, self.manifest.receipt.salt, Purpose::Written);
        let tally = site.run(nothing, &timer).await?;
        self.manifest.receipt.evidence = Evidence::default();
        self.finish_writing(site, tally);
        Ok(())
    }
}
