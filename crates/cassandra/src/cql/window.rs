//! Limits how many writes are in flight at once.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use cassmask_model::system::lock;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::CqlError;

const SMALLEST_WINDOW: usize = 2;
const FIRST_WINDOW: usize = 16;
const LARGEST_WINDOW: usize = 256;

/// A write that takes longer than this has been queueing.
const SLOW_WRITE: Duration = Duration::from_millis(400);

/// The window grows by one while writes are quick, and is halved when they are not.
pub(super) struct WriteWindow {
    permits: Semaphore,
    state: Mutex<State>,
}

struct State {
    size: usize,
    /// How many permits must still be taken out of use, because the window has shrunk.
    surplus_permits: usize,
    /// How many writes were quick since the size last changed.
    quick_writes: usize,
    shrunk_at: Instant,
}

impl Default for WriteWindow {
    fn default() -> Self {
        let state = State {
            size: FIRST_WINDOW,
            surplus_permits: 0,
            quick_writes: 0,
            shrunk_at: Instant::now(),
        };

        Self {
            permits: Semaphore::new(FIRST_WINDOW),
            state: Mutex::new(state),
        }
    }
}

impl WriteWindow {
    /// Runs a write when the window has room.
    pub(super) async fn run<T>(
        &self,
        write: impl Future<Output = Result<T, CqlError>>,
    ) -> Result<T, CqlError> {
        let Ok(permit) = self.permits.acquire().await else {
            return Err(CqlError::NoConnection);
        };

        let started = Instant::now();
        let result = write.await;

        self.finish(permit, started, result.as_ref().err());
        result
    }

    /// Resizes the window by how a write went, and gives up its permit.
    fn finish(&self, permit: SemaphorePermit<'_>, started: Instant, error: Option<&CqlError>) {
        let mut state = lock(&self.state);
        let is_overloaded = started.elapsed() > SLOW_WRITE
            || matches!(error, Some(CqlError::Timeout | CqlError::Overloaded));

        if is_overloaded {
            // A write that started under a larger window says nothing about this one.
            if started > state.shrunk_at {
                state.halve();
            }
        } else if state.size < LARGEST_WINDOW {
            state.quick_writes += 1;
            if state.quick_writes >= state.size {
                state.size += 1;
                state.quick_writes = 0;
                self.permits.add_permits(1);
            }
        }

        if state.surplus_permits > 0 {
            state.surplus_permits -= 1;
            permit.forget();
        }
    }
}

impl State {
    fn halve(&mut self) {
        let size = (self.size / 2).max(SMALLEST_WINDOW);

        self.surplus_permits += self.size - size;
        self.size = size;
        self.quick_writes = 0;
        self.shrunk_at = Instant::now();
    }
}
