//! Lifts timed blocks. A row that the MBean wrote has no TTL, and no node notices a TTL before its next reload.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use cassmask_schemas::{
    Code, Error,
    denylist::{Action, Change},
};
use jiff::Timestamp;
use tokio::time::timeout;
use tracing::error;

use super::{change::Prepared, change_log::RecordedChange, state::Denylist};

/// The wall clock may be set, so no wait is longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

impl Denylist {
    pub(super) async fn expire_for_ever(self: &Arc<Self>) {
        loop {
            let Some((lift_at, block)) = self.next_expiry() else {
                _ = timeout(LONGEST_WAIT, self.wake_expiry.notified()).await;
                continue;
            };

            let time_left = lift_at.duration_since(Timestamp::now());
            let time_left = Duration::try_from(time_left).unwrap_or_default();
            if !time_left.is_zero() {
                _ = timeout(time_left.min(LONGEST_WAIT), self.wake_expiry.notified()).await;
                continue;
            }

            if let Err(cause) = self.lift(&block).await {
                self.postpone(block.id, cause);
            }
        }
    }

    /// The block to lift next, and when. An overdue block waits for its retry, so that it holds up no other.
    fn next_expiry(&self) -> Option<(Timestamp, RecordedChange)> {
        let blocks = self.change_log.timed_blocks();
        self.overdue.keep_only(&blocks);

        let with_time = |block: RecordedChange| {
            let until = block.change.until?;
            let lift_at = self.overdue.retry_at(block.id).unwrap_or(until);
            Some((lift_at, block))
        };
        blocks
            .into_iter()
            .filter_map(with_time)
            .min_by_key(|(lift_at, _)| *lift_at)
    }

    /// Succeeds once the block is off the record. No change is recorded while there is no way to make it.
    async fn lift(self: &Arc<Self>, block: &RecordedChange) -> Result<(), Error> {
        let expiry = expiry_of(&block.change);
        let target = self.target_of_change(&expiry).await?;

        let write_lock = self.write_lock().await;
        if !self.is_on_record(block) {
            return Ok(());
        }
        let listed = target.listed_keys().await?;
        target.route_for(Action::Expire, &listed)?;

        let record = self.record(RecordedChange {
            id: self.next_id(),
            change: expiry,
            written: block.written,
            through_mbean: block.through_mbean,
            keeps_earlier_block: false,
        });
        let prepared = Prepared::new(target, listed);
        let mut updates =
            self.execute_in_background(record, Ok(prepared), write_lock, Instant::now());

        // The first update comes when the removal is stored, or has failed.
        _ = updates.changed().await;
        if !self.is_on_record(block) {
            return Ok(());
        }

        let error = updates.borrow().error.clone();
        Err(error.unwrap_or_else(|| Error::new(Code::Internal, "its removal was not stored")))
    }

    /// Returns false once a later change to the key has removed or replaced the block.
    fn is_on_record(&self, block: &RecordedChange) -> bool {
        let current = self.change_log.block(&block.change.partition);
        current.is_some_and(|current| current.id == block.id)
    }

    fn postpone(&self, id: u64, cause: Error) {
        let is_first_failure = self.overdue.retry_at(id).is_none();
        if is_first_failure {
            let cluster = &self.name;
            error!("cannot lift the timed block of change {id} in cluster {cluster}: {cause}");
        }
        self.overdue.postpone(id, cause);
    }
}

fn expiry_of(add: &Change) -> Change {
    Change {
        action: Action::Expire,
        author: "cassmaskd".into(),
        at: Timestamp::now(),
        nodes: Vec::new(),
        warnings: Vec::new(),
        error: None,
        milliseconds: None,
        ..add.clone()
    }
}
