//! The scheduler with a real store, a clock that the test sets, and runs that are only noted.

use std::{
    fs,
    sync::{Arc, Mutex},
    time::Duration,
};

use cassmask_model::{Error, system::lock};
use jiff::Timestamp;
use tempfile::TempDir;

use super::{Scheduler, launcher::Launcher};
use crate::{
    config::{Config, JobConfig, live::LiveConfig},
    store::Store,
};

const EACH_MINUTE: &str = "* * * * *";

fn time(time_of_day: &str) -> Timestamp {
    format!("2027-01-01T{time_of_day}Z").parse().unwrap()
}

/// The clock and the runs, which outlive a restart of the scheduler.
#[derive(Default)]
struct World {
    now: Mutex<Timestamp>,
    active_run: Mutex<Option<String>>,
    started_at: Mutex<Vec<Timestamp>>,
    missed: Mutex<Vec<String>>,
}

impl Launcher for World {
    fn active_run(&self, _: &JobConfig) -> Result<Option<String>, Error> {
        Ok(lock(&self.active_run).clone())
    }

    fn start_run(&self, _: &JobConfig, _: Timestamp) -> Result<(), Error> {
        lock(&self.started_at).push(*lock(&self.now));
        Ok(())
    }

    fn record_missed(&self, _: &JobConfig, reason: String) -> Result<(), Error> {
        lock(&self.missed).push(reason);
        Ok(())
    }
}

struct Daemon {
    scheduler: Scheduler,
    world: Arc<World>,
    folder: TempDir,
}

impl Daemon {
    fn start(schedule: &str, time_of_day: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let config = format!(
            "clusters: {{c: {{hosts: [127.0.0.1], cluster_name: c, maskable: true}}}}\n\
             jobs: {{j: {{cluster: c, keyspace: shop, ruleset: shop.yaml, \
             schedule: '{schedule}', timezone: UTC}}}}"
        );
        let ruleset = "{version: '1.0', tasks: []}";
        fs::write(folder.path().join("config.yaml"), config).unwrap();
        fs::write(folder.path().join("shop.yaml"), ruleset).unwrap();

        Self::open(folder, Arc::default(), time_of_day)
    }

    fn restart(self, time_of_day: &str) -> Self {
        drop(self.scheduler);
        Self::open(self.folder, self.world, time_of_day)
    }

    fn open(folder: TempDir, world: Arc<World>, time_of_day: &str) -> Self {
        let path = folder.path().join("config.yaml");
        let (config, files) = Config::load(&path);
        let config = Arc::new(LiveConfig::new(&path, config.unwrap(), files));
        let store = Arc::new(Store::open(&folder.path().join("state")).unwrap());

        let clock_world = world.clone();
        let clock = Box::new(move || *lock(&clock_world.now));
        let daemon = Self {
            scheduler: Scheduler::new(store, config, world.clone(), clock),
            world,
            folder,
        };

        daemon.tick(time(time_of_day));
        daemon
    }

    fn tick(&self, now: Timestamp) {
        *lock(&self.world.now) = now;
        self.scheduler.fire_due_jobs(&self.scheduler.config.get());
    }

    /// Ticks once for each second up to that time.
    fn run_until(&self, time_of_day: &str) {
        while self.scheduler.now() < time(time_of_day) {
            self.tick(self.scheduler.now() + Duration::from_secs(1));
        }
    }

    fn set_paused(&self, paused: bool) {
        let config = self.scheduler.config.get();
        let job = &config.jobs["j"];
        self.scheduler.set_paused(job, paused).unwrap();
    }

    #[track_caller]
    fn assert_started_at(&self, times_of_day: &[&str]) {
        let expected: Vec<Timestamp> = times_of_day.iter().copied().map(time).collect();
        assert_eq!(*lock(&self.world.started_at), expected);
    }

    #[track_caller]
    fn assert_missed(&self, reasons: &[&str]) {
        assert_eq!(*lock(&self.world.missed), reasons);
    }
}

#[test]
fn each_minute_fires_exactly_once() {
    let daemon = Daemon::start(EACH_MINUTE, "12:00:30");

    daemon.run_until("12:03:30");

    daemon.assert_started_at(&["12:01:00", "12:02:00", "12:03:00"]);
    daemon.assert_missed(&[]);
}

#[test]
fn a_restart_on_the_firing_second_does_not_fire_again() {
    let daemon = Daemon::start(EACH_MINUTE, "12:00:30");
    daemon.run_until("12:01:00");

    let daemon = daemon.restart("12:01:00");
    daemon.run_until("12:02:00");

    daemon.assert_started_at(&["12:01:00", "12:02:00"]);
    daemon.assert_missed(&[]);
}

#[test]
fn a_restart_across_the_firing_second_does_not_lose_the_firing() {
    let daemon = Daemon::start(EACH_MINUTE, "12:00:30");
    daemon.run_until("12:00:59");

    let daemon = daemon.restart("12:01:01");
    daemon.run_until("12:01:30");

    daemon.assert_started_at(&["12:01:01"]);
    daemon.assert_missed(&[]);
}

#[test]
fn a_firing_missed_by_more_than_the_grace_is_recorded_once_and_not_run() {
    let daemon = Daemon::start("30 2 * * *", "02:00:00");

    let daemon = daemon.restart("09:00:00");
    daemon.run_until("09:00:10");

    daemon.assert_started_at(&[]);
    daemon.assert_missed(&[
        "missed 1 firing from 2027-01-01 02:30 UTC on, while the daemon was not running",
    ]);
}

#[test]
fn a_firing_during_a_run_is_recorded_and_not_run() {
    let daemon = Daemon::start(EACH_MINUTE, "12:00:30");

    *lock(&daemon.world.active_run) = Some("7".into());
    daemon.run_until("12:01:10");
    *lock(&daemon.world.active_run) = None;
    daemon.run_until("12:02:00");

    daemon.assert_started_at(&["12:02:00"]);
    daemon.assert_missed(&[
        "missed the firing at 2027-01-01 12:01 UTC, because run 7 was still going",
    ]);
}

#[test]
fn a_pause_outlasts_a_restart_and_misses_nothing() {
    let daemon = Daemon::start(EACH_MINUTE, "12:00:30");

    daemon.set_paused(true);
    daemon.run_until("12:01:30");
    let daemon = daemon.restart("12:01:31");
    daemon.run_until("12:02:01");
    daemon.set_paused(false);
    daemon.run_until("12:03:00");

    daemon.assert_started_at(&["12:03:00"]);
    daemon.assert_missed(&[]);
}

#[test]
fn a_clock_that_is_set_back_repeats_no_firing() {
    let daemon = Daemon::start(EACH_MINUTE, "12:00:30");
    daemon.run_until("12:01:10");

    daemon.tick(time("12:00:00"));
    daemon.run_until("12:02:00");

    daemon.assert_started_at(&["12:01:00", "12:02:00"]);
}
