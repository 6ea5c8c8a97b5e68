//! Tokens, ranges of them, and who holds them.

use cassmask_core::cql::slice;
use scylla::routing::{
    Token,
    partitioner::{Murmur3Partitioner, Partitioner},
};
use uuid::Uuid;

use super::Cluster;

pub fn token(partition_key: &[u8]) -> i64 {
    Murmur3Partitioner.hash_one(partition_key).value()
}

/// The tokens above `after`, up to and with `last`. It never wraps and is never empty; no key has the lowest token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Range {
    pub after: i64,
    pub last: i64,
}

impl Range {
    pub const WHOLE: Self = Self { after: i64::MIN, last: i64::MAX };

    /// The ring in `count` equal parts, cut again at `edges`, and without the tokens in `holes`.
    pub fn split(count: usize, edges: &[i64], holes: &[i64]) -> Vec<Self> {
        let even = (0..count as i128).map(|index| (i128::from(i64::MIN) + (index << 64) / count as i128) as i64);
        let around = holes.iter().flat_map(|hole| [hole.saturating_sub(1), *hole]);
        let mut cuts: Vec<i64> = even.chain(edges.iter().copied()).chain(around).chain([i64::MAX]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        cuts.windows(2)
            .map(|pair| Self { after: pair[0], last: pair[1] })
            .filter(|range| !holes.contains(&range.last))
            .collect()
    }

    /// Up to `slice::PIECES` ranges that together are this one.
    pub fn pieces(self) -> Vec<Self> {
        let width = u128::from(self.last.abs_diff(self.after));
        let edge = |piece: u128| self.after.saturating_add_unsigned((width * piece / slice::PIECES) as u64);
        let pieces = (0..slice::PIECES).map(|piece| Self { after: edge(piece), last: edge(piece + 1) });
        pieces.filter(|piece| piece.after < piece.last).collect()
    }

    /// None for a single token.
    pub fn halves(self) -> Option<[Self; 2]> {
        let middle = self.after.midpoint(self.last);
        (self.after < middle && middle < self.last)
            .then_some([Self { last: middle, ..self }, Self { after: middle, ..self }])
    }
}

/// Each node's token, with the replicas of the range that ends there.
pub(super) struct Ring(Vec<(i64, Vec<Uuid>)>);

impl Ring {
    pub fn replicas(&self, token: i64) -> &[Uuid] {
        let owner = self.0.get(self.0.partition_point(|(end, _)| *end < token)).or(self.0.first());
        owner.map_or(&[], |(_, replicas)| replicas)
    }

    /// One token of each set of replicas.
    pub fn token_of_each_set(&self) -> Vec<i64> {
        let by_set: std::collections::BTreeMap<_, _> =
            self.0.iter().map(|(token, replicas)| (replicas, *token)).collect();
        by_set.into_values().collect()
    }

    /// Where the replicas change.
    pub fn edges(&self) -> Vec<i64> {
        let next = self.0.iter().cycle().skip(1);
        self.0.iter().zip(next).filter(|(own, next)| own.1 != next.1).map(|(own, _)| own.0).collect()
    }
}

impl Cluster {
    pub(super) fn ring(&self, keyspace: &str) -> Ring {
        let state = self.session.get_cluster_state();
        let entry = |(token, _): &(Token, _)| {
            let mut replicas: Vec<Uuid> =
                state.get_token_endpoints(keyspace, "", *token).iter().map(|(node, _)| node.host_id).collect();
            replicas.sort_unstable();
            (token.value(), replicas)
        };
        Ring(state.replica_locator().ring().iter().map(entry).collect())
    }

    /// One of these nodes that is local and connected; another for each `turn`.
    pub(super) fn coordinator(&self, replicas: &[Uuid], turn: usize) -> Option<Uuid> {
        let state = self.session.get_cluster_state();
        let is_usable = |id: &&Uuid| {
            state
                .get_node_by_host_id(**id)
                .is_some_and(|node| node.is_connected() && node.datacenter.as_ref() == Some(&self.datacenter))
        };
        let usable: Vec<&Uuid> = replicas.iter().filter(is_usable).collect();
        usable.get(turn.checked_rem(usable.len())?).map(|id| **id)
    }

    pub(super) fn first_token(&self, node: Uuid) -> Option<i64> {
        let state = self.session.get_cluster_state();
        state.replica_locator().ring().iter().find(|(_, owner)| owner.host_id == node).map(|(token, _)| token.value())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_token_is_in_exactly_one_range_unless_it_is_a_hole() {
        let holes = [i64::MIN + 1, -1, 0, 77, i64::MAX];
        for (count, holes) in [1, 2, 7, 4096].into_iter().flat_map(|count| [(count, &[][..]), (count, &holes)]) {
            let ranges = Range::split(count, &[i64::MIN, -5, 77], holes);
            let edges =
                ranges.iter().step_by(1 + count / 50).flat_map(|it| [it.after, it.after + 1, it.last - 1, it.last]);
            for token in edges.chain(holes.iter().copied()).chain([i64::MAX]).filter(|token| *token != i64::MIN) {
                let holding = ranges.iter().filter(|it| it.after < token && token <= it.last).count();
                assert_eq!(holding, usize::from(!holes.contains(&token)), "{token} in {count} splits");
            }
            let covered: i128 = ranges.iter().map(|it| i128::from(it.last) - i128::from(it.after)).sum();
            assert_eq!(covered, (1 << 64) - 1 - holes.len() as i128);
        }
    }

    #[test]
    fn pieces_tile_their_range() {
        for range in [Range::WHOLE, Range { after: -3, last: 4 }, Range { after: 6, last: 7 }] {
            let pieces = range.pieces();
            assert_eq!((pieces[0].after, pieces[pieces.len() - 1].last), (range.after, range.last));
            assert!(pieces.windows(2).all(|pair| pair[0].last == pair[1].after));
            assert_eq!(pieces.len() as u64, range.last.abs_diff(range.after).min(16));
        }
    }

    #[test]
    fn halving_reaches_every_token() {
        for wanted in [i64::MIN + 1, -1, 0, 1, i64::MAX] {
            let mut range = Range::WHOLE;
            while let Some([low, high]) = range.halves() {
                range = if wanted <= low.last { low } else { high };
            }
            assert_eq!(range, Range { after: wanted - 1, last: wanted });
        }
    }
}
