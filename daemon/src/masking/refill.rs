//! The steps from TRUNCATE to the receipt. Wherever the process dies in them, staging has every row.

use std::time::Instant;

use cassmask_core::{
    digest::Purpose,
    manifest::{Action, Phase},
    receipt::TableState,
    write_counts::{Activity, WriteCounts},
};
use cassmask_schemas::{
    Duration as Shown,
    run::{Outcome, Step},
};

use super::{
    claim::Claim,
    failure::{During, Failure},
    pass::{Pass, Tally},
    site::{Scan, Site},
};
use crate::cassandra::CqlError;

/// How often one run starts over from TRUNCATE before it leaves the table to a later attempt.
const MAX_ROUNDS: u32 = 3;
/// How often the last scan is made again because a node has counted a write since it began.
const MAX_DISTURBANCES: u32 = 4;

/// Where to go on, if not with the next action.
pub type Detour = Option<Action>;

impl Claim {
    pub async fn truncate(&mut self, site: &Site) -> Result<Detour, Failure> {
        let _timer = site.journal.step(Step::Truncate, Some(&self.name));
        let schema = self.schema(site).await?;
        let before = self.truncations(site, &schema).await?;
        if !self.is_touched
            && site.denied_tokens(&schema).await.iter().any(|token| !self.manifest.denied.contains(token))
        {
            return Err(CqlError::Denylisted(String::new())).during("truncate", &self.name);
        }
        self.manifest.unanswered += 1;
        self.record(site).await?;
        let was_presumed = site.journal.read(|record| record.presumed.contains(&self.name));
        site.journal.set_outcome(&self.name, Outcome::Incomplete);
        // A table that is still whole stays so, unless a daemon that starts after a crash is sure to know of this.
        if self.is_touched {
            site.journal.save()
        } else {
            site.journal.try_save()?
        }
        if self.is_disturbed(site).await? {
            return self.scan_again(site, was_presumed).await;
        }

        let was_touched = std::mem::replace(&mut self.is_touched, true);
        self.truncated_at.get_or_insert_with(Instant::now);
        let reply = site.cluster.truncate(&self.name, site.truncate_timeout()).await;
        let was_not_sent = match &reply {
            Err(CqlError::Truncate(words)) => words.contains("Cannot achieve consistency"),
            Err(error) => !error.is_uncertain() && *error != CqlError::Malformed,
            Ok(()) => false,
        };
        self.manifest.unanswered -= u32::from(was_not_sent || reply.is_ok());
        if let Err(failure) = reply.during("truncate", &self.name) {
            self.is_touched = was_touched || !was_not_sent;
            return if was_not_sent { Err(failure) } else { self.start_over(failure) };
        }

        self.manifest.has_lost_write |= self.writes_since_scan(site).await? == Activity::Written;
        self.manifest.write_counts = WriteCounts::default();

        let after = self.truncations(site, &schema).await?;
        if after.iter().any(|(node, time)| before.get(node).is_some_and(|before| time <= before)) {
            return self
                .start_over(Failure::passing(format!("a node did not truncate {}", self.name), "its log says why"));
        }
        self.expect_stray_truncates(site);
        (self.manifest.phase, self.manifest.truncated_after) = (Phase::Copying, after);
        self.record(site).await.map(|()| None)
    }

    pub async fn writes_since_scan(&self, site: &Site) -> Result<Activity, Failure> {
        if self.manifest.write_counts.is_empty() {
            return Ok(Activity::Unknown);
        }
        Ok(self.manifest.write_counts.until(&site.write_counts(&self.name).await?))
    }

    /// Whether a write may have landed behind the cursor of the last scan. A node that has restarted may have had one.
    async fn is_disturbed(&mut self, site: &Site) -> Result<bool, Failure> {
        let activity = self.writes_since_scan(site).await;
        let is_quiet = self.manifest.write_counts.is_empty() || matches!(activity, Ok(Activity::Quiet));
        if !is_quiet {
            // The TRUNCATE that the manifest announces is not sent.
            self.manifest.unanswered -= 1;
        }
        activity.map(|_| !is_quiet)
    }

    /// Hints and read repairs count as writes too. Only another scan shows whether the rows have changed.
    async fn scan_again(&mut self, site: &Site, was_presumed: bool) -> Result<Detour, Failure> {
        if !self.is_touched || was_presumed {
            site.journal.set_outcome(&self.name, Outcome::Untouched);
        }
        if was_presumed {
            site.journal.presume_incomplete(&self.name);
        }
        site.journal.save();
        self.manifest.write_counts = WriteCounts::default();
        self.record(site).await?;

        self.disturbances += 1;
        if self.disturbances > MAX_DISTURBANCES {
            return Err(Failure::passing(
                format!("{} keeps being written to, so it was not truncated", self.name),
                "stop whatever writes to it, let hints and repairs end, and run the job again",
            ));
        }
        Ok(Some(Action::Truncate))
    }

    /// For when every node has just answered, so that none is still holding an earlier TRUNCATE back.
    pub fn expect_stray_truncates(&mut self, site: &Site) {
        self.quiet_at = (self.manifest.unanswered > 0).then(|| Instant::now() + site.truncate_timeout());
    }

    fn start_over(&mut self, failure: Failure) -> Result<Detour, Failure> {
        tracing::warn!("{}", failure.error.message);
        self.rounds += 1;
        if self.rounds > MAX_ROUNDS { Err(failure) } else { Ok(Some(Action::Inspect)) }
    }

    pub async fn copy_back(&mut self, site: &Site) -> Result<(), Failure> {
        let timer = site.journal.step(Step::CopyBack, Some(&self.name));
        let (schema, receipt) = (self.schema(site).await?, &self.manifest.receipt);
        let mut pass = site.reading(&schema, self.staged(site).await?, receipt.salt, Purpose::Written);
        if self.has_blocks() {
            pass.sink = site.writer(&schema, receipt.written).await?;
        }
        let written = site.run(pass, &timer).await?;
        self.finish_writing(site, written);
        Ok(())
    }

    /// The table is whole again, as far as we have written it.
    pub fn finish_writing(&mut self, site: &Site, written: Tally) {
        self.written = Some(written);
        let seconds = self.truncated_at.take().map_or(0.0, |at| at.elapsed().as_secs_f64());
        site.journal.table(&self.name, |table| table.seconds_incomplete += seconds);
    }

    /// Whether every replica holds what was written, and no TRUNCATE has landed since ours.
    pub async fn is_as_written(&mut self, site: &Site) -> Result<bool, Failure> {
        let timer = site.journal.step(Step::Verify, Some(&self.name));
        if let Some(quiet_at) = self.quiet_at.take() {
            let left = quiet_at.saturating_duration_since(Instant::now());
            let words = format!(
                "a TRUNCATE that got no answer, which could still land within {}",
                Shown::seconds(left.as_secs() + 1)
            );
            site.pace().note(words, left);
            tokio::time::sleep_until(quiet_at.into()).await;
            self.manifest.unanswered = 0;
        }
        let schema = self.schema(site).await?;
        let known = self.written.as_ref().map(|written| &written.totals);
        let source = site.table(&schema, Scan { known, ..Scan::of_every_replica(&self.manifest.denied) }).await?;
        let pass = Pass {
            guesses_expiries: self.manifest.receipt.has_guessed_expiries(),
            // In place, the staged rows were searched when they were read back.
            recognizer: self.recognizer_of_masked_keys(&schema).filter(|_| self.manifest.copies),
            ..site.reading(&schema, source, self.manifest.receipt.salt, Purpose::Written)
        };
        let found = site.run(pass, &timer).await?;

        self.discount_originals(&found.totals);
        self.manifest.receipt.digest = found.totals.digest;
        self.manifest.receipt.table = Some(TableState::new(schema.id, self.manifest.truncated_after.values().copied()));
        let matches = self.written.take().map_or(Ok(false), |written| written.matches(&found))?;
        Ok(matches && self.truncations(site, &schema).await? == self.manifest.truncated_after)
    }

    pub async fn verify(&mut self, site: &Site) -> Result<Detour, Failure> {
        if !self.is_as_written(site).await? {
            return self.start_over(Failure::passing(
                format!("{} does not hold the rows that were written to it", self.name),
                "look for a node that loses writes",
            ));
        }
        self.manifest.verified_at = site.ask("ask every node about", &self.name, || site.cluster.clocks()).await?;
        self.manifest.receipt.masked_since = self.manifest.verified_at.values().max().copied();
        self.manifest.phase = Phase::Verified;
        self.issue_receipt(site);
        self.record(site).await.map(|()| None)
    }

    pub fn conclude(&mut self, site: &Site) {
        let _timer = site.journal.step(Step::Receipt, Some(&self.name));
        self.issue_receipt(site);
        site.journal.table(&self.name, |table| {
            (table.rows, table.rows_masked) = (self.manifest.rows, self.manifest.rows_masked);
            table.rows_dropped = self.manifest.rows_dropped;
            table.cells_equal = self.manifest.cells_equal;
            table.outcome = match () {
                _ if self.manifest.empties => Outcome::Emptied,
                _ if self.manifest.receipt.masked_columns.is_empty() && self.manifest.rows_dropped == 0 => {
                    Outcome::Kept
                }
                _ => Outcome::Masked,
            };
        });
        if self.manifest.has_lost_write {
            site.journal.update(|record| _ = record.lost_writes.insert(self.name.clone()));
        }
        site.journal.save();
    }

    /// The last look before staging goes. True if a TRUNCATE has landed since the verify.
    pub async fn was_truncated_again(&mut self, site: &Site) -> Result<bool, Failure> {
        let schema = site.ask("read the schema of", &self.name, || site.cluster.table(&self.name)).await?;
        let Some(schema) = schema.filter(|it| it.fingerprint() == self.manifest.fingerprint) else { return Ok(false) };
        let now = self.truncations(site, &schema).await?;
        if self.manifest.truncated_after.iter().all(|(node, time)| now.get(node).is_none_or(|now| now <= time)) {
            return Ok(false);
        }
        site.journal.set_outcome(&self.name, Outcome::Incomplete);
        self.manifest.phase = Phase::Copying;
        self.record(site).await.map(|()| true)
    }
}
