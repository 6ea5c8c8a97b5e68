//! The steps from TRUNCATE to the receipt. Wherever the process dies in them, staging has every row.

use std::time::Instant;

use cassmask_core::{
    digest::Purpose,
    manifest::{Action, Phase},
};
use cassmask_schemas::{
    Duration as Shown,
    run::{Outcome, Step},
};

use super::{
    claim::Claim,
    failure::{During, Failure},
    site::Site,
};
use crate::cassandra::{CqlError, scan::Level};

/// How often one run starts over from TRUNCATE before it leaves the table to a later attempt.
const MAX_ROUNDS: u32 = 3;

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
        site.journal.set_outcome(&self.name, Outcome::Incomplete);
        // A table that is still whole stays so, unless a daemon that starts after a crash is sure to know of this.
        if self.is_touched {
            site.journal.save()
        } else {
            site.journal.try_save()?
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
        let after = self.truncations(site, &schema).await?;
        if after.iter().any(|(node, time)| before.get(node).is_some_and(|before| time <= before)) {
            return self
                .start_over(Failure::passing(format!("a node did not truncate {}", self.name), "its log says why"));
        }
        self.expect_stray_truncates(site);
        (self.manifest.phase, self.manifest.truncated_after) = (Phase::Copying, after);
        self.record(site).await.map(|()| None)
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
        if self.manifest.blocks > 0 {
            pass.sink = site.writer(&schema, receipt.written).await?;
        }
        self.written = Some(site.run(pass, &timer).await?);
        let seconds = self.truncated_at.take().map_or(0.0, |at| at.elapsed().as_secs_f64());
        site.journal.table(&self.name, |table| table.seconds_incomplete += seconds);
        Ok(())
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
        let source = site.table(&schema, &[], Level::All, &self.manifest.denied, Some(self.manifest.rows)).await?;
        let found =
            site.run(site.reading(&schema, source, self.manifest.receipt.salt, Purpose::Written), &timer).await?;
        self.manifest.receipt.digest = found.totals.digest;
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
        self.manifest.phase = Phase::Verified;
        self.issue_receipt(site);
        self.record(site).await.map(|()| None)
    }

    pub fn conclude(&mut self, site: &Site) {
        let _timer = site.journal.step(Step::Receipt, Some(&self.name));
        self.issue_receipt(site);
        site.journal.table(&self.name, |table| {
            (table.rows, table.rows_masked) = (self.manifest.rows, self.manifest.rows_masked);
            table.outcome = match () {
                _ if self.manifest.empties => Outcome::Emptied,
                _ if self.manifest.receipt.masked_columns.is_empty() => Outcome::Kept,
                _ => Outcome::Masked,
            };
        });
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
