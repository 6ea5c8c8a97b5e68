//! The exact values that masks give.

use super::{masked, trial};
use crate::masks::ALL;

#[test]
fn another_name_for_a_mask_gives_the_same_values() {
    for (alias, name) in [
        (
            "{type: substitute, force_change: true}",
            "{type: imitate, force_change: true}",
        ),
        (
            "{type: From_Unique_Imitate, skip_digits: true}",
            "{type: imitate_unique, skip_digits: true}",
        ),
    ] {
        assert_eq!(
            trial("text", alias).run(1, "CUST-1815").unwrap(),
            masked("text", name, "CUST-1815")
        );
    }
}

#[test]
fn every_example_gives_its_pinned_output() {
    let mut wrong = Vec::new();
    for mask in ALL {
        let example = &mask.example;
        let output = masked(example.column, &mask.example_yaml(), example.input);
        if output != example.output {
            wrong.push(format!("{} gives {output}", mask.name));
        }
    }

    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

/// Users' data joins on these, so they must never change.
#[test]
fn times_and_fractions_give_their_pinned_outputs() {
    for (column, masks, input, output) in [
        (
            "text",
            "{type: retain_year}",
            "1985-12-10T08:30:00.000Z",
            "1985-07-30T02:19:45.000Z",
        ),
        (
            "text",
            "{type: imitate_date}",
            "1985-12-10T08:30:00.250Z",
            "2048-03-20T23:08:01.795Z",
        ),
        (
            "timestamp",
            "{type: imitate_date}",
            "1985-12-10T08:30:00.250Z",
            "2048-03-20T23:08:01.795Z",
        ),
        (
            "text",
            "{type: retain_year, date_format: '%d/%m/%Y'}",
            "10/12/1985",
            "30/07/1985",
        ),
        ("double", "{type: imitate}", "1.25e300", "7.4e300"),
        ("float", "{type: imitate}", "36.6", "12.8"),
        ("decimal", "{type: imitate}", "15E+307", "59E+307"),
    ] {
        assert_eq!(masked(column, masks, input), output, "{masks}");
    }
}

#[test]
fn an_id_masks_alike_in_every_type() {
    let unique = |column| masked(column, "{type: imitate_unique}", "12345");
    for column in ["int", "bigint", "varint", "text"] {
        assert_eq!(unique(column), unique("smallint"));
    }

    let id = "8f14e45f-ceea-11e7-8a3b-1a2b3c4d5e6f";
    let uuid = |column| masked(column, "{type: imitate_uuid}", id);
    assert_eq!(uuid("text"), uuid("uuid"));
    assert_eq!(uuid("timeuuid"), uuid("uuid"));

    let date = masked("date", "{type: imitate_date}", "1985-12-10");
    let timestamp = masked("timestamp", "{type: imitate_date}", "1985-12-10");
    assert_eq!(timestamp, format!("{date}T00:00:00.000Z"));
    assert!(("1900".."2100").contains(&date.as_str()));
}

#[test]
fn single_values_are_masked_as_the_reference_says() {
    for (column, mask, input, output) in [
        ("text", "{type: from_fixed, value: 00123}", "null", "00123"),
        ("text", "{type: from_fixed, value: 1.10}", "x", "1.10"),
        ("text", "{type: from_fixed, value: no}", "x", "no"),
        ("int", "{type: from_fixed, value: null}", "1", "null"),
        (
            "set<int>",
            "{type: from_fixed, value: [2, 1]}",
            "[5]",
            "[1, 2]",
        ),
        ("int", "{type: imitate}", "", ""),
        ("text", "{type: imitate_unique}", "null", "null"),
        (
            "text",
            "{type: imitate, lowercase: false, digits: false}",
            "ab-12",
            "ab-12",
        ),
        (
            "text",
            "{type: take_substring, start_index: -3, end_index: -1}",
            "héllo",
            "ll",
        ),
        (
            "text",
            "{type: from_format_string, format: '{{{int,7:7,pad}{[}],2}{(x)}}}'}",
            "",
            "{7}}x}",
        ),
        (
            "text",
            "{type: credit_card, generate_card_number: false, pan_format: true}",
            "4111-1111-1111-1111",
            "4111-11##-####-1111",
        ),
        (
            "text",
            "{type: typecast, typecast_as: integer}",
            "1.5",
            "a value is not a valid varint",
        ),
        (
            "map<int, text>",
            "{type: map_keys, masks: [{type: from_fixed, value: 1}]}",
            "{1: 'a', 2: 'b'}",
            "two keys of one map became equal; use a one-to-one mask",
        ),
        (
            "text",
            "{type: unstructured_text, matchers: {checksum: [{label: C, type: credit_card}], \
             regex: [{label: C, pattern: '11 x'}]}, masks: [{label: C, masks: [{type: from_fixed, \
             value: _}]}]}",
            "no. 77 4111 1111 1111 1111 x!",
            "no. 77 _!",
        ),
    ] {
        assert_eq!(masked(column, mask, input), output, "{mask}");
    }
}

#[test]
fn places_in_documents_are_masked_as_the_reference_says() {
    let json =
        |path: &str, rest: &str| format!("{{type: json, transforms: [{{path: {path}, {rest}}}]}}");
    let fixed = "masks: [{type: from_fixed, value: 7}]";

    for (column, mask, input, output) in [
        (
            "text",
            json("[a]", fixed),
            "{ \"z\":1.10,\"a\" : \"x\", \"a\":2, \"n\":123456789012345678901234567890 }\n",
            "{ \"z\":1.10,\"a\" : \"7\", \"a\":7, \"n\":123456789012345678901234567890 }\n",
        ),
        (
            "text",
            json("[a, -1]", fixed),
            r#"{"\u0061": [1, 2]}"#,
            r#"{"\u0061": [1, 7]}"#,
        ),
        (
            "text",
            json("[a]", fixed),
            r#"{"a": null}"#,
            r#"{"a": null}"#,
        ),
        (
            "text",
            json("[a]", &format!("on_null: mask, {fixed}")),
            r#"{"a": null}"#,
            r#"{"a": 7}"#,
        ),
        (
            "text",
            json("[a]", fixed),
            "{}",
            "a document has nothing at path [a]; `on_missing: skip` allows that",
        ),
        (
            "text",
            json("[a]", &format!("on_missing: skip, {fixed}")),
            "[1]",
            "[1]",
        ),
        ("text", json("[a]", fixed), "oops", "a value is not JSON"),
        (
            "text",
            json("[u, b]", "masks: [{type: from_json_path, path: ['..', a]}]"),
            r#"{"u":{"a":"x","b":"y"}}"#,
            r#"{"u":{"a":"x","b":"x"}}"#,
        ),
        ("blob", json("[]", fixed), "0x31", "0x37"),
        (
            "list<frozen<address>>",
            json("['*', zip]", fixed),
            "[{street: 'a', zip: 1}, {street: 'b'}]",
            r#"[{"street": "a", "zip": 7}, {"street": "b", "zip": null}]"#,
        ),
        (
            "set<int>",
            json("['*']", fixed),
            "[1, 2]",
            "the masked value is a set<int> with two equal elements or keys",
        ),
    ] {
        assert_eq!(masked(column, &mask, input), output, "{mask}");
    }
}

#[test]
fn email_folds_case_and_tags() {
    let mask = "{type: email, fold_case: true, fold_tag: true}";
    let email = |input| masked("text", mask, input);

    assert_eq!(email("Ада+news@Example.ORG"), email("ада@example.org"));
}
