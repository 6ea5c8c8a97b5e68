//! Goes on with the changes that a crash cut off.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use backon::{ExponentialBuilder, Retryable};
use cassmask_schemas::{
    Error,
    denylist::{Change, Stage},
};

use super::{
    change::Prepared,
    change_log::RecordedChange,
    round::CHANGE_TIMEOUT,
    state::{Denylist, WriteLock},
};

const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(Duration::from_secs(8))
    .without_max_times();

impl Denylist {
    /// The first change uses `held_lock`. All of them share one deadline for reaching the cluster.
    pub(super) async fn replay_all(
        self: &Arc<Self>,
        pending: Vec<RecordedChange>,
        mut held_lock: Option<WriteLock>,
    ) {
        let deadline = Instant::now() + CHANGE_TIMEOUT;

        for record in pending {
            let write_lock = match held_lock.take() {
                Some(write_lock) => write_lock,
                None => self.write_lock().await,
            };

            let prepare = || self.prepare_replay(&record.change);
            let prepared = prepare
                .retry(PAUSES)
                .when(|_| Instant::now() < deadline)
                .await;
            self.execute_in_background(record, prepared, write_lock, Instant::now());
        }
    }

    async fn prepare_replay(&self, change: &Change) -> Result<Prepared, Error> {
        let target = self.target_of_change(change).await?;
        let listed = target.listed_keys().await?;
        if change.stage == Stage::Recorded {
            target.route_for(change.action, &listed)?;
        }
        Ok(Prepared::new(target, listed))
    }
}
