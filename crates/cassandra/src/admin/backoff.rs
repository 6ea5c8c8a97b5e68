//! Keeps us from knocking again and again where we were turned away, which floods a node's log
//! and can get this machine banned.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::Mutex,
    time::{Duration, Instant},
};

use cassmask_model::system::lock;

use super::JmxError;

/// Short, since a node that is starting turns good logins away for a moment.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// A node that is merely down is not paused for, so that it is reached as soon as it is back.
#[derive(Default)]
pub struct Backoff {
    by_node: Mutex<HashMap<IpAddr, Pause>>,
}

struct Pause {
    cause: JmxError,
    length: Duration,
    until: Instant,
}

impl Backoff {
    /// During a pause, gives the error that caused it and does not start the call.
    pub async fn attempt<T>(
        &self,
        address: IpAddr,
        call: impl Future<Output = Result<T, JmxError>>,
    ) -> Result<T, JmxError> {
        if let Some(cause) = self.cause_of_pause(address, Instant::now()) {
            return Err(cause);
        }

        let result = call.await;
        self.record(address, result.as_ref().err(), Instant::now());
        result
    }

    pub fn clear(&self) {
        lock(&self.by_node).clear();
    }

    fn cause_of_pause(&self, address: IpAddr, now: Instant) -> Option<JmxError> {
        let pauses = lock(&self.by_node);
        let pause = pauses.get(&address).filter(|pause| now < pause.until)?;
        Some(pause.cause.clone())
    }

    fn record(&self, address: IpAddr, error: Option<&JmxError>, now: Instant) {
        let mut pauses = lock(&self.by_node);
        let Some(cause) = error.filter(|error| error.stops_every_call()) else {
            pauses.remove(&address);
            return;
        };

        let length = match pauses.get(&address) {
            // Calls that were under way together count as one.
            Some(pause) if now < pause.until => return,
            Some(pause) => LONGEST_PAUSE.min(pause.length * 2),
            None => FIRST_PAUSE,
        };
        let pause = Pause {
            cause: cause.clone(),
            length,
            until: now + length,
        };
        pauses.insert(address, pause);
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    const NODE: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

    /// The seconds at which a call is let through, if two are wanted in each and all fail so.
    fn seconds_tried(backoff: &Backoff, error: &JmxError, seconds: u64) -> Vec<u64> {
        let start = Instant::now();
        let mut tried = Vec::new();
        for second in 0..seconds {
            let now = start + Duration::from_secs(second);
            if backoff.cause_of_pause(NODE, now).is_none() {
                backoff.record(NODE, Some(error), now);
                backoff.record(NODE, Some(error), now);
                tried.push(second);
            }
        }
        tried
    }

    #[test]
    fn a_lasting_failure_is_tried_ever_less_often_until_a_call_succeeds() {
        let backoff = Backoff::default();
        let error = JmxError::WrongNode(NODE);
        let tried = seconds_tried(&backoff, &error, 100);
        assert_eq!(tried, [0, 1, 3, 7, 15, 31, 61, 91]);

        let other_node = IpAddr::from([127, 0, 0, 2]);
        assert!(backoff.cause_of_pause(other_node, Instant::now()).is_none());

        backoff.record(NODE, None, Instant::now());
        assert_eq!(seconds_tried(&backoff, &error, 4), [0, 1, 3]);
    }

    #[test]
    fn a_node_that_is_down_and_a_single_call_that_fails_cause_no_pause() {
        for error in [
            JmxError::Unreachable(NODE, "down".into()),
            JmxError::failed(NODE, "no such table"),
        ] {
            assert_eq!(seconds_tried(&Backoff::default(), &error, 3), [0, 1, 2]);
        }
    }
}
