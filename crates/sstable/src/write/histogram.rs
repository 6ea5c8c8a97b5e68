//! The histograms in Statistics.db.

use std::{collections::BTreeMap, iter, mem, sync::LazyLock};

/// The upper bound of each bucket of sizes. Each is a fifth above the one before.
static BOUNDS: LazyLock<Vec<u64>> = LazyLock::new(|| {
    let next = |last: &u64| Some(((*last as f64 * 1.2).round() as u64).max(last + 1));
    iter::successors(Some(1), next).take(155).collect()
});

/// The bucket of each small size. Searching the bounds twice for each partition would slow a table of narrow ones.
static SMALL_BUCKETS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let bucket_of = |size| BOUNDS.partition_point(|bound| *bound < size) as u8;
    (0..1024).map(bucket_of).collect()
});

/// Counts partitions by their bytes or by their cells.
pub struct SizeHistogram {
    /// The last bucket takes what is above all bounds.
    buckets: Vec<u64>,
}

impl SizeHistogram {
    pub fn of_bytes() -> Self {
        Self {
            buckets: vec![0; 156],
        }
    }

    pub fn of_cells() -> Self {
        Self {
            buckets: vec![0; 119],
        }
    }

    #[inline]
    pub fn add(&mut self, size: u64) {
        let bucket = match SMALL_BUCKETS.get(size as usize) {
            Some(bucket) => usize::from(*bucket),
            None => BOUNDS[..self.buckets.len() - 1].partition_point(|bound| *bound < size),
        };
        self.buckets[bucket] += 1;
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        out.extend((self.buckets.len() as u32).to_be_bytes());
        for (index, count) in self.buckets.iter().enumerate() {
            out.extend(BOUNDS[index.saturating_sub(1)].to_be_bytes());
            out.extend(count.to_be_bytes());
        }
    }
}

/// Counts cells by when they expire, from which compaction tells how much of a file it could drop.
pub struct ExpiryHistogram {
    /// Expiries are rounded up to a multiple of this, which doubles whenever there are too many bins.
    step_seconds: u64,
    bins: BTreeMap<u64, u64>,
}

impl ExpiryHistogram {
    const MAX_BINS: usize = 100;

    pub fn new() -> Self {
        Self {
            step_seconds: 60,
            bins: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, second: u32, count: u64) {
        self.add_to_bin(second.into(), count);

        while self.bins.len() > Self::MAX_BINS {
            self.step_seconds *= 2;
            for (second, count) in mem::take(&mut self.bins) {
                self.add_to_bin(second, count);
            }
        }
    }

    fn add_to_bin(&mut self, second: u64, count: u64) {
        *self
            .bins
            .entry(second.next_multiple_of(self.step_seconds))
            .or_default() += count;
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        // The capacity comes first, and then the number of bins.
        let size = self.bins.len() as u32;
        out.extend(size.to_be_bytes());
        out.extend(size.to_be_bytes());

        for (second, count) in &self.bins {
            out.extend((*second as f64).to_be_bytes());
            out.extend(count.to_be_bytes());
        }
    }
}
