//! Decides which of a schedule's past firings still runs, and which were missed.

use std::{iter::successors, time::Duration};

use jiff::Timestamp;

use crate::schedule::Schedule;

/// A firing that is this late is on time, whatever the job's grace.
const MIN_GRACE: Duration = Duration::from_secs(5);
/// Missed firings are counted up to this number.
const MAX_COUNTED: usize = 1000;
/// The newest firing is sought among this many within the grace.
const MAX_SEARCHED: usize = 10_000;

#[derive(Debug, PartialEq)]
pub struct DueFirings {
    pub missed: Option<Missed>,
    pub to_run: Option<Timestamp>,
}

/// The firings that are too late to run.
#[derive(Debug, PartialEq)]
pub struct Missed {
    pub count: usize,
    pub first: Timestamp,
}

impl DueFirings {
    /// Sorts the firings after `handled_until` and up to `now`.
    ///
    /// Only the newest can still run: if it is within the grace, or if the job is to catch up.
    pub fn between(
        schedule: &Schedule,
        handled_until: Timestamp,
        now: Timestamp,
        grace: Duration,
        catch_up: bool,
    ) -> Self {
        let firings_after = |start| {
            let first = schedule.next_after(start);
            successors(first, |firing| schedule.next_after(*firing))
                .take_while(|firing| *firing <= now)
        };
        let past: Vec<Timestamp> = firings_after(handled_until).take(MAX_COUNTED).collect();

        let start_of_grace = handled_until.max(now - grace.max(MIN_GRACE));
        let mut to_run = firings_after(start_of_grace).take(MAX_SEARCHED).last();
        if to_run.is_none() && catch_up {
            to_run = past.last().copied();
        }

        let mut too_late = past;
        too_late.retain(|firing| Some(*firing) != to_run);
        let missed = too_late.first().map(|&first| Missed {
            count: too_late.len(),
            first,
        });
        Self { missed, to_run }
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    fn january(day_and_time: &str) -> Timestamp {
        format!("2027-01-{day_and_time}Z").parse().unwrap()
    }

    #[test]
    fn a_late_firing_runs_only_within_the_grace_or_on_request() {
        let schedule = Schedule::parse("30 2 * * *", TimeZone::UTC).unwrap();
        let grace = Duration::from_secs(900);

        #[rustfmt::skip]
        let cases = [
            // Handled until, now, catch up, missed, to run.
            ("01T12:00", "02T02:29", false, None, None),
            ("01T12:00", "02T02:30", false, None, Some("02T02:30")),
            ("02T02:30", "02T02:30", false, None, None),
            ("02T02:30", "02T01:00", false, None, None),
            ("01T12:00", "02T02:44", false, None, Some("02T02:30")),
            ("01T12:00", "02T09:00", false, Some((1, "02T02:30")), None),
            ("01T12:00", "04T02:31", false, Some((2, "02T02:30")), Some("04T02:30")),
            ("01T12:00", "03T09:00", true, Some((1, "02T02:30")), Some("03T02:30")),
        ];

        for (last, now, catch_up, missed, to_run) in cases {
            let expected = DueFirings {
                missed: missed.map(|(count, first)| Missed {
                    count,
                    first: january(first),
                }),
                to_run: to_run.map(january),
            };

            let found =
                DueFirings::between(&schedule, january(last), january(now), grace, catch_up);

            assert_eq!(found, expected, "{last} to {now}");
        }
    }
}
