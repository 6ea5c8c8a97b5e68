//! Probes every node against the whole list.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use cassmask_cassandra::cql::Cluster;
use cassmask_model::{
    cql::{TableName, TableSchema},
    system::lock,
};
use cassmask_schemas::denylist::{NodeStanding, Standing};

use super::{
    doubts::DoubtedKeys,
    expectation::{Expectation, ExpectedKey},
    load::Loaded,
    partition::is_whole_key,
    round::{Reload, Round},
    snapshot::Snapshot,
    state::Denylist,
};

impl Denylist {
    pub(super) async fn audit(&self, loaded: &Loaded, reload: Reload) -> Vec<NodeStanding> {
        let doubted = self.doubts.current();
        let expectations = expectations(loaded, &doubted).await;

        let expectations = || expectations.clone();
        let round = Round {
            reload,
            needs_proof: false,
            ..self.round(&loaded.cluster, &loaded.poll, &expectations)
        };
        let nodes = round.run().await;

        // A node that is off keeps its old keys for when it is switched on again.
        if !needs_repair(&nodes, &loaded.cluster) && !any_node_is(Standing::Off, &nodes) {
            self.doubts.remove(&doubted);
        }
        *lock(&self.last_audit) = nodes.clone();

        let is_any_behind =
            any_node_is(Standing::OutOfStep, &nodes) || any_node_is(Standing::Unreachable, &nodes);
        if loaded.stale_because.is_none() && !is_any_behind {
            self.review_incomplete_changes(loaded).await;
        }
        self.see_generations(&loaded.cluster, &loaded.poll).await;
        self.change_log.save();
        nodes
    }
}

pub fn any_node_is(standing: Standing, nodes: &[NodeStanding]) -> bool {
    nodes.iter().any(|node| node.standing == standing)
}

/// Whether another round could do any good.
pub fn needs_repair(nodes: &[NodeStanding], cluster: &Cluster) -> bool {
    let is_reachable = |address: &str| {
        let reachable = cluster.reachable_nodes();
        reachable
            .iter()
            .any(|node| node.address.to_string() == address)
    };
    nodes
        .iter()
        .filter(|node| !matches!(node.standing, Standing::InStep | Standing::Off))
        .any(|node| is_reachable(&node.address))
}

async fn expectations(loaded: &Loaded, doubted: &DoubtedKeys) -> Vec<Arc<Expectation>> {
    let snapshot = &loaded.snapshot;

    let mut expectations = Vec::new();
    for (table, candidates) in keys_to_probe(snapshot, doubted) {
        let Some(schema) = schema_of(loaded, table).await else {
            continue;
        };

        let mut keys = Vec::new();
        for key in candidates {
            // Past a limit, whether a node has a key depends on how it last loaded, so a probe shows nothing.
            let is_denied = snapshot.denies(table, key);
            if is_whole_key(&schema, key) && snapshot.lists(table, key) == is_denied {
                keys.push(ExpectedKey {
                    key: key.clone(),
                    is_denied,
                });
            }
        }
        expectations.push(Expectation::new(schema, keys));
    }
    expectations
}

/// The keys in doubt, and the first and last key of every table.
fn keys_to_probe<'a>(
    snapshot: &'a Snapshot,
    doubted: &'a DoubtedKeys,
) -> BTreeMap<&'a TableName, BTreeSet<&'a Vec<u8>>> {
    let mut by_table: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (table, key) in doubted {
        by_table.entry(table).or_default().insert(key);
    }

    for (table, keys) in &snapshot.tables {
        let probed = by_table.entry(table).or_default();
        let in_force = keys.in_force();
        if let (Some(first), Some(last)) = (in_force.first(), in_force.last()) {
            probed.insert(first);
            probed.insert(last);
        }
    }
    by_table
}

async fn schema_of(loaded: &Loaded, table: &TableName) -> Option<Arc<TableSchema>> {
    if let Some(keys) = loaded.snapshot.tables.get(table) {
        return keys.schema.clone();
    }
    let schema = loaded.cluster.outline(table).await.ok()?;
    schema.map(Arc::new)
}
