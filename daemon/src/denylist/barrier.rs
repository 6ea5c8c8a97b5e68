//! Counts how far changes are processed. Changes end in any order, but the count never passes an open one.

use std::{collections::BTreeSet, sync::Mutex};

use cassmask_model::system::lock;
use tokio::sync::watch;

pub struct Barrier {
    ids: Mutex<Ids>,
    processed: watch::Sender<u64>,
}

struct Ids {
    last_issued: u64,
    /// The changes that have not ended.
    open: BTreeSet<u64>,
}

impl Ids {
    fn processed(&self) -> u64 {
        match self.open.first() {
            Some(first_open) => first_open - 1,
            None => self.last_issued,
        }
    }
}

impl Barrier {
    pub fn new(last_issued: u64, open: BTreeSet<u64>) -> Self {
        let ids = Ids { last_issued, open };
        Self {
            processed: watch::Sender::new(ids.processed()),
            ids: Mutex::new(ids),
        }
    }

    pub fn last_issued(&self) -> u64 {
        lock(&self.ids).last_issued
    }

    pub fn processed(&self) -> u64 {
        *self.processed.borrow()
    }

    pub fn issue(&self, id: u64) {
        let mut ids = lock(&self.ids);
        ids.last_issued = id;
        ids.open.insert(id);
    }

    pub fn end(&self, id: u64) {
        let mut ids = lock(&self.ids);
        ids.open.remove(&id);
        self.processed.send_replace(ids.processed());
    }

    /// Returns the most recent processed id, once that is `id` or later.
    pub async fn reach(&self, id: u64) -> u64 {
        let mut updates = self.processed.subscribe();
        let reached = updates.wait_for(|processed| *processed >= id).await;
        reached.map_or(id, |processed| *processed)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_later_change_does_not_carry_an_earlier_one() {
        let barrier = Barrier::new(4, BTreeSet::from([3]));
        let reached = |id| barrier.reach(id).now_or_never();

        barrier.issue(5);
        barrier.end(5);
        assert_eq!([2, 3, 5].map(reached), [Some(2), None, None]);

        barrier.end(3);
        assert_eq!([3, 5, 6].map(reached), [Some(5), Some(5), None]);
    }
}
