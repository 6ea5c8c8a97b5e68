//! A job that writes masked rows of a source into another keyspace. Stopped anywhere, it is simply run again.

use std::{sync::Arc, time::Instant};

use cassmask_core::{
    cql::{TableName, TableSchema},
    digest::Purpose,
    manifest::Action,
    receipt::Examiner,
    secret::Secret,
};
use cassmask_schemas::{
    Finding,
    run::{Outcome, Step},
    text::{count, list},
};

use super::{
    claim::Claim,
    copy_check::Origins,
    erase::Listing,
    failure::{During, Failure},
    in_place::Checked,
    pass::{Masking, Pass},
    site::Site,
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
            let mut claim = Claim::new(site, assignment, &scratch, &secret.fingerprint());
            claim.manifest.unanswered = unanswered;
            (claim.manifest.copies, claim.manifest.snapshots_before) =
                (true, snapshots.as_ref().map(|it| it.of(&claim.name)));
            claims.push(claim);
        }
        site.journal.answer_for(&scratch);
        let copied = copy_all(site, source, &mut claims, &origins).await;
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

async fn copy_all(site: &Site, source: &Site, claims: &mut [Claim], origins: &Origins) -> Result<(), Failure> {
    for claim in claims.iter_mut() {
        let schema = site.ask("read the schema of", &claim.name, || site.cluster.table(&claim.name)).await?;
        let schema = schema.filter(|it| it.shape() == origins.tables[&claim.name].shape());
        claim.manifest.fingerprint = schema.map(|it| it.fingerprint()).unwrap_or_default();
        claim.take(site, false).await?;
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
            claim.empty(site, is_new).await?;
            site.unless_cancelled(claim.copy(site, source, &origins.tables[&claim.name])).await?;
        }
        let timer = site.journal.step(Step::Flush, None);
        site.flush(&open.iter().map(|claim| claim.name.table.as_str()).collect::<Vec<_>>(), &scratch).await?;
        drop(timer);
        for claim in std::mem::take(&mut open) {
            if site.unless_cancelled(claim.is_as_written(site)).await? {
                (claim.manifest.receipt.incomplete, claim.manifest.receipt.has_open_truncate) = (false, false);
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

impl Claim {
    async fn empty(&mut self, site: &Site, is_new: bool) -> Result<(), Failure> {
        let _timer = site.journal.step(Step::Truncate, Some(&self.name));
        let schema = self.schema(site).await?;
        let before = self.truncations(site, &schema).await?;
        // Should the copy stop halfway, this keeps a job that masks in place from taking the table for fresh.
        (self.manifest.receipt.incomplete, self.manifest.receipt.evidence.changed) = (true, true);
        self.manifest.receipt.has_open_truncate = true;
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

    async fn copy(&mut self, site: &Site, source: &Site, origin: &Arc<TableSchema>) -> Result<(), Failure> {
        let timer = site.journal.step(Step::Copy, Some(&self.name));
        let (schema, receipt) = (self.schema(site).await?, &self.manifest.receipt);
        let pass = match self.plan.clone().filter(|_| !self.manifest.empties) {
            None => site.reading(&schema, super::pass::Source::Nothing, receipt.salt, Purpose::Written),
            Some(plan) => {
                let mut denied = source.denied_tokens(origin).await;
                if !denied.is_empty() {
                    let partitions = count(denied.len(), "denylisted partition");
                    site.journal.found([Finding::warning(format!(
                        "{} is copied without {partitions} (token {})",
                        origin.name,
                        list(denied.iter().take(20))
                    ))]);
                }
                // Where keys stay as they are, what the target denies is dropped from the scan.
                denied.extend(self.manifest.denied.iter().filter(|_| !plan.masks_key()));
                let rows = source.table(origin, &plan.conditions(), Level::LocalQuorum, &denied, None).await?;
                let (examiner, denied) = (Examiner::new(receipt, &schema), self.manifest.denied.clone());
                let masking =
                    Some(Masking { plan, written: receipt.written, limits: site.limits.clone(), denied, examiner });
                Pass {
                    masking,
                    sink: site.writer(&schema, receipt.written).await?,
                    ..site.reading(&schema, rows, receipt.salt, Purpose::Written)
                }
            }
        };
        let mut tally = site.run(pass, &timer).await?;
        let now = source.ask("read the schema of", &origin.name, || source.cluster.table(&origin.name)).await?;
        let Some(now) = now.filter(|now| now.fingerprint() == origin.fingerprint()) else {
            return Err(Failure::lasting(
                format!("{} was altered while it was being copied", origin.name),
                "run the job again",
            ));
        };
        if !self.manifest.empties {
            source.confirm_no_stars(&now).await?;
        }
        (self.manifest.rows, self.manifest.rows_masked) = (tally.totals.rows, tally.totals.rows_masked);
        self.manifest.receipt.evidence = std::mem::take(&mut tally.totals.evidence);
        self.manifest.receipt.evidence.forget_keys();
        self.written = Some(tally);
        let seconds = self.truncated_at.take().map_or(0.0, |at| at.elapsed().as_secs_f64());
        site.journal.table(&self.name, |table| table.seconds_incomplete += seconds);
        Ok(())
    }
}
