//! Runs: starting them, following them, and seeing them through.

mod auto_resume;
mod control;
mod job_check;
mod locks;
mod preview;
mod runner;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use cassmask_engine::run::{
    record::{Options, RunRecord},
    report::{Run, State},
};
use cassmask_engine::{environment::Environment, run::log::RunLog};
use cassmask_model::{Code, Error, Finding, cql::name, system::lock};
use jiff::Timestamp;
use runner::Order;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

use crate::{
    config::{JobConfig, live::LiveConfig},
    store::{Store, StoreError},
};

pub struct Runs {
    store: Arc<Store>,
    config: Arc<LiveConfig>,
    registry: Mutex<Registry>,
    locks: locks::Locks,
    tasks: TaskTracker,
    /// Drops every run where it stands, which the manifests make safe.
    halt: CancellationToken,
}

#[derive(Default)]
struct Registry {
    last_number: u64,
    active: BTreeMap<u64, Arc<RunLog>>,
    /// Ended while the disk failed.
    unsaved: BTreeMap<u64, RunRecord>,
    /// Open, and not to be tried again until someone asks or the daemon restarts.
    parked: BTreeSet<u64>,
    tidying: BTreeSet<u64>,
}

pub enum Trigger {
    User(String, Options),
    Schedule { retry_until: Timestamp },
}

fn blank_record(number: u64, job: &JobConfig, started_by: &str, options: Options) -> RunRecord {
    let run = Run {
        id: number.to_string(),
        job: job.name.clone(),
        cluster: job.file.cluster.clone(),
        keyspace: name::show(&job.file.keyspace),
        source: job
            .source()
            .map(|(cluster, keyspace)| format!("{cluster}/{}", name::show(keyspace))),
        started_by: started_by.into(),
        started_at: Timestamp::now(),
        ruleset_hash: Some(job.rules.hash.clone()),
        ..Run::default()
    };
    RunRecord {
        number,
        run,
        options,
        keyspaces: job.rules.ruleset.keyspaces(),
        ..RunRecord::default()
    }
}

impl Runs {
    pub fn new(store: Arc<Store>, config: Arc<LiveConfig>) -> Result<Arc<Self>, StoreError> {
        let last_number = store
            .runs(None, None, 1)?
            .first()
            .map_or(0, |record| record.number);
        let (locks, tasks, halt) = Default::default();
        Ok(Arc::new(Self {
            store,
            config,
            registry: Mutex::new(Registry {
                last_number,
                ..Registry::default()
            }),
            locks,
            tasks,
            halt,
        }))
    }

    fn environment(&self, config: &crate::config::Config) -> Environment {
        let secret = self.store.secret(config.secret.as_ref());
        Environment {
            clusters: config.clusters.clone(),
            state: self.store.clone(),
            secret,
        }
    }

    /// If the job has an active or interrupted run, that one goes on instead.
    pub fn start(self: &Arc<Self>, job: &str, trigger: Trigger) -> Result<Run, Error> {
        let config = self.config.refresh();
        let job = config.job(job)?.clone();
        let mut registry = lock(&self.registry);
        if self.tasks.is_closed() {
            return Err(Error::new(Code::Unreachable, "the daemon is stopping"));
        }
        let (by, options, retry_until) = match trigger {
            Trigger::User(user, options) => (user, options, None),
            Trigger::Schedule { retry_until } => {
                ("schedule".into(), Options::default(), Some(retry_until))
            }
        };
        if let Some(active) = registry
            .active
            .values()
            .find(|log| log.read(|record| record.run.job == job.name))
        {
            if options.expect_fresh && !active.read(|record| record.options.expect_fresh) {
                let message = format!(
                    "run {} of this job is already going, without --expect-fresh",
                    active.run().id
                );
                return Err(Error::new(Code::Refused, message)
                    .hint("it may have met the restore halfway: cancel it, or wait for it"));
            }
            return Ok(active.run());
        }
        if let Some(mut record) = self
            .open_runs(&registry)?
            .into_iter()
            .find(|it| it.run.job == job.name && it.run.state == State::Interrupted)
        {
            record.options.expect_fresh |= options.expect_fresh;
            record.options.take_over |= options.take_over;
            record.options.assume_fresh |= options.assume_fresh;
            return Ok(self.relaunch(&mut registry, record, false));
        }
        let findings: Vec<Finding> = self
            .config
            .problems()
            .into_iter()
            .map(|it| Finding {
                severity: cassmask_model::Severity::Warning,
                ..it
            })
            .collect();
        let mut record = blank_record(registry.last_number + 1, &job, &by, options);
        record.run.findings = findings;
        self.store.save_run(&record)?;
        registry.last_number += 1;
        Ok(self.launch(
            &mut registry,
            record,
            Order {
                config,
                job: Some(job),
                force: false,
                retry_until,
            },
        ))
    }

    /// Records a firing that led to no run.
    pub fn skip(self: &Arc<Self>, job: &JobConfig, reason: String) -> Result<(), StoreError> {
        tracing::warn!(job = job.name, "job {}: {reason}", job.name);
        let mut registry = lock(&self.registry);
        let mut record = blank_record(
            registry.last_number + 1,
            job,
            "schedule",
            Options::default(),
        );
        (record.run.state, record.run.reason, record.run.finished_at) =
            (State::Skipped, Some(reason), Some(Timestamp::now()));
        self.store.save_run(&record)?;
        registry.last_number += 1;
        let (masking, job) = (self.clone(), job.clone());
        self.tasks
            .spawn(async move { masking.tell(Some(&job), &record.run).await });
        Ok(())
    }

    fn launch(
        self: &Arc<Self>,
        registry: &mut Registry,
        mut record: RunRecord,
        order: Order,
    ) -> Run {
        record.stale_rules = self.config.unloaded_edits();
        let before = std::mem::replace(&mut record.run.state, State::Queued);
        let (number, span) = (
            record.number,
            tracing::info_span!("run", job = record.run.job, run = record.run.id),
        );
        span.in_scope(|| {
            tracing::info!(
                "run {number} of job {} {}",
                record.run.job,
                if record.run.tables.is_empty() {
                    "starts"
                } else {
                    "goes on"
                }
            )
        });
        let log = Arc::new(RunLog::new(record, Some(self.store.clone())));
        registry.active.insert(number, log.clone());
        self.tasks.spawn(
            self.clone()
                .carry(log.clone(), order, before)
                .instrument(span),
        );
        log.run()
    }

    fn relaunch(
        self: &Arc<Self>,
        registry: &mut Registry,
        mut record: RunRecord,
        force: bool,
    ) -> Run {
        let config = self.config.get();
        let job = config
            .jobs
            .get(&record.run.job)
            .filter(|job| job.file.cluster == record.run.cluster && job.source().is_none())
            .cloned();
        record
            .keyspaces
            .extend(job.iter().flat_map(|job| job.rules.ruleset.keyspaces()));
        record.run.findings.retain(|finding| !finding.is_error());
        (record.run.error, record.run.reason, record.run.finished_at) = (None, None, None);
        self.launch(
            registry,
            record,
            Order {
                config,
                job,
                force,
                retry_until: None,
            },
        )
    }

    fn find(&self, registry: &Registry, id: &str) -> Result<RunRecord, Error> {
        let number = id.trim().parse().unwrap_or(0);
        let known = match registry.active.get(&number) {
            Some(log) => Some(RunRecord {
                run: log.run(),
                ..log.read(RunRecord::clone)
            }),
            None => registry
                .unsaved
                .get(&number)
                .cloned()
                .map_or_else(|| self.store.run(number), |record| Ok(Some(record)))?,
        };
        known.ok_or_else(|| {
            Error::new(Code::Usage, format!("there is no run `{id}`"))
                .hint("`cassmaskctl run list` shows the runs")
        })
    }

    fn open_runs(&self, registry: &Registry) -> Result<Vec<RunRecord>, Error> {
        let current: Result<Vec<_>, _> = self
            .store
            .open_runs()?
            .iter()
            .map(|record| self.find(registry, &record.run.id))
            .collect();
        Ok(current?.into_iter().filter(RunRecord::is_open).collect())
    }

    /// Runs that are active or interrupted, or that have left something in a cluster.
    pub fn unfinished(&self) -> Result<Vec<Run>, Error> {
        Ok(self
            .open_runs(&lock(&self.registry))?
            .into_iter()
            .map(|record| record.run)
            .collect())
    }

    pub fn show(&self, id: &str) -> Result<Run, Error> {
        Ok(self.find(&lock(&self.registry), id)?.run)
    }

    /// Newest first, without their tables.
    pub fn list(
        &self,
        job: Option<&str>,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<Run>, Error> {
        let stored = self.store.runs(job, before, limit)?;
        let registry = lock(&self.registry);
        let current = |record: RunRecord| match (
            registry.active.get(&record.number),
            registry.unsaved.get(&record.number),
        ) {
            (Some(log), _) => log.run(),
            (_, unsaved) => unsaved.map_or(record.run, |it| it.run.clone()),
        };
        Ok(stored
            .into_iter()
            .map(current)
            .map(|run| Run {
                tables: Vec::new(),
                ..run
            })
            .collect())
    }

    pub async fn wait(&self, id: &str, timeout: Option<Duration>) -> Result<Run, Error> {
        let active = lock(&self.registry)
            .active
            .get(&id.trim().parse().unwrap_or(0))
            .cloned();
        let Some(log) = active else {
            return self.show(id);
        };
        _ = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), log.ended()).await;
        Ok(log.run())
    }
}
