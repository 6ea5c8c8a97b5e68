//! Tries a request again while its error is a transient one.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use cassmask_model::system::lock;

use super::CqlError;

/// How long one request is tried again. Two of these and a rollback fit in about a minute.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Retry {
    patience: Duration,
    /// What is being tried again, and since when that has been said.
    trouble: Mutex<Option<(String, Instant)>>,
}

impl Default for Retry {
    fn default() -> Self {
        Self::with_patience(PATIENCE)
    }
}

impl Retry {
    pub fn with_patience(patience: Duration) -> Self {
        Self {
            patience,
            trouble: Mutex::default(),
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
    pub async fn run<T, F: Future<Output = Result<T, CqlError>>>(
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
}
