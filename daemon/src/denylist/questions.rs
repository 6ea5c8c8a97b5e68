//! What callers ask about the list and its changes.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use cassmask_model::{cql::TableName, system::lock, text::list};
use cassmask_schemas::{
    Code, Error,
    denylist::{Answer, Change, Entry, Key, Stage, Standing},
};
use tokio::sync::watch;

use super::{
    Denylist,
    enforce::{Expectation, Reload, Round},
    request::{Request, no_such_table, parse_key},
    snapshot::{Snapshot, partition},
    upkeep::Loaded,
};

const STALE: &str = "as of the last load: the list cannot be read now";

impl Denylist {
    /// Before the first load there is no answer, least of all "permitted".
    pub async fn snapshot(&self) -> Result<Arc<Snapshot>, Error> {
        let known = lock(&self.snapshot).clone();
        match known {
            Some(snapshot) => Ok(snapshot),
            None => Ok(self.load(false).await?.snapshot),
        }
    }

    /// The list as it is now, or with true as it last was.
    async fn freshest(&self) -> Result<(Arc<Snapshot>, bool), Error> {
        match self.load(false).await {
            Ok(loaded) => Ok((loaded.snapshot, false)),
            Err(error) => Ok((lock(&self.snapshot).clone().ok_or(error)?, true)),
        }
    }

    /// Attempts and successes.
    pub async fn loads(&self) -> (u64, u64) {
        _ = self
            .first_attempt
            .subscribe()
            .wait_for(|is_over| *is_over)
            .await;
        (self.attempts.load(Relaxed), self.successes.load(Relaxed))
    }

    pub async fn list(&self, only: Option<TableName>) -> Result<Vec<Entry>, Error> {
        let (snapshot, is_stale) = self.freshest().await?;
        let blocks = self
            .store
            .blocks(&self.name)?
            .into_iter()
            .map(|block| block.added.change);
        let ours: HashMap<_, _> = blocks
            .map(|change| {
                (
                    (change.partition.name.clone(), change.partition.hex.clone()),
                    change,
                )
            })
            .collect();
        let mut entries = Vec::new();
        for (table, keys) in snapshot
            .tables
            .iter()
            .filter(|(table, _)| only.as_ref().is_none_or(|only| only == *table))
        {
            for key in keys.listed.iter() {
                let (partition, problem) = (
                    partition(table, keys.schema.as_deref(), key),
                    snapshot.problem(table, key).or(is_stale.then_some(STALE)),
                );
                let change = ours.get(&(partition.name.clone(), partition.hex.clone()));
                let (reason, author, until) = change.map_or((None, None, None), |it| {
                    (it.reason.clone(), Some(it.author.clone()), it.until)
                });
                entries.push(Entry {
                    partition,
                    reason,
                    author,
                    until,
                    problem: problem.map(str::to_owned),
                });
            }
        }
        if let Some(table) = only.filter(|_| entries.is_empty() && !is_stale) {
            let cluster = self.cluster().await?;
            if cluster
                .outline(&table)
                .await
                .is_ok_and(|schema| schema.is_none())
            {
                return Err(no_such_table(&cluster, &table).await);
            }
        }
        Ok(entries)
    }

    /// Yes only if every live node is seen to refuse it.
    pub async fn check(&self, table: &TableName, key: &Key) -> Result<Answer, Error> {
        let (
            Loaded {
                cluster,
                poll,
                snapshot,
            },
            stale,
        ) = self.last_known(false).await?;
        let Some(mut answer) = self.answer(&snapshot, table, key).await? else {
            return Err(no_such_table(&cluster, table).await);
        };
        answer.detail = answer.detail.or(stale.map(|_| STALE.into()));
        if let Some(schema) = snapshot
            .tables
            .get(table)
            .and_then(|keys| keys.schema.clone())
            .filter(|_| answer.denied)
        {
            let expectation = Arc::new(Expectation {
                keys: vec![(parse_key(&schema, key)?, true)],
                schema,
            });
            let (expect, deadline) = (|| vec![expectation.clone()], Instant::now());
            let round = Round {
                denylist: self,
                cluster: &cluster,
                poll: &poll,
                reload: Reload::Never,
                needs_proof: true,
                deadline,
                expect: &expect,
            };
            let behind = list(
                round
                    .run()
                    .await
                    .into_iter()
                    .filter(|it| !matches!(it.standing, Standing::InStep | Standing::Down))
                    .map(|it| it.address),
            );
            if !behind.is_empty() {
                (answer.denied, answer.detail) = (
                    false,
                    Some(format!("it is listed, but not in force on {behind}")),
                );
                self.doubt(&answer.partition);
            }
        }
        Ok(answer)
    }

    /// None if there is no such table.
    pub async fn answer(
        &self,
        snapshot: &Snapshot,
        table: &TableName,
        key: &Key,
    ) -> Result<Option<Answer>, Error> {
        let schema = match snapshot
            .tables
            .get(table)
            .and_then(|keys| keys.schema.clone())
        {
            Some(schema) => Some(schema),
            None => self
                .cluster()
                .await?
                .outline(table)
                .await
                .map_err(|error| error.during("read the schema"))?
                .map(Arc::new),
        };
        let Some(schema) = schema else {
            return Ok(None);
        };
        let bytes = parse_key(&schema, key)?;
        let detail = snapshot
            .problem(table, &bytes)
            .filter(|_| snapshot.lists(table, &bytes))
            .map(|why| format!("it is listed, but {why}"));
        Ok(Some(Answer {
            denied: snapshot.denies(table, &bytes),
            partition: partition(table, Some(&schema), &bytes),
            detail,
        }))
    }

    pub fn log(&self, limit: usize) -> Result<Vec<Change>, Error> {
        Ok(self
            .store
            .changes(&self.name, limit)?
            .into_iter()
            .map(|record| record.change)
            .collect())
    }

    /// The barrier. Returns the most recent processed id.
    pub async fn sync(&self, id: u64, timeout: Duration) -> Result<u64, Error> {
        let processed = tokio::time::timeout(timeout, self.barrier.reach(id))
            .await
            .map_err(|_| {
                let last = self.barrier.last_issued();
                let why = if id > last {
                    format!("the last one issued is {last}")
                } else {
                    format!("all up to {} are", self.barrier.processed())
                };
                Error::new(
                    Code::Timeout,
                    format!(
                        "change {id} is not processed after {}; {why}",
                        cassmask_schemas::Duration(timeout)
                    ),
                )
            })?;
        let unsaved = lock(&self.unsaved).get(&id).cloned();
        let error = unsaved.map_or_else(
            || {
                self.store
                    .change(&self.name, id)
                    .map(|record| record?.change.error)
            },
            Ok,
        )?;
        error.map_or(Ok(processed), Err)
    }
}

impl Denylist {
    /// Makes a change and waits for it alone: until it is in force, or with `no_wait` until it is stored.
    pub async fn change(
        self: &Arc<Self>,
        request: Request,
        no_wait: bool,
        timeout: Duration,
    ) -> Result<Change, Error> {
        // However short the timeout, the change is given a fair chance to be recorded.
        let (started, recording) = (
            Instant::now(),
            tokio::time::timeout(timeout.max(Duration::from_secs(15)), self.submit(request)),
        );
        let view = recording.await.map_err(|_| {
            Error::new(
                Code::Timeout,
                "the cluster did not answer in time; nothing was changed",
            )
        })??;
        outcome(view, no_wait, timeout.saturating_sub(started.elapsed())).await
    }
}

async fn outcome(
    mut view: watch::Receiver<Change>,
    no_wait: bool,
    timeout: Duration,
) -> Result<Change, Error> {
    let is_far_enough = |change: &Change| {
        change.stage != Stage::Recorded && (no_wait || change.stage != Stage::Stored)
    };
    let is_in_time = tokio::time::timeout(timeout, view.wait_for(is_far_enough))
        .await
        .is_ok_and(|reached| reached.is_ok());
    let change = view.borrow().clone();
    let id = change.change_id.unwrap_or_default();
    let error = match (&change.error, change.stage) {
        (Some(error), _) => error.clone(),
        (None, Stage::Superseded) if !no_wait => Error::new(
            Code::Failed,
            format!(
                "change {id} was undone, by a later change or by its own expiry, before it was in force"
            ),
        ),
        _ if is_in_time => return Ok(change),
        (None, stage) => Error::new(
            Code::Timeout,
            format!("change {id} is {stage}, but not yet in force on every node"),
        )
        .hint(format!("it goes on; `cassmaskctl sync {id}` waits for it")),
    };
    Err(Error {
        change_id: change.change_id,
        findings: change.warnings,
        ..error
    })
}
