//! Which nodes hold which tokens.

use scylla::routing::Token;
use uuid::Uuid;

use super::Cluster;

/// Each node's token, with the replicas of the range that ends there.
pub(super) struct Ring(Vec<(i64, Vec<Uuid>)>);

impl Ring {
    pub fn replicas(&self, token: i64) -> &[Uuid] {
        let owner = self
            .0
            .get(self.0.partition_point(|(end, _)| *end < token))
            .or(self.0.first());
        owner.map_or(&[], |(_, replicas)| replicas)
    }

    /// One token of each set of replicas.
    pub fn token_of_each_set(&self) -> Vec<i64> {
        let by_set: std::collections::BTreeMap<_, _> = self
            .0
            .iter()
            .map(|(token, replicas)| (replicas, *token))
            .collect();
        by_set.into_values().collect()
    }

    /// Where the replicas change.
    pub fn edges(&self) -> Vec<i64> {
        let next = self.0.iter().cycle().skip(1);
        self.0
            .iter()
            .zip(next)
            .filter(|(own, next)| own.1 != next.1)
            .map(|(own, _)| own.0)
            .collect()
    }
}

impl Cluster {
    pub(super) fn ring(&self, keyspace: &str) -> Ring {
        let state = self.session.get_cluster_state();
        let entry = |(token, _): &(Token, _)| {
            let mut replicas: Vec<Uuid> = state
                .get_token_endpoints(keyspace, "", *token)
                .iter()
                .map(|(node, _)| node.host_id)
                .collect();
            replicas.sort_unstable();
            (token.value(), replicas)
        };
        Ring(state.replica_locator().ring().iter().map(entry).collect())
    }

    /// One of these nodes that is local and connected; another for each `turn`.
    pub(super) fn coordinator(&self, replicas: &[Uuid], turn: usize) -> Option<Uuid> {
        let state = self.session.get_cluster_state();
        let is_usable = |id: &&Uuid| {
            state.get_node_by_host_id(**id).is_some_and(|node| {
                node.is_connected() && node.datacenter.as_ref() == Some(&self.datacenter)
            })
        };
        let usable: Vec<&Uuid> = replicas.iter().filter(is_usable).collect();
        usable.get(turn.checked_rem(usable.len())?).map(|id| **id)
    }

    pub(super) fn first_token(&self, node: Uuid) -> Option<i64> {
        let state = self.session.get_cluster_state();
        state
            .replica_locator()
            .ring()
            .iter()
            .find(|(_, owner)| owner.host_id == node)
            .map(|(token, _)| token.value())
    }
}

#[cfg(test)]
mod tests {
    use cassmask_model::{testing::seeded, token};
    use proptest::prelude::*;
    use scylla::routing::partitioner::{Murmur3Partitioner, Partitioner};

    proptest! {
        #![proptest_config(seeded(2000))]
        #[test]
        fn our_tokens_are_the_drivers(key in prop::collection::vec(any::<u8>(), 1..70)) {
            prop_assert_eq!(token::of(&key), Murmur3Partitioner.hash_one(&key).value());
        }
    }
}
