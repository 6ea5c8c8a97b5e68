//! Takes a change through its stages: recorded on our disk, stored in the cluster, enforced by every node.

use std::{sync::Arc, time::Instant};

use cassmask_schemas::{
    Code, Error,
    denylist::{Action, Change, Stage, Standing},
};
use tokio::sync::watch;
use tracing::{error, info};

use super::{
    change_log::RecordedChange,
    draft::Draft,
    request::Request,
    snapshot::Keys,
    state::{Denylist, WriteLock},
    target::Target,
    write::write_row,
};

/// What must be read from the cluster before a change's row can be written.
pub struct Prepared {
    pub target: Target,
    /// The table's keys before the change.
    pub listed: Vec<Vec<u8>>,
}

impl Denylist {
    /// Records the change, and returns its updates as it goes on by itself.
    pub(super) async fn submit(
        self: &Arc<Self>,
        request: Request,
    ) -> Result<watch::Receiver<Change>, Error> {
        let started = Instant::now();
        let target = self.target_of_request(&request).await?;

        let mut write_lock = self.write_lock().await;
        let (draft, now) = tokio::join!(self.draft(request, &target), target.cluster.write_time());
        let Draft { change, listed } = draft?;
        let now = now.map_err(|error| error.during("read the nodes' time"))?;

        // Each change gets a later write time than the one before, whatever the nodes' clocks say.
        let write_time = now.max(*write_lock + 1);
        *write_lock = write_time;

        let record = self.record(change, write_time, target.is_through_mbean())?;
        let prepared = Prepared { target, listed };
        Ok(self.execute_in_background(record, Ok(prepared), write_lock, started))
    }

    pub(super) async fn target_of_change(&self, change: &Change) -> Result<Target, Error> {
        let cluster = self.cluster().await?;
        Target::of_change(change, cluster, &self.router).await
    }

    /// Gives the change its id and saves it. From then on it is replayed if the daemon dies.
    pub(super) fn record(
        &self,
        mut change: Change,
        written: i64,
        through_mbean: bool,
    ) -> Result<RecordedChange, Error> {
        let id = self.barrier.last_issued() + 1;
        change.change_id = Some(id);
        change.stage = Stage::Recorded;

        let record = RecordedChange {
            id,
            change,
            written,
            through_mbean,
        };
        self.change_log.save(&record)?;
        self.barrier.issue(id);
        Ok(record)
    }

    /// The receiver gets an update when the change is stored, and one when it has ended.
    pub(super) fn execute_in_background(
        self: &Arc<Self>,
        mut record: RecordedChange,
        prepared: Result<Prepared, Error>,
        write_lock: WriteLock,
        started: Instant,
    ) -> watch::Receiver<Change> {
        let (updates, receiver) = watch::channel(record.change.clone());
        let denylist = self.clone();

        tokio::spawn(async move {
            let outcome = denylist
                .execute(&mut record, prepared, write_lock, started, &updates)
                .await;
            denylist.finish(&mut record, outcome, started);
            updates.send_replace(record.change);
        });
        receiver
    }

    /// Returns the stage at which the change ends.
    async fn execute(
        &self,
        record: &mut RecordedChange,
        prepared: Result<Prepared, Error>,
        write_lock: WriteLock,
        started: Instant,
        updates: &watch::Sender<Change>,
    ) -> Result<Stage, Error> {
        let Prepared { target, mut listed } = prepared.map_err(cut_off)?;

        if record.change.stage == Stage::Recorded {
            listed = self.store_row(record, &target, listed).await?;
            self.mark_stored(record)?;
        }
        let keys = Keys::new(target.schema.clone(), listed);
        self.cache
            .apply_change(&target.table, &keys, target.poll.combined());

        drop(write_lock);
        updates.send_replace(record.change.clone());

        self.enforce(record, &target, &keys, started).await
    }

    /// Returns the table's keys after the change.
    async fn store_row(
        &self,
        record: &mut RecordedChange,
        target: &Target,
        mut listed: Vec<Vec<u8>>,
    ) -> Result<Vec<Vec<u8>>, Error> {
        // The configuration may have changed since a replayed change was recorded.
        if target.is_through_mbean() {
            record.through_mbean = true;
        }

        let action = record.change.action;
        if let Some(route) = target.route_for(action, &listed)? {
            write_row(record, target, route, &self.reload_locks).await?;
        }

        listed.retain(|key| *key != target.key);
        match action {
            Action::Add => listed.push(target.key.clone()),
            Action::Remove => {}
            // An expiry leaves a row that someone else has written since, so only a read shows the result.
            Action::Expire => {
                listed = target.listed_keys().await?;
                if record.through_mbean && listed.contains(&target.key) {
                    return Err(still_listed());
                }
            }
        }
        Ok(listed)
    }

    fn mark_stored(&self, record: &mut RecordedChange) -> Result<(), Error> {
        record.change.stage = Stage::Stored;

        // An unsaved change is replayed, which does no harm. But a row without a TTL ends only if its block is on record.
        if let Err(error) = self.change_log.save(record) {
            let RecordedChange {
                id,
                change,
                through_mbean,
                ..
            } = &*record;
            error!("cannot save denylist change {id}: {error}");

            if change.action == Action::Add && *through_mbean && change.until.is_some() {
                let message =
                    format!("change {id} is stored, but not the time at which it ends: {error}");
                let error = Error::new(Code::Incomplete, message);
                return Err(error.hint("repeat the command once the disk works"));
            }
        }

        self.wake_expiry.notify_one();
        Ok(())
    }

    fn finish(&self, record: &mut RecordedChange, outcome: Result<Stage, Error>, started: Instant) {
        let id = record.id;
        set_outcome(record, outcome, started);

        let change = &record.change;
        info!(
            "denylist change {id} in cluster {}, {} by {} on {}: {}",
            self.name, change.action, change.author, change.partition.name, change.stage
        );
        if let Err(error) = self.change_log.save(record) {
            error!("cannot save denylist change {id}: {error}");
            self.change_log.remember_unsaved(record);
        }

        let are_all_in_step = change
            .nodes
            .iter()
            .all(|node| node.standing == Standing::InStep);
        if !are_all_in_step || change.error.is_some() {
            self.doubt(&change.partition);
        }

        // A failed add may have left a timed block on record.
        self.wake_expiry.notify_one();
        self.barrier.end(id);
    }
}

fn set_outcome(record: &mut RecordedChange, outcome: Result<Stage, Error>, started: Instant) {
    let change = &mut record.change;
    change.milliseconds = Some(started.elapsed().as_millis() as u64);

    match outcome {
        Ok(stage) => {
            change.stage = stage;
            change.error = None;
        }
        Err(mut error) => {
            error.change_id = Some(record.id);
            change.stage = Stage::Failed;
            change.error = Some(error);
        }
    }
}

/// The error of a change that could not be replayed.
fn cut_off(cause: Error) -> Error {
    Error {
        code: Code::Incomplete,
        message: format!("it was cut off, and may be stored: {}", cause.message),
        ..cause
    }
}

fn still_listed() -> Error {
    Error::new(Code::Failed, "the row is still listed after its removal")
        .hint("check that the clocks of the daemon and the nodes agree")
}
