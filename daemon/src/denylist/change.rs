//! Takes a change through its stages: recorded, stored, enforced.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use cassmask_model::{cql::key, system::lock, text::list};
use cassmask_schemas::{
    Code, Error, Finding,
    denylist::{Action, Change, Stage, Standing},
};
use jiff::Timestamp;
use tokio::sync::{OwnedMutexGuard, watch};

use super::{
    Denylist,
    enforce::{Expectation, Reload, Round},
    request::{Request, Target, WHOLE_LIST_PATIENCE},
    snapshot::{Keys, orphan_warning},
};
use crate::store::ChangeRecord;

/// Long enough for gossip to give up on a dead node, and shorter than a caller's default patience.
const DEADLINE: Duration = Duration::from_secs(25);

/// Held from checking the limits until the change is stored. It holds the last write time.
pub type Turn = OwnedMutexGuard<i64>;

impl Denylist {
    pub async fn dry_run(&self, request: Request) -> Result<Change, Error> {
        let target = self.target(&request).await?;
        Ok(self.draft(request, &target).await?.0)
    }

    /// Records the change, and returns a view of it as it goes on by itself.
    pub(super) async fn submit(
        self: &Arc<Self>,
        request: Request,
    ) -> Result<watch::Receiver<Change>, Error> {
        let (started, target) = (Instant::now(), self.target(&request).await?);
        let mut turn = self.turn.clone().lock_owned().await;
        let (drafted, now) =
            tokio::join!(self.draft(request, &target), target.cluster.write_time());
        let (change, keys) = drafted?;
        let now = now.map_err(|error| error.during("read the nodes' time"))?;
        *turn = now.max(*turn + 1);
        let record = self.record(change, *turn, target.is_through_mbean())?;
        Ok(self.carry_in_background(record, Ok((target, keys)), turn, started))
    }

    pub(super) fn record(
        &self,
        mut change: Change,
        written: i64,
        through_mbean: bool,
    ) -> Result<ChangeRecord, Error> {
        let id = self.barrier.last_issued() + 1;
        (change.change_id, change.stage) = (Some(id), Stage::Recorded);
        let record = ChangeRecord {
            id,
            change,
            written,
            through_mbean,
        };
        self.store.save_change(&self.name, &record)?;
        self.barrier.issue(id);
        Ok(record)
    }

    /// Returns a view of the change as it goes on by itself.
    pub(super) fn carry_in_background(
        self: &Arc<Self>,
        record: ChangeRecord,
        found: Result<(Target, Vec<Vec<u8>>), Error>,
        turn: Turn,
        started: Instant,
    ) -> watch::Receiver<Change> {
        let (view, receiver) = watch::channel(record.change.clone());
        let own = self.clone();
        tokio::spawn(async move { own.carry(record, found, turn, started, view).await });
        receiver
    }

    /// Goes on with a change that a crash cut off.
    async fn replay(self: &Arc<Self>, record: ChangeRecord, turn: Turn, until: Instant) {
        let look = async || {
            let target = self.recorded_target(&record.change).await?;
            let keys = target.keys().await?;
            if record.change.stage == Stage::Recorded {
                target.route_for(record.change.action, &keys)?;
            }
            Ok((target, keys))
        };
        let mut found = look().await;
        while found.is_err() && Instant::now() < until {
            tokio::time::sleep(Duration::from_secs(1)).await;
            found = look().await;
        }
        self.carry_in_background(record, found, turn, Instant::now());
    }

    pub(super) async fn replay_all(
        self: &Arc<Self>,
        pending: Vec<ChangeRecord>,
        mut first_turn: Option<Turn>,
    ) {
        let until = Instant::now() + DEADLINE;
        for record in pending {
            let turn = match first_turn.take() {
                Some(turn) => turn,
                None => self.turn.clone().lock_owned().await,
            };
            self.replay(record, turn, until).await;
        }
    }

    async fn carry(
        &self,
        mut record: ChangeRecord,
        found: Result<(Target, Vec<Vec<u8>>), Error>,
        turn: Turn,
        started: Instant,
        view: watch::Sender<Change>,
    ) {
        let stored = match found {
            Ok((target, keys)) => self
                .store_row(&mut record, &target, keys)
                .await
                .map(|keys| (target, keys)),
            Err(error) => Err(Error {
                code: Code::Incomplete,
                message: format!("it was cut off, and may be stored: {}", error.message),
                ..error
            }),
        };
        drop(turn);
        let result = match stored {
            Ok((target, keys)) => {
                view.send_replace(record.change.clone());
                self.enforce(&mut record, &target, &keys, started).await
            }
            Err(error) => Err(error),
        };
        let change = &mut record.change;
        (change.stage, change.milliseconds) = (
            *result.as_ref().unwrap_or(&Stage::Failed),
            Some(started.elapsed().as_millis() as u64),
        );
        change.error = result.err().map(|error| Error {
            change_id: Some(record.id),
            ..error
        });
        tracing::info!(
            "denylist change {} in cluster {}, {} by {} on {}: {}",
            record.id,
            self.name,
            change.action,
            change.author,
            change.partition.name,
            change.stage
        );
        if let Err(error) = self.store.save_change(&self.name, &record) {
            tracing::error!("cannot save denylist change {}: {error}", record.id);
            lock(&self.unsaved).insert(record.id, record.change.error.clone());
        }
        if record
            .change
            .nodes
            .iter()
            .any(|node| node.standing != Standing::InStep)
            || record.change.error.is_some()
        {
            self.doubt(&record.change.partition);
        }
        // A failed add may have left a timed block on record.
        self.expiry.notify_one();
        self.barrier.end(record.id);
        view.send_replace(record.change);
    }

    /// Returns the table's keys as they are now.
    async fn store_row(
        &self,
        record: &mut ChangeRecord,
        target: &Target,
        mut keys: Vec<Vec<u8>>,
    ) -> Result<Keys, Error> {
        let action = record.change.action;
        if record.change.stage == Stage::Recorded {
            // The configuration may have changed since a replayed change was recorded.
            record.through_mbean |= target.is_through_mbean();
            if let Some(route) = target.route_for(action, &keys)? {
                self.write_row(record, target, route).await?;
            }
            keys.retain(|key| *key != target.key);
            keys.extend((action == Action::Add).then(|| target.key.clone()));
            if action == Action::Expire {
                keys = target.keys().await?;
                if record.through_mbean && keys.contains(&target.key) {
                    let error =
                        Error::new(Code::Failed, "the row is still listed after its removal");
                    return Err(
                        error.hint("check that the clocks of the daemon and the nodes agree")
                    );
                }
            }
            record.change.stage = Stage::Stored;
            // Unsaved, it is replayed, which changes nothing. But a row without a TTL ends only if its block is on record.
            if let Err(error) = self.store.save_change(&self.name, record) {
                tracing::error!("cannot save denylist change {}: {error}", record.id);
                if action == Action::Add && record.through_mbean && record.change.until.is_some() {
                    let message = format!(
                        "change {} is stored, but not the time at which it ends: {error}",
                        record.id
                    );
                    return Err(Error::new(Code::Incomplete, message)
                        .hint("repeat the command once the disk works"));
                }
            }
            self.expiry.notify_one();
        }
        let keys = Keys::new(target.schema.clone(), keys);
        self.amend(&target.table, &keys, target.poll.combined());
        Ok(keys)
    }

    async fn enforce(
        &self,
        record: &mut ChangeRecord,
        target: &Target,
        keys: &Keys,
        started: Instant,
    ) -> Result<Stage, Error> {
        let Some(schema) = target
            .schema
            .as_ref()
            .filter(|schema| key::print(schema.partition_key(), &target.key).is_some())
        else {
            return Ok(Stage::Enforced);
        };
        let (is_add, settings) = (record.change.action == Action::Add, target.poll.combined());
        let current = || {
            lock(&self.recent)
                .get(&target.table)
                .unwrap_or(keys)
                .clone()
        };
        let was_superseded = AtomicBool::new(false);
        let is_superseded = || {
            let has_expired = is_add
                && record
                    .change
                    .until
                    .is_some_and(|until| until < Timestamp::now());
            let is_now = has_expired || current().listed.contains(&target.key) != is_add;
            was_superseded.fetch_or(is_now, Relaxed) || is_now
        };
        let expect = || {
            // A node that fails to load refuses nothing, so a removal counts only while another key is still refused.
            // And under a limit that we cannot see, an add counts only while the last key is.
            let (listed, knows_limits) = (
                current().listed,
                target.poll.0.values().all(Option::is_some),
            );
            let mut whole = listed
                .iter()
                .filter(|it| key::print(schema.partition_key(), it).is_some());
            let canary = if is_add {
                whole.next_back().filter(|_| !knows_limits)
            } else {
                whole.next()
            };
            let keys = [(target.key.clone(), is_add)]
                .into_iter()
                .chain(canary.map(|key| (key.clone(), true)))
                .collect();
            if is_superseded() {
                Vec::new()
            } else {
                vec![Arc::new(Expectation {
                    schema: schema.clone(),
                    keys,
                })]
            }
        };
        let deadline = started
            + DEADLINE
            + if target.cluster.config.jmx.is_some() {
                Duration::ZERO
            } else {
                settings.refresh.0
            };
        let round = Round {
            denylist: self,
            cluster: &target.cluster,
            poll: &target.poll,
            reload: Reload::First,
            needs_proof: true,
            deadline,
            expect: &expect,
        };
        let orphans = tokio::time::timeout(WHOLE_LIST_PATIENCE, async {
            if is_add {
                orphans(target).await
            } else {
                Vec::new()
            }
        });
        let (nodes, orphans) = tokio::join!(round.run(), orphans);
        if is_superseded() {
            return Ok(Stage::Superseded);
        }
        let is_settled = |standing| {
            matches!(standing, Standing::InStep | Standing::Down)
                || (standing == Standing::Off && !is_add)
        };
        let open: Vec<_> = nodes
            .iter()
            .filter(|node| !is_settled(node.standing))
            .cloned()
            .collect();
        record.change.nodes = nodes;
        record.change.warnings.extend(orphans.unwrap_or_default());
        if open.is_empty() {
            return Ok(Stage::Enforced);
        }
        let causes = list(open.iter().map(|node| {
            format!(
                "{} ({}: {})",
                node.address,
                node.standing,
                node.detail.as_deref().unwrap_or_default()
            )
        }));
        Err(Error::new(
            Code::Incomplete,
            format!(
                "change {} is stored, but not in force on {causes}",
                record.id
            ),
        )
        .hint("the daemon keeps trying; `cassmaskctl denylist status` shows each node"))
    }
}

async fn orphans(target: &Target) -> Vec<Finding> {
    let rows = target.cluster.denylist(&target.poll.combined().consistency);
    let tables = rows.tables().await.unwrap_or_default();
    let mut warnings = Vec::new();
    for table in target
        .cluster
        .absent(tables.iter().filter(|it| **it != target.table))
        .await
        .unwrap_or_default()
    {
        warnings.extend(
            rows.keys(&table)
                .await
                .unwrap_or_default()
                .first()
                .map(|key| orphan_warning(&table, key)),
        );
    }
    warnings
}
