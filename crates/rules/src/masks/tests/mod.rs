mod dates;
mod idle;
mod json;
mod limits;

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::{
    ALL,
    checksum::Checksum,
    example::{SECRET, Trial},
};

fn trial(column: &str, masks: &str) -> Trial {
    Trial::new(SECRET, column, masks).unwrap_or_else(|findings| panic!("{masks}: {findings:?}"))
}

fn masked(column: &str, masks: &str, input: &str) -> String {
    trial(column, masks)
        .run(1, input)
        .unwrap_or_else(|error| error.to_string())
}

/// The first finding, with its place and hint.
fn refusal(column: &str, masks: &str) -> String {
    let findings = Trial::new(SECRET, column, masks)
        .err()
        .unwrap_or_else(|| panic!("{masks} was accepted"));
    findings[0].to_string()
}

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
fn every_example_gives_its_pinned_output() {
    let mut wrong = Vec::new();
    for mask in ALL {
        let output = masked(
            mask.example.column,
            &mask.example_yaml(),
            mask.example.input,
        );
        wrong.extend(
            (output != mask.example.output).then(|| format!("{} gives {output}", mask.name)),
        );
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
fn every_keyed_mask_follows_the_secret_and_the_seed() {
    for mask in ALL
        .iter()
        .filter(|mask| mask.params.iter().any(|param| param.name == "seed"))
    {
        let outputs = |secret: &str, yaml: &str| {
            let trial = Trial::new(secret, mask.example.column, yaml).unwrap();
            (0..64)
                .map(|row| trial.run(row, mask.example.input).unwrap())
                .collect::<Vec<_>>()
        };
        let (yaml, seeded) = (
            mask.example_yaml(),
            mask.example_yaml().replacen('{', "{seed: other, ", 1),
        );
        assert_eq!(
            outputs(SECRET, &yaml),
            outputs(SECRET, &yaml),
            "{}",
            mask.name
        );
        assert_ne!(
            outputs(SECRET, &yaml),
            outputs(&"b".repeat(32), &yaml),
            "{}",
            mask.name
        );
        assert_ne!(
            outputs(SECRET, &yaml),
            outputs(SECRET, &seeded),
            "{}",
            mask.name
        );
    }
}

#[test]
fn one_to_one_masks_permute_whole_domains_and_leave_nothing() {
    let strings = |alphabet: &str, length: u32| -> Vec<String> {
        let letters: Vec<char> = alphabet.chars().collect();
        let spell = |n: usize| {
            (0..length)
                .map(|i| letters[n / letters.len().pow(i) % letters.len()])
                .collect()
        };
        (0..letters.len().pow(length)).map(spell).collect()
    };
    let days = (0..366)
        .map(|day| cassmask_model::cql::temporal::print_date(18_262 + day))
        .collect();
    for (column, mask, domain) in [
        (
            "tinyint",
            "{type: imitate_unique}",
            (-128..128).map(|n| n.to_string()).collect(),
        ),
        (
            "smallint",
            "{type: imitate_unique}",
            (10_000..32_768).map(|n| n.to_string()).collect(),
        ),
        ("text", "{type: imitate_unique}", strings("0123456789", 3)),
        (
            "text",
            "{type: imitate_unique}",
            strings("0123456789abcdefghijklmnopqrstuvwxyz", 2),
        ),
        (
            "text",
            "{type: imitate_unique}",
            strings("абвгдежзийклмнопрстуфхцчшщъыьэюя", 2),
        ),
        (
            "text",
            "{type: imitate_unique, groups: ['[0-9a-f]']}",
            strings("0123456789abcdef", 2),
        ),
        (
            "date",
            "{type: imitate_date, min: 2020-01-01, max: 2020-12-31}",
            days,
        ),
        (
            "inet",
            "{type: imitate_inet, retain_prefix_bits: 24}",
            (0..256).map(|n| format!("10.0.0.{n}")).collect(),
        ),
    ] {
        let trial = trial(column, mask);
        let outputs: Vec<String> = domain
            .iter()
            .map(|input| trial.run(1, input).unwrap())
            .collect();
        assert!(
            domain
                .iter()
                .zip(&outputs)
                .all(|(input, output)| input != output),
            "{column} {mask}"
        );
        assert_eq!(
            BTreeSet::from_iter(outputs),
            BTreeSet::from_iter(domain),
            "{column} {mask}"
        );
    }
}

#[test]
fn an_id_masks_alike_in_every_type() {
    let unique = |column| masked(column, "{type: imitate_unique}", "12345");
    assert!(
        ["int", "bigint", "varint", "text"]
            .into_iter()
            .all(|column| unique(column) == unique("smallint"))
    );
    let id = "8f14e45f-ceea-11e7-8a3b-1a2b3c4d5e6f";
    let uuid = |column| masked(column, "{type: imitate_uuid}", id);
    assert_eq!(
        (uuid("text"), uuid("timeuuid")),
        (uuid("uuid"), uuid("uuid"))
    );
    let date = masked("date", "{type: imitate_date}", "1985-12-10");
    assert_eq!(
        masked("timestamp", "{type: imitate_date}", "1985-12-10"),
        format!("{date}T00:00:00.000Z")
    );
    assert!(("1900".."2100").contains(&date.as_str()));
}

#[test]
fn no_script_comes_through() {
    for name in [
        "Анна Каренина",
        "李小龙",
        "محمد علي",
        "Σοφία",
        "José Ñuñez",
        "दीपिका",
        "김민준",
        "さくら",
        "ნინო",
        "٠١٢٣",
    ] {
        for mask in [
            "{type: imitate, force_change: true}",
            "{type: imitate_unique}",
        ] {
            let output = masked("text", mask, name);
            assert_eq!(output.chars().count(), name.chars().count());
            assert!(
                name.split(' ').all(|word| !output.contains(word)),
                "{name} gave {output}"
            );
        }
    }
}

#[test]
fn long_then_short_values_keep_their_shape_and_spread() {
    let shape = |text: &str| {
        text.chars()
            .map(|c| (c.is_lowercase(), c.is_numeric(), c.is_ascii()))
            .collect::<Vec<_>>()
    };
    for mask in ["{type: imitate}", "{type: imitate_unique}"] {
        let trial = trial("text", mask);
        let mut firsts = [0; 26];
        for n in 0..10_000 {
            let input = if n % 100 == 0 {
                String::new()
            } else {
                format!("x{n}{}", "é-".repeat([30, 0, 3][n % 3]))
            };
            let output = trial.run(1, &input).unwrap();
            assert_eq!(shape(&output), shape(&input));
            output
                .bytes()
                .take(1)
                .for_each(|first| firsts[usize::from(first - b'a')] += 1);
        }
        assert!(
            firsts.iter().all(|count| (280..480).contains(count)),
            "{firsts:?}"
        );
    }
}

#[test]
fn right_values() {
    let json =
        |path: &str, rest: &str| format!("{{type: json, transforms: [{{path: {path}, {rest}}}]}}");
    let fixed = "masks: [{type: from_fixed, value: 7}]";
    for (column, mask, input, output) in [
        ("text", "{type: from_fixed, value: 00123}".into(), "null", "00123"),
        ("text", "{type: from_fixed, value: 1.10}".into(), "x", "1.10"),
        ("text", "{type: from_fixed, value: no}".into(), "x", "no"),
        ("int", "{type: from_fixed, value: null}".into(), "1", "null"),
        ("set<int>", "{type: from_fixed, value: [2, 1]}".into(), "[5]", "[1, 2]"),
        ("int", "{type: imitate}".into(), "", ""),
        ("text", "{type: imitate_unique}".into(), "null", "null"),
        ("text", "{type: imitate, lowercase: false, digits: false}".into(), "ab-12", "ab-12"),
        ("text", "{type: take_substring, start_index: -3, end_index: -1}".into(), "héllo", "ll"),
        ("text", "{type: from_format_string, format: '{{{int,7:7,pad}{[}],2}{(x)}}}'}".into(), "", "{7}}x}"),
        ("text", "{type: credit_card, generate_card_number: false, pan_format: true}".into(), "4111-1111-1111-1111", "4111-11##-####-1111"),
        ("text", "{type: typecast, typecast_as: integer}".into(), "1.5", "a value is not a valid varint"),
        ("text", json("[a]", fixed), "{ \"z\":1.10,\"a\" : \"x\", \"a\":2, \"n\":123456789012345678901234567890 }\n", "{ \"z\":1.10,\"a\" : \"7\", \"a\":7, \"n\":123456789012345678901234567890 }\n"),
        ("text", json("[a, -1]", fixed), r#"{"\u0061": [1, 2]}"#, r#"{"\u0061": [1, 7]}"#),
        ("text", json("[a]", fixed), r#"{"a": null}"#, r#"{"a": null}"#),
        ("text", json("[a]", &format!("on_null: mask, {fixed}")), r#"{"a": null}"#, r#"{"a": 7}"#),
        ("text", json("[a]", fixed), "{}", "a document has nothing at path [a]; `on_missing: skip` allows that"),
        ("text", json("[a]", &format!("on_missing: skip, {fixed}")), "[1]", "[1]"),
        ("text", json("[a]", fixed), "oops", "a value is not JSON"),
        ("text", json("[u, b]", "masks: [{type: from_json_path, path: ['..', a]}]"), r#"{"u":{"a":"x","b":"y"}}"#, r#"{"u":{"a":"x","b":"x"}}"#),
        ("blob", json("[]", fixed), "0x31", "0x37"),
        ("list<frozen<address>>", json("['*', zip]", fixed), "[{street: 'a', zip: 1}, {street: 'b'}]", r#"[{"street": "a", "zip": 7}, {"street": "b", "zip": null}]"#),
        ("set<int>", json("['*']", fixed), "[1, 2]", "the masked value is a set<int> with two equal elements or keys"),
        ("map<int, text>", "{type: map_keys, masks: [{type: from_fixed, value: 1}]}".into(), "{1: 'a', 2: 'b'}", "two keys of one map became equal; use a one-to-one mask"),
        ("text", "{type: unstructured_text, matchers: {checksum: [{label: C, type: credit_card}], regex: [{label: C, pattern: '11 x'}]}, masks: [{label: C, masks: [{type: from_fixed, value: _}]}]}".into(), "no. 77 4111 1111 1111 1111 x!", "no. 77 _!"),
    ] {
        let mask: String = mask;
        assert_eq!(masked(column, &mask, input), output, "{mask}");
    }
    let email = |input| {
        masked(
            "text",
            "{type: email, fold_case: true, fold_tag: true}",
            input,
        )
    };
    assert_eq!(email("Ада+news@Example.ORG"), email("ада@example.org"));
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

proptest! {
    #![proptest_config(cassmask_model::testing::seeded(40))]

    #[test]
    fn drawn_values_keep_what_the_mask_promises(row: u64, day in -20_000i64..20_000, number in -50i32..150) {
        let run = |column, mask, input: &str| trial(column, mask).run(row, input).unwrap();
        let born = cassmask_model::cql::temporal::print_date(day);
        let age = |born: &str| 2026 - born[..4].parse::<i32>().unwrap() - i32::from(&born[5..] > "06-01");
        let same_age = run("date", "{type: retain_age}", &born);
        prop_assert!(age(&same_age) == age(&born) && same_age != born);
        prop_assert_eq!(&run("text", "{type: retain_year}", &born)[..4], &born[..4]);
        prop_assert_eq!(&run("date", "{type: retain_date_component, month: true, day: true}", &born)[5..], &born[5..]);
        let bucket = |number: i32| [0, 18, 65].partition_point(|bound| *bound <= number);
        let drawn = run("int", "{type: numeric_bucket, buckets: [0, 18, 65]}", &number.to_string()).parse().unwrap();
        prop_assert!(bucket(drawn) == bucket(number) && drawn != number);
        let peaked: i32 = run("int", "{type: from_random_number, min: -3, max: 5, mode: 0}", "1").parse().unwrap();
        prop_assert!((-3..=5).contains(&peaked));
        let card = run("text", "{type: credit_card}", &born);
prop_assert!(Checksum::Luhn.holds(&card));
        let vector: Vec<f64> = serde_json::from_str(&run("vector<float, 3>", "{type: from_random_vector}", "[0,0,0]")).unwrap();
        prop_assert!((vector.iter().map(|part| part * part).sum::<f64>() - 1.0).abs() < 1e-5);
    }

    #[test]
    fn no_text_makes_a_mask_panic_or_quote_it(text in "\\PC{0,12}|[-0-9 .e]{0,45}") {
        for mask in ALL.iter().filter(|mask| (mask.takes.test)(&cassmask_model::cql::CqlType::Text) && mask.name != "from_blob") {
            for input in [text.clone(), format!("{text}MARKER")] {
                if let Err(error) = trial("text", &mask.example_yaml()).run(1, &input) {
                    prop_assert!(!error.to_string().contains("MARKER"));
                }
            }
        }
    }
}
