//! Corrects the record of a change that failed, once every node has come to obey it.

use std::sync::Arc;

use cassmask_model::system::lock;
use cassmask_schemas::denylist::{Action, NodeStanding, Stage};
use tracing::info;

use super::{
    change_log::RecordedChange,
    expectation::{Expectation, ExpectedKey},
    load::Loaded,
    partition::{key_of, table_of},
    round::is_in_force,
    state::Denylist,
};

impl Denylist {
    /// Call this only with a list that was read just now.
    pub(super) async fn review_incomplete_changes(&self, loaded: &Loaded) {
        let incomplete = lock(&self.incomplete).clone();

        for mut record in incomplete.into_values() {
            let Some(nodes) = self.standings(loaded, &record).await else {
                continue;
            };
            let is_add = record.change.action == Action::Add;
            if !nodes.iter().all(|node| is_in_force(node, is_add)) {
                continue;
            }
            if lock(&self.incomplete).remove(&record.id).is_none() {
                continue;
            }

            record.change.stage = Stage::Enforced;
            record.change.error = None;
            record.change.nodes = nodes;
            self.change_log.note(&record);
            info!(
                "denylist change {} in cluster {} is now in force",
                record.id, self.name
            );
        }
    }

    /// What each node shows, if the list is as the change asked.
    pub(super) async fn standings(
        &self,
        loaded: &Loaded,
        record: &RecordedChange,
    ) -> Option<Vec<NodeStanding>> {
        let table = table_of(&record.change.partition);
        let key = key_of(&record.change.partition);
        let is_add = record.change.action == Action::Add;
        if loaded.snapshot.lists(&table, &key) != is_add {
            return None;
        }

        let schema = Arc::new(loaded.cluster.outline(&table).await.ok()??);
        let expected = ExpectedKey {
            key,
            is_denied: is_add,
        };
        let expectation = Expectation::new(schema, vec![expected]);
        let expectations = || vec![expectation.clone()];

        let round = self.round(&loaded.cluster, &loaded.poll, &expectations);
        Some(round.run().await)
    }
}
