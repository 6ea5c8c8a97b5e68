//! The nodes' time. They judge write times and expiries, so the daemon's own clock plays no part.

use std::time::{Duration, Instant};

use futures::future::join_all;
use jiff::Timestamp;

use super::{Cluster, CqlError, Node};

/// A node's time at one instant, which goes on by the monotonic clock however the wall clock jumps.
#[derive(Debug, Clone, Copy)]
pub struct Clock {
    micros: i64,
    read_at: Instant,
}

impl Clock {
    pub fn starting_at_millis(millis: i64) -> Self {
        Self {
            micros: millis.saturating_mul(1000),
            read_at: Instant::now(),
        }
    }

    pub fn micros(&self) -> i64 {
        let elapsed = self.read_at.elapsed().as_micros() as i64;
        self.micros.saturating_add(elapsed)
    }

    pub fn seconds(&self) -> u32 {
        (self.micros() / 1_000_000) as u32
    }

    /// How far this clock is from the daemon's wall clock.
    pub fn skew(&self) -> Duration {
        let node_micros = self.micros();
        let daemon_micros = Timestamp::now().as_microsecond();
        Duration::from_micros(node_micros.abs_diff(daemon_micros))
    }
}

impl Cluster {
    /// A write time from whichever node answers first, later than any that this node has given out.
    pub async fn write_time(&self) -> Result<i64, CqlError> {
        let cql = "SELECT toUnixTimestamp(currentTimestamp()) AS clock FROM system.local";
        let local = self.query(cql).often().one().await?;
        let millis = local.number("clock").ok_or(CqlError::Malformed)?;

        // The node tells only the millisecond, so the last microsecond of that is taken.
        Ok(millis.saturating_mul(1000).saturating_add(999))
    }

    /// The clock of each node that answers. Fails if none does.
    pub async fn node_clocks(&self) -> Result<Vec<(Node, Clock)>, CqlError> {
        let read = async |node: Node| {
            let millis = self.node_time(&node).await?;
            Ok((node, Clock::starting_at_millis(millis)))
        };
        let answers: Vec<Result<_, CqlError>> =
            join_all(self.reachable_nodes().into_iter().map(read)).await;

        let first_error = answers
            .iter()
            .find_map(|answer| answer.as_ref().err().cloned());
        let clocks: Vec<_> = answers.into_iter().flatten().collect();
        if clocks.is_empty() {
            return Err(first_error.unwrap_or(CqlError::NoConnection));
        }
        Ok(clocks)
    }
}
