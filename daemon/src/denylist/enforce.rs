//! Has every node load a stored change, and proves that each obeys it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use cassmask_model::{cql::TableSchema, text::list};
use cassmask_schemas::{
    Code, Error,
    denylist::{Action, Change, NodeStanding, Stage},
};
use jiff::Timestamp;
use tokio::sync::watch;

use super::{
    cache::SnapshotCache,
    expectation::{Expectation, ExpectedKey},
    partition::is_whole_key,
    round::{CHANGE_TIMEOUT, Reload, Round, is_in_force},
    snapshot::Keys,
    state::Denylist,
    target::Target,
};

/// A change whose row is written.
pub struct Stored {
    /// The table's keys after the change.
    pub keys: Keys,
    pub stored_at: Instant,
    /// When the change was asked for.
    pub started: Instant,
}

impl Denylist {
    /// Returns the stage at which the change ends, and notes in `change` what each node showed.
    pub(super) async fn enforce(
        &self,
        change: &mut Change,
        target: &Target,
        stored: &Stored,
        updates: &watch::Sender<Change>,
    ) -> Result<Stage, Error> {
        // A row that is no key of an existing table blocks nothing, so there is nothing to prove.
        let Some(schema) = &target.schema else {
            return Ok(Stage::Enforced);
        };
        if !is_whole_key(schema, &target.key) {
            return Ok(Stage::Enforced);
        }

        let is_add = change.action == Action::Add;
        let proof = Proof {
            cache: &self.cache,
            target,
            schema,
            keys_when_stored: &stored.keys,
            is_add,
            until: change.until,
            was_superseded: AtomicBool::new(false),
        };
        let expectations = || proof.expectations();
        let round = Round {
            reload: Reload::Since(stored.stored_at),
            deadline: deadline(target, stored.started),
            report: &|node| updates.send_modify(|change| show_progress(change, node)),
            ..self.round(&target.cluster, &target.poll, &expectations)
        };

        let nodes = round.run().await;
        let id = change.change_id.unwrap_or_default();
        if proof.is_superseded() {
            if proof.has_expired() {
                change.error = Some(ran_out(id));
            }
            return Ok(Stage::Superseded);
        }

        change.nodes = nodes;
        require_in_force(id, &change.nodes, is_add)?;
        Ok(Stage::Enforced)
    }
}

fn show_progress(change: &mut Change, node: &NodeStanding) {
    let nodes = &mut change.nodes;
    match nodes.iter_mut().find(|known| known.address == node.address) {
        Some(known) => *known = node.clone(),
        None => nodes.push(node.clone()),
    }
}

/// Works out which probes show that a node obeys one change, while later changes go on.
struct Proof<'a> {
    cache: &'a SnapshotCache,
    target: &'a Target,
    schema: &'a Arc<TableSchema>,
    keys_when_stored: &'a Keys,
    is_add: bool,
    until: Option<Timestamp>,
    was_superseded: AtomicBool,
}

impl Proof<'_> {
    fn expectations(&self) -> Vec<Arc<Expectation>> {
        let mut keys = vec![ExpectedKey {
            key: self.target.key.clone(),
            is_denied: self.is_add,
        }];
        if let Some(key) = self.control_key() {
            keys.push(ExpectedKey::denied(key));
        }

        if self.is_superseded() {
            return Vec::new();
        }
        vec![Arc::new(Expectation {
            schema: self.schema.clone(),
            keys,
            listed: Some(self.listed_now()),
        })]
    }

    /// A listed key that the node must refuse as well, for the probe of the changed key to count.
    fn control_key(&self) -> Option<Vec<u8>> {
        let listed = self.listed_now();
        let mut whole_keys = listed.iter().filter(|key| is_whole_key(self.schema, key));

        if !self.is_add {
            // A node that fails to load refuses nothing, which would look like a removal.
            whole_keys.next().cloned()
        } else if !self.target.poll.is_fully_known() {
            // Under a limit that we cannot see, an add may push the last key out.
            whole_keys.next_back().cloned()
        } else {
            None
        }
    }

    /// Whether a later change or the block's own expiry has undone the change. Once true, this stays true.
    fn is_superseded(&self) -> bool {
        if self.has_expired() || self.listed_now().contains(&self.target.key) != self.is_add {
            self.was_superseded.store(true, Relaxed);
        }
        self.was_superseded.load(Relaxed)
    }

    fn has_expired(&self) -> bool {
        self.is_add && self.until.is_some_and(|until| until < Timestamp::now())
    }

    fn listed_now(&self) -> Arc<[Vec<u8>]> {
        match self.cache.keys_of_changed(&self.target.table) {
            Some(keys) => keys.listed,
            None => self.keys_when_stored.listed.clone(),
        }
    }
}

/// Without JMX, the nodes also get the time until their own next load.
fn deadline(target: &Target, started: Instant) -> Instant {
    let deadline = started + CHANGE_TIMEOUT;
    if target.cluster.config.jmx.is_some() {
        deadline
    } else {
        deadline + target.poll.combined().refresh.0
    }
}

fn require_in_force(id: u64, nodes: &[NodeStanding], is_add: bool) -> Result<(), Error> {
    let mut causes = Vec::new();
    for node in nodes {
        if !is_in_force(node, is_add) {
            let detail = node.detail.as_deref().unwrap_or_default();
            causes.push(format!("{} ({}: {detail})", node.address, node.standing));
        }
    }
    if causes.is_empty() {
        return Ok(());
    }

    let message = format!(
        "change {id} is stored, but not in force on {}",
        list(causes)
    );
    Err(Error::new(Code::Incomplete, message).hint(
        "the daemon keeps trying, and without one, repeat the command; \
         `cassmaskctl denylist status` shows each node",
    ))
}

fn ran_out(id: u64) -> Error {
    let message = format!("the block of change {id} ran out before it was in force on every node");
    Error::new(Code::Failed, message).hint("add it again, for longer")
}
