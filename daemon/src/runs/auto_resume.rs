//! Goes back to runs that a crash or a failure left open, as soon as their cluster allows.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use cassmask_cassandra::cql::Cluster;
use cassmask_engine::{
    failure::{Cause, Failure},
    run::{
        log::RunLog,
        record::RunRecord,
        report::State,
        verdict::{conclude, is_touched},
    },
};
use cassmask_model::{Finding, system::lock};

use super::Runs;
use crate::store::StoreError;

const ROUND: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

impl Runs {
    /// Before any request is served, so that none sees a run that nothing is carrying.
    pub fn pick_up(self: &Arc<Self>) -> Result<(), StoreError> {
        for mut record in self
            .store
            .open_runs()?
            .into_iter()
            .filter(|record| record.run.state.is_active())
        {
            let is_under_way = record.has_armed || record.options.take_over || is_touched(&record);
            if record.is_copied || (record.run.source.is_none() && is_under_way) {
                self.relaunch(&mut lock(&self.registry), record, false);
                continue;
            }
            conclude(
                &mut record,
                Err(Failure::permanent(
                    "the daemon stopped during the run".into(),
                    "run the job again",
                )),
            );
            self.save_or_hold(&mut lock(&self.registry), &record);
            let masking = self.clone();
            self.tasks.spawn(async move {
                masking
                    .tell(masking.config.get().jobs.get(&record.run.job), &record.run)
                    .await
            });
        }
        Ok(())
    }

    pub async fn sweep(self: Arc<Self>) {
        let mut tries = HashMap::<u64, (Instant, Duration)>::new();
        loop {
            let open = self.idle_open_runs();
            tries.retain(|number, _| {
                open.iter().any(|record| record.number == *number)
                    || lock(&self.registry).active.contains_key(number)
            });
            for record in open {
                let (due, pause) = tries
                    .get(&record.number)
                    .copied()
                    .unwrap_or((Instant::now(), ROUND));
                if due <= Instant::now() && self.is_up(&record).await {
                    tries.insert(
                        record.number,
                        (Instant::now() + pause, (pause * 2).min(LONGEST_PAUSE)),
                    );
                    let mut registry = lock(&self.registry);
                    match self.find(&registry, &record.run.id) {
                        Ok(record)
                            if registry.active.contains_key(&record.number)
                                || registry.tidying.contains(&record.number) => {}
                        Ok(record) if record.run.state == State::Interrupted => {
                            drop(self.relaunch(&mut registry, record, false))
                        }
                        Ok(record) if record.is_open() => {
                            registry.tidying.insert(record.number);
                            self.tasks.spawn(
                                self.halt
                                    .clone()
                                    .run_until_cancelled_owned(self.clone().tidy(record)),
                            );
                        }
                        _ => {}
                    }
                }
            }
            tokio::time::sleep(ROUND).await;
        }
    }

    fn idle_open_runs(&self) -> Vec<RunRecord> {
        let mut registry = lock(&self.registry);
        self.save_held(&mut registry);
        let stored = self
            .store
            .open_runs()
            .unwrap_or_default()
            .into_iter()
            .filter(|record| !registry.unsaved.contains_key(&record.number));
        let is_idle = |record: &RunRecord| {
            record.is_open()
                && !registry.active.contains_key(&record.number)
                && !registry.parked.contains(&record.number)
        };
        stored
            .chain(registry.unsaved.values().cloned())
            .filter(is_idle)
            .collect()
    }

    async fn is_up(&self, record: &RunRecord) -> bool {
        let Some(config) = self
            .config
            .get()
            .clusters
            .get(&record.run.cluster)
            .filter(|it| it.maskable)
            .cloned()
        else {
            return false;
        };
        let Ok(cluster) = Cluster::connect(&config).await else {
            return false;
        };
        cluster
            .roll_call()
            .await
            .iter()
            .all(|(_, answer)| answer.is_ok())
    }

    /// Removes the staging and claims of a run that has ended. Its verdict stands, unless a table turns out to be incomplete.
    async fn tidy(self: Arc<Self>, record: RunRecord) {
        let config = self.config.get();
        let _turn = self.locks.take(&config, &record, None).await;
        let record = self
            .find(&lock(&self.registry), &record.run.id)
            .unwrap_or(record);
        let log = Arc::new(RunLog::new(record, Some(self.store.clone())));
        let result = cassmask_engine::attempt::clean_up(&self.environment(&config), &log).await;
        let mut record = log.read(RunRecord::clone);
        let needs_a_person = result
            .as_ref()
            .is_err_and(|failure| failure.cause == Cause::Permanent);
        match result {
            result if record.awaits_staged_rows() => conclude(&mut record, result),
            Ok(()) if !record.stagings.is_empty() => {}
            Ok(()) => record.run.findings.push(Finding::warning(
                "what the run left in the cluster has since been cleaned up",
            )),
            Err(failure) => {
                tracing::warn!(
                    "cannot clean up after run {} yet: {}",
                    record.number,
                    failure.error.message
                )
            }
        }
        let number = record.number;
        self.settle(&log, record, needs_a_person);
        lock(&self.registry).tidying.remove(&number);
    }
}
