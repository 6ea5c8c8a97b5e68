//! Keeps bulk work at the speed that the cluster can take: retries, a window of requests, and a rate limit.

use std::{
    num::NonZeroU32,
    sync::Mutex,
    time::{Duration, Instant},
};

use cassmask_model::system::lock;
use tokio::sync::Semaphore;

use super::CqlError;

/// How long one request is tried again. Two of these and a rollback fit in about a minute.
const PATIENCE: Duration = Duration::from_secs(20);
const SMALLEST_WINDOW: usize = 2;
const LARGEST_WINDOW: usize = 256;
/// A write that takes longer than this has been queueing.
const SLOW: Duration = Duration::from_millis(400);

pub struct Pace {
    patience: Duration,
    /// What is being tried again, and since when that has been said.
    trouble: Mutex<Option<(String, Instant)>>,
    permits: Semaphore,
    window: Mutex<Window>,
}

struct Window {
    size: usize,
    /// Permits that are out, and are not to come back.
    owed: usize,
    successes: usize,
    shrunk: Instant,
}

impl Default for Pace {
    fn default() -> Self {
        Self::with_patience(PATIENCE)
    }
}

impl Pace {
    pub fn with_patience(patience: Duration) -> Self {
        let window = Window {
            size: 16,
            owed: 0,
            successes: 0,
            shrunk: Instant::now(),
        };
        Self {
            patience,
            trouble: Mutex::default(),
            permits: Semaphore::new(window.size),
            window: Mutex::new(window),
        }
    }

    pub fn waiting_for(&self) -> Option<String> {
        lock(&self.trouble)
            .clone()
            .filter(|(_, until)| *until > Instant::now())
            .map(|(words, _)| words)
    }

    pub fn note(&self, words: String, lasting: Duration) {
        *lock(&self.trouble) = Some((words, Instant::now() + lasting));
    }

    /// Tries until it works, fails for good, or patience runs out. `attempt` gets the number of failures so far.
    pub async fn retry<T, F: Future<Output = Result<T, CqlError>>>(
        &self,
        what: &str,
        mut attempt: impl FnMut(u32) -> F,
    ) -> Result<T, CqlError> {
        let (started, mut failures) = (Instant::now(), 0);
        loop {
            match attempt(failures).await {
                Err(error) if error.is_transient() && started.elapsed() < self.patience => {
                    let pause = Duration::from_millis(25 << failures.min(6));
                    self.note(
                        format!("{what}: {error}"),
                        pause + super::query::REQUEST_TIMEOUT,
                    );
                    tokio::time::sleep(pause).await;
                    failures += 1;
                }
                result => {
                    if failures > 0 {
                        *lock(&self.trouble) = None;
                    }
                    return result;
                }
            }
        }
    }

    /// Runs a write when the window has room. The window grows while writes are quick, and shrinks when they are not.
    pub(super) async fn windowed<T>(
        &self,
        write: impl Future<Output = Result<T, CqlError>>,
    ) -> Result<T, CqlError> {
        let permit = self
            .permits
            .acquire()
            .await
            .map_err(|_| CqlError::NoConnection)?;
        let started = Instant::now();
        let result = write.await;
        let mut window = lock(&self.window);
        let is_strained = started.elapsed() > SLOW
            || matches!(result, Err(CqlError::Timeout | CqlError::Overloaded));
        if is_strained && started > window.shrunk {
            let size = (window.size / 2).max(SMALLEST_WINDOW);
            *window = Window {
                size,
                owed: window.owed + window.size - size,
                successes: 0,
                shrunk: Instant::now(),
            };
        } else if !is_strained && window.size < LARGEST_WINDOW {
            window.successes += 1;
            if window.successes >= window.size {
                (window.size, window.successes) = (window.size + 1, 0);
                self.permits.add_permits(1);
            }
        }
        if window.owed > 0 {
            window.owed -= 1;
            permit.forget();
        }
        result
    }
}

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
