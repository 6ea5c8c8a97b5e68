//! Changes end in any order; the barrier moves only over an unbroken row of them.

use std::{collections::BTreeSet, sync::Mutex};

use cassmask_model::system::lock;
use tokio::sync::watch;

pub struct Barrier {
    /// The last id that was issued, and those that have not ended.
    open: Mutex<(u64, BTreeSet<u64>)>,
    processed: watch::Sender<u64>,
}

impl Barrier {
    pub fn new(last: u64, open: BTreeSet<u64>) -> Self {
        Self {
            processed: watch::Sender::new(open.first().map_or(last, |first| first - 1)),
            open: Mutex::new((last, open)),
        }
    }

    pub fn last_issued(&self) -> u64 {
        lock(&self.open).0
    }

    pub fn processed(&self) -> u64 {
        *self.processed.borrow()
    }

    pub fn issue(&self, id: u64) {
        let mut open = lock(&self.open);
        open.0 = id;
        open.1.insert(id);
    }

    pub fn end(&self, id: u64) {
        let mut open = lock(&self.open);
        open.1.remove(&id);
        self.processed
            .send_replace(open.1.first().map_or(open.0, |first| first - 1));
    }

    /// Returns the most recent processed id, once that is `id` or later.
    pub async fn reach(&self, id: u64) -> u64 {
        self.processed
            .subscribe()
            .wait_for(|processed| *processed >= id)
            .await
            .map_or(id, |processed| *processed)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_later_change_does_not_carry_an_earlier_one() {
        let barrier = Barrier::new(4, BTreeSet::from([3]));
        barrier.issue(5);
        barrier.end(5);
        assert_eq!(
            [2, 3, 5].map(|id| barrier.reach(id).now_or_never()),
            [Some(2), None, None]
        );
        barrier.end(3);
        assert_eq!(
            [3, 5, 6].map(|id| barrier.reach(id).now_or_never()),
            [Some(5), Some(5), None]
        );
    }
}
