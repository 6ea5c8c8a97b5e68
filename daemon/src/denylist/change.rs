//! Takes a change through its stages: recorded on our disk, stored in the cluster, enforced by every node.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use cassmask_model::{cql::TableName, system::lock};
use cassmask_schemas::{
    Code, Error,
    denylist::{Action, Change, Stage, Standing},
};
use tokio::{sync::watch, time::timeout};
use tracing::info;

use super::{
    change_log::RecordedChange,
    displacement::key_at_risk,
    draft::{Draft, orphan_warnings},
    enforce::Stored,
    mistyped::RowSearch,
    request::Request,
    snapshot::Keys,
    state::{Denylist, RECHECKED_CHANGES, WriteLock},
    target::Target,
    write::write_row,
};

/// A stored change waits this long at most for those that are queued behind it, so that one reload serves them all.
const LONGEST_WAIT_TO_SHARE: Duration = Duration::from_secs(1);

/// What must be read from the cluster before a change's row can be written.
pub struct Prepared {
    pub target: Target,
    /// The table's keys before the change.
    pub listed: Vec<Vec<u8>>,
    /// The other tables that have rows on the list, where an add has read them.
    pub other_tables: Vec<TableName>,
    pub row_search: RowSearch,
}

impl Prepared {
    /// This is for a change that comes from the record alone, and that nobody waits to be warned about.
    pub fn new(target: Target, listed: Vec<Vec<u8>>) -> Self {
        Self {
            target,
            listed,
            other_tables: Vec::new(),
            row_search: RowSearch::default(),
        }
    }
}

impl Denylist {
    /// Records the change, and returns its updates as it goes on by itself.
    pub(super) async fn submit(
        self: &Arc<Self>,
        request: Request,
    ) -> Result<watch::Receiver<Change>, Error> {
        let started = Instant::now();
        let target = self.target_of_request(&request).await?;
        let row_search = self.search_for_row(&request, &target);

        let mut write_lock = self.write_lock().await;
        let (draft, now) = tokio::join!(self.draft(request, &target), target.cluster.write_time());
        let Draft {
            change,
            listed,
            other_tables,
            keeps_earlier_block,
        } = draft?;
        let now = now.map_err(|error| error.during("read the nodes' time"))?;

        // Each change gets a later write time than the one before, whatever the nodes' clocks say.
        let write_time = now.max(*write_lock + 1);
        *write_lock = write_time;

        let record = self.record(RecordedChange {
            id: self.next_id(),
            change,
            written: write_time,
            through_mbean: target.is_through_mbean(),
            keeps_earlier_block,
        });
        let prepared = Prepared {
            target,
            listed,
            other_tables,
            row_search,
        };
        Ok(self.execute_in_background(record, Ok(prepared), write_lock, started))
    }

    /// The caller holds the write lock until it has recorded the change.
    pub(super) fn next_id(&self) -> u64 {
        self.barrier.last_issued() + 1
    }

    /// Saves the change, which from then on is replayed if the daemon dies. A disk that fails does not stop it.
    pub(super) fn record(&self, mut record: RecordedChange) -> RecordedChange {
        record.change.change_id = Some(record.id);
        record.change.stage = Stage::Recorded;

        self.change_log.note(&record);
        self.change_log.save();
        record.change.warnings.extend(self.save_warning());

        self.barrier.issue(record.id);
        record
    }

    /// The receiver gets an update when the change is stored, as nodes answer, and when the change has ended.
    pub(super) fn execute_in_background(
        self: &Arc<Self>,
        mut record: RecordedChange,
        prepared: Result<Prepared, Error>,
        write_lock: WriteLock,
        started: Instant,
    ) -> watch::Receiver<Change> {
        let (updates, receiver) = watch::channel(record.change.clone());
        lock(&self.under_way).insert(record.id, receiver.clone());
        let denylist = self.clone();

        tokio::spawn(async move {
            let target = prepared
                .as_ref()
                .ok()
                .map(|prepared| prepared.target.clone());
            let outcome = denylist
                .execute(&mut record, prepared, write_lock, started, &updates)
                .await;
            denylist.finish(&mut record, outcome, started);

            let answer = || {
                lock(&denylist.under_way).remove(&record.id);
                denylist.barrier.end(record.id);
                updates.send_replace(record.change.clone());
            };

            // The daemon saves after it has answered: if it dies first, a replay does no harm. A command that has no
            // daemon ends with its answer.
            if denylist.has_daemon() {
                answer();
                denylist.save_after_probes(target.as_ref()).await;
            } else {
                denylist.save_after_probes(target.as_ref()).await;
                answer();
            }
        });
        receiver
    }

    async fn save_after_probes(&self, target: Option<&Target>) {
        // On the daemon's worker, this lets the answer go out before the disk is waited for.
        tokio::task::yield_now().await;
        self.change_log.save();

        if let Some(target) = target {
            self.see_generations(&target.cluster, &target.poll).await;
            self.change_log.save();
        }
        if self.change_log.save_failure().is_some() {
            self.wake_upkeep.notify_one();
        }
    }

    /// Returns the stage at which the change ends.
    async fn execute(
        self: &Arc<Self>,
        record: &mut RecordedChange,
        prepared: Result<Prepared, Error>,
        write_lock: WriteLock,
        started: Instant,
        updates: &watch::Sender<Change>,
    ) -> Result<Stage, Error> {
        let Prepared {
            target,
            listed,
            other_tables,
            row_search,
        } = prepared.map_err(cut_off)?;

        let mut at_risk = None;
        if record.change.action == Action::Add {
            at_risk = key_at_risk(&target, &listed).cloned();
        }
        let stored = self.store(record, &target, listed, started).await?;
        drop(write_lock);
        updates.send_replace(record.change.clone());

        // The lock is fair, so this waits only for the changes that are queued already.
        _ = timeout(LONGEST_WAIT_TO_SHARE, self.write_lock()).await;

        let enforcing = async {
            tokio::select! {
                outcome = self.enforce(&mut record.change, &target, &stored, updates) => Some(outcome),
                () = self.displacement(&target, at_risk.as_ref()) => None,
            }
        };
        let (outcome, no_rows, orphans) = tokio::join!(
            enforcing,
            row_search.warning(),
            orphan_warnings(&target, &other_tables)
        );
        record.change.warnings.extend(no_rows);
        record.change.warnings.extend(orphans);

        match outcome {
            Some(outcome) => outcome,
            None => Err(self.take_back(&record.change, &target).await),
        }
    }

    async fn store(
        &self,
        record: &mut RecordedChange,
        target: &Target,
        mut listed: Vec<Vec<u8>>,
        started: Instant,
    ) -> Result<Stored, Error> {
        let mut stored_at = Instant::now();

        if record.change.stage == Stage::Recorded {
            // The configuration may have changed since a replayed change was recorded.
            if target.is_through_mbean() {
                record.through_mbean = true;
            }
            let leaves_row = record.keeps_earlier_block
                && listed.contains(&target.key)
                && self.cannot_know_end(&record.change.partition);
            if !leaves_row && let Some(route) = target.route_for(record.change.action, &listed)? {
                stored_at = write_row(record, target, route, &self.reload_locks).await?;
            }
            listed = keys_after(record, target, listed).await?;

            record.change.stage = Stage::Stored;
            self.change_log.note(record);
            self.wake_expiry.notify_one();
        }

        let keys = Keys::new(target.schema.clone(), listed);
        self.cache
            .apply_change(&target.table, &keys, target.poll.combined());
        self.wake_watch.notify_one();

        Ok(Stored {
            keys,
            stored_at,
            started,
        })
    }

    fn finish(&self, record: &mut RecordedChange, outcome: Result<Stage, Error>, started: Instant) {
        set_outcome(record, outcome, started);
        self.change_log.note(record);

        let change = &record.change;
        info!(
            "denylist change {} in cluster {}, {} by {} on {}: {}",
            record.id, self.name, change.action, change.author, change.partition.name, change.stage
        );

        if record.is_incomplete() {
            let mut incomplete = lock(&self.incomplete);
            incomplete.insert(record.id, record.clone());
            if incomplete.len() > RECHECKED_CHANGES {
                incomplete.pop_first();
            }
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
    }
}

/// The table's keys once the change's row is written. `listed` has those from before.
async fn keys_after(
    record: &RecordedChange,
    target: &Target,
    mut listed: Vec<Vec<u8>>,
) -> Result<Vec<Vec<u8>>, Error> {
    listed.retain(|key| *key != target.key);

    match record.change.action {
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

fn set_outcome(record: &mut RecordedChange, outcome: Result<Stage, Error>, started: Instant) {
    let change = &mut record.change;
    change.milliseconds = Some(started.elapsed().as_millis() as u64);

    match outcome {
        Ok(stage) => change.stage = stage,
        Err(error) => {
            change.stage = Stage::Failed;
            change.error = Some(error);
        }
    }
    if let Some(error) = &mut change.error {
        error.change_id = Some(record.id);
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
