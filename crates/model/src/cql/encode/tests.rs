//! Tests of the ways between text, values and bytes.

use proptest::prelude::*;

use super::*;
use crate::{
    cql::literal::{Style, print},
    testing::{seeded, ty},
};

fn encoded(type_name: &str, text: &str) -> Result<String, ValueError> {
    Ok(hex::encode(
        Value::Text(text.into()).encode(&ty(type_name))?.unwrap(),
    ))
}

#[test]
fn text_becomes_the_bytes_that_cassandra_stores() {
    for (type_name, text, bytes) in [
        ("int", "-2", "fffffffe"),
        ("int", "7.0", "00000007"),
        ("varint", "128", "0080"),
        ("decimal", "1.10", "000000026e"),
        ("boolean", "True", "01"),
        ("date", "1970-01-02", "80000001"),
        ("time", "00:00:01.5", "0000000059682f00"),
        (
            "timestamp",
            "1970-01-01 01:00:01.000000+0100",
            "00000000000003e8",
        ),
        ("duration", "1mo2d3ns", "020406"),
        ("inet", "10.0.0.1", "0a000001"),
        (
            "set<int>",
            "{2, 1}",
            "0000000200000004000000010000000400000002",
        ),
        ("vector<text, 2>", "[\"a\", \"bc\"]", "0161026263"),
        ("int", "", ""),
    ] {
        assert_eq!(
            encoded(type_name, text).unwrap(),
            bytes,
            "{type_name} {text}"
        );
    }
}

#[test]
fn nothing_is_wrapped_or_rounded_to_fit() {
    for (type_name, text) in [
        ("tinyint", "128"),
        ("int", "1.5"),
        ("int", "1e999999999"),
        ("float", "1e39"),
        ("double", "9.5e308"),
        ("ascii", "é"),
        ("smallint", ""),
        ("timeuuid", "3f2b1c9e-7d4a-4e8b-9c6f-1a2b3c4d5e6f"),
        ("set<decimal>", "[1.0, 1.00]"),
        ("list<int>", "[null]"),
        ("vector<float, 2>", "[1]"),
    ] {
        assert!(encoded(type_name, text).is_err(), "{type_name} {text}");
    }
}

const TYPES: [&str; 14] = [
    "int",
    "bigint",
    "decimal",
    "varint",
    "date",
    "time",
    "timestamp",
    "duration",
    "float",
    "inet",
    "text",
    "list<int>",
    "map<text, address>",
    "vector<text, 2>",
];

proptest! {
    #![proptest_config(seeded(2000))]
    #[test]
    fn no_bytes_or_text_cause_a_panic(
        type_name in prop::sample::select(&TYPES[..]),
        bytes in prop::collection::vec(prop_oneof![Just(0u8), Just(1), any::<u8>()], 0..17),
    ) {
        let ty = ty(type_name);
        if let Ok(value) = Value::decode(&ty, Some(&bytes))
            && let Ok(Some(again)) = Value::Text(value.text().into()).encode(&ty)
            && !ty.is_nested() && type_name != "inet" && type_name != "duration"
        {
            let reread = Value::decode(&ty, Some(&again)).unwrap();
            prop_assert_eq!(reread.text(), value.text());
        }
    }
}

#[test]
fn both_styles_read_back_to_the_same_bytes() {
    for (type_name, cql, json) in [
        (
            "map<int, list<text>>",
            "{1: ['it''s', '']}",
            r#"{"1": ["it's", ""]}"#,
        ),
        (
            "tuple<int, date, blob>",
            "(1, null, 0xff)",
            r#"[1, null, "0xff"]"#,
        ),
        (
            "address",
            "{street: 'a, b', zip: null}",
            r#"{"street": "a, b", "zip": null}"#,
        ),
        (
            "map<tuple<int, int>, boolean>",
            "{(1, 2): true}",
            r#"{"[1, 2]": true}"#,
        ),
        ("set<double>", "{-1.5, 2.0}", "[-1.5, 2.0]"),
    ] {
        let ty = ty(type_name);
        let bytes = parse_literal(&ty, cql).unwrap();
        assert_eq!(parse_literal(&ty, json).unwrap(), bytes, "{json}");
        let value = Value::Nested(ty, bytes);
        assert_eq!(print(&value, Style::Cql), cql);
        assert_eq!(print(&value, Style::Json), json);
    }
}
