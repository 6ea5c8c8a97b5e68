//! The consistency level at which a keyspace's rows are read and written.

use scylla::{cluster::metadata::Strategy, statement::Consistency};

use super::Cluster;

impl Cluster {
    /// LOCAL_QUORUM where our datacenter can give one for every row of the keyspace, and otherwise
    /// QUORUM.
    pub(super) fn quorum(&self, keyspace: &str) -> Consistency {
        self.quorum_in(&self.datacenter, keyspace)
    }

    /// The quorum for a request that is sent to a node of this datacenter.
    pub(super) fn quorum_in(&self, datacenter: &str, keyspace: &str) -> Consistency {
        let state = self.session.get_cluster_state();
        let strategy = state
            .get_keyspace(keyspace)
            .map(|keyspace| &keyspace.strategy);
        let is_only_datacenter = state
            .get_nodes_info()
            .iter()
            .all(|node| node.datacenter.as_deref() == Some(datacenter));

        level(strategy, datacenter, is_only_datacenter)
    }
}

fn level(strategy: Option<&Strategy>, datacenter: &str, is_only_datacenter: bool) -> Consistency {
    let has_every_row = match strategy {
        Some(Strategy::NetworkTopologyStrategy {
            datacenter_repfactors,
        }) => datacenter_repfactors
            .get(datacenter)
            .is_some_and(|replicas| *replicas > 0),
        // SimpleStrategy ignores datacenters, yet LOCAL_QUORUM would want a majority of all its
        // replicas in this one.
        _ => is_only_datacenter,
    };

    if has_every_row {
        Consistency::LocalQuorum
    } else {
        Consistency::Quorum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quorum_is_local_only_where_every_row_has_one() {
        let simple = Strategy::SimpleStrategy {
            replication_factor: 3,
        };
        let by_datacenter = |in_east: usize| Strategy::NetworkTopologyStrategy {
            datacenter_repfactors: [("east".to_owned(), in_east), ("west".to_owned(), 3)].into(),
        };
        let one_in_east = by_datacenter(1);
        let none_in_east = by_datacenter(0);

        for (strategy, datacenter, is_only_datacenter, expected) in [
            (Some(&simple), "east", true, Consistency::LocalQuorum),
            (Some(&simple), "east", false, Consistency::Quorum),
            (Some(&one_in_east), "east", false, Consistency::LocalQuorum),
            (Some(&none_in_east), "east", false, Consistency::Quorum),
            (Some(&one_in_east), "north", false, Consistency::Quorum),
            (None, "east", false, Consistency::Quorum),
        ] {
            assert_eq!(
                level(strategy, datacenter, is_only_datacenter),
                expected,
                "{strategy:?} from {datacenter}"
            );
        }
    }
}
