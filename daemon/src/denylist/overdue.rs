//! The timed blocks that have run out and could not be lifted, and when each is tried again.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use cassmask_model::system::lock;
use cassmask_schemas::Error;
use jiff::Timestamp;

use super::change_log::RecordedChange;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(2))
    .with_max_delay(LONGEST_PAUSE)
    .without_max_times();

#[derive(Default)]
pub struct OverdueBlocks {
    /// The key is the id of the change that made the block.
    by_id: Mutex<HashMap<u64, Overdue>>,
}

struct Overdue {
    cause: Error,
    later_pauses: ExponentialBackoff,
    retry_at: Timestamp,
}

impl OverdueBlocks {
    /// Why the block could not be lifted, if it is overdue.
    pub fn cause(&self, id: u64) -> Option<Error> {
        lock(&self.by_id)
            .get(&id)
            .map(|overdue| overdue.cause.clone())
    }

    pub fn retry_at(&self, id: u64) -> Option<Timestamp> {
        lock(&self.by_id).get(&id).map(|overdue| overdue.retry_at)
    }

    pub fn postpone(&self, id: u64, cause: Error) {
        let mut by_id = lock(&self.by_id);
        let mut pauses = match by_id.remove(&id) {
            Some(earlier) => earlier.later_pauses,
            None => PAUSES.build(),
        };

        let pause = pauses.next().unwrap_or(LONGEST_PAUSE);
        let overdue = Overdue {
            cause,
            later_pauses: pauses,
            retry_at: Timestamp::now() + pause,
        };
        by_id.insert(id, overdue);
    }

    pub fn keep_only(&self, blocks: &[RecordedChange]) {
        lock(&self.by_id).retain(|id, _| blocks.iter().any(|block| block.id == *id));
    }
}
