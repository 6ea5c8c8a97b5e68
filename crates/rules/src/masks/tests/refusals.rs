//! Masks and values that are refused, and the causes that are given.

use super::{refusal, trial};

#[test]
fn a_value_that_a_mask_cannot_take_gives_its_true_cause() {
    let last_moment = i64::MAX.to_string();
    for (column, masks, input, cause) in [
        (
            "text",
            "{type: imitate_inet}",
            "203.0.113.7:39158",
            "has a port",
        ),
        (
            "text",
            "{type: imitate_inet}",
            "unknown",
            "not one IP address",
        ),
        (
            "timestamp",
            "{type: imitate_date}",
            &last_moment,
            "where no date exists",
        ),
        (
            "timestamp",
            "{type: imitate_date, min: 2000-01-01}",
            &last_moment,
            "where no date exists",
        ),
        (
            "timestamp",
            "{type: imitate_date, max: 2000-01-01}",
            &last_moment,
            "after the `max`",
        ),
        (
            "date",
            "{type: imitate_date, min: 2000-01-01}",
            "1999-12-31",
            "before the `min`",
        ),
        (
            "timestamp",
            "{type: retain_year}",
            &last_moment,
            "outside the years",
        ),
        (
            "tinyint",
            "{type: replace_regex, regex: '1', masks: [{type: from_fixed, value: 99}]}",
            "11",
            "the masked value is out of range",
        ),
    ] {
        let error = trial(column, masks).run(1, input).unwrap_err().to_string();
        assert!(error.contains(cause), "{masks}: {error}");
    }
}

#[test]
fn a_mask_that_cannot_fit_is_refused_when_it_is_bound() {
    for (column, mask, message) in [
        (
            "tinyint",
            "{type: from_random_number, max: 128}",
            "out of range for tinyint",
        ),
        (
            "int",
            "{type: from_random_number, max: 9, decimal_places: 1}",
            "not a valid int",
        ),
        (
            "int",
            "{type: from_format_string, format: '{[0-9],10}'}",
            "out of range for int",
        ),
        ("int", "{type: credit_card}", "out of range for int"),
        (
            "smallint",
            "{type: numeric_bucket, buckets: [0, 30000]}",
            "out of range for smallint",
        ),
        (
            "ascii",
            "{type: from_choices, choices: [a, é]}",
            "not a valid ascii",
        ),
        (
            "uuid",
            "{type: from_file, seed_file: last_names.csv}",
            "not a valid uuid",
        ),
        (
            "date",
            "{type: from_fixed, value: 32936}",
            "a plain number, which is not a date",
        ),
        (
            "uuid",
            "{type: imitate}",
            "`imitate` takes text or a number, not uuid",
        ),
        (
            "list<int>",
            "{type: from_fixed, value: 3}",
            "not a valid list<int>",
        ),
        (
            "address",
            "{type: json, transforms: [{path: [stret], masks: [{type: imitate}]}]}",
            "`stret` is not in address",
        ),
        (
            "text",
            "{type: json, transforms: [{path: $.a, masks: [{type: imitate}]}]}",
            "a path is a list",
        ),
        (
            "text",
            "{type: email, domain: gmail.com}",
            "not a reserved domain",
        ),
        (
            "text",
            "{type: secure_shuffle}",
            "`secure_shuffle` is not supported",
        ),
        ("text", "{type: imitat}", "did you mean `imitate`?"),
        (
            "text",
            "{type: imitate, force: true}",
            "unknown key `force`",
        ),
        (
            "text",
            "{type: replace_regex, regex: '(?<=a)b', masks: [{type: imitate}]}",
            "look-around",
        ),
        (
            "text",
            "{type: from_file, seed_file: nowhere.csv}",
            "cannot read nowhere.csv",
        ),
    ] {
        let refusal = refusal(column, mask);
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn a_bucket_s_max_beyond_the_limit_is_refused() {
    let mask = "{type: numeric_bucket, buckets: [0, 10], max: 1e30}";
    assert!(refusal("varint", mask).contains("`max` is beyond the limit"));
}
