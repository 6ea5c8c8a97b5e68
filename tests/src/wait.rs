//! How blocking code waits for a condition or for a future.

use std::{
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use tokio::runtime::Runtime;

/// This limit is only there to end a test that would hang.
const PATIENCE: Duration = Duration::from_secs(120);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(300);

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Waits until `look` finds something.
#[track_caller]
pub fn wait_for<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    poll(what, LONGEST_PAUSE, look)
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// For a condition that is cheap to check, and that holds only for a moment.
#[track_caller]
pub fn wait_closely_until(what: &str, mut holds: impl FnMut() -> bool) {
    poll(what, SHORTEST_PAUSE, || holds().then_some(()));
}

#[track_caller]
fn poll<T>(what: &str, longest_pause: Duration, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }

        let waited = started.elapsed();
        assert!(waited < PATIENCE, "gave up waiting for {what}");
        thread::sleep((waited / 10).clamp(SHORTEST_PAUSE, longest_pause));
    }
}
