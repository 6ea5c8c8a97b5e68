//! Takes the tables that share a staging table through their actions, so that they share the
//! flushes and the schema changes too.

use std::{collections::VecDeque, time::Duration};

use cassmask_cassandra::cql::{Retry, staging};
use cassmask_model::secret::Secret;

use super::{
    perform::{Performer, Settings},
    stage,
};
use crate::{
    claims::{
        ROLLBACK_PATIENCE,
        claim::{Claim, TableTask},
        manifest::Phase,
        recovery::{Action, Observed, Reaction, react_to_failure},
    },
    cluster::ClusterHandle,
    failure::{Cause, Failure},
};

/// A group is closed once it has staged this much, so only its last table can be large.
const FULL_BYTES: u64 = 16 << 20;
const FULL_TABLES: usize = 64;
const RELEASE_PATIENCE: Duration = Duration::from_secs(60);

pub struct TableGroup<'a> {
    handle: &'a ClusterHandle,
    performer: Performer<'a>,
    claims: Vec<Claim>,
    /// The failure that the run will report.
    failure: Option<Failure>,
    /// A claim could not be given back.
    has_leftovers: bool,
}

/// An action, and the positions of the claims that it is performed for.
struct Turn {
    action: Action,
    tables: Vec<usize>,
}

/// Finishes claims from the phase that their manifests give: one that is `Claimed` is cleaned up.
/// With `force`, staged rows replace whatever the tables hold.
pub async fn finish_claims(
    handle: &ClusterHandle,
    mut claims: Vec<Claim>,
    force: bool,
) -> Result<(), Failure> {
    for claim in &mut claims {
        claim.advance(Observed::ClaimFound)?;
    }

    let settings = Settings {
        erases_snapshots: false,
        force,
    };
    TableGroup::new(handle, claims, settings).finish().await
}

impl<'a> TableGroup<'a> {
    pub fn empty(handle: &'a ClusterHandle, erases_snapshots: bool) -> Self {
        let settings = Settings {
            erases_snapshots,
            force: false,
        };
        Self::new(handle, Vec::new(), settings)
    }

    fn new(handle: &'a ClusterHandle, claims: Vec<Claim>, settings: Settings) -> Self {
        Self {
            handle,
            performer: Performer::new(handle, settings),
            claims,
            failure: None,
            has_leftovers: false,
        }
    }

    /// Claims and stages waiting tables until the group is full or one of them fails.
    pub async fn stage_some(
        &mut self,
        keyspace: &str,
        waiting: &mut VecDeque<TableTask>,
        secret: &Secret,
    ) {
        let staging = staging::new_name(keyspace);
        self.handle.log.record_staging(&staging);

        let mut bytes = 0;
        while bytes < FULL_BYTES
            && self.claims.len() < FULL_TABLES
            && let Some(task) = waiting.pop_front()
        {
            let mut claim = Claim::new(self.handle, task, &staging, secret);
            let staged = self.take_and_stage(&mut claim).await;
            self.claims.push(claim);

            match staged {
                Ok(staged_bytes) => bytes += staged_bytes,
                Err(failure) => return self.stop(failure, &[]).await,
            }
        }
    }

    async fn take_and_stage(&self, claim: &mut Claim) -> Result<u64, Failure> {
        let handle = self.handle;
        claim.take(handle, self.claims.is_empty()).await?;

        let bytes = handle.unless_cancelled(stage::stage(handle, claim)).await?;
        claim.advance(Observed::Staged)?;
        Ok(bytes)
    }

    /// No table is truncated before the leak search has passed for all tables of the job.
    pub async fn await_search(&mut self, search: impl Future<Output = Result<(), Failure>>) {
        if self.failure.is_some() {
            return;
        }
        if let Err(failure) = self.handle.unless_cancelled(search).await {
            self.stop(failure, &[]).await;
        }
    }

    /// Performs actions until every table is done with, rolled back or left to a later attempt.
    pub async fn finish(mut self) -> Result<(), Failure> {
        let mut last_alone = None;
        while let Some(turn) = self.next_turn(last_alone) {
            last_alone = (!turn.action.is_shared()).then_some(turn.tables[0]);

            if let Err(failure) = self.take_turn(&turn).await {
                self.stop(failure, &turn.tables).await;
            }
        }

        if !self.has_leftovers {
            self.forget_staging().await;
        }
        self.failure.map_or(Ok(()), Err)
    }

    /// A table goes on alone until its next action is a shared one, which waits for all the others.
    fn next_turn(&self, last_alone: Option<usize>) -> Option<Turn> {
        if let Some(index) = last_alone
            && let Some(action) = self.claims[index].next
            && !action.is_shared()
        {
            let tables = vec![index];
            return Some(Turn { action, tables });
        }

        let action = self.claims.iter().filter_map(|claim| claim.next).min()?;
        let mut tables: Vec<usize> = (0..self.claims.len())
            .filter(|index| self.claims[*index].next == Some(action))
            .collect();
        if !action.is_shared() {
            // The table that was scanned last goes first, which saves it another scan.
            let scanned = self.performer.just_scanned();
            let first = scanned.filter(|index| tables.contains(index));
            tables = vec![first.unwrap_or(tables[0])];
        }
        Some(Turn { action, tables })
    }

    async fn take_turn(&mut self, turn: &Turn) -> Result<(), Failure> {
        // What the other tables have just confirmed will be out of date by the time of the drop.
        if turn.action == Action::RecordReopened {
            for claim in &mut self.claims {
                if claim.next == Some(Action::DropStaging) {
                    claim.advance(Observed::DropDelayed)?;
                }
            }
        }

        let performed = self
            .performer
            .perform(turn.action, &mut self.claims, &turn.tables);
        let observations = performed.await?;

        for (index, observed) in turn.tables.iter().zip(observations) {
            self.claims[*index].advance(observed)?;
        }
        Ok(())
    }

    /// Takes the staging table off the run's record, once no crash can bring its claims back. The
    /// tables are done with, so whatever goes wrong here is left to a later clean-up.
    async fn forget_staging(&self) {
        let Some(first) = self.claims.first() else {
            return;
        };
        let staging = first.staging();

        let patience = if self.failure.is_some() {
            ROLLBACK_PATIENCE
        } else {
            RELEASE_PATIENCE
        };
        match tokio::time::timeout(patience, first.is_released_for_good(self.handle)).await {
            Ok(Ok(true)) => self.handle.log.update(|record| {
                record.stagings.remove(&staging);
            }),
            Ok(Err(failure)) => {
                tracing::warn!("a crash could bring claims back: {}", failure.error.message);
            }
            Ok(Ok(false)) | Err(_) => {
                tracing::warn!("the claims on {staging} may be back after a crash");
            }
        }
    }

    /// Rolls back the tables that are untouched. The others go on, except those that `failed`.
    async fn stop(&mut self, failure: Failure, failed: &[usize]) {
        self.cancel_truncate_intents();
        self.react(failed).await;

        // With the cluster in trouble, each of the other tables would only wait for it in turn.
        if failure.cause == Cause::Transient && self.failure.is_some() {
            for claim in &mut self.claims {
                self.has_leftovers |= claim.next.take().is_some();
            }
        }

        // A table that is left incomplete matters more than that the run was cancelled.
        let leaves_incomplete = failed
            .iter()
            .any(|index| self.claims[*index].progress.is_touched);
        let is_reported = match &self.failure {
            Some(earlier) => leaves_incomplete && earlier.cause == Cause::Cancelled,
            None => true,
        };
        if is_reported {
            self.failure = Some(failure);
        }
    }

    fn cancel_truncate_intents(&self) {
        let mut has_cancelled = false;
        for claim in &self.claims {
            if !claim.progress.is_touched && claim.manifest.phase == Phase::Truncating {
                stage::cancel_truncate_intent(self.handle, claim);
                has_cancelled = true;
            }
        }

        if has_cancelled {
            self.handle.log.save();
        }
    }

    async fn react(&mut self, failed: &[usize]) {
        let retry = Retry::with_patience(ROLLBACK_PATIENCE);
        let mut can_record = true;

        for (index, claim) in self.claims.iter_mut().enumerate() {
            let Some(next) = claim.next else {
                continue;
            };

            match react_to_failure(&claim.progress, next, failed.contains(&index)) {
                Reaction::GoOn => {}
                Reaction::Leave => claim.next = None,
                Reaction::RollBack => {
                    // Once the ledger has failed one rollback, the others do not wait for it.
                    if can_record {
                        can_record = claim.roll_back(self.handle, &retry).await.is_ok();
                    }
                    claim.next = can_record.then_some(Action::DropStaging);
                }
            }
            self.has_leftovers |= claim.next.is_none();
        }
    }
}
