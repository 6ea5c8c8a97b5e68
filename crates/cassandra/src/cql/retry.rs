//! Tries a request again while its error is a transient one.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use backon::{ExponentialBuilder, Retryable};
use cassmask_model::system::lock;

use super::{CqlError, query::REQUEST_TIMEOUT};

/// How long one request is tried again. Two of these and a rollback fit in about a minute.
const PATIENCE: Duration = Duration::from_secs(20);

/// The pauses double. Only the patience, which also counts the attempts' time, limits their number.
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(25))
    .with_max_delay(Duration::from_millis(1600))
    .without_max_times();

pub struct Retry {
    patience: Duration,
    note: Mutex<Option<Note>>,
}

/// What is being waited for, in words for the user.
struct Note {
    words: String,
    expires_at: Instant,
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
            note: Mutex::default(),
        }
    }

    /// The words of the last note, unless it has expired.
    pub fn waiting_for(&self) -> Option<String> {
        match &*lock(&self.note) {
            Some(note) if note.expires_at > Instant::now() => Some(note.words.clone()),
            _ => None,
        }
    }

    pub fn note(&self, words: String, lifetime: Duration) {
        let expires_at = Instant::now() + lifetime;
        *lock(&self.note) = Some(Note { words, expires_at });
    }

    /// Tries until the request works, fails for good, or the patience runs out. `attempt` is given
    /// the number of failures so far.
    pub async fn run<T, F: Future<Output = Result<T, CqlError>>>(
        &self,
        what: &str,
        mut attempt: impl FnMut(u32) -> F,
    ) -> Result<T, CqlError> {
        let started = Instant::now();
        let mut attempts = 0;
        let next_attempt = || {
            let failures = attempts;
            attempts += 1;
            attempt(failures)
        };

        let result = next_attempt
            .retry(PAUSES)
            .when(|error: &CqlError| error.is_transient() && started.elapsed() < self.patience)
            .notify(|error: &CqlError, pause: Duration| {
                self.note(format!("{what}: {error}"), pause + REQUEST_TIMEOUT);
            })
            .await;

        if attempts > 1 {
            *lock(&self.note) = None;
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use backon::BackoffBuilder;

    use super::*;

    #[test]
    fn the_pauses_double_up_to_a_limit() {
        let pauses = PAUSES.build().take(9);
        let millis: Vec<_> = pauses
            .map(|pause| (pause.as_secs_f64() * 1000.0).round() as u32)
            .collect();

        assert_eq!(millis, [25, 50, 100, 200, 400, 800, 1600, 1600, 1600]);
    }

    #[tokio::test]
    async fn a_transient_error_is_noted_until_the_request_works() {
        let retry = Retry::default();
        let fails_twice = |failures| match failures {
            0 | 1 => ready(Err(CqlError::Timeout)),
            _ => ready(Ok((failures, retry.waiting_for()))),
        };

        let (failures, note) = retry.run("a read", fails_twice).await.unwrap();

        assert_eq!(failures, 2);
        assert_eq!(note.unwrap(), "a read: the request timed out");
        assert_eq!(retry.waiting_for(), None);
    }

    #[tokio::test]
    async fn a_permanent_error_or_the_end_of_patience_ends_the_attempts() {
        for (patience, error) in [
            (PATIENCE, CqlError::Malformed),
            (Duration::ZERO, CqlError::Timeout),
        ] {
            let fails_once = |failures| match failures {
                0 => ready(Err(error.clone())),
                _ => ready(Ok(())),
            };

            let result = Retry::with_patience(patience)
                .run("a read", fails_once)
                .await;

            assert_eq!(result, Err(error));
        }
    }
}
