//! Fires jobs on their schedules, by the wall clock.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use cassmask_engine::run::report::State;
use cassmask_model::Error;
use cassmask_model::{system::lock, text::count};
use cassmask_schemas::job::Job;
use jiff::Timestamp;

use crate::{
    config::{JobConfig, live::LiveConfig},
    runs::{Runs, Trigger},
    schedule::Schedule,
    store::Store,
};

const PRUNE_EVERY: Duration = Duration::from_secs(3600);
const CLOCK_SLACK: Duration = Duration::from_secs(6 * 3600);
/// More firings than this are not counted one by one.
const MAX_COUNTED: usize = 1000;

pub struct Scheduler {
    store: Arc<Store>,
    config: Arc<LiveConfig>,
    runs: Arc<Runs>,
    /// Held while a job's state is read and written back.
    turn: Mutex<()>,
}

#[derive(Debug, Default, PartialEq)]
struct Due {
    /// How many firings are too late to run, and the first of them.
    missed: Option<(usize, Timestamp)>,
    fire: Option<Timestamp>,
}

/// What to do about the firings after `last` and up to `now`: only the newest can still run.
fn due(
    schedule: &Schedule,
    last: Timestamp,
    now: Timestamp,
    grace: Duration,
    catch_up: bool,
) -> Due {
    let firings = |after| {
        std::iter::successors(schedule.next_after(after), |at| schedule.next_after(*at))
            .take_while(|at| *at <= now)
    };
    let past: Vec<Timestamp> = firings(last).take(MAX_COUNTED).collect();
    // A second or two late is on time, whatever the grace.
    let recent = firings(last.max(now - grace.max(Duration::from_secs(5))))
        .take(MAX_COUNTED * 10)
        .last();
    let fire = recent.or(past.last().copied().filter(|_| catch_up));
    let missed = past.iter().filter(|at| Some(**at) != fire).count();
    Due {
        missed: (missed > 0).then(|| (missed, past[0])),
        fire,
    }
}

fn zone_name(schedule: &Schedule) -> &str {
    schedule.zone.iana_name().unwrap_or("local time")
}

impl Scheduler {
    pub fn new(store: Arc<Store>, config: Arc<LiveConfig>, runs: Arc<Runs>) -> Self {
        Self {
            store,
            config,
            runs,
            turn: Mutex::default(),
        }
    }

    pub async fn run(&self) {
        let mut pruned: Option<std::time::Instant> = None;
        loop {
            let (config, now) = (self.config.get(), Timestamp::now());
            for job in config.jobs.values() {
                if let Err(error) = self.tick(job, now) {
                    tracing::error!(job = job.name, "cannot fire job {}: {error}", job.name);
                }
            }
            if pruned.is_none_or(|at| {
                at.elapsed() > PRUNE_EVERY.min(config.keep_history.max(Duration::from_secs(1)))
            }) {
                pruned = Some(std::time::Instant::now());
                if let Err(error) = self.store.prune(
                    now - config.keep_history,
                    config.clusters.keys().map(String::as_str),
                ) {
                    tracing::error!("cannot prune the history: {error}");
                }
            }
            tokio::time::sleep(Duration::from_millis(
                1001 - Timestamp::now().subsec_millisecond().unsigned_abs() as u64,
            ))
            .await;
        }
    }

    fn tick(&self, job: &JobConfig, now: Timestamp) -> Result<(), Error> {
        let _turn = lock(&self.turn);
        let mut state = self.store.job_state(&job.name)?;
        // The clock was far ahead once. Waiting for it to get there again would stop the schedule.
        state.fired.take_if(|(_, last)| *last > now + CLOCK_SLACK);
        let identity = job
            .schedule
            .as_ref()
            .filter(|_| !state.paused)
            .map(|schedule| format!("{} {}", schedule.text, zone_name(schedule)));
        let (schedule, last) = match (&job.schedule, &state.fired) {
            (Some(schedule), Some((known, last))) if Some(known) == identity.as_ref() => {
                (schedule, *last)
            }
            (_, None) if identity.is_none() => return Ok(()),
            // A schedule that is new, changed or paused has missed nothing.
            _ => {
                state.fired = identity.map(|identity| {
                    (
                        identity,
                        state.fired.as_ref().map_or(now, |(_, last)| now.max(*last)),
                    )
                });
                return Ok(self.store.save_job_state(&job.name, &state)?);
            }
        };
        if schedule.next_after(last).is_none_or(|next| next > now) {
            return Ok(());
        }
        let Due { missed, fire } = due(schedule, last, now, job.grace(), job.file.catch_up);
        // Saved first: a crash may lose a firing, but cannot run one twice.
        state.fired = identity.map(|identity| (identity, now));
        self.store.save_job_state(&job.name, &state)?;
        let shown = |at: Timestamp| {
            at.to_zoned_datetime(schedule.zone.clone())
                .strftime("%F %R %Z")
                .to_string()
        };
        if let Some((number, first)) = missed {
            self.runs.skip(
                job,
                format!(
                    "missed {} from {} on, while the daemon was not running",
                    count(number, "firing"),
                    shown(first)
                ),
            )?;
        }
        let Some(fire) = fire else { return Ok(()) };
        if let Some(run) = self
            .runs
            .unfinished()?
            .into_iter()
            .find(|run| run.job == job.name && run.state.is_active())
        {
            return Ok(self.runs.skip(
                job,
                format!(
                    "missed the firing at {}, because run {} was still going",
                    shown(fire),
                    run.id
                ),
            )?);
        }
        let before_next = schedule
            .next_after(now)
            .map_or(Timestamp::MAX, |next| next - Duration::from_secs(30));
        self.runs
            .start(
                &job.name,
                Trigger::Schedule {
                    retry_until: before_next.min(now.max(fire + job.grace())),
                },
            )
            .map(drop)
    }

    pub fn set_paused(&self, job: &str, paused: bool) -> Result<Job, Error> {
        let (config, turn) = (self.config.get(), lock(&self.turn));
        let job = config.job(job)?;
        self.store.save_job_state(
            &job.name,
            &crate::store::JobState {
                paused,
                ..self.store.job_state(&job.name)?
            },
        )?;
        drop(turn);
        self.tick(job, Timestamp::now())?;
        self.describe(job)
    }

    pub fn describe(&self, job: &JobConfig) -> Result<Job, Error> {
        let paused = self.store.job_state(&job.name)?.paused;
        let runs = self.runs.list(Some(&job.name), None, 50)?;
        let open = runs
            .iter()
            .find(|run| run.state.is_active() || run.state == State::Interrupted);
        Ok(Job {
            name: job.name.clone(),
            cluster: job.file.cluster.clone(),
            keyspace: cassmask_model::cql::name::show(&job.file.keyspace),
            schedule: job.schedule.as_ref().map(|schedule| schedule.text.clone()),
            timezone: job
                .schedule
                .as_ref()
                .map(|schedule| zone_name(schedule).to_owned()),
            paused,
            next_run: job
                .schedule
                .as_ref()
                .filter(|_| !paused)
                .and_then(|schedule| schedule.next_after(Timestamp::now())),
            // A firing that was missed during a run is recorded after it, and must not hide how it ended.
            last_run: open
                .or(runs.iter().max_by_key(|run| run.finished_at))
                .cloned()
                .map(crate::wire::run),
        })
    }

    pub fn jobs(&self) -> Result<Vec<Job>, Error> {
        self.config
            .get()
            .jobs
            .values()
            .map(|job| self.describe(job))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_firing_runs_only_within_the_grace_or_on_request() {
        let schedule = Schedule::parse("30 2 * * *", jiff::tz::TimeZone::UTC).unwrap();
        let at = |day_and_time: &str| {
            format!("2027-01-{day_and_time}Z")
                .parse::<Timestamp>()
                .unwrap()
        };
        for (last, now, catch_up, missed, fire) in [
            ("01T12:00", "02T02:29", false, None, None),
            ("01T12:00", "02T02:30", false, None, Some("02T02:30")),
            ("02T02:30", "02T02:30", false, None, None),
            ("02T02:30", "02T01:00", false, None, None),
            ("01T12:00", "02T02:44", false, None, Some("02T02:30")),
            ("01T12:00", "02T09:00", false, Some((1, "02T02:30")), None),
            (
                "01T12:00",
                "04T02:31",
                false,
                Some((2, "02T02:30")),
                Some("04T02:30"),
            ),
            (
                "01T12:00",
                "03T09:00",
                true,
                Some((1, "02T02:30")),
                Some("03T02:30"),
            ),
        ] {
            let expected = Due {
                missed: missed.map(|(count, first)| (count, at(first))),
                fire: fire.map(at),
            };
            assert_eq!(
                due(
                    &schedule,
                    at(last),
                    at(now),
                    Duration::from_secs(900),
                    catch_up
                ),
                expected,
                "{last} to {now}"
            );
        }
    }
}
