//! Cuts the ring into ranges that hold about equal parts of a table's files.

use std::sync::Arc;

use cassmask_model::token::Range;

use super::sstable::{Sample, SsTable};
use crate::error::ReadError;

const MAX_SPLITS: u64 = 1 << 16;
/// A file is sampled this often for each split that it would fill alone.
const SAMPLES_PER_SPLIT: u64 = 4;
const MAX_SAMPLES: u64 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Split {
    pub range: Range,
    /// About how many bytes of the data files lie in the range. A range with none must be read all the same.
    pub bytes: u64,
}

/// Ranges of about `target_bytes` each that together are the whole ring. The same files give the same ranges.
pub fn split(sstables: &[Arc<SsTable>], target_bytes: u64) -> Result<Vec<Split>, ReadError> {
    let total: u64 = sstables.iter().map(|sstable| sstable.size()).sum();
    let count = total.div_ceil(target_bytes.max(1)).clamp(1, MAX_SPLITS);
    let share = total.div_ceil(count).max(1);

    let mut files = Vec::new();
    for sstable in sstables {
        let samples = (sstable.size() * SAMPLES_PER_SPLIT / share).min(MAX_SAMPLES);
        files.push(sstable.samples(samples as usize)?);
    }
    let total_up_to = |token| files.iter().map(|file| bytes_up_to(file, token)).sum();

    let mut splits = Vec::new();
    let mut after = i64::MIN;
    let mut done = 0;
    while after < i64::MAX {
        let wanted = done + share;
        let last = if wanted + share / 4 < total {
            first_token_above(after, |token| total_up_to(token) >= wanted)
        } else {
            i64::MAX
        };

        let reached: u64 = total_up_to(last);
        splits.push(Split {
            range: Range { after, last },
            bytes: reached.saturating_sub(done),
        });
        after = last;
        done = reached;
    }
    Ok(splits)
}

/// Tokens are hashes, so between two samples the bytes are taken to be spread evenly.
fn bytes_up_to(samples: &[Sample], token: i64) -> u64 {
    let (earlier, later) =
        samples.split_at(samples.partition_point(|sample| sample.token <= token));
    let Some(low) = earlier.last() else {
        return 0;
    };
    let Some(high) = later.first() else {
        return low.bytes;
    };

    let covered = u128::from(high.bytes - low.bytes) * u128::from(token.abs_diff(low.token));
    low.bytes + (covered / u128::from(high.token.abs_diff(low.token))) as u64
}

/// The first token above `after` that is far enough, or else the last of the ring.
fn first_token_above(after: i64, is_far_enough: impl Fn(i64) -> bool) -> i64 {
    let mut range = Range {
        after,
        last: i64::MAX,
    };
    while let Some([lower, upper]) = range.halves() {
        range = if is_far_enough(lower.last) {
            lower
        } else {
            upper
        };
    }
    range.last
}
