//! Fires jobs on their schedules, and prunes the history of runs.

mod firings;
mod launcher;
#[cfg(test)]
mod tests;

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use cassmask_model::{Error, system::lock, text::count};
use jiff::Timestamp;

use self::{firings::DueFirings, launcher::Launcher};
use crate::{
    config::{Config, JobConfig, live::LiveConfig},
    schedule::Schedule,
    store::{JobState, Store},
};

const PRUNE_INTERVAL: Duration = Duration::from_secs(3600);
/// If the clock is set back by no more than this, the firings in between are not repeated.
const MAX_CLOCK_SETBACK: Duration = Duration::from_secs(6 * 3600);
/// A scheduled run stops retrying this long before the next firing.
const RETRY_MARGIN: Duration = Duration::from_secs(30);

/// Tells the time. The daemon passes the wall clock, and tests pass a clock that they set.
pub type Clock = Box<dyn Fn() -> Timestamp + Send + Sync>;

pub struct Scheduler {
    store: Arc<Store>,
    config: Arc<LiveConfig>,
    launcher: Arc<dyn Launcher>,
    clock: Clock,
    /// Held while a job's state is read and written back.
    job_state_lock: Mutex<()>,
}

impl Scheduler {
    pub fn new(
        store: Arc<Store>,
        config: Arc<LiveConfig>,
        launcher: Arc<dyn Launcher>,
        clock: Clock,
    ) -> Self {
        Self {
            store,
            config,
            launcher,
            clock,
            job_state_lock: Mutex::default(),
        }
    }

    /// Reads the clock anew each second, so that a jump of the clock is noticed at once.
    pub async fn run(&self) {
        let mut last_pruned: Option<Instant> = None;

        loop {
            let config = self.config.get();
            let now = self.fire_due_jobs(&config);

            let interval = config
                .keep_history
                .clamp(Duration::from_secs(1), PRUNE_INTERVAL);
            if last_pruned.is_none_or(|pruned| pruned.elapsed() > interval) {
                last_pruned = Some(Instant::now());
                self.prune_history(&config, now);
            }

            tokio::time::sleep(until_next_second(self.now())).await;
        }
    }

    pub fn set_paused(&self, job: &JobConfig, paused: bool) -> Result<(), Error> {
        {
            let _guard = lock(&self.job_state_lock);
            let mut state = self.store.job_state(&job.name)?;
            if state.paused == paused {
                return Ok(());
            }
            state.paused = paused;
            self.store.save_job_state(&job.name, &state)?;
        }

        // The schedule stops or starts at this moment, and not at the next second.
        self.fire_if_due(job, self.now())
    }

    pub fn is_paused(&self, job: &JobConfig) -> Result<bool, Error> {
        Ok(self.store.job_state(&job.name)?.paused)
    }

    /// When the job's schedule next comes round, whether or not it is paused.
    pub fn next_firing(&self, job: &JobConfig) -> Option<Timestamp> {
        job.schedule.as_ref()?.next_after(self.now())
    }

    fn now(&self) -> Timestamp {
        (self.clock)()
    }

    fn prune_history(&self, config: &Config, now: Timestamp) {
        let clusters = config.clusters.keys().map(String::as_str);
        if let Err(error) = self.store.prune(now - config.keep_history, clusters) {
            tracing::error!("cannot prune the history: {error}");
        }
    }

    /// Returns the time up to which the jobs were fired.
    fn fire_due_jobs(&self, config: &Config) -> Timestamp {
        let now = self.now();
        for job in config.jobs.values() {
            if let Err(error) = self.fire_if_due(job, now) {
                tracing::error!(job = job.name, "cannot fire job {}: {error}", job.name);
            }
        }
        now
    }

    fn fire_if_due(&self, job: &JobConfig, now: Timestamp) -> Result<(), Error> {
        let _guard = lock(&self.job_state_lock);
        let mut state = self.store.job_state(&job.name)?;

        // A clock that was once far ahead would otherwise stop the schedule until it got there.
        state
            .fired
            .take_if(|(_, handled_until)| *handled_until > now + MAX_CLOCK_SETBACK);

        let schedule = match &job.schedule {
            Some(schedule) if !state.paused => schedule,
            _ => return self.forget_firings(job, state),
        };
        let identity = format!("{} {}", schedule.text, schedule.zone_name());

        // A schedule that is new, changed or no longer paused has missed nothing.
        let handled_until = match &state.fired {
            Some((known, handled_until)) if *known == identity => *handled_until,
            Some((_, handled_until)) => {
                let start = now.max(*handled_until);
                return self.save_handled_until(job, state, identity, start);
            }
            None => return self.save_handled_until(job, state, identity, now),
        };

        let next_firing = schedule.next_after(handled_until);
        if next_firing.is_none_or(|firing| firing > now) {
            return Ok(());
        }
        let catch_up = job.file.catch_up;
        let firings = DueFirings::between(schedule, handled_until, now, job.grace(), catch_up);

        // The state is saved first, so a crash may lose a firing but cannot run one twice.
        self.save_handled_until(job, state, identity, now)?;

        if let Some(missed) = firings.missed {
            let reason = format!(
                "missed {} from {} on, while the daemon was not running",
                count(missed.count, "firing"),
                local_time(schedule, missed.first)
            );
            self.launcher.record_missed(job, reason)?;
        }
        match firings.to_run {
            Some(firing) => self.fire(job, schedule, firing, now),
            None => Ok(()),
        }
    }

    fn forget_firings(&self, job: &JobConfig, mut state: JobState) -> Result<(), Error> {
        if state.fired.is_some() {
            state.fired = None;
            self.store.save_job_state(&job.name, &state)?;
        }
        Ok(())
    }

    fn save_handled_until(
        &self,
        job: &JobConfig,
        mut state: JobState,
        schedule_identity: String,
        time: Timestamp,
    ) -> Result<(), Error> {
        state.fired = Some((schedule_identity, time));
        Ok(self.store.save_job_state(&job.name, &state)?)
    }

    /// Starts a run for the firing, unless the job's last run is still going.
    fn fire(
        &self,
        job: &JobConfig,
        schedule: &Schedule,
        firing: Timestamp,
        now: Timestamp,
    ) -> Result<(), Error> {
        if let Some(id) = self.launcher.active_run(job)? {
            let time = local_time(schedule, firing);
            let reason = format!("missed the firing at {time}, because run {id} was still going");
            return self.launcher.record_missed(job, reason);
        }

        let end_of_grace = now.max(firing + job.grace());
        let retry_until = match schedule.next_after(now) {
            Some(next_firing) => end_of_grace.min(next_firing - RETRY_MARGIN),
            None => end_of_grace,
        };
        self.launcher.start_run(job, retry_until)
    }
}

/// The time until just after the next whole second.
fn until_next_second(now: Timestamp) -> Duration {
    let millis_gone = u64::from(now.subsec_millisecond().unsigned_abs());
    Duration::from_millis(1001 - millis_gone)
}

fn local_time(schedule: &Schedule, time: Timestamp) -> String {
    let local = time.to_zoned_datetime(schedule.zone.clone());
    local.strftime("%F %R %Z").to_string()
}
