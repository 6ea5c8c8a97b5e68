//! The steps before TRUNCATE. Wherever the process dies in them, the table is untouched.

use cassmask_core::{digest::Purpose, manifest::Phase, receipt::Examiner};
use cassmask_schemas::run::{Outcome, Step};

use super::{
    claim::Claim,
    erase,
    failure::{During, Failure},
    pass::{Masking, Pass, Sink, Source},
    site::Site,
};
use crate::cassandra::scan::Level;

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

    /// Returns the bytes staged.
    pub async fn stage(&mut self, site: &Site) -> Result<u64, Failure> {
        let Some(plan) = self.plan.clone().filter(|_| !self.manifest.empties) else { return Ok(0) };
        let timer = site.journal.step(Step::Stage, Some(&self.name));
        let (schema, key, denied) = (self.schema(site).await?, crate::random(), self.manifest.denied.clone());
        let source = site.table(&schema, &plan.conditions(), Level::LocalQuorum, &denied, None).await?;
        let block_bytes =
            BLOCK_BYTES.min(site.limits.request_bytes() / 2).min(site.limits.value_bytes.unwrap_or(usize::MAX) / 2);
        let examiner = Examiner::new(&self.manifest.receipt, &schema);
        let pass = Pass {
            sink: Sink::Staging { staging: site.staging(&self.staging()).await?, block_bytes },
            masking: Some(Masking {
                plan,
                written: self.manifest.receipt.written,
                limits: site.limits.clone(),
                denied,
                examiner,
            }),
            ..site.reading(&schema, source, key, Purpose::Found)
        };
        let mut tally = site.run(pass, &timer).await?;
        let (manifest, totals) = (&mut self.manifest, &mut tally.totals);
        (manifest.blocks, manifest.rows, manifest.rows_masked) = (tally.blocks, totals.rows, totals.rows_masked);
        (manifest.horizon, manifest.lasting_times) = (totals.horizon.unwrap_or(i64::MIN), totals.lasting_times);
        manifest.receipt.evidence = std::mem::take(&mut totals.evidence);
        Ok(self.original.insert((tally, key)).0.totals.bytes)
    }

    pub async fn staged(&self, site: &Site) -> Result<Source, Failure> {
        if self.manifest.blocks == 0 {
            return Ok(Source::Nothing);
        }
        Ok(Source::Staging { staging: site.staging(&self.staging()).await?, blocks: self.manifest.blocks })
    }

    /// Each block's checksum covers its number, so reading them all proves that all are there.
    pub async fn read_back(&self, site: &Site) -> Result<(), Failure> {
        let Some(plan) = self.plan.as_ref().filter(|_| self.manifest.blocks > 0) else { return Ok(()) };
        let timer = site.journal.step(Step::ReadBack, Some(&self.name));
        let pass = site.reading(&plan.schema, self.staged(site).await?, [0; 32], Purpose::Written);
        site.run(Pass { digester: None, ..pass }, &timer).await.map(drop)
    }

    pub async fn rescan(&mut self, site: &Site) -> Result<(), Failure> {
        let (Some(plan), Some((original, key))) = (&self.plan, &self.original) else { return Ok(()) };
        let timer = site.journal.step(Step::Rescan, Some(&self.name));
        let source = site
            .table(&plan.schema, &plan.conditions(), Level::All, &self.manifest.denied, Some(self.manifest.rows))
            .await?;
        let surveyor = Some(Examiner::new(&self.manifest.receipt, &plan.schema));
        let now =
            site.run(Pass { surveyor, ..site.reading(&plan.schema, source, *key, Purpose::Found) }, &timer).await?;
        if !original.matches(&now)? {
            return Err(Failure::lasting(
                format!("{} was written to while it was being staged, so it was left as it is", self.name),
                "stop whatever writes to it, and run the job again. Replicas that differ look the same, and this run has repaired them",
            ));
        }
        self.manifest.receipt.evidence.discount(&now.totals.survey);
        Ok(())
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
