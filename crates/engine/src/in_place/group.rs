//! Takes tables that share a staging table through the manifest's actions, and with them the flushes and schema changes.

use std::time::Duration;

use cassmask_cassandra::cql::{Retry, staging};
use cassmask_model::{cql::name::LEDGER_TABLE, secret::Secret};

use super::refill::Detour;
use crate::{
    claims::{
        claim::{Claim, TableTask},
        erase::{self, Listing},
        manifest::{Action, Phase},
    },
    cluster::ClusterHandle,
    failure::{Cause, During, Failure},
    run::report::Step,
};

/// A group is closed once it has staged this much, so only its last table can be large.
const FULL_BYTES: u64 = 16 << 20;
const FULL_TABLES: usize = 64;
const ROLLBACK_PATIENCE: Duration = Duration::from_secs(5);
const RELEASE_PATIENCE: Duration = Duration::from_secs(60);

pub struct TableGroup<'a> {
    handle: &'a ClusterHandle,
    claims: Vec<Claim>,
    erases_snapshots: bool,
    force: bool,
    snapshots: Option<Listing>,
    /// The table whose second scan or inspection was the last thing to happen to any table.
    just_scanned: Option<usize>,
    failure: Option<Failure>,
    /// A claim could not be given back.
    has_leftovers: bool,
}

impl<'a> TableGroup<'a> {
    pub fn of(handle: &'a ClusterHandle, claims: Vec<Claim>, force: bool) -> Self {
        Self {
            handle,
            claims,
            force,
            erases_snapshots: false,
            snapshots: None,
            just_scanned: None,
            failure: None,
            has_leftovers: false,
        }
    }

    /// Masks these tables of one keyspace, a group at a time.
    pub async fn mask_all(
        handle: &'a ClusterHandle,
        tasks: Vec<TableTask>,
        secret: &Secret,
        erases_snapshots: bool,
    ) -> Result<(), Failure> {
        let mut waiting = tasks.into_iter().peekable();
        while let Some(first) = waiting.peek() {
            let staging = staging::new_name(&first.plan.schema.name.keyspace);
            let (mut group, mut bytes) = (
                Self {
                    erases_snapshots,
                    ..Self::of(handle, Vec::new(), false)
                },
                0,
            );
            handle.log.answer_for(&staging);
            while bytes < FULL_BYTES
                && group.claims.len() < FULL_TABLES
                && group.failure.is_none()
                && let Some(task) = waiting.next()
            {
                let mut claim = Claim::new(handle, task, &staging, secret);
                let staged = match claim.take(handle, group.claims.is_empty()).await {
                    Ok(()) => handle.unless_cancelled(claim.stage(handle)).await,
                    Err(failure) => Err(failure),
                };
                claim.next = Action::Stage.next();
                group.claims.push(claim);
                match staged {
                    Ok(more) => bytes += more,
                    Err(failure) => group.stop(failure, &[]).await,
                }
            }
            group.finish().await?;
        }
        Ok(())
    }

    /// A table goes on alone until its next action is one that they share; that one waits for all.
    pub async fn finish(mut self) -> Result<(), Failure> {
        let mut current = None;
        loop {
            let goes_on = current
                .and_then(|at: usize| self.claims[at].next)
                .filter(|action: &Action| !action.is_shared());
            let Some(action) =
                goes_on.or_else(|| self.claims.iter().filter_map(|claim| claim.next).min())
            else {
                break;
            };
            let due: Vec<usize> = (0..self.claims.len())
                .filter(|at| self.claims[*at].next == Some(action))
                .collect();
            let (acting, result) = if action.is_shared() {
                current = None;
                (due.clone(), self.shared(action, &due).await)
            } else {
                let at = current
                    .filter(|_| goes_on.is_some())
                    .or(self.just_scanned.filter(|at| due.contains(at)))
                    .unwrap_or(due[0]);
                current = Some(at);
                (vec![at], self.solo(action, at).await)
            };
            match result {
                Ok(detour) => acting.iter().for_each(|at| {
                    let claim = &mut self.claims[*at];
                    claim.next = if claim.next == Some(action) {
                        detour.or(action.next())
                    } else {
                        claim.next
                    };
                }),
                Err(failure) => self.stop(failure, &acting).await,
            }
        }
        if let Some(first) = self.claims.first().filter(|_| !self.has_leftovers) {
            let patience = if self.failure.is_some() {
                ROLLBACK_PATIENCE
            } else {
                RELEASE_PATIENCE
            };
            // The tables are done with, so what goes wrong here is left to the janitor.
            match tokio::time::timeout(patience, first.is_released_for_good(self.handle)).await {
                Ok(Ok(true)) => self
                    .handle
                    .log
                    .update(|record| _ = record.stagings.remove(&first.staging())),
                Ok(Err(failure)) => {
                    tracing::warn!("a crash could bring claims back: {}", failure.error.message)
                }
                _ => tracing::warn!(
                    "the claims on {} may be back after a crash",
                    first.staging()
                ),
            }
        }
        self.failure.map_or(Ok(()), Err)
    }

    async fn solo(&mut self, action: Action, at: usize) -> Result<Detour, Failure> {
        let (handle, claim) = (self.handle, &mut self.claims[at]);
        match action {
            Action::Stage => _ = handle.unless_cancelled(claim.stage(handle)).await?,
            Action::ReadBack => {
                if self.erases_snapshots && self.snapshots.is_none() {
                    self.snapshots = Some(Listing::read(handle).await?);
                }
                handle.unless_cancelled(claim.read_back(handle)).await?;
            }
            Action::Rescan => {
                let detour = handle.unless_cancelled(claim.rescan(handle)).await?;
                self.just_scanned = Some(at);
                return Ok(detour);
            }
            Action::Arm => claim.arm(handle, self.snapshots.as_ref()).await?,
            Action::Inspect => {
                self.just_scanned = claim.inspect(handle, self.force).await.map(|()| Some(at))?
            }
            Action::Truncate => {
                let is_vouched_for = self.just_scanned.take() == Some(at);
                if !claim.is_touched {
                    handle
                        .unless_cancelled(async {
                            if is_vouched_for {
                                Ok(None)
                            } else {
                                claim.rescan(handle).await
                            }
                        })
                        .await?;
                } else if !is_vouched_for {
                    claim.inspect(handle, self.force).await?;
                }
                return claim.truncate(handle).await;
            }
            Action::CopyBack => claim.copy_back(handle).await?,
            Action::Verify => return claim.verify(handle).await,
            Action::Receipt => claim.conclude(handle),
            _ => {
                claim
                    .release(handle, &Retry::with_patience(ROLLBACK_PATIENCE * 2))
                    .await?
            }
        }
        Ok(None)
    }

    async fn shared(&mut self, action: Action, due: &[usize]) -> Result<Detour, Failure> {
        let (handle, first) = (self.handle, &self.claims[due[0]]);
        let tables = match action {
            Action::FlushStaging => vec![first.manifest.staging.as_str()],
            Action::FlushTable => due
                .iter()
                .map(|at| self.claims[*at].name.table.as_str())
                .collect(),
            Action::FlushArmed | Action::FlushVerified => vec![LEDGER_TABLE],
            Action::DropStaging => return self.drop_staging(due).await.map(|()| None),
            _ => {
                let claims: Vec<&mut Claim> = self
                    .claims
                    .iter_mut()
                    .filter(|claim| claim.next == Some(action))
                    .collect();
                return erase::erase(handle, &claims).await.map(|()| None);
            }
        };
        let _timer = handle.log.step(Step::Flush, None);
        handle.flush(&tables, &first.scratch()).await.map(|()| None)
    }

    async fn drop_staging(&mut self, due: &[usize]) -> Result<(), Failure> {
        let (handle, staging, scratch) = (
            self.handle,
            self.claims[due[0]].staging(),
            self.claims[due[0]].scratch(),
        );
        let _timer = handle.log.step(Step::DropStaging, None);
        let has_truncated = due
            .iter()
            .any(|at| self.claims[*at].manifest.phase == Phase::Verified);
        let hurried = Retry::with_patience(ROLLBACK_PATIENCE);
        let retry = if has_truncated {
            handle.retry()
        } else {
            &hurried
        };
        let exists = async |table| {
            retry
                .run("the schema", |_| handle.cluster.outline(table))
                .await
                .during("look for", table)
                .map(|it| it.is_some())
        };
        let has_staging = exists(&staging).await?;
        for at in due.iter().filter(|_| has_staging) {
            if self.claims[*at].manifest.phase == Phase::Verified
                && self.claims[*at].was_truncated_again(handle).await?
            {
                self.claims[*at].next = Some(Action::Inspect);
            }
        }
        let is_leaving = |table: &str| {
            self.claims.iter().any(|claim| {
                claim.name.table == table
                    && claim.next == Some(Action::DropStaging)
                    && !claim.is_lost
            })
        };
        let ledger = crate::claims::ledger::read(&handle.cluster, &staging.keyspace, retry)
            .await
            .during("read the claims in", &staging.keyspace)?;
        let recorded = |claim: &Claim| {
            ledger
                .get(&claim.name.table)
                .and_then(|entry| entry.manifest.as_ref())
                .map(|it| it.phase)
        };
        // A node that crashed before the flush has forgotten the verify, and recovery would look for staging.
        if let Some(claim) = self.claims.iter().find(|it| {
            it.manifest.phase == Phase::Verified
                && recorded(it).is_some_and(|phase| phase < Phase::Verified)
        }) {
            return Err(claim.forgotten());
        }
        let is_needed = ledger.iter().any(|(table, entry)| {
            entry
                .manifest
                .as_ref()
                .is_some_and(|it| it.staging == staging.table)
                && !is_leaving(table)
        });
        if has_staging && !is_needed {
            handle
                .cluster
                .drop_table(&staging, !has_truncated, retry)
                .await
                .during("drop", &staging)?;
        } else if has_truncated {
            handle.cycle(&scratch).await?;
        }
        if has_truncated {
            handle
                .log
                .erased("the commit log segments of every node".into());
        }
        if exists(&scratch).await? {
            handle
                .cluster
                .drop_table(&scratch, true, retry)
                .await
                .during("drop", &scratch)?;
        }
        Ok(())
    }

    /// Rolls back the tables that are untouched. The others go on, except those that `failed`.
    async fn stop(&mut self, failure: Failure, failed: &[usize]) {
        let (retry, mut can_record) = (Retry::with_patience(ROLLBACK_PATIENCE), true);
        let spared: Vec<&Claim> = self
            .claims
            .iter()
            .filter(|it| !it.is_touched && it.manifest.phase == Phase::Truncating)
            .collect();
        if !spared.is_empty() {
            spared.iter().for_each(|claim| claim.spare(self.handle));
            self.handle.log.save();
        }
        for (at, claim) in self
            .claims
            .iter_mut()
            .enumerate()
            .filter(|(_, claim)| claim.next.is_some())
        {
            let is_rolling_back = !claim.is_touched && claim.next >= Some(Action::DropStaging);
            if !claim.is_touched && !is_rolling_back {
                let disarmed = if can_record {
                    claim.disarm(self.handle, &retry).await
                } else {
                    Err(failure.clone())
                };
                can_record = disarmed.is_ok();
                claim.next = can_record.then_some(Action::DropStaging);
            } else if failed.contains(&at) {
                claim.next = None;
            }
            self.has_leftovers |= claim.next.is_none();
        }
        // With the cluster in trouble, each of the others would only wait for it in turn.
        if failure.cause == Cause::Transient && self.failure.is_some() {
            self.claims
                .iter_mut()
                .for_each(|claim| self.has_leftovers |= claim.next.take().is_some());
        }
        let is_graver = failed.iter().any(|at| self.claims[*at].is_touched)
            && self
                .failure
                .as_ref()
                .is_some_and(|it| it.cause == Cause::Cancelled);
        if self.failure.is_none() || is_graver {
            self.failure = Some(failure);
        }
    }
}
