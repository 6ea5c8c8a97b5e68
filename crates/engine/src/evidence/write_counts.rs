//! How many writes each node has applied to a table, by which a run knows that nobody wrote behind its last scan.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteCount {
    /// The node's gossip generation. The count starts again when that changes.
    pub generation: i64,
    /// Hints and read repairs are among them.
    pub writes: u64,
}

/// By host id. A node whose count cannot be read is left out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteCounts(pub BTreeMap<Uuid, WriteCount>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Quiet,
    Written,
    /// A node has restarted, or there are no counts to compare.
    Unknown,
}

impl WriteCounts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What happened between this reading and a later one.
    pub fn until(&self, later: &Self) -> Activity {
        if self.is_empty() || !self.generations().eq(later.generations()) {
            Activity::Unknown
        } else if self == later {
            Activity::Quiet
        } else {
            Activity::Written
        }
    }

    fn generations(&self) -> impl Iterator<Item = (Uuid, i64)> {
        self.0.iter().map(|(node, count)| (*node, count.generation))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From each node's generation and writes.
    fn counts(nodes: &[(i64, u64)]) -> WriteCounts {
        let mut counts = WriteCounts::default();
        for (id, &(generation, writes)) in (0..).zip(nodes) {
            let count = WriteCount { generation, writes };
            counts.0.insert(Uuid::from_u128(id), count);
        }
        counts
    }

    #[test]
    fn only_counts_of_the_same_processes_are_compared() {
        let two_nodes: &[(i64, u64)] = &[(1, 5), (1, 7)];

        for (earlier, later, expected) in [
            (two_nodes, two_nodes, Activity::Quiet),
            (two_nodes, &[(1, 5), (1, 8)], Activity::Written),
            (two_nodes, &[(1, 5), (2, 7)], Activity::Unknown),
            (two_nodes, &[(1, 5)], Activity::Unknown),
            (&[], &[], Activity::Unknown),
        ] {
            let activity = counts(earlier).until(&counts(later));
            assert_eq!(activity, expected, "{earlier:?} then {later:?}");
        }
    }
}
