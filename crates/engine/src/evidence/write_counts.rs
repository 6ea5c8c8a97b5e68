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
        let generations = |counts: &Self| -> Vec<(Uuid, i64)> {
            counts
                .0
                .iter()
                .map(|(node, count)| (*node, count.generation))
                .collect()
        };

        if self.is_empty() || generations(self) != generations(later) {
            Activity::Unknown
        } else if self == later {
            Activity::Quiet
        } else {
            Activity::Written
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_counts_of_the_same_processes_are_compared() {
        let counts = |nodes: &[(i64, u64)]| {
            let count = |&(generation, writes): &(i64, u64)| WriteCount { generation, writes };
            WriteCounts(
                (0..)
                    .map(Uuid::from_u128)
                    .zip(nodes.iter().map(count))
                    .collect(),
            )
        };

        for (earlier, later, expected) in [
            (
                &[(1, 5), (1, 7)][..],
                &[(1, 5), (1, 7)][..],
                Activity::Quiet,
            ),
            (&[(1, 5), (1, 7)], &[(1, 5), (1, 8)], Activity::Written),
            (&[(1, 5), (1, 7)], &[(1, 5), (2, 7)], Activity::Unknown),
            (&[(1, 5), (1, 7)], &[(1, 5)], Activity::Unknown),
            (&[], &[], Activity::Unknown),
        ] {
            assert_eq!(
                counts(earlier).until(&counts(later)),
                expected,
                "{earlier:?} then {later:?}"
            );
        }
    }
}
