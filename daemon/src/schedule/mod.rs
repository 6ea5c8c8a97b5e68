//! Schedules as crontab means them, also on the days when the clocks change.

mod fields;
#[cfg(test)]
mod tests;

use std::iter::successors;

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, DateTime},
    tz::{AmbiguousOffset, Offset, TimeZone},
};

/// 29 February falls on each weekday within this many days.
const LOOKAHEAD_DAYS: usize = 366 * 41;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScheduleError {
    #[error(
        "a schedule has five fields (minute, hour, day of month, month, day of week), \
         and this one has {0}"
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
    /// Both day fields are restricted, so a date need match only one of them.
    either_day: bool,
    /// The schedule names times of day. Each fires once, even if the clocks skip or repeat it.
    fixed_times: bool,
}

impl Schedule {
    pub fn parse(text: &str, zone: TimeZone) -> Result<Self, ScheduleError> {
        let lowercase = text.trim().to_lowercase();
        let words: Vec<&str> = expand_shorthand(&lowercase).split_whitespace().collect();
        let [minute, hour, day, month, weekday] = words[..] else {
            return Err(ScheduleError::Fields(words.len()));
        };
        let day = question_mark_as_star(day);
        let weekday = question_mark_as_star(weekday);

        let invalid = |name, field: &str| ScheduleError::Field(name, field.into());
        let schedule = Self {
            text: text.trim().into(),
            zone,
            minutes: fields::minutes(minute).ok_or_else(|| invalid("minute", minute))?,
            hours: fields::hours(hour).ok_or_else(|| invalid("hour", hour))?,
            days: fields::days_of_month(day).ok_or_else(|| invalid("day of month", day))?,
            months: fields::months(month).ok_or_else(|| invalid("month", month))?,
            weekdays: fields::weekdays(weekday).ok_or_else(|| invalid("day of week", weekday))?,
            either_day: !day.starts_with('*') && !weekday.starts_with('*'),
            fixed_times: !minute.starts_with('*') && !hour.starts_with('*'),
        };

        if schedule.next_after(Timestamp::UNIX_EPOCH).is_none() {
            return Err(ScheduleError::Never);
        }
        Ok(schedule)
    }

    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("local time")
    }

    /// The first firing later than `after`.
    pub fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        // A change of the clocks can move one of yesterday's firings past `after`.
        let yesterday = self.zone.to_datetime(after).date().yesterday().ok()?;

        successors(Some(yesterday), |date| date.tomorrow().ok())
            .take(LOOKAHEAD_DAYS)
            .filter(|date| self.fires_on(*date))
            .find_map(|date| self.firings_on(date).filter(|firing| *firing > after).min())
    }

    fn fires_on(&self, date: Date) -> bool {
        if !self.months.contains(&(date.month() as u32)) {
            return false;
        }

        let weekday = date.weekday().to_sunday_zero_offset();
        let matches_day = self.days.contains(&(date.day() as u32));
        let matches_weekday = self.weekdays.contains(&(weekday as u32));
        if self.either_day {
            matches_day || matches_weekday
        } else {
            matches_day && matches_weekday
        }
    }

    fn firings_on(&self, date: Date) -> impl Iterator<Item = Timestamp> {
        let times = self.hours.iter().flat_map(move |&hour| {
            let minutes = self.minutes.iter();
            minutes.map(move |&minute| date.at(hour as i8, minute as i8, 0, 0))
        });
        times.flat_map(|time| self.firings_at(time)).flatten()
    }

    /// When the clocks change, a local time may come twice (a fold) or not at all (a gap).
    fn firings_at(&self, time: DateTime) -> [Option<Timestamp>; 2] {
        let with = |offset: Offset| offset.to_timestamp(time).ok();

        match self.zone.to_ambiguous_timestamp(time).offset() {
            AmbiguousOffset::Unambiguous { offset } => [with(offset), None],
            AmbiguousOffset::Fold { before, .. } if self.fixed_times => [with(before), None],
            AmbiguousOffset::Fold { before, after } => [with(before), with(after)],
            AmbiguousOffset::Gap { after, .. } if self.fixed_times => {
                [self.end_of_gap(time, after), None]
            }
            AmbiguousOffset::Gap { .. } => [None, None],
        }
    }

    /// The moment at which the clocks jump over a local time.
    fn end_of_gap(&self, skipped: DateTime, offset_after: Offset) -> Option<Timestamp> {
        let too_early = offset_after.to_timestamp(skipped).ok()?;
        let before_jump = too_early.checked_sub(SignedDuration::from_secs(1)).ok()?;
        let jump = self.zone.following(before_jump).next()?;
        Some(jump.timestamp())
    }
}

fn expand_shorthand(line: &str) -> &str {
    match line {
        "@hourly" => "0 * * * *",
        "@daily" | "@midnight" => "0 0 * * *",
        "@weekly" => "0 0 * * 0",
        "@monthly" => "0 0 1 * *",
        "@yearly" | "@annually" => "0 0 1 1 *",
        _ => line,
    }
}

/// In a day field, `?` leaves the choice to the other day field, as `*` does.
fn question_mark_as_star(field: &str) -> &str {
    if field == "?" { "*" } else { field }
}
