//! What `shift_time` promises.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::{masked, refusal};

const SHIFT: &str = "{type: shift_time}";
/// The offset under the examples' secret: 160 weeks.
const SECONDS: u64 = 160 * 7 * 86_400;

#[test]
fn every_form_of_a_time_moves_by_the_same_weeks() {
    for (column, params, input, output) in [
        ("date", "", "2024-01-31", "2021-01-06"),
        (
            "timestamp",
            "",
            "2024-01-31T23:59:59.999Z",
            "2021-01-06T23:59:59.999Z",
        ),
        (
            "text",
            "",
            "2024-01-31 23:30:00.123456-05:00",
            "2021-01-06 23:30:00.123456-05:00",
        ),
        (
            "text",
            "date_format: '%d/%m/%Y'",
            "31/01/2024",
            "06/01/2021",
        ),
        ("int", "date_format: '%Y%m%d'", "20240131", "20210106"),
        ("int", "unit: days", "19753", "18633"),
        ("bigint", "unit: seconds", "1706659200", "1609891200"),
        (
            "text",
            "unit: milliseconds",
            "1706659200001",
            "1609891200001",
        ),
    ] {
        let mask = format!("{{type: shift_time, {params}}}");
        assert_eq!(masked(column, &mask, input), output);
    }
}

#[test]
fn a_timeuuid_keeps_its_place_in_time_and_loses_its_node() {
    let time = |id: Uuid| id.get_timestamp().unwrap().to_gregorian();

    let mut nodes = BTreeSet::new();
    for tick in 0..100 {
        let old = format!("5c1e8a{tick:02x}-c02f-11ee-9a3b-0242ac120002");
        let new = masked("timeuuid", SHIFT, &old);
        assert_eq!(masked("text", SHIFT, &old), new);
        nodes.insert(new[24..].to_owned());

        let (ticks, clock_sequence) = time(old.parse().unwrap());
        let expected = (ticks - SECONDS * 10_000_000, clock_sequence);
        assert_eq!(time(new.parse().unwrap()), expected);
    }
    assert!(nodes.len() == 100 && !nodes.contains("0242ac120002"));

    let pinned = masked("timeuuid", SHIFT, "5c1e8a40-c02f-11ee-9a3b-0242ac120002");
    assert_eq!(pinned, "cd768a40-5015-11eb-9a3b-3f5ecdf5e79b");
}

#[test]
fn what_holds_no_time_is_refused() {
    assert!(refusal("bigint", SHIFT).contains("`unit: seconds`"));

    for (column, input, cause) in [
        (
            "uuid",
            "3f2b1c9e-7d4a-4e8b-9c6f-1a2b3c4d5e6f",
            "no timeuuid",
        ),
        (
            "timeuuid",
            "00000000-0000-1000-8000-000000000000",
            "too early",
        ),
        ("timestamp", "-9223372036854775808", "too early"),
        ("text", "soon", "not a date"),
    ] {
        let error = masked(column, SHIFT, input);
        assert!(error.contains(cause), "{error}");
    }
}
