//! The steps from TRUNCATE to the receipt. Wherever the process dies in them, staging has every row.

use std::time::Instant;

use cassmask_cassandra::cql::CqlError;

use crate::{
    claims::{
        claim::Claim,
        manifest::{Action, Phase},
    },
    cluster::{ClusterHandle, Scan},
    evidence::{
        digest::Purpose,
        receipt::TableState,
        write_counts::{Activity, WriteCounts},
    },
    failure::{During, Failure},
    pipeline::Tally,
    run::report::{Outcome, Step},
};

/// How often one run starts over from TRUNCATE before it leaves the table to a later attempt.
const MAX_ROUNDS: u32 = 3;
/// How often the last scan is made again because a node has counted a write since it began.
const MAX_DISTURBANCES: u32 = 4;
const MAX_SCANS_FOR_FILES: u32 = 2;

/// Where to go on, if not with the next action.
pub type Detour = Option<Action>;

impl Claim {
    pub async fn truncate(&mut self, handle: &ClusterHandle) -> Result<Detour, Failure> {
        let _timer = handle.log.step(Step::Truncate, Some(&self.name));
        let schema = self.schema(handle).await?;
        let before = self.truncations(handle, &schema).await?;
        if !self.is_touched
            && handle
                .denied_tokens(&schema)
                .await
                .iter()
                .any(|token| !self.manifest.denied.contains(token))
        {
            return Err(CqlError::Denylisted(String::new())).during("truncate", &self.name);
        }
        self.manifest.unanswered += 1;
        self.record(handle).await?;
        let was_presumed = handle
            .log
            .read(|record| record.presumed.contains(&self.name));
        handle.log.set_outcome(&self.name, Outcome::Incomplete);
        // A table that is still whole stays so, unless a daemon that starts after a crash is sure to know of this.
        if self.is_touched {
            handle.log.save()
        } else {
            handle.log.try_save()?
        }
        if self.is_disturbed(handle).await? {
            return self.scan_again(handle, was_presumed).await;
        }

        let was_touched = std::mem::replace(&mut self.is_touched, true);
        self.truncated_at.get_or_insert_with(Instant::now);
        let reply = handle
            .cluster
            .truncate(&self.name, handle.truncate_timeout())
            .await;
        let was_not_sent = match &reply {
            Err(CqlError::Truncate(words)) => words.contains("Cannot achieve consistency"),
            Err(error) => !error.is_uncertain() && *error != CqlError::Malformed,
            Ok(()) => false,
        };
        self.manifest.unanswered -= u32::from(was_not_sent || reply.is_ok());
        if let Err(failure) = reply.during("truncate", &self.name) {
            self.is_touched = was_touched || !was_not_sent;
            return if was_not_sent {
                Err(failure)
            } else {
                self.start_over(failure)
            };
        }

        self.manifest.has_lost_write |= self.writes_since_scan(handle).await? == Activity::Written;
        self.manifest.write_counts = WriteCounts::default();

        let after = self.truncations(handle, &schema).await?;
        if after
            .iter()
            .any(|(node, time)| before.get(node).is_some_and(|before| time <= before))
        {
            return self.start_over(Failure::transient(
                format!("a node did not truncate {}", self.name),
                "its log says why",
            ));
        }
        self.expect_stray_truncates(handle);
        (self.manifest.phase, self.manifest.truncated_after) = (Phase::Copying, after);
        self.record(handle).await.map(|()| None)
    }

    pub async fn writes_since_scan(&self, handle: &ClusterHandle) -> Result<Activity, Failure> {
        if self.manifest.write_counts.is_empty() {
            return Ok(Activity::Unknown);
        }
        Ok(self
            .manifest
            .write_counts
            .until(&handle.write_counts(&self.name).await?))
    }

    /// Whether a write may have landed behind the cursor of the last scan. A node that has restarted may have had one.
    async fn is_disturbed(&mut self, handle: &ClusterHandle) -> Result<bool, Failure> {
        let has_new_files = self.has_new_files(handle).await;
        let activity = self.writes_since_scan(handle).await;
        let is_quiet = !has_new_files
            && (self.manifest.write_counts.is_empty() || matches!(activity, Ok(Activity::Quiet)));
        if !is_quiet {
            // The TRUNCATE that the manifest announces is not sent.
            self.manifest.unanswered -= 1;
        }
        activity.map(|_| !is_quiet)
    }

    /// Whether the table has grown on disk, as it does when files are loaded. A flush or a compaction can have the
    /// same effect, so that alone never stops a run.
    async fn has_new_files(&self, handle: &ClusterHandle) -> bool {
        if self.is_touched || self.disk_bytes.is_empty() || self.disturbances >= MAX_SCANS_FOR_FILES
        {
            return false;
        }
        let now = handle.disk_bytes(&self.name).await;
        self.disk_bytes
            .iter()
            .zip(now)
            .any(|(before, now)| before.zip(now).is_some_and(|(before, now)| now > before))
    }

    /// Hints and read repairs count as writes too. Only another scan shows whether the rows have changed.
    async fn scan_again(
        &mut self,
        handle: &ClusterHandle,
        was_presumed: bool,
    ) -> Result<Detour, Failure> {
        if !self.is_touched || was_presumed {
            handle.log.set_outcome(&self.name, Outcome::Untouched);
        }
        if was_presumed {
            handle.log.presume_incomplete(&self.name);
        }
        handle.log.save();
        self.manifest.write_counts = WriteCounts::default();
        self.record(handle).await?;

        self.disturbances += 1;
        if self.disturbances > MAX_DISTURBANCES {
            return Err(Failure::transient(
                format!(
                    "{} keeps being written to, so it was not truncated",
                    self.name
                ),
                "stop whatever writes to it, let hints and repairs end, and run the job again",
            ));
        }
        Ok(Some(Action::Truncate))
    }

    /// For when every node has just answered, so that none is still holding an earlier TRUNCATE back.
    pub fn expect_stray_truncates(&mut self, handle: &ClusterHandle) {
        self.quiet_at =
            (self.manifest.unanswered > 0).then(|| Instant::now() + handle.truncate_timeout());
    }

    fn start_over(&mut self, failure: Failure) -> Result<Detour, Failure> {
        tracing::warn!("{}", failure.error.message);
        self.rounds += 1;
        if self.rounds > MAX_ROUNDS {
            Err(failure)
        } else {
            Ok(Some(Action::Inspect))
        }
    }

    pub async fn copy_back(&mut self, handle: &ClusterHandle) -> Result<(), Failure> {
        let timer = handle.log.step(Step::CopyBack, Some(&self.name));
        let (schema, receipt) = (self.schema(handle).await?, &self.manifest.receipt);
        let mut pass = handle.reading(
            &schema,
            self.staged(handle).await?,
            receipt.salt,
            Purpose::Written,
        );
        if self.has_blocks() {
            pass = pass.write_to(handle.writer(&schema, receipt.written).await?);
        }
        let written = handle.run(pass, &timer).await?;
        self.finish_writing(handle, written);
        Ok(())
    }

    /// The table is whole again, as far as we have written it.
    pub fn finish_writing(&mut self, handle: &ClusterHandle, written: Tally) {
        self.written = Some(written);
        let seconds = self
            .truncated_at
            .take()
            .map_or(0.0, |at| at.elapsed().as_secs_f64());
        handle
            .log
            .table(&self.name, |table| table.seconds_incomplete += seconds);
    }

    /// Whether every replica holds what was written, and no TRUNCATE has landed since ours.
    pub async fn is_as_written(&mut self, handle: &ClusterHandle) -> Result<bool, Failure> {
        let timer = handle.log.step(Step::Verify, Some(&self.name));
        if let Some(quiet_at) = self.quiet_at.take() {
            let left = quiet_at.saturating_duration_since(Instant::now());
            let words = format!(
                "a TRUNCATE that got no answer, which could still land within {}",
                cassmask_model::text::duration(std::time::Duration::from_secs(left.as_secs() + 1))
            );
            handle.retry().note(words, left);
            tokio::time::sleep_until(quiet_at.into()).await;
            self.manifest.unanswered = 0;
        }
        let schema = self.schema(handle).await?;
        let known = self.written.as_ref().map(|written| &written.totals);
        let source = handle
            .table(
                &schema,
                Scan {
                    known,
                    ..Scan::of_every_replica(&self.manifest.denied)
                },
            )
            .await?;
        // In place, the staged rows were searched when they were read back.
        let recognizer = self
            .recognizer_of_masked_keys(&schema)
            .filter(|_| self.manifest.copies);
        let pass = handle
            .reading(
                &schema,
                source,
                self.manifest.receipt.salt,
                Purpose::Written,
            )
            .guess_expiries(self.manifest.receipt.has_guessed_expiries())
            .find_originals(recognizer);
        let found = handle.run(pass, &timer).await?;

        self.discount_originals(&found.totals);
        self.manifest.receipt.digest = found.totals.digest;
        self.manifest.receipt.table = Some(TableState::new(
            schema.id,
            self.manifest.truncated_after.values().copied(),
        ));
        let matches = self
            .written
            .take()
            .map_or(Ok(false), |written| written.matches(&found))?;
        Ok(matches && self.truncations(handle, &schema).await? == self.manifest.truncated_after)
    }

    pub async fn verify(&mut self, handle: &ClusterHandle) -> Result<Detour, Failure> {
        if !self.is_as_written(handle).await? {
            return self.start_over(Failure::transient(
                format!(
                    "{} does not hold the rows that were written to it",
                    self.name
                ),
                "look for a node that loses writes",
            ));
        }
        self.manifest.verified_at = handle
            .ask("ask every node about", &self.name, || {
                handle.cluster.clocks()
            })
            .await?;
        self.manifest.receipt.masked_since = self.manifest.verified_at.values().max().copied();
        self.manifest.phase = Phase::Verified;
        self.issue_receipt(handle);
        self.record(handle).await.map(|()| None)
    }

    pub fn conclude(&mut self, handle: &ClusterHandle) {
        let _timer = handle.log.step(Step::Receipt, Some(&self.name));
        self.issue_receipt(handle);
        handle.log.table(&self.name, |table| {
            (table.rows, table.rows_masked) = (self.manifest.rows, self.manifest.rows_masked);
            table.rows_dropped = self.manifest.rows_dropped;
            table.cells_equal = self.manifest.cells_equal;
            table.outcome = match () {
                _ if self.manifest.empties => Outcome::Emptied,
                _ if self.manifest.receipt.masked_columns.is_empty()
                    && self.manifest.rows_dropped == 0 =>
                {
                    Outcome::Kept
                }
                _ => Outcome::Masked,
            };
        });
        if self.manifest.has_lost_write {
            handle
                .log
                .update(|record| _ = record.lost_writes.insert(self.name.clone()));
        }
        handle.log.save();
    }

    /// The last look before staging goes. True if a TRUNCATE has landed since the verify.
    pub async fn was_truncated_again(&mut self, handle: &ClusterHandle) -> Result<bool, Failure> {
        let schema = handle
            .ask("read the schema of", &self.name, || {
                handle.cluster.table(&self.name)
            })
            .await?;
        let Some(schema) = schema.filter(|it| it.fingerprint() == self.manifest.fingerprint) else {
            return Ok(false);
        };
        let now = self.truncations(handle, &schema).await?;
        if self
            .manifest
            .truncated_after
            .iter()
            .all(|(node, time)| now.get(node).is_none_or(|now| now <= time))
        {
            return Ok(false);
        }
        handle.log.set_outcome(&self.name, Outcome::Incomplete);
        self.manifest.phase = Phase::Copying;
        self.record(handle).await.map(|()| true)
    }
}
