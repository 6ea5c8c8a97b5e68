//! Tests that the masks, the gathering, the search and `scrub` agree on each value.

use super::{EMAIL, search, sound_plan};
use crate::{
    leaks::Hint,
    plan::fields::{Segment, Site},
    yaml::quote_name,
};

const SCRUB: &str = "{column: note, masks: [{type: scrub}]}";

/// One cell of a masked row, without its write time.
fn cell(row: &str, position: usize) -> &str {
    row.split('|').nth(position).unwrap().trim_end_matches("@9")
}

#[test]
fn scrub_replaces_what_the_search_finds_by_a_key() {
    let masks =
        "{column: login, masks: [{type: imitate}]}, {column: phone, masks: [{type: imitate}]}";
    let cases = [
        ("text", r#"{"reviewer": "sunshine"}"#),
        ("text", r#"{"a": "{\"reviewer\": \"sunshine\"}"}"#),
        ("map<text, text>", r#"{"reviewer": "sunshine"}"#),
        ("text", r#"{"phone": 4155550123}"#),
        ("text", r#"{"to": [4155550123]}"#),
        ("text", r#"{"paid": 4111111111111111}"#),
        ("text", r#"{"card": {"number": "4111111111111111"}}"#),
        ("text", r#"{"card": {"number": 4111111111111111}}"#),
        ("text", r#"{"a": "x\nbo@gmail.com", "bo@gmail.com": 1}"#),
    ];

    for (ty, value) in cases {
        let columns = format!("*id int; login text; note {ty}; phone text");
        let rows = ["1|sunshine||415-555-0123", &format!("2||{value}")];

        let keeping = sound_plan(&columns, masks, "keep: {t: [id, note]}");
        assert_ne!(search(&keeping, &rows).0, [""; 0], "{value}");

        let scrubbing = sound_plan(&columns, &format!("{masks}, {SCRUB}"), "keep: {t: [id]}");
        assert_eq!(search(&scrubbing, &rows).0, [""; 0], "{value}");
    }
}

#[test]
fn scrub_leaves_the_rest_of_a_document_as_it_is_spelled() {
    let rules = format!("{EMAIL}, {SCRUB}");
    let plan = sound_plan("*id int; email text; note text", &rules, "keep: {t: [id]}");
    let document = r#" { "a":"caf\u00e9\/ ada@example.com", "n": 1.10, "t": true } "#;

    let (_, rows) = search(&plan, &["1|ada@example.com", &format!("2||{document}")]);
    let expected = document.replace("ada@example.com", cell(&rows[0], 1));
    assert_eq!(cell(&rows[1], 2).trim(), expected.trim());
}

#[test]
fn scrub_gives_what_an_edited_or_passed_value_has_in_its_own_column() {
    let rules = [
        "masks: [{type: replace_regex, regex: '^[^@]+', masks: [{type: imitate}]}]",
        "skip: [{matches: '.*@acme.com'}], masks: [{type: email}]",
    ];

    for rule in rules {
        let rules = format!("{{column: email, {rule}}}, {SCRUB}");
        let plan = sound_plan("*id int; email text; note text", &rules, "keep: {t: [id]}");

        let (_, rows) = search(&plan, &["1|grace@acme.com", "2||grace@acme.com"]);
        assert_eq!(cell(&rows[1], 2), cell(&rows[0], 1), "{rule}");
    }
}

#[test]
fn a_name_is_an_original_though_a_part_of_it_is_only_edited() {
    let rules = "{column: first_name, $X}, \
                 {column: last_name, masks: [{type: replace_regex, regex: '[a-z]+', $X}]}";
    let columns = "*id int; first_name text; last_name text; note text";
    let plan = sound_plan(columns, rules, "keep: {t: [id, note]}");

    let (found, _) = search(&plan, &["1|Ada|Lovelace|ask Ada Lovelace"]);
    assert_eq!(found, ["name in note from last_name"]);
}

#[test]
fn others_mask_reaches_json_in_a_blob() {
    let rule = "{column: doc, masks: [{type: json, others: mask}]}";
    let plan = sound_plan("*id int; doc list<blob>", rule, "keep: {t: [id]}");
    let blob = hex::encode(r#"{"to": "bo@gmail.com"}"#);

    let (_, rows) = search(&plan, &[&format!(r#"1|["0x{blob}"]"#)]);
    assert!(rows[0].contains(&hex::encode(r#"{"to": ""#)), "{rows:?}");
    assert!(!rows[0].contains(&hex::encode("gmail")), "{rows:?}");
}

#[test]
fn the_branch_that_applies_decides_what_is_an_original() {
    let branches = [
        "{type: json, others: mask}",
        "{type: json, others: keep, transforms: [{path: [name], $X}]}",
        "{type: do_nothing}",
    ];

    for branch in branches {
        let rules = format!(
            "{{column: doc, masks: [{{type: json, others: mask}}]}}, \
             {{column: doc, skip: [{{matches: '.*'}}], masks: [{branch}]}}"
        );
        let columns = "*id int; doc text; note text";
        let plan = sound_plan(columns, &rules, "keep: {t: [id, note]}");

        let (found, _) = search(&plan, &[r#"1|{"name": "Ada Lovelace"}|Ada Lovelace"#]);
        assert_eq!(found, ["name in note from doc"], "{branch}");
    }
}

#[test]
fn streets_firms_and_products_are_no_names() {
    let cases = [
        ("masks: [{type: imitate}]", "c1", "Victoria Road"),
        ("masks: [{type: imitate}]", "c1", "Virginia Beach"),
        (
            "masks: [{type: json, others: mask}]",
            "product",
            r#"{"name": "Cordless Drill"}"#,
        ),
    ];

    for (masks, column, value) in cases {
        let columns = format!("*id int; {column} text; zone text");
        let rule = format!("{{column: {column}, {masks}}}");
        let plan = sound_plan(&columns, &rule, "keep: {t: [id, zone]}");

        let kept = "Cordless Drill sent to Victoria Road in Virginia Beach";
        let (found, _) = search(&plan, &[&format!("1|{value}|{kept}")]);
        assert_eq!(found, [""; 0], "{value}");
    }

    assert_eq!(Hint::of_column("products_by_sku", "name"), Hint::Unknown);
    assert_eq!(Hint::of_column("users_by_city", "name"), Hint::Person);
    assert_eq!(Hint::of_column("stores", "owner"), Hint::Person);
}

#[test]
fn the_transform_for_a_hit_in_quoted_json_ends_at_the_text() {
    let site = Site {
        column: 0,
        path: vec![Segment::Key("a".into()), Segment::Key("b".into())],
        is_key: true,
    };

    let outer = site.for_transform(Some(1));
    assert_eq!(outer.members().collect::<Vec<_>>(), ["a"]);
    assert!(!outer.is_key);
}

#[test]
fn the_path_of_a_hit_can_be_pasted_under_allow() {
    let cases = [
        ("text", r#"{"Reply-To": {"Cc": ["bo@gmail.com"]}}"#),
        ("text", r#"{"a.b": "{\"c\": \"bo@gmail.com\"}"}"#),
        ("text", r#"{"a": {"bo@gmail.com": 1}}"#),
        ("map<text, int>", r#"{"bo@gmail.com": 1}"#),
        (
            "map<int, frozen<address>>",
            r#"{"1": {"street": "bo@gmail.com"}}"#,
        ),
        (
            "tuple<int, frozen<address>>",
            r#"[1, {"street": "bo@gmail.com"}]"#,
        ),
    ];

    for (ty, value) in cases {
        let columns = format!("*id int; email text; other {ty}");
        let row = format!("1||{value}");
        let plan = sound_plan(&columns, EMAIL, "keep: {t: [id, other]}");
        let hit = search(&plan, &[&row]).0.remove(0);
        let path = hit.split(' ').nth(2).unwrap();

        for table in ["t", "shop.t", r#""shop"."t""#] {
            let place = quote_name(&format!("{table}.{path}"));
            let rest = format!("keep: {{t: [id, other]}}\nallow: {{{place}: why}}");
            let plan = sound_plan(&columns, EMAIL, &rest);
            assert_eq!(search(&plan, &[&row]).0, [format!("{hit}, allowed")]);
        }
    }
}

#[test]
fn a_udt_inside_a_map_or_tuple_needs_a_decision_on_each_field() {
    let cases = [
        ("map<text, frozen<address>>", "'*'", "home.*.zip"),
        ("tuple<int, frozen<address>>", "1", "home.1.zip"),
    ];

    for (ty, step, expected) in cases {
        let columns = format!("*id int; home {ty}");
        let transform = format!("{{path: [{step}, street], $X}}");
        let rule = format!("{{column: home, masks: [{{type: json, transforms: [{transform}]}}]}}");

        let plan = sound_plan(&columns, &rule, "keep: {t: [id]}");
        assert_eq!(plan.unlisted, [expected]);

        let plan = sound_plan(&columns, &rule, &format!("keep: {{t: [id, {expected}]}}"));
        assert_eq!(plan.unlisted, [""; 0]);
    }
}

#[test]
fn an_original_in_other_letters_is_no_stand_in() {
    let rules = format!(
        "{{column: copy, masks: [{{type: transform_case, transform: uppercase}}]}}, {EMAIL}, {SCRUB}"
    );
    let columns = "*id int; copy text; email text; note text";
    let plan = sound_plan(columns, &rules, "keep: {t: [id]}");

    let (_, rows) = search(&plan, &["1|ada@gmail.com|ada@gmail.com|ada@gmail.com"]);
    assert_eq!(cell(&rows[0], 3), cell(&rows[0], 2));
}
