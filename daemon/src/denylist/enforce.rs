//! Has every node load a stored change, and proves that each obeys it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use cassmask_model::{cql::TableSchema, text::list};
use cassmask_schemas::{
    Code, Error, Finding,
    denylist::{Action, NodeStanding, Stage, Standing},
};
use jiff::Timestamp;
use tokio::time::timeout;

use super::{
    cache::SnapshotCache,
    change_log::RecordedChange,
    partition::is_whole_key,
    round::{Expectation, ExpectedKey, Reload, Round},
    snapshot::{Keys, orphan_warning},
    state::Denylist,
    target::{Target, WHOLE_LIST_TIMEOUT},
};

/// This is long enough for gossip to give up on a dead node, and shorter than a caller's default timeout.
pub const CHANGE_TIMEOUT: Duration = Duration::from_secs(25);

impl Denylist {
    /// Returns the stage at which the change ends, and notes in `record` what each node showed.
    pub(super) async fn enforce(
        &self,
        record: &mut RecordedChange,
        target: &Target,
        keys: &Keys,
        started: Instant,
    ) -> Result<Stage, Error> {
        // A row that is no key of an existing table blocks nothing, so there is nothing to prove.
        let Some(schema) = &target.schema else {
            return Ok(Stage::Enforced);
        };
        if !is_whole_key(schema, &target.key) {
            return Ok(Stage::Enforced);
        }

        let is_add = record.change.action == Action::Add;
        let proof = Proof {
            cache: &self.cache,
            target,
            schema,
            keys_when_stored: keys,
            is_add,
            until: record.change.until,
            was_superseded: AtomicBool::new(false),
        };
        let round = Round {
            cluster: &target.cluster,
            poll: &target.poll,
            reload_locks: &self.reload_locks,
            reload: Reload::BeforeProbing,
            needs_proof: true,
            deadline: deadline(target, started),
            expectations: &|| proof.expectations(),
        };
        let warnings = timeout(WHOLE_LIST_TIMEOUT, async {
            if is_add {
                orphan_warnings(target).await
            } else {
                Vec::new()
            }
        });

        let (nodes, warnings) = tokio::join!(round.run(), warnings);
        if proof.is_superseded() {
            return Ok(Stage::Superseded);
        }

        record.change.nodes = nodes;
        record.change.warnings.extend(warnings.unwrap_or_default());
        require_in_force(record.id, &record.change.nodes, is_add)?;
        Ok(Stage::Enforced)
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
        let schema = self.schema.clone();
        vec![Arc::new(Expectation { schema, keys })]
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
        let has_expired = self.is_add && self.until.is_some_and(|until| until < Timestamp::now());
        if has_expired || self.listed_now().contains(&self.target.key) != self.is_add {
            self.was_superseded.store(true, Relaxed);
        }
        self.was_superseded.load(Relaxed)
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
        let is_settled = match node.standing {
            Standing::InStep | Standing::Down => true,
            Standing::Off => !is_add,
            Standing::OutOfStep | Standing::Unreachable => false,
        };
        if !is_settled {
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
    Err(Error::new(Code::Incomplete, message)
        .hint("the daemon keeps trying; `cassmaskctl denylist status` shows each node"))
}

/// Warns of other tables that have rows on the list and no longer exist. A read that fails gives no warning.
async fn orphan_warnings(target: &Target) -> Vec<Finding> {
    let list = target.list();
    let mut other_tables = list.tables().await.unwrap_or_default();
    other_tables.retain(|table| *table != target.table);
    let absent_tables = target.cluster.absent(other_tables.iter()).await;

    let mut warnings = Vec::new();
    for table in absent_tables.unwrap_or_default() {
        let keys = list.keys(&table).await.unwrap_or_default();
        if let Some(key) = keys.first() {
            warnings.push(orphan_warning(&table, key));
        }
    }
    warnings
}
