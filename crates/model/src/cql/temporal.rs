//! Dates, times and timestamps as text. Past the year 9999 they are the raw numbers that CQL also
//! takes.

use jiff::{
    SignedDuration, Timestamp, civil,
    fmt::temporal::{DateTimeParser, Pieces},
    tz::Offset,
};

/// Milliseconds in a day.
pub const DAY: i64 = 86_400_000;
/// The number that a `date` stores for 1970-01-01.
pub(super) const EPOCH_DAY: i64 = 1 << 31;
const NANOS_IN_A_DAY: i64 = DAY * 1_000_000;
const EPOCH: civil::DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

pub fn to_civil(millis: i64) -> Option<civil::DateTime> {
    EPOCH.checked_add(SignedDuration::from_millis(millis)).ok()
}

pub fn from_civil(moment: civil::DateTime) -> i64 {
    // Civil times span 20,000 years, which fits.
    moment.duration_since(EPOCH).as_millis() as i64
}

/// Milliseconds since 1970, and whether the text said in which zone.
pub fn parse_timestamp(text: &str) -> Option<(i64, bool)> {
    if let Ok(millis) = text.parse() {
        return Some((millis, true));
    }

    let pieces = Pieces::parse(text).ok()?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let offset = pieces.to_numeric_offset();
    let offset_millis = i64::from(offset.unwrap_or(Offset::UTC).seconds()) * 1000;
    Some((from_civil(local) - offset_millis, offset.is_some()))
}

/// Reads the spellings of a zone that Cassandra takes and ISO 8601 does not: a word of its own, or
/// `UTC` or `GMT` straight after the time.
pub(super) fn parse_timestamp_before_zone(text: &str) -> Option<i64> {
    let universal = text.find("UTC").or_else(|| text.find("GMT"));
    let (local, zone) = match universal {
        Some(start) => (&text[..start], &text[start + "UTC".len()..]),
        None => text.rsplit_once(' ')?,
    };

    let (millis, has_zone) = parse_timestamp(local.trim_end())?;
    if has_zone {
        return None;
    }
    if matches!(zone, "" | "Z") {
        return Some(millis);
    }

    // An abbreviation such as `CST` stands for several zones.
    if !zone.starts_with(['+', '-']) && !zone.contains('/') {
        return None;
    }
    let zone = DateTimeParser::new().parse_time_zone(zone).ok()?;
    let moment = zone.to_timestamp(to_civil(millis)?).ok()?;
    Some(moment.as_millisecond())
}

pub fn print_timestamp(millis: i64) -> String {
    Timestamp::from_millisecond(millis)
        .map_or_else(|_| millis.to_string(), |moment| format!("{moment:.3}"))
}

pub fn parse_date(text: &str) -> Option<i64> {
    if text.parse::<i64>().is_ok() {
        let stored: u32 = text.parse().ok()?;
        return Some(i64::from(stored) - EPOCH_DAY);
    }

    let date = Pieces::parse(text).ok()?.date();
    Some(from_civil(date.into()) / DAY)
}

/// CQL reads a plain number as days since the year -5877641, which is never what a spreadsheet's
/// `32936` means.
pub fn is_stray_day_number(text: &str) -> bool {
    text.parse::<i64>().is_ok()
        && parse_date(text)
            .and_then(|days| to_civil(days * DAY))
            .is_none()
}

pub fn print_date(days: i64) -> String {
    to_civil(days * DAY).map_or_else(
        || (days + EPOCH_DAY).to_string(),
        |moment| moment.date().to_string(),
    )
}

pub fn parse_time(text: &str) -> Option<i64> {
    if let Ok(nanos) = text.parse() {
        return (0..NANOS_IN_A_DAY).contains(&nanos).then_some(nanos);
    }

    let time: civil::Time = text.parse().ok()?;
    let since_midnight = time.duration_since(civil::Time::midnight());
    since_midnight.as_nanos().try_into().ok()
}

pub fn print_time(nanos: i64) -> String {
    let time = civil::Time::midnight().checked_add(SignedDuration::from_nanos(nanos));
    time.map_or_else(|_| nanos.to_string(), |time| time.to_string())
}
