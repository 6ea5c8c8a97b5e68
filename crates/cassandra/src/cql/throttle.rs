//! A limit on rows per second.

use std::{
    num::NonZeroU32,
    sync::Mutex,
    time::{Duration, Instant},
};

use cassmask_model::system::lock;

/// Holds rows to a rate, if there is one.
pub struct Throttle {
    pub rate: Option<NonZeroU32>,
    free_at: Mutex<Instant>,
}

impl Throttle {
    pub fn new(rate: Option<NonZeroU32>) -> Self {
        Self {
            rate,
            free_at: Mutex::new(Instant::now()),
        }
    }

    pub async fn admit(&self, rows: usize) {
        let Some(rate) = self.rate else { return };
        let until = {
            let mut free_at = lock(&self.free_at);
            *free_at = Instant::now().max(*free_at)
                + Duration::from_secs_f64(rows as f64 / f64::from(rate.get()));
            *free_at
        };
        tokio::time::sleep_until(until.into()).await;
    }
}
