//! The nodes' time. Write times and expiries are theirs to judge, so the daemon's own clock plays no part in them.

use std::time::{Duration, Instant};

use futures::future::join_all;

use super::{Cluster, CqlError, Node};

/// The nodes' time at one instant, which goes on by the monotonic clock, however the wall clock jumps.
#[derive(Debug, Clone, Copy)]
pub struct Clock {
    micros: i64,
    read_at: Instant,
}

impl Clock {
    pub fn micros(&self) -> i64 {
        self.micros
            .saturating_add(self.read_at.elapsed().as_micros() as i64)
    }

    pub fn seconds(&self) -> u32 {
        (self.micros() / 1_000_000) as u32
    }

    /// How far this clock is from the daemon's wall clock.
    pub fn skew(&self) -> Duration {
        Duration::from_micros(
            self.micros()
                .abs_diff(jiff::Timestamp::now().as_microsecond()),
        )
    }
}

impl Cluster {
    /// A write time, from whichever node answers first. It is later than that of any write which that node has stamped.
    pub async fn write_time(&self) -> Result<i64, CqlError> {
        let local = self
            .query("SELECT toUnixTimestamp(currentTimestamp()) AS clock FROM system.local")
            .one()
            .await?;
        let millis = local.number("clock").ok_or(CqlError::Malformed)?;
        Ok(millis.saturating_mul(1000).saturating_add(999))
    }

    /// The clock of each node that answers. It is an error if none does.
    pub async fn node_clocks(&self) -> Result<Vec<(Node, Clock)>, CqlError> {
        let read = async |node: Node| {
            let millis = self.node_time(&node).await?;
            Ok((
                node,
                Clock {
                    micros: millis.saturating_mul(1000),
                    read_at: Instant::now(),
                },
            ))
        };
        let answers: Vec<Result<_, CqlError>> =
            join_all(self.reachable_nodes().into_iter().map(read)).await;

        let error = answers
            .iter()
            .find_map(|answer| answer.as_ref().err().cloned());
        let clocks: Vec<_> = answers.into_iter().flatten().collect();
        if clocks.is_empty() {
            Err(error.unwrap_or(CqlError::NoConnection))
        } else {
            Ok(clocks)
        }
    }
}
