//! Masks give back the kind of value that they were given.

use std::mem::discriminant;

use serde_json::Value;

use super::{masked, trial};

fn at_path(path: &str, mask: &str) -> String {
    format!("{{type: json, transforms: [{{path: {path}, masks: [{{type: {mask}}}]}}]}}")
}

/// Asserts the same keys and kinds all the way down, and that no string or number stayed.
fn assert_masked_alike(old: &Value, new: &Value) {
    assert_eq!(discriminant(old), discriminant(new), "{old} became {new}");
    match (old, new) {
        (Value::Array(old), Value::Array(new)) => {
            assert_eq!(old.len(), new.len());
            for (old, new) in old.iter().zip(new) {
                assert_masked_alike(old, new);
            }
        }
        (Value::Object(old), Value::Object(new)) => {
            assert!(old.keys().eq(new.keys()));
            for (old, new) in old.values().zip(new.values()) {
                assert_masked_alike(old, new);
            }
        }
        (Value::String(_) | Value::Number(_), _) => assert_ne!(old, new),
        _ => {}
    }
}

#[test]
fn json_keeps_its_kinds_and_is_masked_inside() {
    let values = [
        "true",
        "false",
        "12",
        "-0.25",
        "1.5e30",
        r#"["Ada", 7, [true]]"#,
        r#"{"n": {"a": "Ada\n", "z": null}, "e": []}"#,
    ];
    for mask in ["imitate", "imitate_unique"] {
        for value in values {
            for (path, document) in [
                ("[k]", format!(r#"{{"k": {value}}}"#)),
                ("[]", value.to_owned()),
            ] {
                let output = masked("text", &at_path(path, mask), &document);
                assert_masked_alike(&document.parse().unwrap(), &output.parse().expect(&output));
            }
        }
    }
}

#[test]
fn a_value_masks_alike_inside_a_list_and_outside() {
    for mask in [
        "imitate",
        "imitate_unique",
        "email",
        "transform_case, transform: uppercase",
    ] {
        let alone = masked("text", &format!("{{type: {mask}}}"), "ada@x.org");
        assert_eq!(
            masked("text", &at_path("[k]", mask), r#"{"k":[ "ada@x.org" ]}"#),
            format!(r#"{{"k":[ "{alone}" ]}}"#)
        );
    }
}

#[test]
fn an_imitated_boolean_does_not_tell_the_original() {
    let trial = trial("text", &at_path("[0]", "imitate"));
    let outputs = |input: &str| {
        (0..200)
            .map(|row| trial.run(row, input).unwrap())
            .collect::<Vec<_>>()
    };

    let from_true = outputs("[true]");
    assert_eq!(from_true, outputs("[false]"));

    let true_count = from_true
        .iter()
        .filter(|output| *output == "[true]")
        .count();
    assert!((70..130).contains(&true_count));
}

#[test]
fn an_imitated_float_is_finite_and_another() {
    for seed in 0..40 {
        let imitate = format!("imitate, seed: s{seed}, force_change: {}", seed % 2 == 0);
        for (column, input) in [
            ("double", "1.5e308"),
            ("double", "-1.7976931348623157e308"),
            ("double", "5e-324"),
            ("float", "3.4e38"),
        ] {
            let output: f64 = masked(column, &format!("{{type: {imitate}}}"), input)
                .parse()
                .unwrap();
            assert!(
                output.is_finite() && output != input.parse::<f64>().unwrap(),
                "{input} gave {output}"
            );
        }

        let twice = masked(
            "double",
            &format!("[{{type: {imitate}}}, {{type: imitate}}]"),
            "1.5e308",
        );
        assert!(twice.parse::<f64>().unwrap().is_finite());
        let in_json = masked("text", &at_path("[]", &imitate), "[1.5e308]");
        assert!(
            serde_json::from_str::<[f64; 1]>(&in_json).is_ok(),
            "{in_json}"
        );
    }
}
