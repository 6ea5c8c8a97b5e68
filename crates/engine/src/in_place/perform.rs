//! Performs one action against the cluster, and says what it observed. It decides nothing.

use cassmask_cassandra::cql::Retry;
use cassmask_model::cql::name::LEDGER_TABLE;

use super::{attempt, drop_staging, inspect::inspect, stage};
use crate::{
    claims::{
        ROLLBACK_PATIENCE,
        claim::Claim,
        erase::{self, Listing},
        passes,
        recovery::{Action, Observed},
        truncate, written,
    },
    cluster::ClusterHandle,
    failure::Failure,
    run::report::{Outcome, Step},
};

pub struct Settings {
    pub erases_snapshots: bool,
    /// Staged rows replace whatever the tables hold.
    pub force: bool,
}

pub struct Performer<'a> {
    handle: &'a ClusterHandle,
    settings: Settings,
    /// The snapshots from before the first TRUNCATE, if the run is to erase its own.
    snapshots: Option<Listing>,
    just_scanned: Option<usize>,
}

impl<'a> Performer<'a> {
    pub fn new(handle: &'a ClusterHandle, settings: Settings) -> Self {
        Self {
            handle,
            settings,
            snapshots: None,
            just_scanned: None,
        }
    }

    /// The table whose second scan or inspection was the last long step of any table.
    pub fn just_scanned(&self) -> Option<usize> {
        self.just_scanned
    }

    /// `tables` are positions in `claims`: one, or several for a shared action. Each of them gets
    /// one observation.
    pub async fn perform(
        &mut self,
        action: Action,
        claims: &mut [Claim],
        tables: &[usize],
    ) -> Result<Vec<Observed>, Failure> {
        let handle = self.handle;
        let index = tables[0];
        let claim = &mut claims[index];

        let observed = match action {
            Action::Stage => {
                handle.unless_cancelled(stage::stage(handle, claim)).await?;
                Observed::Staged
            }
            Action::FlushStaging => {
                flush(handle, claim, &[&claim.manifest.staging]).await?;
                Observed::StagingFlushed
            }
            Action::ReadBack => self.read_back(claim).await?,
            Action::Rescan => {
                let rescan = stage::rescan(handle, claim);
                let has_expired_rows = handle.unless_cancelled(rescan).await?;
                self.just_scanned = Some(index);
                Observed::Rescanned { has_expired_rows }
            }
            Action::CheckTable => {
                let checked = stage::check_table(handle, claim, self.snapshots.as_ref());
                Observed::TableChecked(checked.await?)
            }
            Action::RecordTruncateIntent => {
                stage::record_truncate_intent(handle, claim).await?;
                Observed::TruncateIntentRecorded
            }
            Action::RecordReopened => {
                for claim in select(claims, tables) {
                    handle.log.set_outcome(&claim.name, Outcome::Incomplete);
                }
                for index in tables {
                    claims[*index].record(handle).await?;
                }
                Observed::ReopenedRecorded
            }
            Action::Inspect => {
                let inspection = inspect(handle, claim, self.settings.force).await?;
                self.just_scanned = Some(index);
                Observed::Inspected(inspection)
            }
            Action::FlushTruncateIntent => {
                flush(handle, claim, &[LEDGER_TABLE]).await?;
                Observed::TruncateIntentFlushed
            }
            Action::Recheck => self.recheck(claim, index).await?,
            Action::PrepareAttempt => attempt::prepare(handle, claim).await?,
            Action::RecordAttempt => attempt::record(handle, claim).await?,
            Action::CountWrites => attempt::count_writes(handle, claim).await,
            Action::WithdrawAttempt => attempt::withdraw(handle, claim).await?,
            Action::Truncate => attempt::send(handle, claim).await?,
            Action::RecordTruncated => attempt::record_truncated(handle, claim).await?,
            Action::CopyBack => copy_back(handle, claim).await?,
            Action::FlushTable => {
                let names: Vec<&str> = select(claims, tables)
                    .map(|claim| claim.name.table.as_str())
                    .collect();
                flush(handle, &claims[index], &names).await?;
                Observed::TableFlushed
            }
            Action::WaitForLateTruncates => {
                let _timer = handle.log.step(Step::Verify, Some(&claim.name));
                truncate::wait_for_late_truncates(handle, claim).await;
                Observed::Waited
            }
            Action::Verify => verify(handle, claim).await?,
            Action::RecordVerified => {
                claim.issue_receipt(handle);
                claim.record(handle).await?;
                Observed::VerifiedRecorded
            }
            Action::Report => {
                written::report(handle, claim);
                Observed::Reported
            }
            Action::FlushVerified => {
                flush(handle, claim, &[LEDGER_TABLE]).await?;
                Observed::VerifiedFlushed
            }
            Action::ConfirmStillWhole => {
                let verified: Vec<&Claim> = select(claims, tables).collect();
                return drop_staging::confirm_still_whole(handle, &verified).await;
            }
            Action::DropStaging => {
                let leaving: Vec<&Claim> = select(claims, tables).collect();
                drop_staging::drop_staging(handle, claims, &leaving).await?;
                Observed::StagingDropped
            }
            Action::Erase => {
                let leaving: Vec<&Claim> = select(claims, tables).collect();
                erase::erase(handle, &leaving).await?;
                Observed::Erased
            }
            Action::Release => {
                let retry = Retry::with_patience(ROLLBACK_PATIENCE * 2);
                claim.release(handle, &retry).await?;
                Observed::Released
            }
        };
        Ok(vec![observed; tables.len()])
    }

    async fn read_back(&mut self, claim: &mut Claim) -> Result<Observed, Failure> {
        let handle = self.handle;
        // Listing snapshots can take long, so it comes before the last scan and not after it.
        if self.settings.erases_snapshots && self.snapshots.is_none() {
            self.snapshots = Some(Listing::read(handle).await?);
        }

        let read = stage::read_back(handle, claim);
        handle.unless_cancelled(read).await?;
        Ok(Observed::ReadBack)
    }

    async fn recheck(&mut self, claim: &mut Claim, index: usize) -> Result<Observed, Failure> {
        let handle = self.handle;
        let was_just_scanned = self.just_scanned.take() == Some(index);

        if !claim.progress.is_touched {
            // This is the last moment at which the run can be cancelled, with or without a scan.
            let rescan = async {
                if !was_just_scanned {
                    stage::rescan(handle, claim).await?;
                }
                Ok(())
            };
            handle.unless_cancelled(rescan).await?;
            return Ok(Observed::Rechecked(None));
        }

        // A copy replaces whatever its table holds.
        if was_just_scanned || claim.manifest.copies {
            return Ok(Observed::Rechecked(None));
        }
        let inspection = inspect(handle, claim, self.settings.force).await?;
        Ok(Observed::Rechecked(Some(inspection)))
    }
}

fn select<'a>(claims: &'a [Claim], tables: &[usize]) -> impl Iterator<Item = &'a Claim> {
    tables.iter().map(|index| &claims[*index])
}

/// Flushes tables of the claim's keyspace on every node.
async fn flush(handle: &ClusterHandle, claim: &Claim, tables: &[&str]) -> Result<(), Failure> {
    let _timer = handle.log.step(Step::Flush, None);
    handle.flush(tables, &claim.scratch()).await
}

async fn copy_back(handle: &ClusterHandle, claim: &mut Claim) -> Result<Observed, Failure> {
    let step = if claim.manifest.copies {
        Step::Copy
    } else {
        Step::CopyBack
    };
    let timer = handle.log.step(step, Some(&claim.name));
    let schema = claim.schema(handle).await?;

    let tally = passes::copy_back(handle, claim, &schema, &timer).await?;
    written::finish_writing(handle, claim, tally);
    Ok(Observed::CopiedBack)
}

async fn verify(handle: &ClusterHandle, claim: &mut Claim) -> Result<Observed, Failure> {
    let verification = written::verify(handle, claim).await?;

    if verification.passes(&claim.manifest) {
        let verified_at = written::note_verification_time(handle, claim).await?;
        let receipt = &mut claim.manifest.receipt;
        receipt.masked_since = receipt.masked_since.or(verified_at);
    }
    Ok(Observed::Verified(verification))
}
