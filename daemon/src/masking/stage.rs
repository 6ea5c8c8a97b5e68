//! The steps before TRUNCATE. Wherever the process dies in them, the table is untouched.

use cassmask_core::{
    digest::Purpose,
    manifest::{Action, Phase},
    write_counts::Activity,
};
use cassmask_schemas::run::{Outcome, Step};

use super::{
    claim::Claim,
    erase,
    failure::{During, Failure},
    pass::{Pass, Sink, Source},
    refill::Detour,
    room,
    site::{Scan, Site},
};
use crate::cassandra::figures::Figure;

const BLOCK_BYTES: usize = 512 << 10;

impl Claim {
    /// The claim comes first, so that no staging table exists without a manifest that names it.
    pub async fn take(&mut self, site: &Site, creates_staging: bool) -> Result<(), Failure> {
        let _timer = site.journal.step(Step::Claim, Some(&self.name));
        self.record(site).await?;
        if creates_staging {
            site.cluster.create_staging(&self.staging(), site.pace()).await.during("create", self.staging())?;
        }
        Ok(())
    }

    /// Returns the bytes staged. It reads every replica, since after a restore they may differ.
    pub async fn stage(&mut self, site: &Site) -> Result<u64, Failure> {
        let Some(plan) = self.plan.clone() else { return Ok(0) };
        if self.manifest.empties {
            self.remember_emptied_rows(site, &plan.schema).await?;
            return Ok(0);
        }

        let timer = site.journal.step(Step::Stage, Some(&self.name));
        let schema = self.schema(site).await?;
        room::confirm_cdc_takes_writes(site, &schema).await?;
        self.counts_before_staging = site.write_counts(&self.name).await?;

        let key = crate::random();
        let scan = Scan { filters: &plan.conditions(), ..Scan::of_every_replica(&self.manifest.denied) };
        let source = site.table(&schema, scan).await?;
        let block_bytes =
            BLOCK_BYTES.min(site.limits.request_bytes() / 2).min(site.limits.value_bytes.unwrap_or(usize::MAX) / 2);
        // A second staging takes new numbers, so that no late write of the first can replace one of its blocks.
        let first_block = self.manifest.blocks;
        let pass = Pass {
            sink: Sink::Staging { staging: site.staging(&self.staging()).await?, first_block, block_bytes },
            masking: self.masking(site, &schema),
            ..site.reading(&schema, source, key, Purpose::Found)
        };
        let mut tally = site.run(pass, &timer).await?;

        self.manifest.first_block = first_block;
        self.manifest.blocks = tally.blocks;
        self.manifest.horizon = tally.totals.horizon.unwrap_or(i64::MIN);
        self.manifest.lasting_times = tally.totals.lasting_times;
        self.take_results(site, &schema, &mut tally.totals);

        let bytes = tally.totals.bytes;
        self.original = Some((tally, key));
        room::confirm_cdc_can_hold(site, &schema, bytes)?;
        Ok(bytes)
    }

    pub fn has_blocks(&self) -> bool {
        self.manifest.blocks > self.manifest.first_block
    }

    pub async fn staged(&self, site: &Site) -> Result<Source, Failure> {
        if !self.has_blocks() {
            return Ok(Source::Nothing);
        }
        let blocks = self.manifest.first_block..self.manifest.blocks;
        Ok(Source::Staging { staging: site.staging(&self.staging()).await?, blocks })
    }

    /// Each block's checksum covers its number, so reading them all proves that all are there.
    pub async fn read_back(&mut self, site: &Site) -> Result<(), Failure> {
        let Some(plan) = self.plan.clone().filter(|_| self.has_blocks()) else { return Ok(()) };
        let timer = site.journal.step(Step::ReadBack, Some(&self.name));

        let pass = Pass {
            digester: None,
            recognizer: self.recognizer_of_masked_keys(&plan.schema),
            ..site.reading(&plan.schema, self.staged(site).await?, [0; 32], Purpose::Written)
        };
        let staged = site.run(pass, &timer).await?;
        self.discount_originals(&staged.totals);
        Ok(())
    }

    /// Makes sure that the table is still as it was staged. If rows have expired unseen, it may ask to stage it again.
    pub async fn rescan(&mut self, site: &Site) -> Result<Detour, Failure> {
        let (Some(plan), Some((original, key))) = (&self.plan, &self.original) else { return Ok(None) };
        let timer = site.journal.step(Step::Rescan, Some(&self.name));
        self.manifest.write_counts = site.write_counts(&self.name).await?;

        let scan = Scan {
            filters: &plan.conditions(),
            known: Some(&original.totals),
            ..Scan::of_every_replica(&self.manifest.denied)
        };
        let source = site.table(&plan.schema, scan).await?;
        let surveyor = Some(site.examiner(&self.manifest.receipt, &plan.schema));
        let pass = Pass { surveyor, ..site.reading(&plan.schema, source, *key, Purpose::Found) };
        let now = site.run(pass, &timer).await?;

        let difference = original.difference(&now)?;
        if !original.has_same_lasting_cells(&now) || difference.extra > 0 {
            return Err(self.was_written_to());
        }
        self.manifest.receipt.evidence.discount(&now.totals.survey);
        if difference.missing == 0 && difference.vanished == 0 {
            return Ok(None);
        }

        // Where CQL shows no TTL, expiry and deletion look alike. Only the nodes' counts tell them apart.
        let counts = site.write_counts(&self.name).await?;
        let is_counted = counts.0.len() == site.cluster.nodes().len();
        match self.counts_before_staging.until(&counts) {
            Activity::Written => Err(self.was_written_to()),
            Activity::Quiet if is_counted => {
                // Staged, those rows would come back. Once is enough, since others may go on expiring.
                let may_stage_again = self.manifest.first_block == 0 && self.manifest.phase == Phase::Claimed;
                Ok(may_stage_again.then_some(Action::Stage))
            }
            Activity::Quiet | Activity::Unknown if difference.missing == 0 => Ok(None),
            Activity::Quiet | Activity::Unknown => Err(Failure::passing(
                format!(
                    "rows of {} expired or were deleted while it was being staged, so it was left as it is",
                    self.name
                ),
                &format!("the nodes' write counts tell which: {}", site.cluster.grant("SELECT", Figure::Writes.view())),
            )),
        }
    }

    pub fn was_written_to(&self) -> Failure {
        Failure::lasting(
            format!("{} was written to while it was being staged, so it was left as it is", self.name),
            "stop whatever writes to it, and run the job again",
        )
    }

    /// `snapshots` are those that exist now, if the run is to erase its own.
    pub async fn arm(&mut self, site: &Site, snapshots: Option<&erase::Listing>) -> Result<(), Failure> {
        let schema = self.schema(site).await?;
        site.confirm_no_stars(&schema).await?;
        self.manifest.truncated_before = self.truncations(site, &schema).await?;
        self.manifest.snapshots_before = snapshots.map(|listing| listing.of(&self.name));
        self.manifest.phase = Phase::Truncating;
        if !site.journal.read(|record| record.has_armed) {
            site.journal.update(|record| record.has_armed = true);
            site.journal.try_save()?;
        }
        self.record(site).await
    }

    /// For an armed table that is given up on untouched. Should the cluster not take the rollback now, recovery will still know of it.
    pub fn spare(&self, site: &Site) {
        if site.journal.outcome(&self.name) == Outcome::Incomplete {
            site.journal.set_outcome(&self.name, Outcome::Untouched);
        }
        site.journal.update(|record| _ = record.spared.insert((self.name.clone(), self.manifest.staging.clone())));
    }
}
