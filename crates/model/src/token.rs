//! Tokens, and ranges of them.

use crate::cql::slice;

const BLOCK_BYTES: usize = 16;
const FIRST_FACTOR: u64 = 0x87c3_7b91_1142_53d5;
const SECOND_FACTOR: u64 = 0x4cf5_ad43_2745_937f;

/// The token that Murmur3Partitioner gives a serialised partition key.
pub fn of(partition_key: &[u8]) -> i64 {
    of_hash(hash(partition_key))
}

#[inline]
pub fn of_hash([token, _]: [i64; 2]) -> i64 {
    // The lowest token stands for the start of the ring, so no key has it.
    if token == i64::MIN { i64::MAX } else { token }
}

/// Both halves of a key's Murmur3 hash. The first gives its token, and an SSTable's filter takes both.
///
/// Cassandra takes the bytes after the last whole block as signed, so no library's Murmur3 gives
/// the same.
pub fn hash(partition_key: &[u8]) -> [i64; 2] {
    let mix_low = |word: u64| {
        word.wrapping_mul(FIRST_FACTOR)
            .rotate_left(31)
            .wrapping_mul(SECOND_FACTOR)
    };
    let mix_high = |word: u64| {
        word.wrapping_mul(SECOND_FACTOR)
            .rotate_left(33)
            .wrapping_mul(FIRST_FACTOR)
    };
    let (blocks, tail) = partition_key.as_chunks::<BLOCK_BYTES>();
    let mut low = 0u64;
    let mut high = 0u64;

    for block in blocks {
        let words = u128::from_le_bytes(*block);
        low ^= mix_low(words as u64);
        low = low
            .rotate_left(27)
            .wrapping_add(high)
            .wrapping_mul(5)
            .wrapping_add(0x52dc_e729);
        high ^= mix_high((words >> 64) as u64);
        high = high
            .rotate_left(31)
            .wrapping_add(low)
            .wrapping_mul(5)
            .wrapping_add(0x3849_5ab5);
    }

    let mut tail_words = [0u64; 2];
    for (position, byte) in tail.iter().enumerate() {
        tail_words[position / 8] ^= (i64::from(*byte as i8) as u64) << (8 * (position % 8));
    }
    let length = partition_key.len() as u64;
    low ^= mix_low(tail_words[0]) ^ length;
    high ^= mix_high(tail_words[1]) ^ length;

    low = low.wrapping_add(high);
    high = high.wrapping_add(low);
    high = spread_bits(high);
    low = spread_bits(low).wrapping_add(high);
    [low as i64, high.wrapping_add(low) as i64]
}

fn spread_bits(mut word: u64) -> u64 {
    word = (word ^ word >> 33).wrapping_mul(0xff51_afd7_ed55_8ccd);
    word = (word ^ word >> 33).wrapping_mul(0xc4ce_b9fe_1a85_ec53);
    word ^ word >> 33
}

/// The tokens above `after`, up to and including `last`.
///
/// A range never wraps and is never empty. No key has the lowest token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Range {
    pub after: i64,
    pub last: i64,
}

impl Range {
    pub const WHOLE: Self = Self {
        after: i64::MIN,
        last: i64::MAX,
    };

    /// The ring in `count` equal parts, cut again at `edges`, and without the tokens in `holes`.
    pub fn split(count: usize, edges: &[i64], holes: &[i64]) -> Vec<Self> {
        let even = (0..count as i128)
            .map(|index| (i128::from(i64::MIN) + (index << 64) / count as i128) as i64);
        let around = holes
            .iter()
            .flat_map(|hole| [hole.saturating_sub(1), *hole]);
        let mut cuts: Vec<i64> = even
            .chain(edges.iter().copied())
            .chain(around)
            .chain([i64::MAX])
            .collect();
        cuts.sort_unstable();
        cuts.dedup();

        cuts.windows(2)
            .map(|pair| Self {
                after: pair[0],
                last: pair[1],
            })
            .filter(|range| !holes.contains(&range.last))
            .collect()
    }

    /// Up to `slice::PIECES` ranges that together are this one.
    pub fn pieces(self) -> Vec<Self> {
        let width = u128::from(self.last.abs_diff(self.after));
        let edge = |piece: u128| {
            self.after
                .saturating_add_unsigned((width * piece / slice::PIECES) as u64)
        };
        let pieces = (0..slice::PIECES).map(|piece| Self {
            after: edge(piece),
            last: edge(piece + 1),
        });
        pieces.filter(|piece| piece.after < piece.last).collect()
    }

    /// None for a single token.
    pub fn halves(self) -> Option<[Self; 2]> {
        let middle = self.after.midpoint(self.last);
        if middle <= self.after || self.last <= middle {
            return None;
        }

        let lower = Self {
            last: middle,
            ..self
        };
        let upper = Self {
            after: middle,
            ..self
        };
        Some([lower, upper])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_token_is_in_exactly_one_range_unless_it_is_a_hole() {
        let holes = [i64::MIN + 1, -1, 0, 77, i64::MAX];
        for (count, holes) in [1, 2, 7, 4096]
            .into_iter()
            .flat_map(|count| [(count, &[][..]), (count, &holes)])
        {
            let ranges = Range::split(count, &[i64::MIN, -5, 77], holes);
            let edges = ranges
                .iter()
                .step_by(1 + count / 50)
                .flat_map(|range| [range.after, range.after + 1, range.last - 1, range.last]);
            for token in edges
                .chain(holes.iter().copied())
                .chain([i64::MAX])
                .filter(|token| *token != i64::MIN)
            {
                let holding = ranges
                    .iter()
                    .filter(|range| range.after < token && token <= range.last)
                    .count();
                assert_eq!(
                    holding,
                    usize::from(!holes.contains(&token)),
                    "{token} in {count} splits"
                );
            }
            let covered: i128 = ranges
                .iter()
                .map(|range| i128::from(range.last) - i128::from(range.after))
                .sum();
            assert_eq!(covered, (1 << 64) - 1 - holes.len() as i128);
        }
    }

    #[test]
    fn pieces_tile_their_range() {
        for range in [
            Range::WHOLE,
            Range { after: -3, last: 4 },
            Range { after: 6, last: 7 },
        ] {
            let pieces = range.pieces();
            assert_eq!(
                (pieces[0].after, pieces[pieces.len() - 1].last),
                (range.after, range.last)
            );
            assert!(pieces.windows(2).all(|pair| pair[0].last == pair[1].after));
            assert_eq!(
                pieces.len() as u64,
                range.last.abs_diff(range.after).min(16)
            );
        }
    }

    #[test]
    fn halving_reaches_every_token() {
        for wanted in [i64::MIN + 1, -1, 0, 1, i64::MAX] {
            let mut range = Range::WHOLE;
            while let Some([low, high]) = range.halves() {
                range = if wanted <= low.last { low } else { high };
            }
            assert_eq!(
                range,
                Range {
                    after: wanted - 1,
                    last: wanted
                }
            );
        }
    }
}
