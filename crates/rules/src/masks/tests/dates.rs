//! Dates in text keep their layout and their zone.

use std::collections::BTreeSet;

use super::{masked, trial};

/// Each date, and the zone that it ends with.
const LAYOUTS: [(&str, &str); 12] = [
    ("1985-12-10", ""),
    ("1985/12/10", ""),
    ("1985-12-10 08:30:00", ""),
    ("1985-12-10T08:30", ""),
    ("1985-12-10 08", "+05:30"),
    ("1985-12-31T23:30:00", "-05:00"),
    ("1985-01-01T00:30:00.5", "+14:00"),
    ("1985-12-10 08:30:00.123456", "+0000"),
    ("1985-12-10 08:30:00,123", " +0200"),
    ("1985-12-10 08:30:00", " UTC"),
    ("19851210T083000", "Z"),
    ("1985-12-10T08:30:00.123456789", "+09:00[Asia/Tokyo]"),
];

fn shape(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit(), "0")
}

#[test]
fn every_date_mask_keeps_the_layout_and_the_zone() {
    for mask in [
        "retain_year",
        "retain_date_component, year: true",
        "retain_age",
        "imitate_date",
    ] {
        for seed in 0..10 {
            let trial = trial("text", &format!("{{type: {mask}, seed: s{seed}}}"));
            for (date, zone) in LAYOUTS {
                let input = format!("{date}{zone}");
                let output = trial.run(1, &input).unwrap();

                assert_eq!(shape(&output), shape(&input), "{mask}");
                assert!(
                    output.ends_with(zone) && output != input,
                    "{mask}: {input} gave {output}"
                );
                assert!(
                    !mask.contains("year") || output.starts_with("1985"),
                    "{mask}: {input} gave {output}"
                );
            }
        }
    }
}

#[test]
fn a_format_keeps_the_offset_and_a_cast_the_day() {
    let output = masked(
        "text",
        "{type: retain_year, date_format: '%d/%m/%Y %H:%M %z'}",
        "31/12/1985 23:30 -0500",
    );
    assert!(
        output.contains("/1985 ") && output.ends_with(" -0500"),
        "{output}"
    );

    assert_eq!(
        masked(
            "text",
            "{type: typecast, typecast_as: date}",
            "1985-12-31T23:30:00-05:00"
        ),
        "1985-12-31"
    );
}

#[test]
fn imitate_date_masks_one_instant_alike_in_text_and_as_a_timestamp() {
    let stored = masked(
        "timestamp",
        "{type: imitate_date}",
        "1985-12-31T23:30:00-05:00",
    );
    let written = masked("text", "{type: imitate_date}", "1985-12-31T23:30:00-05:00");

    assert_eq!(
        written.parse::<jiff::Timestamp>().unwrap(),
        stored.parse().unwrap()
    );
}

#[test]
fn imitate_date_is_one_to_one_at_every_precision() {
    let minutes =
        (0..1440).map(|minute| format!("1985-12-10 {:02}:{:02}+01:00", minute / 60, minute % 60));
    let hundredths = (0..100).map(|part| format!("1985-12-10 08:30:00.{part:02}"));
    let micros = (0..1000).map(|part| format!("1985-12-10 08:30:00.123{part:03}"));
    let inputs: Vec<String> = minutes.chain(hundredths).chain(micros).collect();

    let trial = trial("text", "{type: imitate_date}");
    let outputs: BTreeSet<String> = inputs
        .iter()
        .map(|input| trial.run(1, input).unwrap())
        .collect();
    assert_eq!(outputs.len(), inputs.len());
}

#[test]
fn a_date_changes_even_if_its_kept_parts_leave_no_other() {
    let mask = "{type: retain_date_component, month: true, day: true, \
                minimum_year: 1990, maximum_year: 1990}";
    let trial = trial("date", mask);

    assert_eq!(trial.run(1, "1990-01-15").unwrap(), "1990-01-31");
    assert_eq!(trial.run(1, "1990-01-31").unwrap(), "1990-01-30");
}
