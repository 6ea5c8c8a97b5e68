//! The task that loads the list again and again, and repairs the nodes that are out of step.

use std::time::{Duration, Instant};

use cassmask_model::system::lock;
use cassmask_schemas::Code;
use jiff::Timestamp;
use tokio::time::timeout;
use tracing::warn;

use super::{
    audit::needs_repair,
    change_log::RecordedChange,
    load::{Counted, Loaded},
    partition::{key_of, table_of},
    round::Reload,
    snapshot::Snapshot,
    state::Denylist,
};

const RETRY_PAUSE: Duration = Duration::from_secs(5);
/// A role that may not read the list is unlikely to be allowed to a moment later.
const NOT_ALLOWED_PAUSE: Duration = Duration::from_secs(60);
/// A timed block that ends as soon as this is left for `expiry` to take off the record.
const EXPIRY_MARGIN: Duration = Duration::from_secs(5);

impl Denylist {
    pub(super) async fn refresh_for_ever(&self) {
        let mut next_refresh = Instant::now();
        loop {
            let mut pause = self.refresh(&mut next_refresh).await;

            self.change_log.save();
            if self.change_log.save_failure().is_some() {
                pause = pause.min(RETRY_PAUSE);
            }
            _ = timeout(pause, self.wake_upkeep.notified()).await;
        }
    }

    /// Returns the pause before the next pass. Only a pass that comes at `next_refresh` counts as a load.
    async fn refresh(&self, next_refresh: &mut Instant) -> Duration {
        let is_scheduled = *next_refresh <= Instant::now();
        let counted = if is_scheduled {
            Counted::Yes
        } else {
            Counted::No
        };
        let was_failing = lock(&self.load_error).is_some();

        let loaded = self.load_or_last_known(counted).await;
        let failure = match &loaded {
            Ok(loaded) => loaded.stale_because.as_ref(),
            Err(error) => Some(error),
        };
        if let Some(error) = failure {
            if !was_failing {
                warn!("cannot load the denylist of cluster {}: {error}", self.name);
            }
            if error.code == Code::NotAllowed {
                return NOT_ALLOWED_PAUSE;
            }
        }

        let Ok(loaded) = loaded else {
            return RETRY_PAUSE;
        };
        if loaded.stale_because.is_some() {
            self.audit(&loaded, Reload::Never).await;
            return RETRY_PAUSE;
        }

        // The configured interval may have become shorter since the last pass.
        let after_interval = Instant::now() + loaded.cluster.config.denylist_refresh;
        if is_scheduled || after_interval < *next_refresh {
            *next_refresh = after_interval;
        }
        self.forget_lifted_blocks();
        self.repair_nodes(&loaded, *next_refresh).await
    }

    /// Returns the pause before the next pass.
    async fn repair_nodes(&self, loaded: &Loaded, next_refresh: Instant) -> Duration {
        let nodes = self.audit(loaded, Reload::IfOutOfStep).await;

        let until_refresh = next_refresh.saturating_duration_since(Instant::now());
        if needs_repair(&nodes, &loaded.cluster) {
            until_refresh.min(RETRY_PAUSE)
        } else {
            until_refresh
        }
    }

    /// Forgets the blocks that others have lifted. Whoever adds such a key next, its block is not the one that we made.
    fn forget_lifted_blocks(&self) {
        let Ok(_write_lock) = self.last_write_time.try_lock() else {
            return;
        };
        let Some(snapshot) = self.cache.snapshot() else {
            return;
        };

        for block in self.change_log.blocks() {
            if may_forget(&block, &snapshot) {
                self.change_log.forget_block(&block.change.partition);
            }
        }
    }
}

fn may_forget(block: &RecordedChange, snapshot: &Snapshot) -> bool {
    let add = &block.change;
    if snapshot.lists(&table_of(&add.partition), &key_of(&add.partition)) {
        return false;
    }
    let Some(until) = add.until else {
        return true;
    };

    // Only we can end a timed block that has no TTL, so it stays on record while the snapshot could be wrong about
    // it: a failed write may still land, and a list that is switched off is read from one replica.
    let may_snapshot_be_wrong = add.error.is_some() || !snapshot.settings.enabled;
    if block.through_mbean && may_snapshot_be_wrong {
        return false;
    }
    until > Timestamp::now() + EXPIRY_MARGIN
}
