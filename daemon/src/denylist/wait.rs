//! Waits for one change, or for every change up to an id.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use cassmask_model::{system::lock, text::list};
use cassmask_schemas::{
    Code, Duration as WireDuration, Error,
    denylist::{Action, Change, Stage, Standing},
};
use tokio::{sync::watch, time};

use super::{
    change_log::RecordedChange, load::Counted, request::Request, round::is_in_force,
    state::Denylist,
};

/// However short the caller's timeout is, a change gets this long to be recorded.
const LEAST_TIME_TO_RECORD: Duration = Duration::from_secs(15);

impl Denylist {
    /// Makes a change and waits for it alone: until it is in force, or with `no_wait` until it is stored.
    pub async fn change(
        self: &Arc<Self>,
        request: Request,
        no_wait: bool,
        timeout: Duration,
    ) -> Result<Change, Error> {
        let started = Instant::now();

        let time_to_record = timeout.max(LEAST_TIME_TO_RECORD);
        let Ok(submitted) = time::timeout(time_to_record, self.submit(request)).await else {
            let message = "the cluster did not answer in time; nothing was changed";
            return Err(Error::new(Code::Timeout, message));
        };

        let time_left = timeout.saturating_sub(started.elapsed());
        let program = self.program();
        wait_for_outcome(submitted?, no_wait, time_left, &program).await
    }

    /// Waits until every change up to `id` is processed, and returns the most recent processed id.
    pub async fn sync(&self, id: u64, timeout: Duration) -> Result<u64, Error> {
        let processed = time::timeout(timeout, self.barrier.reach(id))
            .await
            .map_err(|_| self.not_processed(id, timeout))?;

        // The nodes may have been repaired since the change failed.
        let is_incomplete = lock(&self.incomplete).contains_key(&id);
        if is_incomplete {
            _ = time::timeout(timeout, self.probe_nodes()).await;
        }

        let Some(record) = self.change_log.change(id)? else {
            return Ok(processed);
        };
        if let Some(error) = record.change.error {
            return Err(error);
        }

        let serving = time::timeout(timeout, self.nodes_serving(&record)).await;
        match serving {
            Ok(nodes) if !nodes.is_empty() => Err(self.no_longer_in_force(id, &nodes)),
            Ok(_) | Err(_) => Ok(processed),
        }
    }

    /// The nodes that are seen to serve the key of a block that should still stand.
    async fn nodes_serving(&self, record: &RecordedChange) -> Vec<String> {
        let block = self.change_log.block(&record.change.partition);
        if block.is_none_or(|block| block.id != record.id) {
            return Vec::new();
        }
        let Ok(loaded) = self.load(Counted::No).await else {
            return Vec::new();
        };

        let mut nodes = self.standings(&loaded, record).await.unwrap_or_default();
        nodes.retain(|node| matches!(node.standing, Standing::Off | Standing::OutOfStep));
        nodes.into_iter().map(|node| node.address).collect()
    }

    fn no_longer_in_force(&self, id: u64, nodes: &[String]) -> Error {
        let message = format!(
            "change {id} was enforced, but its key is now served by {}",
            list(nodes)
        );
        let hint = format!("`{} status` shows why", self.program());
        Error::new(Code::Incomplete, message).hint(hint)
    }

    fn not_processed(&self, id: u64, waited: Duration) -> Error {
        let last_issued = self.barrier.last_issued();
        let progress = if id > last_issued {
            format!("the last one issued is {last_issued}")
        } else {
            format!("all up to {} are", self.barrier.processed())
        };

        let waited = WireDuration(waited);
        let message = format!("change {id} is not processed after {waited}; {progress}");
        Error::new(Code::Timeout, message)
    }
}

async fn wait_for_outcome(
    mut updates: watch::Receiver<Change>,
    no_wait: bool,
    timeout: Duration,
    program: &str,
) -> Result<Change, Error> {
    let is_far_enough = |change: &Change| match change.stage {
        Stage::Recorded => false,
        Stage::Stored => no_wait,
        Stage::Planned | Stage::Enforced | Stage::Superseded | Stage::Failed => true,
    };
    let is_in_time = time::timeout(timeout, updates.wait_for(is_far_enough))
        .await
        .is_ok_and(|reached| reached.is_ok());

    let change = updates.borrow().clone();
    let id = change.change_id.unwrap_or_default();
    let error = if let Some(error) = &change.error {
        error.clone()
    } else if change.stage == Stage::Superseded && !no_wait {
        superseded(id)
    } else if !is_in_time {
        not_yet_in_force(id, &change, program)
    } else {
        return Ok(change);
    };

    Err(Error {
        change_id: change.change_id,
        findings: change.warnings,
        ..error
    })
}

fn superseded(id: u64) -> Error {
    let message = format!("change {id} was undone by a later change before it was in force");
    Error::new(Code::Failed, message)
}

fn not_yet_in_force(id: u64, change: &Change, program: &str) -> Error {
    let is_add = change.action == Action::Add;
    let behind = change
        .nodes
        .iter()
        .filter(|node| !is_in_force(node, is_add));
    let mut nodes = list(behind.map(|node| &node.address));
    if nodes.is_empty() {
        nodes = "every node".into();
    }

    let message = format!(
        "change {id} is {}, but not yet in force on {nodes}",
        change.stage
    );
    let hint = format!("it goes on; `{program} sync {id}` waits for it");
    Error::new(Code::Timeout, message).hint(hint)
}
