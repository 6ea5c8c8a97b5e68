//! Masks that would leave an original as it is.

use super::{masked, refusal};

#[test]
fn settings_that_can_change_nothing_are_refused() {
    for (column, masks) in [
        (
            "text",
            "{type: replace_substring, start_index: 4, end_index: 4, masks: [$I]}",
        ),
        (
            "text",
            "{type: replace_substring, start_index: -2, end_index: -5, masks: [$I]}",
        ),
        (
            "text",
            "{type: replace_substring, start_index: -4, end_index: 0, masks: [$I]}",
        ),
        ("text", "{type: replace_substring, masks: [$N]}"),
        ("text", "{type: take_substring}"),
        ("text", "[$I, {type: take_substring, start_index: 0}]"),
        (
            "text",
            "{type: imitate, uppercase: false, lowercase: false, digits: false}",
        ),
        ("double", "{type: imitate, digits: false}"),
        (
            "text",
            "{type: imitate_unique, skip_letters: true, skip_digits: true}",
        ),
        (
            "text",
            "{type: imitate_unique, groups: ['[0-9]'], skip_digits: true}",
        ),
        (
            "text",
            "{type: replace_regex, regex: x, masks: [{type: chain, masks: [$N]}]}",
        ),
        ("text", "{type: replace_regex, regex: '', masks: [$I]}"),
        ("text", "{type: replace_regex, regex: '^\\b', masks: [$I]}"),
        ("text", "{type: replace_regex, regex: '(.*?)', masks: [$I]}"),
        (
            "text",
            "{type: replace_regex, regex: '[^\\s\\S]', masks: [$I]}",
        ),
        (
            "text",
            "{type: json, transforms: [{path: [a], masks: [$N]}]}",
        ),
        (
            "text",
            "{type: json, transforms: [{path: [a, b], masks: [{type: from_json_path, path: [a, \
             b]}]}]}",
        ),
        (
            "text",
            "{type: json, transforms: [{path: ['*', b], masks: [{type: from_json_path, path: \
             ['..', b]}]}]}",
        ),
        ("text", "{type: from_json_path, path: []}"),
        ("map<text, int>", "{type: map_keys, masks: [$N]}"),
        ("blob", "{type: in_blob, masks: [$N]}"),
        (
            "text",
            "{type: unstructured_text, matchers: {regex: [{label: A, pattern: x}]}, masks: \
             [{label: A, masks: [$N]}, {label: B, masks: [$I]}]}",
        ),
        ("text", "{type: concat, glue: '-', masks: [$N]}"),
        (
            "text",
            "{type: concat, masks: [$N, {type: from_fixed, value: ''}]}",
        ),
        ("text", "{type: from_column, source_column: value}"),
        ("text", "[$I, {type: from_column, source_column: VALUE}]"),
        (
            "text",
            "{type: from_file, seed_file: last_names.csv, table_filter_column: value, \
             seed_filter_column: name}",
        ),
        ("text", "{type: typecast, typecast_as: string}"),
        (
            "int",
            "[{type: typecast, typecast_as: string}, {type: typecast, typecast_as: integer}]",
        ),
        ("date", "{type: typecast, typecast_as: datetime}"),
        ("int", "{type: numeric_bucket, buckets: [1, 2, 3]}"),
    ] {
        let masks = masks
            .replace("$I", "{type: imitate}")
            .replace("$N", "{type: do_nothing}");
        let refusal = refusal(column, &masks);
        assert!(
            refusal.contains("mask nothing") || refusal.contains("nothing would be masked"),
            "{refusal}"
        );
        assert!(refusal.contains("\nhelp: "), "{refusal}");
    }
}

#[test]
fn a_value_too_short_for_a_slice_is_an_error_unless_another_mask_hides_it() {
    let replacing = |slice: &str| {
        format!("{{type: replace_substring, {slice}, masks: [{{type: from_fixed, value: x}}]}}")
    };
    let taking = |slice: &str| format!("{{type: take_substring, {slice}}}");
    let starred = format!(
        "{{type: concat, masks: [{}, {{type: from_fixed, value: '*'}}]}}",
        taking("end_index: 3")
    );
    for masks in [
        replacing("start_index: 3"),
        replacing("start_index: 1, end_index: -2"),
        replacing("end_index: -4"),
        taking("end_index: 3"),
        taking("start_index: -4"),
        taking("start_index: 3"),
        format!(
            "[{{type: transform_case, transform: uppercase}}, {}]",
            taking("end_index: 5")
        ),
        format!(
            "[{{type: imitate, uppercase: false, lowercase: false}}, {}]",
            taking("end_index: 5")
        ),
        starred,
    ] {
        assert!(
            masked("text", &masks, "Ada").starts_with("a value is too short for the slice"),
            "{masks}"
        );
        assert_eq!(
            masked("text", &masks, ""),
            if masks.contains("concat") { "*" } else { "" }
        );
    }

    let imitated = masked("text", "{type: imitate}", "Ada");
    for (masks, output) in [
        (replacing("start_index: 2, end_index: 9"), "Adx"),
        (
            format!(
                "[{{type: from_fixed, value: Bo}}, {}]",
                taking("end_index: 5")
            ),
            "Bo",
        ),
        (
            format!("[{}, {{type: imitate}}]", taking("end_index: 5")),
            &imitated,
        ),
        (
            "{type: replace_regex, regex: '[0-9]', masks: [{type: imitate}]}".into(),
            "Ada",
        ),
        ("{type: chain, masks: [{type: do_nothing}]}".into(), "Ada"),
    ] {
        assert_eq!(masked("text", &masks, "Ada"), output, "{masks}");
    }
}
