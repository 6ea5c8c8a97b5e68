//! Which nodes hold which tokens.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::Cluster;

/// The token ranges of one keyspace, in order.
pub(super) struct Ring(Vec<OwnedRange>);

struct OwnedRange {
    last_token: i64,
    /// The replicas are sorted, so that equal sets compare as equal.
    replicas: Vec<Uuid>,
}

impl Ring {
    pub fn replicas(&self, token: i64) -> &[Uuid] {
        let index = self.0.partition_point(|range| range.last_token < token);

        // The tokens after the last range belong to the first, which wraps around.
        match self.0.get(index).or(self.0.first()) {
            Some(range) => &range.replicas,
            None => &[],
        }
    }

    /// One token of each set of replicas.
    pub fn token_of_each_set(&self) -> Vec<i64> {
        let token_by_set: BTreeMap<_, _> = self
            .0
            .iter()
            .map(|range| (&range.replicas, range.last_token))
            .collect();

        token_by_set.into_values().collect()
    }

    /// The tokens after which the replicas change.
    pub fn edges(&self) -> Vec<i64> {
        let following = self.0.iter().cycle().skip(1);

        self.0
            .iter()
            .zip(following)
            .filter(|(range, next)| range.replicas != next.replicas)
            .map(|(range, _)| range.last_token)
            .collect()
    }
}

impl Cluster {
    pub(super) fn ring(&self, keyspace: &str) -> Ring {
        let state = self.session.get_cluster_state();
        let mut ranges = Vec::new();

        for (token, _) in state.replica_locator().ring().iter() {
            let endpoints = state.get_token_endpoints(keyspace, "", *token);
            let mut replicas: Vec<Uuid> = endpoints.iter().map(|(node, _)| node.host_id).collect();
            replicas.sort_unstable();

            ranges.push(OwnedRange {
                last_token: token.value(),
                replicas,
            });
        }
        Ring(ranges)
    }

    /// One of these nodes that is local and connected. Each `turn` gives the next such node.
    pub(super) fn coordinator(&self, replicas: &[Uuid], turn: usize) -> Option<Uuid> {
        let state = self.session.get_cluster_state();
        let is_usable = |id: &Uuid| {
            state.get_node_by_host_id(*id).is_some_and(|node| {
                node.is_connected() && node.datacenter.as_ref() == Some(&self.datacenter)
            })
        };

        let usable: Vec<Uuid> = replicas.iter().copied().filter(is_usable).collect();
        let index = turn.checked_rem(usable.len())?;
        usable.get(index).copied()
    }

    pub(super) fn first_token(&self, node: Uuid) -> Option<i64> {
        let state = self.session.get_cluster_state();
        let ring = state.replica_locator().ring();

        let (token, _) = ring.iter().find(|(_, owner)| owner.host_id == node)?;
        Some(token.value())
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
