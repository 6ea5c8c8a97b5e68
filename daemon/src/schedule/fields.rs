//! Reads the five fields of a schedule. The cron crate parses all but the day of the week.

use cron::TimeUnitSpec;

const WEEKDAYS: [&str; 7] = [
    "sunday",
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
];

pub fn minutes(field: &str) -> Option<Vec<u32>> {
    let minutes = without_whole_steps(field, 60);
    let parsed = parse_line(field, &format!("0 {minutes} * * * *"))?;
    Some(parsed.minutes().iter().collect())
}

pub fn hours(field: &str) -> Option<Vec<u32>> {
    let hours = without_whole_steps(field, 24);
    let parsed = parse_line(field, &format!("0 0 {hours} * * *"))?;
    Some(parsed.hours().iter().collect())
}

pub fn days_of_month(field: &str) -> Option<Vec<u32>> {
    let parsed = parse_line(field, &format!("0 0 0 {field} * *"))?;
    Some(parsed.days_of_month().iter().collect())
}

pub fn months(field: &str) -> Option<Vec<u32>> {
    let parsed = parse_line(field, &format!("0 0 0 * {field} *"))?;
    Some(parsed.months().iter().collect())
}

/// Parses a line in the cron crate's form, which starts with the seconds, for one of its fields.
fn parse_line(field: &str, line: &str) -> Option<cron::Schedule> {
    // The cron crate accepts these, and crontab does not.
    if field.contains("**") || field.contains('?') {
        return None;
    }
    line.parse().ok()
}

/// Rewrites `*/60` as `0`, and `5-59/60` as `5`.
///
/// A step as long as the whole field selects only the first value, but the cron crate refuses it.
fn without_whole_steps(field: &str, field_length: u8) -> String {
    let parts: Vec<&str> = field
        .split(',')
        .map(|part| start_of_whole_step(part, field_length).unwrap_or(part))
        .collect();
    parts.join(",")
}

fn start_of_whole_step(part: &str, field_length: u8) -> Option<&str> {
    let (range, step) = part.split_once('/')?;
    if step != field_length.to_string() {
        return None;
    }
    if range == "*" {
        return Some("0");
    }

    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let first_value: u8 = first.parse().ok()?;
    let last_value: u8 = last.parse().ok()?;
    let is_valid_range = first_value <= last_value && last_value < field_length;
    is_valid_range.then_some(first)
}

/// Sunday is 0.
pub fn weekdays(field: &str) -> Option<Vec<u32>> {
    let mut days = Vec::new();
    for part in field.split(',') {
        days.extend(weekdays_of_part(part)?);
    }
    Some(days)
}

fn weekdays_of_part(part: &str) -> Option<Vec<u32>> {
    let (range, step) = part.split_once('/').unwrap_or((part, "1"));
    let step: usize = step.parse().ok()?;
    if !(1..=7).contains(&step) {
        return None;
    }

    let (first, last) = match range.split_once('-') {
        Some(bounds) => bounds,
        None if range == "*" => ("0", "6"),
        // One day with a step, as in `1/2`, runs to the end of the week.
        None if part.contains('/') => (range, "7"),
        None => (range, range),
    };
    let first = weekday(first)?;
    let mut last = weekday(last)?;

    // A range such as `fri-mon` runs into the next week.
    if last < first {
        last += 7;
    }
    Some((first..=last).step_by(step).map(|day| day % 7).collect())
}

/// A day is a number up to 7, or at least three letters of its name. Sunday is 0 and 7.
fn weekday(text: &str) -> Option<u32> {
    if text.len() >= 3
        && let Some(index) = WEEKDAYS.iter().position(|name| name.starts_with(text))
    {
        return Some(index as u32);
    }
    text.parse().ok().filter(|day| *day <= 7)
}
