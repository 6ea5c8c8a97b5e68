//! Lifts timed blocks. A row that the MBean wrote has no TTL, and no node notices a TTL before its next reload.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use cassmask_model::system::lock;
use cassmask_schemas::{
    Code, Error, Finding,
    denylist::{Action, Change},
};
use jiff::{SignedDuration, Timestamp};

use super::Denylist;
use crate::store::Block;

const FIRST_RETRY: SignedDuration = SignedDuration::from_secs(2);
const SLOWEST_RETRY: SignedDuration = SignedDuration::from_secs(30);
/// The wall clock may be set, so no wait is longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// A timed block that has run out, and could not be lifted.
pub struct Overdue {
    cause: Error,
    pause: SignedDuration,
    retry_at: Timestamp,
}

impl Denylist {
    pub(super) async fn expire_for_ever(self: &Arc<Self>) {
        loop {
            let Some((due, block)) = self.next_expiry() else {
                _ = tokio::time::timeout(LONGEST_WAIT, self.expiry.notified()).await;
                continue;
            };
            let left = Duration::try_from(due.duration_since(Timestamp::now())).unwrap_or_default();
            if !left.is_zero() {
                _ = tokio::time::timeout(left.min(LONGEST_WAIT), self.expiry.notified()).await;
                continue;
            }

            if let Err(cause) = self.lift(&block).await {
                self.postpone(&block, cause);
            }
        }
    }

    /// The block to lift next, and when. One that is overdue waits for its retry, so that it holds up no other.
    fn next_expiry(&self) -> Option<(Timestamp, Block)> {
        let blocks = self.store.blocks(&self.name).unwrap_or_default();
        let mut overdue = lock(&self.overdue);
        overdue.retain(|id, _| blocks.iter().any(|block| block.added.id == *id));

        let with_due_time = |block: Block| {
            let until = block.added.change.until?;
            let due = overdue
                .get(&block.added.id)
                .map_or(until, |overdue| overdue.retry_at);
            Some((due, block))
        };
        blocks
            .into_iter()
            .filter_map(with_due_time)
            .min_by_key(|(due, _)| *due)
    }

    /// Succeeds once the block is off the record. No change is recorded while there is no way to make it.
    async fn lift(self: &Arc<Self>, block: &Block) -> Result<(), Error> {
        let added = &block.added;
        let expiry = Change {
            action: Action::Expire,
            author: "cassmaskd".into(),
            at: Timestamp::now(),
            nodes: Vec::new(),
            warnings: Vec::new(),
            error: None,
            milliseconds: None,
            ..added.change.clone()
        };
        let target = self.recorded_target(&expiry).await?;

        let turn = self.turn.clone().lock_owned().await;
        if !self.is_on_record(block)? {
            return Ok(());
        }
        let keys = target.keys().await?;
        target.route_for(Action::Expire, &keys)?;

        let record = self.record(expiry, added.written, added.through_mbean)?;
        let mut view = self.carry_in_background(record, Ok((target, keys)), turn, Instant::now());

        // The view first changes when the removal is stored, or has failed.
        _ = view.changed().await;
        if !self.is_on_record(block)? {
            return Ok(());
        }
        let error = view.borrow().error.clone();
        Err(error
            .unwrap_or_else(|| Error::new(Code::Internal, "the daemon's state cannot be saved")))
    }

    /// False once a later change to the key has removed or replaced the block.
    fn is_on_record(&self, block: &Block) -> Result<bool, Error> {
        let current = self
            .store
            .block(&self.name, &block.added.change.partition)?;
        Ok(current.is_some_and(|current| current.added.id == block.added.id))
    }

    fn postpone(&self, block: &Block, cause: Error) {
        let id = block.added.id;
        let mut overdue = lock(&self.overdue);
        let pause = match overdue.get(&id) {
            Some(earlier) => (earlier.pause * 2).min(SLOWEST_RETRY),
            None => {
                tracing::error!(
                    "cannot lift the timed block of change {id} in cluster {}: {cause}",
                    self.name
                );
                FIRST_RETRY
            }
        };
        overdue.insert(
            id,
            Overdue {
                cause,
                pause,
                retry_at: Timestamp::now() + pause,
            },
        );
    }

    pub(super) fn overdue_blocks(&self) -> Vec<Finding> {
        let blocks = self.store.blocks(&self.name).unwrap_or_default();
        let overdue = lock(&self.overdue);
        let describe = |block: &Block| {
            let Overdue { cause, .. } = overdue.get(&block.added.id)?;
            let message = format!(
                "in cluster {}, the timed block of change {} on {} has run out, but is not lifted: {}",
                self.name, block.added.id, block.added.change.partition.name, cause.message
            );
            Some(Finding {
                message,
                ..cause.clone().into_finding()
            })
        };
        blocks.iter().filter_map(describe).collect()
    }
}
