//! Counts the probes that each node has refused since it started, so that they can be taken off its own counters.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, atomic::Ordering::SeqCst},
};

use cassmask_cassandra::{admin::Refused, cql::denylist::RefusedProbes};
use cassmask_model::system::lock;
use uuid::Uuid;

use crate::store::change::ProbeCounts;

pub struct Tallies {
    by_node: Mutex<HashMap<Uuid, Tally>>,
}

#[derive(Default)]
struct Tally {
    refused: Arc<RefusedProbes>,
    /// The counts when the node's generation was last seen.
    last_seen: Option<ProbeCounts>,
    /// The highest of each count of clients' requests that was given out in this generation.
    highest: HashMap<Refused, u64>,
}

/// What a sight of a node's generation has shown.
pub struct Sighting {
    pub has_restarted: bool,
    /// The counts, if they differ from those of the last sighting.
    pub new_counts: Option<ProbeCounts>,
}

impl Tallies {
    pub fn new(saved: Vec<ProbeCounts>) -> Self {
        let mut by_node = HashMap::new();
        for counts in saved {
            let refused = RefusedProbes {
                reads: counts.reads.into(),
                writes: counts.writes.into(),
            };
            let tally = Tally {
                refused: Arc::new(refused),
                last_seen: Some(counts),
                highest: HashMap::new(),
            };
            by_node.insert(counts.node, tally);
        }
        Self {
            by_node: Mutex::new(by_node),
        }
    }

    /// The counters that a probe of the node adds to.
    pub fn of(&self, node: Uuid) -> Arc<RefusedProbes> {
        lock(&self.by_node).entry(node).or_default().refused.clone()
    }

    /// Each round of probes is followed by a sighting, so the probes since the last one went to this generation.
    pub fn see_generation(&self, node: Uuid, generation: i64) -> Sighting {
        let mut by_node = lock(&self.by_node);
        let tally = by_node.entry(node).or_default();

        let mut has_restarted = false;
        if let Some(earlier) = tally.last_seen
            && earlier.generation != generation
        {
            has_restarted = true;
            tally.refused.reads.fetch_sub(earlier.reads, SeqCst);
            tally.refused.writes.fetch_sub(earlier.writes, SeqCst);
            tally.highest.clear();
        }

        let counts = ProbeCounts {
            node,
            generation,
            reads: tally.refused.reads.load(SeqCst),
            writes: tally.refused.writes.load(SeqCst),
        };
        let is_new = tally.last_seen != Some(counts);
        tally.last_seen = Some(counts);

        Sighting {
            has_restarted,
            new_counts: is_new.then_some(counts),
        }
    }

    /// The node's `count` without our probes. A probe is counted before it is sent, and the result still never falls.
    pub fn less_probes(&self, node: Uuid, kind: Refused, count: u64) -> u64 {
        let mut by_node = lock(&self.by_node);
        let tally = by_node.entry(node).or_default();

        let reads = tally.refused.reads.load(SeqCst);
        let writes = tally.refused.writes.load(SeqCst);
        let probes = match kind {
            Refused::All => reads + writes,
            Refused::Reads => reads,
            Refused::Writes => writes,
            Refused::RangeReads => 0,
        };

        let of_clients = count.saturating_sub(probes.max(0) as u64);
        let highest = tally.highest.entry(kind).or_default();
        *highest = of_clients.max(*highest);
        *highest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NODE: Uuid = Uuid::nil();

    #[test]
    fn only_the_probes_since_the_nodes_start_are_taken_off() {
        let saved = ProbeCounts {
            node: NODE,
            generation: 1,
            reads: 5,
            writes: 1,
        };
        let tallies = Tallies::new(vec![saved]);
        assert!(tallies.see_generation(NODE, 1).new_counts.is_none());
        assert_eq!(tallies.less_probes(NODE, Refused::All, 10), 4);

        // These two probes have not reached the node's counter yet.
        tallies.of(NODE).reads.fetch_add(2, SeqCst);
        assert_eq!(tallies.less_probes(NODE, Refused::All, 10), 4);

        let sighting = tallies.see_generation(NODE, 2);
        assert!(sighting.has_restarted);
        assert_eq!(sighting.new_counts.map(|counts| counts.reads), Some(2));
        assert_eq!(tallies.less_probes(NODE, Refused::All, 3), 1);
    }
}
