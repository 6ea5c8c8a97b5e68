//! How many writes are in flight at once.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use cassmask_model::system::lock;
use tokio::sync::Semaphore;

use super::CqlError;

const SMALLEST_WINDOW: usize = 2;
const LARGEST_WINDOW: usize = 256;
/// A write that takes longer than this has been queueing.
const SLOW: Duration = Duration::from_millis(400);

pub(super) struct WriteWindow {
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

impl Default for WriteWindow {
    fn default() -> Self {
        let window = Window {
            size: 16,
            owed: 0,
            successes: 0,
            shrunk: Instant::now(),
        };
        Self {
            permits: Semaphore::new(window.size),
            window: Mutex::new(window),
        }
    }
}

impl WriteWindow {
    /// Runs a write when the window has room. The window grows while writes are quick, and shrinks when they are not.
    pub(super) async fn run<T>(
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
