//! Schedules against known firings, and against another implementation.

use std::iter::successors;

use croner::Cron;
use jiff::{Timestamp, tz::TimeZone};

use super::Schedule;

fn firings(line: &str, zone: &str, after: &str, count: usize) -> Vec<Timestamp> {
    let schedule = Schedule::parse(line, TimeZone::get(zone).unwrap()).unwrap();
    let first = schedule.next_after(after.parse().unwrap());
    successors(first, |firing| schedule.next_after(*firing))
        .take(count)
        .collect()
}

#[test]
fn schedules_fire_when_crontab_would() {
    #[rustfmt::skip]
    let cases = [
        // The schedule in Berlin, a time, and the next two firings in UTC.
        ("30 2 * * 1", "2027-01-01T00:00Z", ["2027-01-04T01:30", "2027-01-11T01:30"]),
        ("30 2 * * 7", "2027-01-01T00:00Z", ["2027-01-03T01:30", "2027-01-10T01:30"]),
        ("30 2 * * FRI-SUN", "2027-01-02T12:00Z", ["2027-01-03T01:30", "2027-01-08T01:30"]),
        ("30 2 1,15 * MON", "2027-01-11T12:00Z", ["2027-01-15T01:30", "2027-01-18T01:30"]),
        ("30 2 */2 * MON", "2027-01-01T00:00Z", ["2027-01-11T01:30", "2027-01-25T01:30"]),
        ("0 3 ? * mon", "2027-01-01T00:00Z", ["2027-01-04T02:00", "2027-01-11T02:00"]),
        ("0 3 ? * Monday", "2027-01-01T00:00Z", ["2027-01-04T02:00", "2027-01-11T02:00"]),
        ("0 3 15 * ?", "2027-01-01T00:00Z", ["2027-01-15T02:00", "2027-02-15T02:00"]),
        ("*/60 * * * *", "2027-01-01T00:00Z", ["2027-01-01T01:00", "2027-01-01T02:00"]),
        ("5-59/60 */24 * * *", "2027-01-01T00:00Z", ["2027-01-01T23:05", "2027-01-02T23:05"]),
        ("0 3 */31 */12 *", "2027-01-02T00:00Z", ["2028-01-01T02:00", "2029-01-01T02:00"]),
        ("@MIDNIGHT", "2027-01-01T00:00Z", ["2027-01-01T23:00", "2027-01-02T23:00"]),
        ("30 2 * * *", "2027-03-27T12:00Z", ["2027-03-28T01:00", "2027-03-29T00:30"]),
        ("30 2 * * *", "2027-10-30T12:00Z", ["2027-10-31T00:30", "2027-11-01T01:30"]),
        ("30 2 * * *", "2027-10-31T01:10Z", ["2027-11-01T01:30", "2027-11-02T01:30"]),
        ("*/30 * * * *", "2027-10-31T00:40Z", ["2027-10-31T01:00", "2027-10-31T01:30"]),
    ];

    for (line, after, expected) in cases {
        let fired: Vec<String> = firings(line, "Europe/Berlin", after, 2)
            .iter()
            .map(|firing| firing.strftime("%FT%R").to_string())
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
    let start = "2027-01-01T00:00Z";
    let lines = [
        "30 2 * * *",
        "30 1 * * 1-5",
        "0 0 1,15 * MON",
        "15 3 * 3,10 0",
    ];
    let zones = [
        "Europe/Berlin",
        "America/New_York",
        "Australia/Sydney",
        "Asia/Kolkata",
        "Europe/London",
    ];

    for line in lines {
        let reference: Cron = line.parse().unwrap();

        for zone in zones {
            let mut expected = start.parse::<Timestamp>().unwrap().in_tz(zone).unwrap();
            for firing in firings(line, zone, start, 366) {
                expected = reference.find_next_occurrence(&expected, false).unwrap();
                assert_eq!(firing, expected.timestamp(), "{line} in {zone}");
            }
        }
    }
}
