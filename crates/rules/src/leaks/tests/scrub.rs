//! What `scrub` puts in the place of a hit.

use std::sync::Arc;

use md5::Md5;
use sha2::{Digest, Sha256};

use super::{key, records, search, text};
use crate::{
    leaks::OriginalSet,
    masks::example::{SECRET, Trial},
};

const ID: &str = "6f1c2a9e-3b7d-4c58-9a10-d2e4f6a8b0c3";
const MASKED_ID: &str = "11d0c7b2-5e64-4f39-8b27-93a5c1e7f046";
const CELLS: &[(&str, &str, &str)] = &[
    ("email", "ada@x.org", "one@example.com"),
    ("email", "Ada@x.org", "two@example.com"),
    ("phone", "+44 20 7946 0958", "+81 35 1122 3344"),
    ("name", "Ada Lovelace", "Zoë \"Z\" Ng"),
    ("name", "Tom Baker", "Max Roth"),
    ("card", "4111 1111 1111 1111", "[card]"),
    ("username", "@ada_99", "@xqv_12"),
    ("id", ID, MASKED_ID),
];

fn scrub(column_type: &str, cells: &[(&str, &str, &str)], row: u64, input: &str) -> String {
    let originals = Arc::new(OriginalSet::new(records(cells)));
    let trial = Trial::new(SECRET, column_type, "{type: scrub}").unwrap();
    trial
        .with_originals(&key(), originals)
        .run(row, input)
        .unwrap()
}

#[test]
fn a_hit_gets_the_stand_in_of_its_own_column_in_its_own_spelling() {
    let md5 = |text: &str| hex::encode(Md5::digest(text));
    let sha256 = |text: &str| hex::encode_upper(Sha256::digest(text));
    let blob = |text: &str| format!("0xff00{}00fe", hex::encode(text));
    let raw_md5 = |text: &str| format!("0x{}", md5(text));

    for (column_type, input, output) in [
        ("text", "Ünchanged,\t100% \\n", "Ünchanged,\t100% \\n"),
        (
            "text",
            "ada@x.org, Ada@x.org é",
            "one@example.com, two@example.com é",
        ),
        (
            "text",
            "Ring 020 7946 0958, @ada_99!",
            "Ring +81 35 1122 3344, @xqv_12!",
        ),
        (
            "text",
            "Baker, Tom: tom_baker.pdf",
            "Roth, Max: Max_Roth.pdf",
        ),
        (
            "text",
            "/?to=ada%40x.org&n=Tom+Baker",
            "/?to=one%40example.com&n=Max+Roth",
        ),
        (
            "text",
            "http://h/020-7946-0958",
            "http://h/+81%2035%201122%203344",
        ),
        (
            "text",
            r#"{"a": "Ada Lovelace", "b": 442079460958}"#,
            r#"{"a": "Zoë \"Z\" Ng", "b": 813511223344}"#,
        ),
        ("text", &md5("ada@x.org"), &md5("one@example.com")),
        ("text", &sha256("Ada@x.org"), &sha256("two@example.com")),
        ("text", &ID.replace('-', ""), &MASKED_ID.replace('-', "")),
        ("blob", &blob("Tom Baker"), &blob("Max Roth")),
        ("blob", &raw_md5("Ada@x.org"), &raw_md5("two@example.com")),
        ("bigint", "442079460958", "813511223344"),
        ("uuid", ID, MASKED_ID),
        (
            "list<text>",
            r#"["hi","Tom Baker"]"#,
            r#"["hi", "Max Roth"]"#,
        ),
        (
            "map<text, int>",
            r#"{"ada@x.org":1}"#,
            r#"{"one@example.com": 1}"#,
        ),
        (
            "frozen<address>",
            r#"{"street":"c/o Tom Baker","zip":7}"#,
            r#"{"street": "c/o Max Roth", "zip": 7}"#,
        ),
    ] {
        assert_eq!(scrub(column_type, CELLS, 1, input), output);
    }
}

#[test]
fn a_stand_in_that_does_not_fit_gives_way_to_an_invented_one() {
    let number = scrub("text", CELLS, 1, "[4111111111111111]");
    let [card]: [u64; 1] = serde_json::from_str(&number).unwrap();
    assert!(card.ilog10() == 15 && card != 4_111_111_111_111_111);

    let ascii = scrub("ascii", CELLS, 1, "Ada Lovelace");
    assert!(!ascii.contains("Lovelace"));
}

#[test]
fn an_invented_stand_in_is_no_hit_and_is_the_same_in_every_row() {
    let mut cells: Vec<_> = CELLS
        .iter()
        .map(|(column, value, _)| (*column, *value, ""))
        .collect();
    cells.push(("ip", "203.0.113.57", ""));
    let originals = OriginalSet::new(records(&cells));

    let unseen = [
        "bob@gmail.com",
        "5555 5555 5555 4444",
        "GB82 WEST 1234 5698 7654 32",
    ];
    for value in cells.iter().map(|(_, value, _)| *value).chain(unseen) {
        let input = format!("a {value} z");
        let scrubbed = scrub("text", &cells, 1, &input);

        assert!(
            scrubbed.starts_with("a ") && scrubbed.ends_with(" z") && !scrubbed.contains(value)
        );
        assert_eq!(search("note", &text(&scrubbed), &originals), []);
        assert_eq!(scrub("text", &cells, 2, &input), scrubbed);
    }
    assert_eq!(
        scrub("text", &cells, 1, "TOM BAKER"),
        scrub("text", &cells, 1, "Tom Baker")
    );
}
