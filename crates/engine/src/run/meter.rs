//! How far the current step of a run has come.

use std::{sync::Mutex, time::Instant};

use cassmask_model::system::lock;

use super::report::{ByteProgress, Progress, Step};

/// Before this many seconds, a speed shows mostly the time that the step took to start.
const SECONDS_TO_SETTLE: f64 = 1.0;
/// Fewer steps round the ring say nothing of how the rows are spread over it.
const MOVES_TO_SETTLE: u64 = 4;

pub struct Meter {
    pub step: Step,
    table: Option<String>,
    pub started: Instant,
    work: Mutex<Work>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Work {
    rows: u64,
    /// How many rows an earlier pass saw.
    all_rows: Option<u64>,
    /// The size of the files that are read.
    all_bytes: Option<u64>,
    /// The part of the share that an earlier attempt has done.
    skipped_share: u64,
    /// The share of the ring, or of the staged blocks, that is done; out of `u64::MAX`.
    share: u64,
    /// The part of that share in which there were rows.
    share_with_rows: u64,
    moves: u64,
    /// Rows that took the scan no further round the ring, since their partition is wide.
    stalled_rows: u64,
}

impl Work {
    fn fraction(&self) -> f64 {
        match self.all_rows {
            Some(all_rows) => (self.rows as f64 / all_rows.max(1) as f64).min(1.0),
            None => self.share as f64 / u64::MAX as f64,
        }
    }

    /// Whether the share of the ring tells how many rows are left. Wide partitions spoil that.
    fn is_spread_evenly(&self) -> bool {
        self.moves >= MOVES_TO_SETTLE
            && self.stalled_rows <= self.rows / 10
            && self.share_with_rows >= self.share / 2
    }

    fn seconds_left(&self, seconds_so_far: f64) -> Option<u64> {
        let fraction = self.fraction();
        let is_fraction_reliable =
            self.all_rows.is_some() || self.all_bytes.is_some() || self.is_spread_evenly();
        let done_now = fraction - self.skipped_fraction();
        let is_under_way = done_now > 0.01 && fraction < 1.0 && seconds_so_far >= SECONDS_TO_SETTLE;
        if !is_fraction_reliable || !is_under_way {
            return None;
        }

        Some((seconds_so_far / done_now * (1.0 - fraction)).ceil() as u64)
    }

    fn skipped_fraction(&self) -> f64 {
        self.skipped_share as f64 / u64::MAX as f64
    }

    fn bytes(&self, seconds_so_far: f64) -> Option<ByteProgress> {
        let total = self.all_bytes?;
        let done_now = self.fraction() - self.skipped_fraction();
        Some(ByteProgress {
            done: (self.fraction() * total as f64).round() as u64,
            total,
            per_second: (done_now * total as f64 / seconds_so_far) as u64,
        })
    }
}

impl Meter {
    pub fn new(step: Step, table: Option<String>) -> Self {
        Self {
            step,
            table,
            started: Instant::now(),
            work: Mutex::default(),
        }
    }

    pub fn begin_pass(&self, all_rows: Option<u64>, all_bytes: Option<u64>) {
        *lock(&self.work) = Work {
            all_rows,
            all_bytes,
            ..Work::default()
        };
    }

    /// `share` is out of `u64::MAX`.
    pub fn advance(&self, rows: u64, share: u64) {
        let mut work = lock(&self.work);
        work.rows += rows;
        work.share = work.share.saturating_add(share);

        if share == 0 {
            work.stalled_rows += rows;
        } else if rows > 0 {
            work.share_with_rows = work.share_with_rows.saturating_add(share);
            work.moves += 1;
        }
    }

    /// Counts a share that an earlier attempt has done, and that says nothing of the speed.
    pub fn skip(&self, share: u64) {
        let mut work = lock(&self.work);
        work.share = work.share.saturating_add(share);
        work.skipped_share = work.skipped_share.saturating_add(share);
    }

    pub fn progress(&self, waiting_for: Option<String>) -> Progress {
        let work = *lock(&self.work);
        let seconds = self.started.elapsed().as_secs_f64().max(1e-3);

        Progress {
            step: self.step,
            table: self.table.clone(),
            rows: work.rows,
            rows_per_second: (work.rows as f64 / seconds) as u64,
            fraction: work.fraction(),
            seconds_left: work.seconds_left(seconds),
            waiting_for,
            bytes: work.bytes(seconds),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIXTEENTH: u64 = u64::MAX / 16;

    fn seconds_left_after_10(all_rows: Option<u64>, steps: &[(u64, u64)]) -> Option<u64> {
        let meter = Meter::new(Step::Stage, None);
        meter.begin_pass(all_rows, None);
        for (rows, share) in steps {
            meter.advance(*rows, *share);
        }

        lock(&meter.work).seconds_left(10.0)
    }

    #[test]
    fn a_time_is_given_only_where_it_follows_from_what_was_read() {
        let one_wide_partition = [
            (0, 15 * SIXTEENTH),
            (100, SIXTEENTH / 2),
            (100, 0),
            (100, 0),
        ];

        assert_eq!(
            seconds_left_after_10(None, &[(100, SIXTEENTH); 4]),
            Some(30)
        );
        assert_eq!(seconds_left_after_10(None, &one_wide_partition), None);
        assert_eq!(
            seconds_left_after_10(Some(1200), &one_wide_partition),
            Some(30)
        );
    }
}
