//! The steps before TRUNCATE. Wherever the process dies in them, the table is untouched.

use cassmask_cassandra::cql::figures::Figure;

use super::refill::Detour;
use crate::{
    claims::{
        claim::Claim,
        erase,
        manifest::{Action, Phase},
    },
    cluster::{ClusterHandle, Scan, room},
    evidence::{digest::Purpose, write_counts::Activity},
    failure::{During, Failure},
    pipeline::Source,
    run::report::{Outcome, Step},
};

const BLOCK_BYTES: usize = 512 << 10;

impl Claim {
    /// The claim comes first, so that no staging table exists without a manifest that names it.
    pub async fn take(
        &mut self,
        handle: &ClusterHandle,
        creates_staging: bool,
    ) -> Result<(), Failure> {
        let _timer = handle.log.step(Step::Claim, Some(&self.name));
        self.record(handle).await?;
        if creates_staging {
            handle
                .cluster
                .create_staging(&self.staging(), handle.retry())
                .await
                .during("create", self.staging())?;
        }
        Ok(())
    }

    /// Returns the bytes staged. It reads every replica, since after a restore they may differ.
    pub async fn stage(&mut self, handle: &ClusterHandle) -> Result<u64, Failure> {
        let Some(plan) = self.plan.clone() else {
            return Ok(0);
        };
        if self.manifest.empties {
            self.remember_emptied_rows(handle, &plan.schema).await?;
            return Ok(0);
        }

        let timer = handle.log.step(Step::Stage, Some(&self.name));
        let schema = self.schema(handle).await?;
        room::confirm_cdc_takes_writes(handle, &schema).await?;
        self.counts_before_staging = handle.write_counts(&self.name).await?;

        let key = cassmask_model::system::random();
        let scan = Scan {
            filters: &plan.conditions(),
            ..Scan::of_every_replica(&self.manifest.denied)
        };
        let source = handle.table(&schema, scan).await?;
        let block_bytes = BLOCK_BYTES
            .min(handle.limits.request_bytes() / 2)
            .min(handle.limits.value_bytes.unwrap_or(usize::MAX) / 2);
        // A second staging takes new numbers, so that no late write of the first can replace one of its blocks.
        let first_block = self.manifest.blocks;
        let sink = handle
            .staging_sink(&self.staging(), first_block, block_bytes)
            .await?;
        let pass = handle
            .reading(&schema, source, key, Purpose::Found)
            .mask(self.masking(handle, &schema))
            .write_to(sink);
        let mut tally = handle.run(pass, &timer).await?;

        self.manifest.first_block = first_block;
        self.manifest.blocks = tally.blocks;
        self.manifest.horizon = tally.totals.max_write_time.unwrap_or(i64::MIN);
        self.manifest.lasting_times = tally.totals.lasting_times;
        self.take_results(handle, &schema, &mut tally.totals);

        let bytes = tally.totals.bytes;
        self.original = Some((tally, key));
        room::confirm_cdc_can_hold(handle, &schema, bytes)?;
        Ok(bytes)
    }

    pub fn has_blocks(&self) -> bool {
        self.manifest.blocks > self.manifest.first_block
    }

    pub async fn staged(&self, handle: &ClusterHandle) -> Result<Box<dyn Source>, Failure> {
        let blocks = self.manifest.first_block..self.manifest.blocks;
        handle.staged_blocks(&self.staging(), blocks).await
    }

    /// Each block's checksum covers its number, so reading them all proves that all are there.
    pub async fn read_back(&mut self, handle: &ClusterHandle) -> Result<(), Failure> {
        let Some(plan) = self.plan.clone().filter(|_| self.has_blocks()) else {
            return Ok(());
        };
        let timer = handle.log.step(Step::ReadBack, Some(&self.name));

        let pass = handle
            .pass(&plan.schema, self.staged(handle).await?)
            .find_originals(self.recognizer_of_masked_keys(&plan.schema));
        let staged = handle.run(pass, &timer).await?;
        self.discount_originals(&staged.totals);
        Ok(())
    }

    /// Makes sure that the table is still as it was staged. If rows have expired unseen, it may ask to stage it again.
    pub async fn rescan(&mut self, handle: &ClusterHandle) -> Result<Detour, Failure> {
        let (Some(plan), Some((original, key))) = (&self.plan, &self.original) else {
            return Ok(None);
        };
        let timer = handle.log.step(Step::Rescan, Some(&self.name));
        self.manifest.write_counts = handle.write_counts(&self.name).await?;
        self.disk_bytes = handle.disk_bytes(&self.name).await;

        let scan = Scan {
            filters: &plan.conditions(),
            known: Some(&original.totals),
            ..Scan::of_every_replica(&self.manifest.denied)
        };
        let source = handle.table(&plan.schema, scan).await?;
        let pass = handle
            .reading(&plan.schema, source, *key, Purpose::Found)
            .find_evidence(handle.examiner(&self.manifest.receipt, &plan.schema));
        let now = handle.run(pass, &timer).await?;

        let difference = original.difference(&now)?;
        if !original.has_same_lasting_cells(&now) || difference.extra > 0 {
            return Err(self.was_written_to());
        }
        self.manifest.receipt.evidence.discount(&now.totals.survey);
        if difference.missing == 0 && difference.vanished == 0 {
            return Ok(None);
        }

        // Where CQL shows no TTL, expiry and deletion look alike. Only the nodes' counts tell them apart.
        let counts = handle.write_counts(&self.name).await?;
        let is_counted = counts.0.len() == handle.cluster.nodes().len();
        match self.counts_before_staging.until(&counts) {
            Activity::Written => Err(self.was_written_to()),
            Activity::Quiet if is_counted => {
                // Staged, those rows would come back. Once is enough, since others may go on expiring.
                let may_stage_again =
                    self.manifest.first_block == 0 && self.manifest.phase == Phase::Claimed;
                Ok(may_stage_again.then_some(Action::Stage))
            }
            Activity::Quiet | Activity::Unknown if difference.missing == 0 => Ok(None),
            Activity::Quiet | Activity::Unknown => Err(Failure::transient(
                format!(
                    "rows of {} expired or were deleted while it was being staged, so it was left as it is",
                    self.name
                ),
                &format!(
                    "the nodes' write counts tell which: {}",
                    handle.cluster.grant("SELECT", Figure::Writes.view())
                ),
            )),
        }
    }

    pub fn was_written_to(&self) -> Failure {
        Failure::permanent(
            format!(
                "{} was written to while it was being staged, so it was left as it is",
                self.name
            ),
            "stop whatever writes to it, and run the job again",
        )
    }

    /// `snapshots` are those that exist now, if the run is to erase its own.
    pub async fn arm(
        &mut self,
        handle: &ClusterHandle,
        snapshots: Option<&erase::Listing>,
    ) -> Result<(), Failure> {
        let schema = self.schema(handle).await?;
        handle.confirm_no_stars(&schema).await?;
        self.manifest.truncated_before = self.truncations(handle, &schema).await?;
        self.manifest.snapshots_before = snapshots.map(|listing| listing.of(&self.name));
        self.manifest.phase = Phase::Truncating;
        if !handle.log.read(|record| record.has_armed) {
            handle.log.update(|record| record.has_armed = true);
            handle.log.try_save()?;
        }
        self.record(handle).await
    }

    /// For an armed table that is given up on untouched. Should the cluster not take the rollback now, recovery will still know of it.
    pub fn spare(&self, handle: &ClusterHandle) {
        if handle.log.outcome(&self.name) == Outcome::Incomplete {
            handle.log.set_outcome(&self.name, Outcome::Untouched);
        }
        handle.log.update(|record| {
            _ = record
                .spared
                .insert((self.name.clone(), self.manifest.staging.clone()))
        });
    }
}
