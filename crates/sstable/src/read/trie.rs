//! Finds a token's place in Data.db through the trie of the BTI format, in Partitions.db.
//!
//! The trie holds, for each partition, just enough of its token and key to tell it from its neighbours.

use std::{iter, ops::RangeInclusive};

use cassmask_model::token;

use super::files::{Buffered, Components, InputFile};
use crate::{error::ReadError, format::component, parser::Parser};

const FOOTER_BYTES: u64 = 24;
/// No node crosses the end of a page, and a node's children mostly lie in its own page.
const PAGE_BYTES: u64 = 4096;
/// The byte before the token in each of the trie's keys.
const COMPONENT_START: u8 = 0x40;
/// A key of the greatest length, all of it escaped, makes no longer path.
const MAX_DEPTH: usize = 1 << 18;

pub struct Trie {
    partitions: InputFile,
    rows: InputFile,
    root: u64,
    pub tokens: RangeInclusive<i64>,
}

struct Node {
    /// Each child's byte and offset, in ascending order.
    children: Vec<(u8, u64)>,
    /// A partition's entry in Rows.db, or if negative the complement of its position in Data.db.
    payload: Option<i64>,
}

impl Trie {
    pub fn open(components: &Components) -> Result<Self, ReadError> {
        let partitions = components.require(component::PARTITIONS)?;
        let rows = components.require(component::ROWS)?;
        let mut file = Buffered::new(partitions, PAGE_BYTES as usize);

        let footer = partitions.size().saturating_sub(FOOTER_BYTES);
        let first_offset = u64::from_be_bytes(file.array(footer)?);
        let root = u64::from_be_bytes(file.array(footer + 16)?);

        let first_key = file.key(first_offset)?;
        let first = token::of(first_key);
        let last_offset = first_offset + 2 + first_key.len() as u64;
        let last_key = file.key(last_offset)?;
        if last_offset + 2 + last_key.len() as u64 != footer {
            return Err(partitions.damaged("its footer does not follow its last key"));
        }

        Ok(Self {
            partitions: partitions.clone(),
            rows: rows.clone(),
            root,
            tokens: first..=token::of(last_key),
        })
    }

    /// The position of the first partition with a greater token. There must be one.
    ///
    /// `token_at` gives the token of the partition at a position.
    pub fn position_after(
        &self,
        token: i64,
        token_at: impl Fn(u64) -> Result<i64, ReadError>,
    ) -> Result<u64, ReadError> {
        let mut pages = Buffered::new(&self.partitions, 0);
        let token_bytes = (token ^ i64::MIN).to_be_bytes();

        // Follow the token's bytes, and remember the nearest branch that leads to greater ones.
        let mut greater = None;
        let mut offset = self.root;
        for byte in iter::chain([COMPONENT_START], token_bytes) {
            let node = self.node(&mut pages, offset)?;

            // A leaf on the way shares only the first bytes, so its whole token decides.
            if let Some(payload) = node.payload {
                let position = self.position_of(payload)?;
                if token_at(position)? > token {
                    return Ok(position);
                }
            }

            let next_greater = node.children.iter().find(|child| child.0 > byte);
            greater = next_greater.map(|child| child.1).or(greater);
            match node.children.iter().find(|child| child.0 == byte) {
                Some(child) => offset = child.1,
                None => break,
            }
        }
        self.first_position(&mut pages, greater)
    }

    /// The position of the first partition below a node.
    fn first_position(
        &self,
        pages: &mut Buffered,
        mut next: Option<u64>,
    ) -> Result<u64, ReadError> {
        for _ in 0..MAX_DEPTH {
            let Some(offset) = next else {
                break;
            };
            let node = self.node(pages, offset)?;
            if let Some(payload) = node.payload {
                return self.position_of(payload);
            }
            next = node.children.first().map(|child| child.1);
        }
        Err(self.partitions.damaged("it lacks a partition"))
    }

    fn position_of(&self, payload: i64) -> Result<u64, ReadError> {
        let Ok(offset) = u64::try_from(payload) else {
            return Ok(!payload as u64);
        };

        // A partition with a row index has its key and then its position in Rows.db.
        let mut rows = Buffered::new(&self.rows, PAGE_BYTES as usize);
        let key_length = rows.key(offset)?.len() as u64;
        let position = Parser::new(rows.at_least(offset + 2 + key_length, 9)?).vint();
        position.ok_or_else(|| self.rows.damaged("its last entry is not whole"))
    }

    fn node(&self, pages: &mut Buffered, offset: u64) -> Result<Node, ReadError> {
        let in_page = offset % PAGE_BYTES;
        let page = pages.at_least(offset - in_page, PAGE_BYTES as usize)?;
        let node = parse_node(&mut Parser::starting_at(page, in_page as usize), offset);
        node.ok_or_else(|| self.partitions.damaged("a node of its trie cannot be read"))
    }
}

/// The high half of a node's first byte is its kind, which sets how it lists its children, and how wide pointers are.
fn parse_node(parser: &mut Parser<'_>, offset: u64) -> Option<Node> {
    const POINTER_BITS: [usize; 16] = [0, 4, 8, 12, 16, 8, 12, 16, 24, 40, 12, 16, 24, 32, 40, 64];

    let first = parser.u8()?;
    let kind = first >> 4;
    let low_half = first & 0x0f;
    let bits = POINTER_BITS[usize::from(kind)];

    let (bytes, distances): (Vec<u8>, Vec<u64>) = match kind {
        0 => (Vec::new(), Vec::new()),
        1 => (vec![parser.u8()?], vec![low_half.into()]),
        3 => {
            let distance = u16::from_be_bytes([low_half, parser.u8()?]);
            (vec![parser.u8()?], vec![distance.into()])
        }
        2 | 4 => (vec![parser.u8()?], parse_pointers(parser, 1, bits)?),
        5..=9 => {
            let count = usize::from(parser.u8()?);
            (
                parser.take(count)?.to_vec(),
                parse_pointers(parser, count, bits)?,
            )
        }
        _ => {
            let start = parser.u8()?;
            let bytes = start..=start.checked_add(parser.u8()?)?;
            let distances = parse_pointers(parser, bytes.len(), bits)?;
            (bytes.collect(), distances)
        }
    };

    // Children lie before their parent. A distance of zero is a gap in a run of bytes.
    let present = iter::zip(bytes, distances).filter(|(_, distance)| *distance != 0);
    let children = present.map(|(byte, distance)| Some((byte, offset.checked_sub(distance)?)));

    // Kinds 1 and 3 use the low half for their pointer, and the others for the length of their payload.
    let has_payload = low_half != 0 && !matches!(kind, 1 | 3);
    Some(Node {
        children: children.collect::<Option<_>>()?,
        payload: if has_payload {
            Some(parse_payload(parser, low_half)?)
        } else {
            None
        },
    })
}

fn parse_pointers(parser: &mut Parser<'_>, count: usize, bits: usize) -> Option<Vec<u64>> {
    let packed = parser.take((count * bits).div_ceil(8))?;
    let halves: Vec<u8> = packed
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 0x0f])
        .collect();

    let join = |halves: &[u8]| {
        halves
            .iter()
            .fold(0, |sum, half| sum << 4 | u64::from(*half))
    };
    Some(halves.chunks_exact(bits / 4).map(join).collect())
}

/// From 8 on, `size` says that one byte of the key's hash comes first.
fn parse_payload(parser: &mut Parser<'_>, mut size: u8) -> Option<i64> {
    if size >= 8 {
        parser.u8()?;
        size -= 7;
    }

    let (first, rest) = parser.take(size.into())?.split_first()?;
    let signed = i64::from(*first as i8);
    Some(
        rest.iter()
            .fold(signed, |sum, byte| sum << 8 | i64::from(*byte)),
    )
}
