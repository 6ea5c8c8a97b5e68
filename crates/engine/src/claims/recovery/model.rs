//! A model of a two-node Cassandra, on which the crash tests perform the actions of `decide`.
//!
//! A crash of the nodes loses whatever was not flushed. TRUNCATE and DROP are on disk at once. A
//! TRUNCATE can be refused, miss a node, or get no answer and take effect later. For a copy, the
//! table's "original" rows are those of the last copy.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::{
    Action, Comparison, Inspection, Observed, Truncation, TruncationTimes, Verification,
    is_verification_forgotten,
};
use crate::{claims::manifest::Manifest, evidence::write_counts::Activity, failure::Failure};

const NODES: usize = 2;

/// A safeguard that a test takes out, to show that the model notices.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Safeguard {
    /// The action is skipped, and reports that all is well.
    Action(Action),
    /// The coordinator's answer to TRUNCATE is taken for every node's.
    TruncateConfirmation,
    /// Staging is dropped without a look at what the ledger holds.
    LedgerConfirmation,
}

/// What the next TRUNCATE does on one node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    Now,
    Late,
    Never,
}

/// What the next TRUNCATE does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum TruncateFault {
    #[default]
    None,
    Refused,
    /// The coordinator answers, although this node has not truncated.
    MissesNode(usize),
    Unanswered([Delivery; NODES]),
}

/// A value as the nodes show it, and as they would show it after a crash.
#[derive(Debug, Clone, Default)]
struct Stored<T> {
    now: T,
    on_disk: T,
}

impl<T: Clone> Stored<T> {
    fn flush(&mut self) {
        self.on_disk = self.now.clone();
    }

    fn crash(&mut self) {
        self.now = self.on_disk.clone();
    }
}

#[derive(Debug, Default)]
struct Replica {
    has_original_rows: bool,
    has_masked_rows: Stored<bool>,
    has_original_snapshot: bool,
    truncated_at: i64,
    /// TRUNCATEs that are on their way to this node.
    late_truncates: u32,
}

impl Replica {
    fn truncate(&mut self) {
        self.has_original_snapshot |= self.has_original_rows;
        self.has_original_rows = false;
        self.has_masked_rows = Stored::default();
        self.truncated_at += 1;
    }
}

#[derive(Debug, Clone, Default)]
struct LedgerRow {
    revision: i64,
    manifest: Option<Manifest>,
}

/// An action failed.
pub struct Failed;

#[derive(Debug, Default)]
pub struct Cassandra {
    replicas: [Replica; NODES],
    /// By the name of each staging table, whether it has all the rows.
    stagings: BTreeMap<String, Stored<bool>>,
    ledger: Stored<LedgerRow>,
    /// The revision that the daemon last saw, on which its next write is conditional.
    known_revision: i64,
    truncated_before_attempt: TruncationTimes,
    /// The nodes' counts of writes show a restart since the last scan.
    has_restarted: bool,
    pub next_truncate: TruncateFault,
    without: Option<Safeguard>,
}

impl Cassandra {
    pub fn with_original_rows(without: Option<Safeguard>) -> Self {
        let mut cassandra = Self {
            without,
            ..Self::default()
        };
        for replica in &mut cassandra.replicas {
            replica.has_original_rows = true;
        }
        cassandra
    }

    /// Whether the rows are in the table or in staging, and would be after a crash.
    pub fn has_a_whole_copy(&self) -> bool {
        let is_whole =
            |replica: &Replica| replica.has_original_rows || replica.has_masked_rows.on_disk;
        let is_staged = self.stagings.values().any(|rows| rows.on_disk);
        is_staged || self.replicas.iter().all(is_whole)
    }

    /// Whether the new rows of a copy are in the table or in staging, and would be after a crash.
    pub fn has_new_rows(&self) -> bool {
        let is_staged = self.stagings.values().any(|rows| rows.on_disk);
        let is_filled = |replica: &Replica| replica.has_masked_rows.on_disk;
        is_staged || self.replicas.iter().all(is_filled)
    }

    /// Drops the table and creates it again. The new one has never been truncated.
    pub fn replace_table(&mut self) {
        for replica in &mut self.replicas {
            let truncated_at = replica.truncated_at;
            replica.truncate();
            replica.truncated_at = truncated_at;
        }
    }

    pub fn is_untouched(&self) -> bool {
        self.replicas
            .iter()
            .all(|replica| replica.has_original_rows)
    }

    /// Whether every replica has the masked rows for good, and nothing else is left.
    pub fn is_masked_and_clean(&self) -> bool {
        let is_masked = |replica: &Replica| {
            replica.has_masked_rows.on_disk
                && !replica.has_original_rows
                && !replica.has_original_snapshot
        };
        self.stagings.is_empty() && self.replicas.iter().all(is_masked)
    }

    /// A node may flush any table at any time.
    pub fn flush_ledger(&mut self) {
        self.ledger.flush();
    }

    pub fn crash(&mut self) {
        for rows in self.stagings.values_mut() {
            rows.crash();
        }
        self.ledger.crash();
        self.has_restarted = true;
        for replica in &mut self.replicas {
            replica.has_masked_rows.crash();
            replica.late_truncates = 0;
        }
    }

    pub fn land_late_truncates(&mut self) {
        for replica in &mut self.replicas {
            for _ in 0..std::mem::take(&mut replica.late_truncates) {
                replica.truncate();
            }
        }
    }

    /// An operator's TRUNCATE, which no manifest announces.
    pub fn truncate_by_hand(&mut self) {
        for replica in &mut self.replicas {
            replica.truncate();
        }
    }

    pub fn read_claim(&mut self) -> Option<Manifest> {
        self.known_revision = self.ledger.now.revision;
        self.ledger.now.manifest.clone()
    }

    /// Drops the staging tables that no claim names.
    pub fn drop_orphans(&mut self) {
        let named = self
            .ledger
            .now
            .manifest
            .as_ref()
            .map(|claim| &claim.staging);
        self.stagings.retain(|name, _| Some(name) == named);
    }

    /// Fails if the ledger no longer has what the daemon last read or wrote.
    pub fn confirm_claim(&self) -> Result<(), Failed> {
        if self.ledger.now.revision != self.known_revision {
            return Err(Failed);
        }
        Ok(())
    }

    pub fn write_claim(&mut self, manifest: Option<&Manifest>) -> Result<(), Failed> {
        self.confirm_claim()?;

        self.known_revision += 1;
        self.ledger.now = LedgerRow {
            revision: self.known_revision,
            manifest: manifest.cloned(),
        };
        Ok(())
    }

    pub fn perform(&mut self, action: Action, manifest: &Manifest) -> Result<Observed, Failed> {
        let is_performed = self.without != Some(Safeguard::Action(action));

        let observed = match action {
            Action::Stage => {
                self.staged_rows(manifest).now = true;
                Observed::Staged
            }
            Action::FlushStaging => {
                if is_performed {
                    self.staged_rows(manifest).flush();
                }
                Observed::StagingFlushed
            }
            Action::ReadBack => {
                if is_performed {
                    self.read_staging(manifest)?;
                }
                Observed::ReadBack
            }
            Action::Rescan => Observed::Rescanned {
                has_expired_rows: false,
            },
            Action::CheckTable => Observed::TableChecked(self.truncation_times()),
            Action::RecordTruncateIntent => {
                self.record(manifest, Observed::TruncateIntentRecorded)?
            }
            Action::RecordReopened => self.record(manifest, Observed::ReopenedRecorded)?,
            Action::Inspect => Observed::Inspected(self.inspect(manifest)?),
            Action::FlushTruncateIntent => {
                if is_performed {
                    self.ledger.flush();
                }
                Observed::TruncateIntentFlushed
            }
            Action::Recheck => {
                self.has_restarted = false;
                Observed::Rechecked(None)
            }
            Action::PrepareAttempt => {
                self.truncated_before_attempt = self.truncation_times();
                Observed::AttemptPrepared
            }
            Action::RecordAttempt if is_performed => {
                // A copy counts no writes, so its TRUNCATE follows this record at once.
                self.has_restarted &= !manifest.copies;
                self.record(manifest, Observed::AttemptRecorded)?
            }
            Action::RecordAttempt => Observed::AttemptRecorded,
            Action::CountWrites => Observed::WritesCounted {
                is_disturbed: Ok(self.has_restarted && !manifest.copies),
            },
            Action::WithdrawAttempt => self.record(manifest, Observed::AttemptWithdrawn)?,
            Action::Truncate => Observed::Truncated(self.truncate()),
            Action::RecordTruncated => self.record(manifest, Observed::TruncatedRecorded)?,
            Action::CopyBack => {
                self.read_staging(manifest)?;
                for replica in &mut self.replicas {
                    replica.has_masked_rows.now = true;
                }
                Observed::CopiedBack
            }
            Action::FlushTable => {
                if is_performed {
                    for replica in &mut self.replicas {
                        replica.has_masked_rows.flush();
                    }
                }
                Observed::TableFlushed
            }
            Action::WaitForLateTruncates => {
                if is_performed {
                    self.land_late_truncates();
                }
                Observed::Waited
            }
            Action::Verify => self.verify(is_performed),
            Action::RecordVerified => self.record(manifest, Observed::VerifiedRecorded)?,
            Action::Report => Observed::Reported,
            Action::FlushVerified => {
                if is_performed {
                    self.ledger.flush();
                }
                Observed::VerifiedFlushed
            }
            Action::ConfirmStillWhole => {
                let can_look = is_performed && self.stagings.contains_key(&manifest.staging);
                Observed::StillWholeChecked(can_look.then(|| self.truncation_times()))
            }
            Action::DropStaging => self.drop_staging(manifest)?,
            Action::Erase => {
                if manifest.has_truncated_table() {
                    for replica in &mut self.replicas {
                        replica.has_original_snapshot = false;
                    }
                }
                Observed::Erased
            }
            Action::Release => {
                self.write_claim(None)?;
                Observed::Released
            }
        };
        Ok(observed)
    }

    fn record(&mut self, manifest: &Manifest, observed: Observed) -> Result<Observed, Failed> {
        self.write_claim(Some(manifest))?;
        Ok(observed)
    }

    fn staged_rows(&mut self, manifest: &Manifest) -> &mut Stored<bool> {
        self.stagings.entry(manifest.staging.clone()).or_default()
    }

    fn read_staging(&self, manifest: &Manifest) -> Result<(), Failed> {
        let rows = self.stagings.get(&manifest.staging);
        if rows.is_some_and(|rows| rows.now) {
            Ok(())
        } else {
            Err(Failed)
        }
    }

    pub fn truncation_times(&self) -> TruncationTimes {
        let ids = (0..).map(Uuid::from_u128);
        let times = self.replicas.iter().map(|replica| replica.truncated_at);
        ids.zip(times).collect()
    }

    fn inspect(&self, manifest: &Manifest) -> Result<Inspection, Failed> {
        self.read_staging(manifest)?;

        let has_unstaged_rows = self
            .replicas
            .iter()
            .any(|replica| replica.has_original_rows);
        let comparison = Comparison {
            has_unstaged_rows,
            ..Comparison::default()
        };
        Ok(Inspection {
            nodes: NODES,
            truncated_nodes: manifest.count_truncated_nodes(&self.truncation_times()),
            activity: Activity::Quiet,
            comparison: (!manifest.copies).then_some(comparison),
        })
    }

    fn truncate(&mut self) -> Truncation {
        let failure = Failure::transient("a fault of the model".into(), "");
        // Nodes do not come back in the instant between their counts and TRUNCATE.
        if self.has_restarted {
            return Truncation::Unanswered(failure);
        }
        let fault = std::mem::take(&mut self.next_truncate);

        let mut deliveries = [Delivery::Now; NODES];
        match fault {
            TruncateFault::None => {}
            TruncateFault::Refused => return Truncation::Refused(failure),
            TruncateFault::MissesNode(node) => deliveries[node] = Delivery::Never,
            TruncateFault::Unanswered(chosen) => deliveries = chosen,
        }
        for (replica, delivery) in self.replicas.iter_mut().zip(deliveries) {
            match delivery {
                Delivery::Now => replica.truncate(),
                Delivery::Late => replica.late_truncates += 1,
                Delivery::Never => {}
            }
        }

        if matches!(fault, TruncateFault::Unanswered(_)) {
            return Truncation::Unanswered(failure);
        }
        if self.without == Some(Safeguard::TruncateConfirmation) {
            self.truncated_before_attempt.clear();
        }
        let after = self.truncation_times();
        Truncation::answered(&self.truncated_before_attempt, after, Activity::Quiet)
    }

    /// Masked rows are newer than their originals, so a read shows no original that is left.
    fn verify(&self, is_performed: bool) -> Observed {
        let has_masked_rows = self
            .replicas
            .iter()
            .any(|replica| replica.has_masked_rows.now);
        Observed::Verified(Verification {
            has_written_rows: has_masked_rows || !is_performed,
            truncated_at: self.truncation_times(),
        })
    }

    fn drop_staging(&mut self, manifest: &Manifest) -> Result<Observed, Failed> {
        let reads_ledger = self.without != Some(Safeguard::LedgerConfirmation);
        if reads_ledger && is_verification_forgotten(manifest, self.ledger.now.manifest.as_ref()) {
            return Err(Failed);
        }

        self.stagings.remove(&manifest.staging);
        Ok(Observed::StagingDropped)
    }
}
