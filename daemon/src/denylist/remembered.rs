//! The switches and limits that were set through us, and which nodes have them. A node forgets them when it restarts.

use std::{collections::BTreeMap, sync::Mutex};

use cassmask_cassandra::cql::Node;
use cassmask_model::system::lock;
use serde_json::Value;
use uuid::Uuid;

use crate::store::change::RememberedSettings;

/// Values by the names in `SETTING_NAMES`.
pub type Values = BTreeMap<String, Value>;

pub struct Remembered {
    settings: Mutex<RememberedSettings>,
}

impl Remembered {
    pub fn new(saved: RememberedSettings) -> Self {
        Self {
            settings: Mutex::new(saved),
        }
    }

    /// The form that is saved.
    pub fn record(&self) -> RememberedSettings {
        lock(&self.settings).clone()
    }

    /// There are none for a cluster that shares no node with the one on which they were set.
    pub fn values_for(&self, nodes: &[Node]) -> Values {
        let settings = lock(&self.settings);
        if is_same_cluster(&settings, nodes) {
            settings.values.clone()
        } else {
            Values::new()
        }
    }

    pub fn has_all(&self, node: Uuid, generation: i64) -> bool {
        lock(&self.settings).generations.get(&node) == Some(&Some(generation))
    }

    pub fn mark_has_all(&self, node: Uuid, generation: i64) {
        lock(&self.settings)
            .generations
            .insert(node, Some(generation));
    }

    /// `set_in` has the generation of each node that took the value. Every other node now lacks a value.
    pub fn remember(&self, name: &str, value: Value, nodes: &[Node], set_in: &BTreeMap<Uuid, i64>) {
        let mut settings = lock(&self.settings);
        if !is_same_cluster(&settings, nodes) {
            *settings = RememberedSettings::default();
        }
        let is_only_value = settings.values.keys().all(|known| known == name);

        let mut generations = BTreeMap::new();
        for node in nodes {
            let generation = set_in.get(&node.id).copied();
            let has_the_others =
                is_only_value || settings.generations.get(&node.id) == Some(&generation);
            generations.insert(node.id, if has_the_others { generation } else { None });
        }

        settings.generations = generations;
        settings.values.insert(name.to_owned(), value);
    }

    pub fn forget(&self, name: &str) {
        lock(&self.settings).values.remove(name);
    }
}

fn is_same_cluster(settings: &RememberedSettings, nodes: &[Node]) -> bool {
    nodes
        .iter()
        .any(|node| settings.generations.contains_key(&node.id))
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    fn node(number: u128) -> Node {
        Node {
            id: Uuid::from_u128(number),
            address: Ipv4Addr::LOCALHOST.into(),
            datacenter: String::new(),
            is_reachable: true,
        }
    }

    #[test]
    fn a_node_that_missed_a_value_or_restarted_before_the_next_lacks_one() {
        let nodes = [1, 2, 3].map(node);
        let [steady, restarted, missed] = nodes.clone().map(|node| node.id);
        let remembered = Remembered::new(RememberedSettings::default());

        let first = BTreeMap::from([(steady, 7), (restarted, 7)]);
        remembered.remember("enabled", true.into(), &nodes, &first);
        let second = BTreeMap::from([(steady, 7), (restarted, 8), (missed, 7)]);
        remembered.remember("reads", false.into(), &nodes, &second);

        assert!(remembered.has_all(steady, 7));
        assert!(!remembered.has_all(steady, 8));
        assert!(!remembered.has_all(restarted, 8));
        assert!(!remembered.has_all(missed, 7));
    }

    #[test]
    fn another_cluster_under_the_same_name_is_given_nothing() {
        let remembered = Remembered::new(RememberedSettings::default());
        remembered.remember("enabled", true.into(), &[node(1)], &BTreeMap::new());

        assert_eq!(remembered.values_for(&[node(1), node(2)]).len(), 1);
        assert_eq!(remembered.values_for(&[node(2)]).len(), 0);
    }
}
