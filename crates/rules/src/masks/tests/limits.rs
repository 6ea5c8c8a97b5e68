//! Rulesets and values that would take all memory or time.

use super::{masked, refusal};

const DOUBLE: &str = "{type: concat, masks: [{type: do_nothing}, {type: do_nothing}]}";

fn repeated(mask: &str, times: usize) -> String {
    format!("[{}]", vec![mask; times].join(", "))
}

#[test]
fn growth_that_the_ruleset_shows_is_refused_before_any_row() {
    let five_times = format!("{{type: chain, masks: {}}}", repeated(DOUBLE, 5));
    let per_match = format!("{{type: replace_regex, regex: '.', masks: [{DOUBLE}]}}");
    let mut by_alias = "[&m0 {type: imitate}".to_owned();
    for level in 1..15 {
        by_alias += &format!(
            ", &m{level} {{type: chain, masks: [*m{0}, *m{0}]}}",
            level - 1
        );
    }

    for (masks, limit) in [
        (repeated(DOUBLE, 30), "limit of 1,000 times"),
        (repeated(&five_times, 6), "limit of 1,000 times"),
        (repeated(&per_match, 30), "limit of 1,000 times"),
        (by_alias + "]", "limit of 2,000 masks"),
        (
            format!(
                "{{type: from_format_string, format: '{}'}}",
                "{[a-z],10000}".repeat(4000)
            ),
            "limit of 32 MiB",
        ),
    ] {
        let refusal = refusal("text", &masks);
        assert!(refusal.contains(limit), "{refusal}");
    }
    assert_eq!(masked("text", &repeated(DOUBLE, 3), "a"), "aaaaaaaa");
}

#[test]
fn growth_that_depends_on_the_value_stops_at_a_limit() {
    let replacing = |new: &str| {
        format!("{{type: replace_regex, regex: a, masks: [{{type: from_fixed, value: {new}}}]}}")
    };
    let into_itself =
        "{type: json, transforms: [{path: ['*'], masks: [{type: from_json_path, path: []}]}]}";
    let deep = "[".repeat(10_000) + &"]".repeat(10_000);

    for (masks, input, limit) in [
        (repeated(&replacing("aa"), 30), "a", "limit on the work"),
        (
            repeated(&replacing(&"a".repeat(1000)), 3),
            "a",
            "limit of 32 MiB",
        ),
        (
            repeated(into_itself, 30),
            "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]",
            "limit of 32 MiB",
        ),
        (
            "{type: json, transforms: [{path: [], masks: [{type: imitate}]}]}".into(),
            &deep,
            "limit of 128 levels",
        ),
    ] {
        let error = masked("text", &masks, input);
        assert!(error.contains(limit), "{}", &error[..error.len().min(200)]);
    }
}
