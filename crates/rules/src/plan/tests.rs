//! Tests of rulesets that are bound to a table and applied to its rows.

use std::{collections::BTreeMap, io::ErrorKind, sync::Arc};

use cassmask_model::{
    Finding,
    cql::KeyspaceSchema,
    hash::count_repeats,
    row::{Layout, Scanned, StaticSplitter},
    secret::Secret,
    testing::{row, show, table},
};

use super::{Masker, Plan};
use crate::ruleset::Ruleset;

const LIBRARY: &str = "{version: '1.0', masks: {x: {type: from_fixed, value: x}, again: {$ref: '#masks/x'}, loop: {$ref: '#masks/loop'}}}";
const X: &str = "masks: [{type: from_fixed, value: x}]";

pub(super) fn plan(columns: &str, text: &str) -> (Plan, Ruleset) {
    let tables = BTreeMap::from([("t".to_owned(), Arc::new(table(columns)))]);
    let keyspaces = BTreeMap::from([(
        "shop".into(),
        KeyspaceSchema {
            tables,
            ..KeyspaceSchema::default()
        },
    )]);
    let mut files = |name: &str| match name {
        "acme/lib.yaml" => Ok(Arc::from(LIBRARY.as_bytes())),
        "seeds.csv" => Ok(Arc::from(&b"name\nAda\nBo\n"[..])),
        _ => Err(ErrorKind::NotFound.into()),
    };
    let ruleset = Ruleset::parse(
        "r.yaml",
        text.replace("$X", X).as_bytes(),
        "shop",
        &mut files,
    );
    (
        Plan::new(&ruleset, &keyspaces, &Secret::placeholder(), 0, &mut files),
        ruleset,
    )
}

fn task(rules: &str) -> String {
    format!(
        "version: '1.0'\nimports: [acme/lib]\ntasks:\n- type: mask_table\n  table: t\n  rules: {rules}\n"
    )
}

/// Masks at write time 9. Only the rows that start with `!` are selected by a `where`.
fn masked(columns: &str, text: &str, rows: &[&str]) -> Result<Vec<String>, String> {
    let (plan, _) = plan(columns, text);
    assert!(
        !plan.findings.iter().any(Finding::is_error),
        "{:?}",
        plan.findings
    );
    let schema = &plan.tables[0].schema;

    let mut splitter = StaticSplitter::new(Layout::of(schema));
    let mut scanned = Vec::new();
    for text in rows {
        splitter.push(
            Scanned {
                row: row(schema, text.trim_start_matches('!')),
                selected: text.starts_with('!').into(),
            },
            &mut scanned,
        );
    }
    splitter.finish(&mut scanned);
    let mut masker = Masker::new(plan.tables[0].clone(), 9);
    let rows: Vec<_> = scanned
        .iter()
        .map(|row| masker.mask(row))
        .collect::<Result<_, _>>()
        .map_err(|error| error.to_string())?;
    masker.key_marks.sort();
    match count_repeats(masker.key_marks.into_iter()) {
        0 => Ok(rows
            .iter()
            .flatten()
            .map(|masked| show(schema, &masked.row))
            .collect()),
        _ => Err("collision".into()),
    }
}

#[test]
fn rules_apply_as_the_language_says() {
    for (rules, input, expected) in [
        (
            "[{column: a, $X}]",
            "1|ada@1~50|b@2|3@3",
            "1|x@9~50|b@2|3@3",
        ),
        (
            "[{column: a, write_time: keep, $X}, {column: b, write_time: keep, $X}]",
            "1|ada@4~50",
            "1|x@4~50|x@9~50",
        ),
        ("[{column: A, $X}]", "1||b@2~70", "1|x@9~70|b@2~70"),
        (
            "[{column: a, $X}]\nskip_defaults: [null, '']",
            "1||b@2",
            "1||b@2",
        ),
        (
            "[{column: a, $X, skip: [{matches: 'a.a'}]}]\nskip_defaults: [null]",
            "1|ada@1",
            "1|ada@1",
        ),
        (
            "[{column: a, $X, skip: [{matches: 'a.a'}]}]",
            "1|adam@1",
            "1|x@9",
        ),
        (
            "[{column: a, $X, skip: [y]}]\nskip_defaults: [null]",
            "1",
            "1|x@9",
        ),
        (
            "[{column: '*', $X}, {column: n, masks: [{type: do_nothing}]}]",
            "1|a@1||3@3",
            "1|x@9||3@3",
        ),
        (
            "[{column: '*', $X}]\nkeep: {t: [b, n]}",
            "1|a@1|b@1",
            "1|x@9|b@1",
        ),
        (
            "[{column: a, masks: [{type: from_fixed, value: null}]}]",
            "1|a@1|b@2",
            "1||b@2",
        ),
        (
            "[{column: a, $X}, {column: b, masks: [{type: from_column, source_column: a}]}]",
            "1|a@1|b@1",
            "1|x@9|x@9",
        ),
        (
            "[{if: [{column: n, greater_than: 9.5}], rules: [{column: a, $X}], else_rules: [{column: b, $X}]}]",
            "1|a@1|b@1|10@1",
            "1|x@9|b@1|10@1",
        ),
        (
            "[{if: [{column: n, greater_than: 9.5}], rules: [{column: a, $X}], else_rules: [{column: b, $X}]}]",
            "1|a@1|b@1",
            "1|a@1|x@9",
        ),
        (
            "[{if: [{or: [{column: b, equals: null}, {not: [{column: b, contains: '.'}]}]}], rules: [{column: a, $X}]}]",
            "1|a@1|b@1",
            "1|x@9|b@1",
        ),
        (
            "[{if: [{column: b, json_path: [k], equals: 1}], rules: [{column: a, $X}]}]",
            "1|a@1|{\"k\":1}@1",
            "1|x@9|{\"k\":1}@1",
        ),
        (
            "{2: {column: a, $X}, 1: {column: a, masks: [{type: imitate}]}}",
            "1|a@1",
            "1|x@9",
        ),
        (
            "[{column: a, $ref: 'acme/lib#masks/again'}, {column: b, masks: [{$ref: 'acme/lib#masks/x'}]}]",
            "1|a@1|b@1",
            "1|x@9|x@9",
        ),
        ("[{column: a, $X}]\n  where: n = 1", "1|a@1", "1|a@1"),
        ("[{column: a, $X}]\n  where: n = 1", "!1|a@1", "1|x@9"),
    ] {
        assert_eq!(
            masked("*id int; a text; b text; n int", &task(rules), &[input]),
            Ok(vec![expected.into()]),
            "{rules}"
        );
    }
}

#[test]
fn fallback_masks_take_the_values_that_a_rule_cannot() {
    let run = |rule: &str, input: &str| {
        let rule = rule.replace("$F", "fallback_masks: [{type: from_fixed, value: 7}]");
        match masked(
            "*id int; a text; n tinyint",
            &task(&format!("[{{{rule}}}]")),
            &[input],
        ) {
            Ok(rows) => rows.concat(),
            Err(error) => error,
        }
    };
    let from_third = "column: a, masks: [{type: replace_substring, start_index: 3, $X}]";
    let by_path =
        "column: a, hash_columns: [{source: self, json_path: [k]}], masks: [{type: imitate}]";

    for (rule, input, expected) in [
        (format!("{from_third}, $F"), "1|Adam@1~50", "1|Adax@9~50"),
        (format!("{from_third}, $F"), "1|Ada@1~50", "1|7@9~50"),
        (format!("{from_third}, fallback_masks: [{{type: do_nothing}}]"), "1|Ada@1", "1|Ada@1"),
        (from_third.into(), "1|Ada@1", "would stay as it is; the rule's `fallback_masks` can mask such values"),
        (
            format!("{from_third}, fallback_masks: [{{type: imitate_inet}}]"),
            "1|Ada@1",
            "under `fallback_masks`, a value is not one IP",
        ),
        (
            "column: n, masks: [{type: concat, masks: [{type: do_nothing}, {type: do_nothing}]}], $F".into(),
            "1||99@1",
            "1||7@9",
        ),
        (by_path.into(), "1|Ada@1", "a value of column `a` is not JSON, so `json_path`"),
        (format!("{by_path}, $F"), "1|Ada@1", "1|7@9"),
        (
            "if: [{column: a, json_path: [k], equals: 1}], rules: [{column: n, masks: [{type: imitate}]}]".into(),
            "1|Ada@1",
            "the `if` for column `n` cannot be tested: a value of column `a` is not JSON",
        ),
    ] {
        let output = run(&rule, input);
        assert!(output.contains(expected), "{rule}: {output}");
    }
}

#[test]
fn a_fallback_follows_hash_columns_that_a_one_to_one_mask_ignores() {
    let rules = "[{column: a, hash_columns: [a], masks: [{type: imitate_inet}], fallback_masks: [{type: from_random_text, max: 20}]}]";
    let rows = masked(
        "*id int; a text",
        &task(rules),
        &["1|x@1", "2|x@1", "3|y@1"],
    )
    .unwrap();

    assert_eq!(rows[0][1..], rows[1][1..]);
    assert_ne!(rows[0][1..], rows[2][1..]);
}

#[test]
fn hash_columns_decide_what_is_drawn() {
    let draws = |hashed: &str| {
        let rules = format!(
            "[{{column: b, $X}}, {{column: a, hash_columns: {hashed}, masks: [{{type: from_random_text, max: 20}}]}}]"
        );
        let rows = masked(
            "*id int; a text; b text",
            &task(&rules),
            &["1|a@1|Ada@1", "2|a@1|Ada@1", "3|z@1| ADA@1"],
        )
        .unwrap();
        (rows[0][1..] == rows[1][1..], rows[0][1..] == rows[2][1..])
    };
    assert_eq!(draws("null"), (false, false));
    assert_eq!(draws("[b]"), (true, false));
    assert_eq!(draws("[{source: self}]"), (true, false));
    assert_eq!(
        draws("[{column_name: b, case_transform: lower, trim: true}]"),
        (true, true)
    );
}

#[test]
fn statics_and_keys_are_masked_once_per_partition() {
    let upper = "masks: [{type: transform_case, transform: uppercase}]";
    let run = |rules: &str, rows: &[&str]| {
        masked(
            "*p text; +c int; $s text; v text",
            &task(&rules.replace("$U", upper)),
            rows,
        )
    };
    let rows = ["a|1|s@1|v@1", "!a|2|s@1|v@1", "b||t@1"];
    assert_eq!(
        run("[{column: p, $U}, {column: s, $U}]", &rows).unwrap(),
        ["A|1||v@1", "A|2||v@1", "A||S@9", "B||T@9"]
    );
    assert_eq!(
        run("[{column: s, $U}]\n  where: c = 2", &rows).unwrap(),
        ["a|1||v@1", "a|2||v@1", "a||S@9", "b||t@1"]
    );
    assert_eq!(
        run("[{column: s, $X}]", &["a|1||v@1~50"]).unwrap(),
        ["a|1||v@1~50", "a||x@9~50"]
    );
    assert!(
        run("[{column: p, $U}]\n  where: c = 2", &rows)
            .unwrap_err()
            .contains("different partition keys")
    );
    let copied = run(
        "[{column: s, masks: [{type: from_column, source_column: p}]}, {column: p, $U}]",
        &rows,
    )
    .unwrap();
    assert_eq!(copied[2..], ["A||A@9", "B||B@9"]);
    assert_eq!(run("[{column: p, $X}]", &rows).unwrap_err(), "collision");
    assert_eq!(
        run(
            "[{column: c, masks: [{type: from_fixed, value: 1}]}]",
            &rows
        )
        .unwrap_err(),
        "collision"
    );
}

#[test]
fn every_mistake_is_named_with_its_place() {
    for (rules, expected) in [
        (
            "[{column: emial, masks: [{type: imitat}]}]",
            &["column `emial` is not in shop.t", "unknown mask `imitat`"][..],
        ),
        (
            "[{column: s, hash_columns: [email], masks: [{type: imitate}]}]",
            &["static column `s` refers to `email`"],
        ),
        (
            "[{if: [{column: c, equals: 1}], rules: [{column: s, $X}]}]",
            &["static column `s` refers to `c`"],
        ),
        (
            "[{if: [{column: p, equals: a}], rules: [{column: s, $X}, {column: p, $X}]}]",
            &["one rule masks both"],
        ),
        (
            "[{column: s, $X}, {column: email, masks: [{type: from_column, source_column: s}]}]",
            &["which another rule masks"],
        ),
        (
            "[{column: s, $X}]\n- {type: mask_table, table: t, rules: [{column: email, masks: [{type: from_column, source_column: s}]}]}",
            &["which another rule masks"],
        ),
        (
            "[{column: '*', $X}]",
            &["does not mask the static column `s`"],
        ),
        (
            "[{column: email, $X}]\nkeep: {t: [email, nope], u: '*'}",
            &[
                "shop.u does not exist",
                "`nope` is not in",
                "both masked and under",
            ],
        ),
        (
            "[{column: email, $X}]\n  joins: []\n  alias: x\n  use_calculated_bounds: false",
            &["`joins`", "`alias`", "`use_calculated_bounds: false`"],
        ),
        (
            "[{column: email, masks: [{type: secure_shuffle}]}]\n- type: run_sql",
            &["`run_sql` tasks", "`secure_shuffle` is not"],
        ),
        (
            "[{column: email, $X}]\n- type: build_temp_table\n- type: run_data_discovery\n- type: mask_unique_key",
            &[
                "`build_temp_table` tasks",
                "`run_data_discovery` tasks",
                "`mask_unique_key` tasks",
            ],
        ),
        (
            "[{column: c, masks: [{type: from_random_number, max: 9999999999}]}]",
            &["out of range for int"],
        ),
        (
            "[{if: [{column: c, equals: many}], rules: []}]",
            &["not a valid int"],
        ),
        (
            "[{column: email, $ref: 'acme/lib#masks/loop'}]",
            &["in a circle"],
        ),
        (
            "[{column: email, $ref: 'other#masks/x'}]",
            &["`other` is not imported"],
        ),
        (
            "[{column: email, $X}, {column: email, $X}]",
            &["masked more than once"],
        ),
    ] {
        let findings = plan("*p text; +c int; $s text; email text", &task(rules))
            .0
            .findings;
        let is_named = |(finding, part): (&Finding, &&str)| {
            finding.message.contains(part) && finding.place.is_some()
        };
        assert!(
            findings.len() == expected.len() && findings.iter().zip(expected).all(is_named),
            "{rules}: {findings:#?}"
        );
    }
}

#[test]
fn the_lines_that_a_refusal_prints_complete_the_ruleset() {
    let columns = "*id int; Mixed text; a text; null text";
    let (first, ruleset) = plan(columns, &task("[{column: a, $X}]"));
    let hint = first.unlisted(&ruleset).unwrap().hint.unwrap();
    let (second, ruleset) = plan(
        columns,
        &(task("[{column: a, $X}]") + hint.split_once('\n').unwrap().1),
    );
    assert_eq!(second.unlisted(&ruleset), None);
    assert_eq!(second.findings, []);

    assert_eq!(first.tables[0].fingerprint, second.tables[0].fingerprint);
    assert_ne!(
        first.tables[0].fingerprint,
        plan(columns, &task("[{column: a, $X, skip: [b]}]"))
            .0
            .tables[0]
            .fingerprint
    );
}

/// Stored receipts hold the fingerprint, and would all turn stale if it changed.
#[test]
fn the_fingerprint_of_unchanged_rules_is_pinned() {
    let from_user = "{type: from_file, seed_file: seeds.csv}";
    let built_in = "{type: from_file, seed_file: last_names.csv}";
    let rules = format!(
        "[{{column: a, masks: [{from_user}, {from_user}]}}, {{column: '*', hash_columns: [id], masks: [{built_in}, {{type: imitate}}]}}]"
    );

    let (plan, _) = plan("*id int; a text; b text", &task(&rules));
    assert_eq!(
        plan.tables[0].fingerprint,
        "b3c1fe42d76a5a2a31a89c9ff907b766"
    );
}
