//! A limit on rows per second.

use std::{
    num::NonZeroU32,
    sync::Mutex,
    time::{Duration, Instant},
};

use cassmask_model::system::lock;
use tokio::time::sleep_until;

/// Holds rows to a rate, if there is one.
pub struct Throttle {
    pub rate: Option<NonZeroU32>,
    /// When the rows that were admitted so far have had their share of time.
    free_at: Mutex<Instant>,
}

impl Throttle {
    pub fn new(rate: Option<NonZeroU32>) -> Self {
        Self {
            rate,
            free_at: Mutex::new(Instant::now()),
        }
    }

    /// Waits for as long as these rows, and all before them, take at the rate.
    pub async fn admit(&self, rows: usize) {
        let Some(rate) = self.rate else { return };

        let share = Duration::from_secs_f64(rows as f64 / f64::from(rate.get()));
        sleep_until(self.reserve(share).into()).await;
    }

    /// Takes the next free span of time, and returns its end.
    fn reserve(&self, span: Duration) -> Instant {
        let mut free_at = lock(&self.free_at);
        *free_at = Instant::now().max(*free_at) + span;
        *free_at
    }
}
