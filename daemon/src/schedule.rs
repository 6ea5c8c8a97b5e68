//! Schedules as crontab means them. The cron crate parses the fields; weekdays and clock changes are done here.

use cron::TimeUnitSpec;
use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, DateTime},
    tz::{AmbiguousOffset, TimeZone},
};

const WEEKDAYS: [&str; 7] = [
    "sunday",
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
];
/// 29 February falls on each weekday within this many days.
const LOOKAHEAD_DAYS: usize = 366 * 41;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScheduleError {
    #[error(
        "a schedule has five fields (minute, hour, day of month, month, day of week), and this one has {0}"
    )]
    Fields(usize),
    #[error("`{1}` is not a valid {0}")]
    Field(&'static str, String),
    #[error("this schedule never fires")]
    Never,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Schedule {
    pub text: String,
    pub zone: TimeZone,
    minutes: Vec<u32>,
    hours: Vec<u32>,
    days: Vec<u32>,
    months: Vec<u32>,
    /// Sunday is 0.
    weekdays: Vec<u32>,
    /// Both day fields are restricted, so either will do.
    either_day: bool,
    /// It names times of day, each of which fires once whatever the clock does.
    fixed_times: bool,
}

impl Schedule {
    pub fn parse(text: &str, zone: TimeZone) -> Result<Self, ScheduleError> {
        let lower = text.trim().to_lowercase();
        let line = match lower.as_str() {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            line => line,
        };
        let fields: Vec<&str> = line.split_whitespace().collect();
        let [minute, hour, day, month, weekday] = fields[..] else {
            return Err(ScheduleError::Fields(fields.len()));
        };

        // In a day field, `?` leaves the choice to the other day field, as `*` does.
        let [day, weekday] = [day, weekday].map(|field| if field == "?" { "*" } else { field });
        let minutes = without_whole_steps(minute, "60");
        let hours = without_whole_steps(hour, "24");

        let parse = |what, field: &str, line: String| {
            line.parse::<cron::Schedule>()
                .ok()
                .filter(|_| !field.contains("**") && !field.contains('?'))
                .ok_or_else(|| ScheduleError::Field(what, field.into()))
        };
        let schedule = Self {
            text: text.trim().into(),
            zone,
            minutes: parse("minute", minute, format!("0 {minutes} * * * *"))?
                .minutes()
                .iter()
                .collect(),
            hours: parse("hour", hour, format!("0 0 {hours} * * *"))?
                .hours()
                .iter()
                .collect(),
            days: parse("day of month", day, format!("0 0 0 {day} * *"))?
                .days_of_month()
                .iter()
                .collect(),
            months: parse("month", month, format!("0 0 0 * {month} *"))?
                .months()
                .iter()
                .collect(),
            weekdays: weekdays(weekday)
                .ok_or_else(|| ScheduleError::Field("day of week", weekday.into()))?,
            either_day: !day.starts_with('*') && !weekday.starts_with('*'),
            fixed_times: !minute.starts_with('*') && !hour.starts_with('*'),
        };
        schedule
            .next_after(Timestamp::UNIX_EPOCH)
            .ok_or(ScheduleError::Never)?;
        Ok(schedule)
    }

    /// The first firing later than `after`.
    pub fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        let yesterday = self.zone.to_datetime(after).date().yesterday().ok()?;
        let dates = std::iter::successors(Some(yesterday), |date| date.tomorrow().ok())
            .take(LOOKAHEAD_DAYS);
        dates.filter(|date| self.fires_on(*date)).find_map(|date| {
            let times = self.hours.iter().flat_map(|hour| {
                self.minutes
                    .iter()
                    .map(move |minute| date.at(*hour as i8, *minute as i8, 0, 0))
            });
            times
                .flat_map(|time| self.instants(time))
                .flatten()
                .filter(|instant| *instant > after)
                .min()
        })
    }

    fn fires_on(&self, date: Date) -> bool {
        let by_day = self.days.contains(&(date.day() as u32));
        let by_weekday = self
            .weekdays
            .contains(&(date.weekday().to_sunday_zero_offset() as u32));
        self.months.contains(&(date.month() as u32))
            && if self.either_day {
                by_day || by_weekday
            } else {
                by_day && by_weekday
            }
    }

    fn instants(&self, time: DateTime) -> [Option<Timestamp>; 2] {
        match self.zone.to_ambiguous_timestamp(time).offset() {
            AmbiguousOffset::Unambiguous { offset } => [offset.to_timestamp(time).ok(), None],
            AmbiguousOffset::Fold { before, after } => [
                before.to_timestamp(time).ok(),
                after.to_timestamp(time).ok().filter(|_| !self.fixed_times),
            ],
            AmbiguousOffset::Gap { after, .. } => {
                let just_before = after
                    .to_timestamp(time)
                    .and_then(|it| it.checked_sub(SignedDuration::from_secs(1)))
                    .ok();
                let change = just_before.and_then(|instant| self.zone.following(instant).next());
                [
                    change
                        .map(|change| change.timestamp())
                        .filter(|_| self.fixed_times),
                    None,
                ]
            }
        }
    }
}

/// Rewrites `*/60` as `0`: the cron crate refuses a step as long as the whole field, which leaves the first value alone.
fn without_whole_steps(field: &str, whole: &str) -> String {
    let rewrite = |part: &str| match part.split_once('/') {
        Some(("*", step)) if step == whole => "0".to_owned(),
        Some((range, step)) if step == whole => {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let bounds = [first, last, whole].map(|number| number.parse::<u8>().ok());
            let is_range = matches!(bounds, [Some(first), Some(last), Some(end)] if first <= last && last < end);
            if is_range {
                first.to_owned()
            } else {
                part.to_owned()
            }
        }
        _ => part.to_owned(),
    };
    field.split(',').map(rewrite).collect::<Vec<_>>().join(",")
}

fn weekdays(field: &str) -> Option<Vec<u32>> {
    let day = |text: &str| {
        let named = WEEKDAYS
            .iter()
            .position(|name| text.len() >= 3 && name.starts_with(text));
        named
            .map(|index| index as u32)
            .or(text.parse().ok())
            .filter(|day| *day <= 7)
    };
    let mut days = Vec::new();
    for part in field.split(',') {
        let (range, step) = part
            .split_once('/')
            .map_or(Some((part, None)), |(range, step)| {
                Some((range, Some(step.parse().ok()?)))
            })?;
        let (first, last) = match range.split_once('-') {
            _ if range == "*" => (0, 6),
            Some((first, last)) => (day(first)?, day(last)?),
            None => (day(range)?, if step.is_some() { 7 } else { day(range)? }),
        };
        let last = if last < first { last + 7 } else { last };
        days.extend(
            (first..=last)
                .step_by(Some(step.unwrap_or(1)).filter(|step| (1..=7).contains(step))?)
                .map(|day| day % 7),
        );
    }
    Some(days)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn firings(line: &str, zone: &str, after: &str, count: usize) -> Vec<Timestamp> {
        let schedule = Schedule::parse(line, TimeZone::get(zone).unwrap()).unwrap();
        std::iter::successors(after.parse().ok(), |last| schedule.next_after(*last))
            .skip(1)
            .take(count)
            .collect()
    }

    #[test]
    fn schedules_fire_when_crontab_would() {
        for (line, after, expected) in [
            (
                "30 2 * * 1",
                "2027-01-01T00:00Z",
                ["2027-01-04T01:30", "2027-01-11T01:30"],
            ),
            (
                "30 2 * * 7",
                "2027-01-01T00:00Z",
                ["2027-01-03T01:30", "2027-01-10T01:30"],
            ),
            (
                "30 2 * * FRI-SUN",
                "2027-01-02T12:00Z",
                ["2027-01-03T01:30", "2027-01-08T01:30"],
            ),
            (
                "30 2 1,15 * MON",
                "2027-01-11T12:00Z",
                ["2027-01-15T01:30", "2027-01-18T01:30"],
            ),
            (
                "30 2 */2 * MON",
                "2027-01-01T00:00Z",
                ["2027-01-11T01:30", "2027-01-25T01:30"],
            ),
            (
                "0 3 ? * mon",
                "2027-01-01T00:00Z",
                ["2027-01-04T02:00", "2027-01-11T02:00"],
            ),
            (
                "0 3 ? * Monday",
                "2027-01-01T00:00Z",
                ["2027-01-04T02:00", "2027-01-11T02:00"],
            ),
            (
                "0 3 15 * ?",
                "2027-01-01T00:00Z",
                ["2027-01-15T02:00", "2027-02-15T02:00"],
            ),
            (
                "*/60 * * * *",
                "2027-01-01T00:00Z",
                ["2027-01-01T01:00", "2027-01-01T02:00"],
            ),
            (
                "5-59/60 */24 * * *",
                "2027-01-01T00:00Z",
                ["2027-01-01T23:05", "2027-01-02T23:05"],
            ),
            (
                "0 3 */31 */12 *",
                "2027-01-02T00:00Z",
                ["2028-01-01T02:00", "2029-01-01T02:00"],
            ),
            (
                "@MIDNIGHT",
                "2027-01-01T00:00Z",
                ["2027-01-01T23:00", "2027-01-02T23:00"],
            ),
            (
                "30 2 * * *",
                "2027-03-27T12:00Z",
                ["2027-03-28T01:00", "2027-03-29T00:30"],
            ),
            (
                "30 2 * * *",
                "2027-10-30T12:00Z",
                ["2027-10-31T00:30", "2027-11-01T01:30"],
            ),
            (
                "30 2 * * *",
                "2027-10-31T01:10Z",
                ["2027-11-01T01:30", "2027-11-02T01:30"],
            ),
            (
                "*/30 * * * *",
                "2027-10-31T00:40Z",
                ["2027-10-31T01:00", "2027-10-31T01:30"],
            ),
        ] {
            let fired: Vec<_> = firings(line, "Europe/Berlin", after, 2)
                .iter()
                .map(|at| at.to_string()[..16].to_owned())
                .collect();
            assert_eq!(fired, expected, "{line} after {after}");
        }
    }

    #[test]
    fn mistakes_are_refused() {
        for line in [
            "0 30 2 * * *",
            "0 0 30 2 *",
            "*/90 * * * *",
            "60 * * * *",
            "0-99/60 * * * *",
            "0 */25 * * *",
            "? 3 * * *",
            "0 3 ?,1 * mon",
            "* * * * 8",
            "** * * * *",
            "* * L * *",
            "* * * * */0",
            "",
        ] {
            assert!(Schedule::parse(line, TimeZone::UTC).is_err(), "{line}");
        }
    }

    #[test]
    fn a_year_of_firings_matches_another_implementation() {
        for line in [
            "30 2 * * *",
            "30 1 * * 1-5",
            "0 0 1,15 * MON",
            "15 3 * 3,10 0",
        ] {
            for zone in [
                "Europe/Berlin",
                "America/New_York",
                "Australia/Sydney",
                "Asia/Kolkata",
                "Europe/London",
            ] {
                let reference: croner::Cron = line.parse().unwrap();
                let mut last = "2027-01-01T00:00Z"
                    .parse::<Timestamp>()
                    .unwrap()
                    .in_tz(zone)
                    .unwrap();
                for firing in firings(line, zone, "2027-01-01T00:00Z", 366) {
                    last = reference.find_next_occurrence(&last, false).unwrap();
                    assert_eq!(firing, last.timestamp(), "{line} in {zone}");
                }
            }
        }
    }
}
