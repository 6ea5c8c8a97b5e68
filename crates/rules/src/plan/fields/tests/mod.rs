//! Tests of a table's whole search: its rows are gathered, masked and searched.

mod agreement;

use std::sync::Arc;

use cassmask_model::{
    Finding,
    row::Scanned,
    secret::Secret,
    testing::{row, show},
};

use super::{Found, GatherSettings, RowGatherer, RowSearcher, SearchSettings, Uses};
use crate::{
    leaks::{OriginalSet, SearchKey},
    plan::{Masker, TablePlan, tests::plan},
};

/// `rest` has the ruleset's other keys.
fn ruleset(rules: &str, rest: &str) -> String {
    format!("version: '1.0'\ntasks: [{{type: mask_table, table: t, rules: [{rules}]}}]\n{rest}")
}

fn sound_plan(columns: &str, rules: &str, rest: &str) -> Arc<TablePlan> {
    let (plan, _) = plan(columns, &ruleset(rules, rest));
    let errors: Vec<_> = plan
        .findings
        .iter()
        .filter(|finding| finding.is_error())
        .collect();
    assert!(errors.is_empty(), "{rules}: {errors:?}");
    plan.tables[0].clone()
}

/// What the search finds, in words, and the masked rows.
fn search(plan: &Arc<TablePlan>, rows: &[&str]) -> (Vec<String>, Vec<String>) {
    let key = SearchKey::new(&Secret::placeholder());
    let scan = |text: &&str| Scanned {
        row: row(&plan.schema, text),
        selected: 0,
    };
    let rows: Vec<Scanned> = rows.iter().map(scan).collect();

    let settings = GatherSettings {
        key: key.clone(),
        first_origin: 0,
        keeps_stand_ins: plan.uses_scrub(),
        is_masked_already: false,
    };
    let mut gatherer = RowGatherer::new(plan.fields.clone(), settings);
    let mut masker = Masker::new(plan.clone(), 9);
    for scanned in &rows {
        let masked = masker.mask(scanned).unwrap().unwrap();
        gatherer.gather(&scanned.row, Some(&masked.row), uses(&masker));
    }
    let originals = Arc::new(OriginalSet::new(gatherer.originals().clone()));

    let mut masker = Masker::new(plan.clone(), 9).with_originals(&key, originals.clone());
    let settings = SearchSettings {
        key,
        originals,
        refuses_hits: true,
        refuses_undecided: true,
        is_masked_already: false,
    };
    let mut searcher = RowSearcher::new(plan.fields.clone(), settings);
    let mut found = Found::default();
    let mut masked_rows = Vec::new();
    for scanned in &rows {
        let masked = masker.mask(scanned).unwrap().unwrap().row;
        searcher.search(&scanned.row, &masked, uses(&masker), &mut found);
        masked_rows.push(show(&plan.schema, &masked));
    }

    found.hide_rare_keys();
    (describe(plan, &found), masked_rows)
}

fn uses(masker: &Masker) -> Uses<'_> {
    Uses {
        rules: masker.uses(),
        exempt: &[],
    }
}

fn describe(plan: &TablePlan, found: &Found) -> Vec<String> {
    let mut lines = Vec::new();
    for place in found.hits.keys() {
        let origin = place
            .origin
            .map(|origin| &plan.fields.origins[origin as usize]);
        let mut line = format!("{} in {}", place.kind, place.site.show(&plan.schema));
        if place.site.is_key {
            line += " (keys)";
        }
        if let Some(origin) = origin {
            line += &format!(" from {origin}");
        }
        if place.exception.is_some() {
            line += ", allowed";
        }
        lines.push(line);
    }

    for site in found.undecided.keys() {
        lines.push(format!("undecided {}", site.show(&plan.schema)));
    }
    if found.values_passed > 0 {
        lines.push(format!("passed {}", found.values_passed));
    }
    lines
}

const EMAIL: &str = "{column: email, masks: [{type: email}]}";

#[test]
fn finds_originals_wherever_they_stand() {
    let cases = [
        (
            "text",
            "write to ADA@example.com",
            "email in other from email",
        ),
        (
            "set<text>",
            r#"["x", "ada@example.com"]"#,
            "email in other.* from email",
        ),
        (
            "map<text, int>",
            r#"{"ada@example.com": 1}"#,
            "email in other (keys) from email",
        ),
        (
            "frozen<address>",
            r#"{"street": "c/o ada@example.com"}"#,
            "email in other.street from email",
        ),
        (
            "tuple<int, text>",
            r#"[1, "ada@example.com"]"#,
            "email in other.1 from email",
        ),
        (
            "text",
            r#"{"a": [{"to": "ada\u0040example.com"}]}"#,
            "email in other.a.*.to from email",
        ),
        (
            "text",
            r#"{"a": "{\"b\": \"ada@example.com\"}"}"#,
            "email in other.a.b from email",
        ),
        (
            "text",
            r#"{"ada@example.com": 1}"#,
            "email in other (keys) from email",
        ),
        (
            "blob",
            "0x00ff616461406578616d706c652e636f6d00",
            "email in other from email",
        ),
        ("text", "bob@gmail.com", "email in other"),
    ];

    for (ty, value, expected) in cases {
        let columns = format!("*id int; email text; other {ty}");
        let plan = sound_plan(&columns, EMAIL, "keep: {t: [id, other]}");

        let (found, _) = search(&plan, &["1|ada@example.com", &format!("2||{value}")]);
        assert_eq!(found, [expected], "{ty}: {value}");
    }
}

#[test]
fn searches_what_masks_leave_and_not_what_they_make() {
    let columns = "*id int; email text; note text";
    let cases: [(&str, &[&str]); 7] = [
        ("masks: [{type: from_fixed, value: ada@example.com}]", &[]),
        (
            "masks: [{type: replace_regex, regex: hello, masks: [{type: from_fixed, value: bo@gmail.com}]}]",
            &["email in note from email"],
        ),
        (
            "masks: [{type: replace_regex, regex: '\\S+@\\S+', masks: [{type: from_fixed, value: bo@gmail.com}]}]",
            &[],
        ),
        (
            "masks: [{type: transform_case, transform: uppercase}]",
            &["email in note from email"],
        ),
        (
            "masks: [{type: imitate_inet}], fallback_masks: [{type: do_nothing}]",
            &["email in note from email"],
        ),
        (
            "masks: [{type: json, others: mask, fallback_masks: [{type: do_nothing}]}]",
            &["email in note from email"],
        ),
        ("masks: [{type: scrub}]", &[]),
    ];

    for (rule, expected) in cases {
        let rules = format!("{EMAIL}, {{column: note, {rule}}}");
        let plan = sound_plan(columns, &rules, "keep: {t: [id]}");

        let (found, _) = search(&plan, &["1|ada@example.com", "2||hello ada@example.com"]);
        assert_eq!(found, expected, "{rule}");
    }
}

#[test]
fn a_copy_of_a_column_leaks_unless_that_was_masked_first() {
    let columns = "*id int; email text; note text";
    let copy = "{column: note, masks: [{type: from_column, source_column: email}]}";
    let rows = ["1|ada@gmail.com|x"];

    let plan = sound_plan(columns, &format!("{copy}, {EMAIL}"), "keep: {t: [id]}");
    assert_eq!(search(&plan, &rows).0, ["email in note from email"]);

    let plan = sound_plan(columns, &format!("{EMAIL}, {copy}"), "keep: {t: [id]}");
    assert_eq!(search(&plan, &rows).0, [""; 0]);
}

#[test]
fn what_is_passed_on_purpose_is_counted_and_is_no_hit() {
    let rule = "{column: email, skip: [{matches: '.*@acme.com'}], masks: [{type: email}]}";
    let plan = sound_plan(
        "*id int; email text; note text",
        rule,
        "keep: {t: [id, note]}",
    );

    let (found, _) = search(
        &plan,
        &["1|staff@acme.com", "2|ada@gmail.com|ask staff@acme.com"],
    );
    assert_eq!(found, ["passed 1"]);
}

#[test]
fn an_exception_covers_its_path_and_kinds_alone() {
    let rest = "keep: {t: [id, doc]}\nallow: {t.doc.title: {kinds: [name], reason: colours}}";
    let rule = format!("{EMAIL}, {{column: first_name, $X}}, {{column: last_name, $X}}");
    let columns = "*id int; doc text; email text; first_name text; last_name text";
    let plan = sound_plan(columns, &rule, rest);

    let doc = r#"2|{"title": "Rose Gold by rose@example.com", "owner": "Rose Gold"}"#;
    let (found, _) = search(&plan, &["1||rose@example.com|Rose|Gold", doc]);
    let expected = [
        "email in doc.title from email",
        "name in doc.title from last_name, allowed",
        "name in doc.owner from last_name",
    ];
    assert_eq!(found, expected);
}

#[test]
fn scrub_gives_the_stand_in_of_the_originals_own_column() {
    let rules = format!("{EMAIL}, {{column: note, masks: [{{type: scrub}}]}}");
    let plan = sound_plan("*id int; email text; note text", &rules, "keep: {t: [id]}");

    let (found, rows) = search(
        &plan,
        &["1|ada@example.com", "2||ask ada@example.com, please"],
    );
    let stand_in = rows[0]
        .strip_prefix("1|")
        .unwrap()
        .strip_suffix("@9")
        .unwrap();
    assert_eq!(rows[1], format!("2||ask {stand_in}, please@9"));
    assert_eq!(found, [""; 0]);
}

#[test]
fn each_json_path_needs_a_decision() {
    let transform = "transforms: [{path: [items, '*', buyer], on_missing: skip, $X}]";
    let doc =
        r#"1|{"plan": "pro", "n": null, "items": [{"buyer": "b", "price": 5}], "e@x.org": 1}"#;
    let cases: [(&str, &str, &[&str]); 5] = [
        (
            "",
            "",
            &[
                "undecided doc.items.*.price",
                "undecided doc.plan",
                "undecided doc.*",
            ],
        ),
        ("", ", doc.plan, doc.items.*.price", &["undecided doc.*"]),
        ("", ", doc.*", &[]),
        (", others: keep", "", &[]),
        (", others: mask", "", &[]),
    ];

    for (others, kept, expected) in cases {
        let rule = format!("{{column: doc, masks: [{{type: json, {transform}{others}}}]}}");
        let rest = format!("keep: {{t: [id{kept}]}}");
        let plan = sound_plan("*id int; doc text", &rule, &rest);

        let (mut found, _) = search(&plan, &[doc]);
        found.retain(|line| line.starts_with("undecided"));
        assert_eq!(found, expected, "{others}{kept}");
    }
}

#[test]
fn a_path_does_not_reach_into_json_that_is_quoted_as_text() {
    let rule =
        "{column: doc, masks: [{type: json, transforms: [{path: [a, b], on_missing: skip, $X}]}]}";
    let plan = sound_plan("*id int; doc text", rule, "keep: {t: [id]}");

    let (found, _) = search(&plan, &[r#"1|{"a": "{\"b\": \"bo@gmail.com\"}"}"#]);
    assert_eq!(found, ["email in doc.a.b", "undecided doc.a.b"]);
}

#[test]
fn keys_that_seldom_come_again_are_not_shown() {
    let rule =
        "{column: doc, masks: [{type: json, transforms: [{path: [a], on_missing: skip, $X}]}]}";
    let plan = sound_plan("*id int; doc text", rule, "keep: {t: [id]}");
    let row = |letter| format!(r#"1|{{"kind": 1, "likes": {{"jo{letter}": 2}}}}"#);
    let rows: Vec<String> = ('a'..='z').map(row).collect();

    let rows: Vec<&str> = rows.iter().map(String::as_str).collect();
    assert_eq!(
        search(&plan, &rows).0,
        ["undecided doc.kind", "undecided doc.likes.*"]
    );
}

#[test]
fn others_mask_imitates_all_that_nothing_else_decides() {
    let rules = "{column: doc, masks: [{type: json, others: mask, transforms: [{path: [a], $X}]}]}, \
                 {column: plain, masks: [{type: imitate}]}";
    let columns = "*id int; doc text; plain text";
    let plan = sound_plan(columns, rules, "keep: {t: [id, doc.l.*.kept]}");

    let doc = r#"1|{"a": "b",  "l": [{"kept": "k", "t": "secret", "on": true}], "n": 1000}|secret"#;
    let (_, rows) = search(&plan, &[doc]);
    let cells: Vec<&str> = rows[0]
        .split('|')
        .map(|cell| cell.trim_end_matches("@9"))
        .collect();

    let start = format!(
        r#"{{"a": "x",  "l": [{{"kept": "k", "t": "{}", "on": true}}], "n": "#,
        cells[2]
    );
    let number = cells[1].strip_prefix(&start).unwrap().trim_end_matches('}');
    assert_ne!(number.parse::<u32>().unwrap(), 1000);

    let keeping_less = sound_plan(columns, rules, "keep: {t: [id]}");
    assert_ne!(plan.fingerprint, keeping_less.fingerprint);
}

#[test]
fn each_udt_field_needs_a_decision() {
    let columns = "*id int; home address; past list<frozen<address>>";
    let street = "{column: home, masks: [{type: json, transforms: [{path: [street], $X}]}]}";
    let first = "{column: past, masks: [{type: json, transforms: [{path: [0], $X}]}]}"
        .replace("$X", "masks: [{type: json, others: mask}]");
    let cases: [(&str, &str, &[&str]); 5] = [
        (street, "[id, past]", &["home.zip"]),
        (street, "[id, past, HOME.Zip]", &[]),
        (street, "'*'", &[]),
        (street, "[id, home.zip, past.*.zip]", &["past.*.street"]),
        (&first, "[id, home]", &["past.*.street", "past.*.zip"]),
    ];

    for (rule, kept, expected) in cases {
        let plan = sound_plan(columns, rule, &format!("keep: {{t: {kept}}}"));
        assert_eq!(plan.unlisted, expected, "{kept}");
    }

    let plan = sound_plan(columns, street, "keep: {t: [id, past, home.zip]}");
    let fields = plan.columns[1].fields.iter();
    let fields: Vec<_> = fields
        .map(|field| format!("{}: {}", field.path, field.treatment))
        .collect();
    assert_eq!(fields, ["home.street: from_fixed", "home.zip: keep"]);
}

#[test]
fn refuses_paths_that_make_no_sense() {
    let cases = [
        ("keep: {t: [home.stret]}", "`stret` is not in"),
        ("keep: {t: [id.x]}", "`x` is not in int"),
        ("keep: {t: [home..zip]}", "is not a column or a path"),
        ("keep: {t: [email.x]}", "both masked and under `keep`"),
        ("allow: {t.emial: why}", "column `emial` is not in shop.t"),
        (
            "allow: {u.email: why}",
            "names no column in a table of the job",
        ),
        ("allow: {t.email: }", "needs its reason"),
        (
            "allow: {t.email: {kinds: [mail], reason: why}}",
            "unknown kind `mail`",
        ),
        ("allow: [t.email]", "`allow` must be a map"),
    ];

    for (rest, expected) in cases {
        let (plan, _) = plan("*id int; email text; home address", &ruleset(EMAIL, rest));
        let says_so = |finding: &Finding| finding.is_error() && finding.message.contains(expected);
        assert!(
            plan.findings.iter().any(says_so),
            "{rest}: {:?}",
            plan.findings
        );
    }
}
