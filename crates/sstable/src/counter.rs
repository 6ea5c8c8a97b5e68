//! A counter's stored value: one shard for each node that has counted.

use std::cmp::Ordering;

use crate::parser::Parser;

/// Stands for the node in each counter that is written here. No node has a UUID of this version.
const OWN_ID: [u8; 16] = *b"cassmask counter";

/// Of two shards of one node, the later kind wins. Only Cassandra 2.0 and older wrote the first two.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Remote,
    Local,
    Global,
}

#[derive(Clone, Copy)]
struct Shard {
    id: [u8; 16],
    kind: Kind,
    clock: i64,
    count: i64,
}

impl Shard {
    fn merge(self, other: Self) -> Self {
        let order = match (self.kind, other.kind) {
            (Kind::Local, Kind::Local) => {
                return Self {
                    clock: self.clock.wrapping_add(other.clock),
                    count: self.count.wrapping_add(other.count),
                    ..self
                };
            }
            _ if self.kind != other.kind => self.kind.cmp(&other.kind),
            _ if self.clock == other.clock => self.count.cmp(&other.count),
            // A negative clock marks a remote shard that was removed, and the lower one wins.
            (Kind::Remote, _) if self.clock < 0 || other.clock < 0 => other.clock.cmp(&self.clock),
            _ => self.clock.cmp(&other.clock),
        };
        if order == Ordering::Greater {
            self
        } else {
            other
        }
    }
}

/// Gathers the shards of one counter from all the files that hold it.
#[derive(Default)]
pub struct Shards(Vec<Shard>);

impl Shards {
    /// None if the bytes are no counter.
    pub fn add(&mut self, stored: &[u8]) -> Option<()> {
        let mut parser = Parser::new(stored);
        let flag_count = parser.u16()? as i16;
        let (flags, _) = parser
            .take(2 * usize::from(flag_count.unsigned_abs()))?
            .as_chunks();
        let mut flags = flags
            .iter()
            .map(|flag| u16::from_be_bytes(*flag))
            .peekable();

        // A flag is a shard's index, with the top bit set for a global one. A negative count disowns the local ones.
        let mut index = 0;
        while !parser.is_done() {
            let kind = match flags.next_if(|flag| usize::from(flag & 0x7fff) == index) {
                Some(0x8000..) => Kind::Global,
                Some(_) if flag_count > 0 => Kind::Local,
                _ => Kind::Remote,
            };
            self.0.push(Shard {
                id: parser.array()?,
                kind,
                clock: parser.i64()?,
                count: parser.i64()?,
            });
            index += 1;
        }
        Some(())
    }

    /// The counter's value. No shards are left afterwards.
    pub fn take_total(&mut self) -> i64 {
        self.0.sort_by_key(|shard| shard.id);
        let nodes = self.0.chunk_by(|left, right| left.id == right.id);
        let merged = nodes.filter_map(|shards| shards.iter().copied().reduce(Shard::merge));
        let total = merged.map(|shard| shard.count).fold(0, i64::wrapping_add);

        self.0.clear();
        total
    }
}

/// A counter of one global shard. Its clock is the write time, so loading it twice counts it once.
pub fn of_total(total: [u8; 8], write_time: i64) -> [u8; 36] {
    let mut stored = [0; 36];
    stored[..4].copy_from_slice(&[0, 1, 0x80, 0]);
    stored[4..20].copy_from_slice(&OWN_ID);
    stored[20..28].copy_from_slice(&write_time.max(1).to_be_bytes());
    stored[28..].copy_from_slice(&total);
    stored
}

#[cfg(test)]
mod tests {
    use super::{Kind::*, *};

    /// A node, and its shard's kind, clock and count.
    type Spelled = (u8, Kind, i64, i64);

    fn stored(shards: &[Spelled]) -> Vec<u8> {
        let mut flags = Vec::new();
        let mut body = Vec::new();
        for (index, (node, kind, clock, count)) in shards.iter().enumerate() {
            match kind {
                Global => flags.extend([0x80, index as u8]),
                Local => flags.extend([0, index as u8]),
                Remote => {}
            }
            body.extend([*node; 16]);
            body.extend(clock.to_be_bytes());
            body.extend(count.to_be_bytes());
        }
        [vec![0, flags.len() as u8 / 2], flags, body].concat()
    }

    #[test]
    fn each_node_counts_once() {
        let cases: [(&[Spelled], &[Spelled], i64); 7] = [
            (&[(1, Global, 1, 5)], &[(1, Global, 1, 5)], 5),
            (&[(1, Global, 2, -3)], &[(1, Global, 1, 5)], -3),
            (
                &[(1, Global, 2, 7)],
                &[(1, Global, 1, 5), (2, Global, 1, 10)],
                17,
            ),
            (&[(1, Local, 1, 2)], &[(1, Local, 1, 3)], 5),
            (&[(1, Local, 1, 2)], &[(1, Remote, 9, 30)], 2),
            (
                &[(1, Remote, 1, 4), (2, Global, 1, 1)],
                &[(2, Local, 9, 30)],
                5,
            ),
            (&[(1, Remote, -1, 0)], &[(1, Remote, 9, 30)], 0),
        ];
        for (left, right, total) in cases {
            for files in [[left, right], [right, left]] {
                let mut shards = Shards::default();
                for file in files {
                    shards.add(&stored(file)).unwrap();
                }
                assert_eq!(shards.take_total(), total);
            }
        }
    }
}
