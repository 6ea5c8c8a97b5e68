//! Which tables show a receipt's originals.

use cassmask_model::{
    cql::TableSchema,
    secret::Secret,
    testing::{row, table},
};

use super::*;
use crate::evidence::receipt::Receipt;

fn survey(schema: &TableSchema, receipt: &Receipt, rows: &[&str]) -> Signs {
    let recognizer = Recognizer::new(&Secret::placeholder(), receipt, schema);
    let mut signs = Signs::default();
    for text in rows {
        recognizer.survey(&row(schema, text), &mut signs);
    }
    signs
}

/// Whether `found` shows originals, after a run at time 100 that masks one column.
fn shows_originals(column: &str, original: &[&str], masked: &[&str], found: &[&str]) -> bool {
    let schema = table("*id int; email text; note text");
    let mut receipt = Receipt {
        written: 100,
        masked_columns: vec![column.into()],
        ..Receipt::default()
    };

    let recognizer = Recognizer::new(&Secret::placeholder(), &receipt, &schema);
    let mut gathered = Gathered::default();
    for text in original {
        recognizer.note_original(&row(&schema, text), None, 0, &mut gathered);
    }
    for text in masked {
        recognizer.note_masked(&row(&schema, text), &mut gathered);
    }
    receipt.originals = Some(gathered.into_originals(&schema));

    let in_masked = survey(&schema, &receipt, masked);
    receipt.originals.as_mut().unwrap().discount(&in_masked);

    survey(&schema, &receipt, found).show_originals()
}

#[test]
fn restored_rows_are_a_sign_and_testers_edits_are_none() {
    let original = ["1|ada lovelace@5|a@5", "2|bob@5", "4|eve@5"];
    let masked = ["1|x@100|a@5", "2|y@100"];
    let with_exempt_row = ["1|x@100|a@5", "2|y@100", "3|staff@5"];

    for (masked, found, expected) in [
        (&masked[..], &masked[..], false),
        (&masked, &["1|ada lovelace@200|other@200"], true),
        (&masked, &["2|bob@200"], false),
        (&masked, &["2|bob@200", "4|eve@200"], true),
        (&masked, &["1|x@100|a@5", "9|eve@50"], true),
        (
            &masked,
            &["1|tester@200|a@5", "2|tester@200", "9|eve@200"],
            false,
        ),
        (&with_exempt_row, &with_exempt_row, false),
        (&with_exempt_row, &["1|ada lovelace@5"], true),
    ] {
        assert_eq!(
            shows_originals("email", &original, masked, found),
            expected,
            "{masked:?} then {found:?}"
        );
    }
}

#[test]
fn keys_that_only_trade_places_are_no_sign() {
    let original = ["1", "2", "3"];
    let masked = ["2", "3", "4"];

    assert!(!shows_originals("id", &original, &masked, &masked));
    assert!(shows_originals("id", &original, &masked, &original));
}

#[test]
fn the_first_rows_of_each_section_are_kept_in_whatever_order_they_come() {
    let schema = table("*id int; email text");
    let recognizer = Recognizer::new(&Secret::placeholder(), &Receipt::default(), &schema);
    let mut halves = [Gathered::default(), Gathered::default()];
    for id in (0..500).rev() {
        let row = row(&schema, &id.to_string());
        recognizer.note_original(&row, None, 1 + id, &mut halves[id as usize % 2]);
        recognizer.note_original(&row, None, i64::MAX - id, &mut halves[0]);
    }

    let [mut all, other] = halves;
    all.merge(other);

    let tokens = |section: usize| all.sections[section].iter().map(|entry| entry.token);
    assert!(tokens(8).eq(1..=128));
    assert!(tokens(15).eq(i64::MAX - 499..=i64::MAX - 372));
}
