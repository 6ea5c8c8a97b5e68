//! What a receipt makes of the rows that are found later.

use cassmask_model::{
    cql::TableSchema,
    row::Row,
    secret::Secret,
    testing::{row, table},
};

use super::*;
use crate::evidence::{
    digest::{Digest, Digester, Purpose},
    originals::{Gathered, Originals, Recognizer, Signs},
};

fn schema() -> TableSchema {
    table("*id int; email text; note text")
}

fn rows(texts: &[&str]) -> Vec<Row> {
    let schema = schema();
    texts.iter().map(|text| row(&schema, text)).collect()
}

fn digest(rows: &[Row]) -> Digest {
    let digester = Digester::new([0; 32], &schema(), Purpose::Written, true);
    let mut digest = Digest::default();
    for row in rows {
        digester.add(row, &mut digest, &mut Vec::new());
    }
    digest
}

/// The receipt of a run at time 100 that masks these columns and writes these rows. It knows no originals yet.
fn receipt_for(columns: &[&str], masked: &[Row]) -> Receipt {
    let mut receipt = Receipt {
        written: 100,
        masked_columns: columns.iter().map(ToString::to_string).collect(),
        digest: digest(masked),
        ..Receipt::default()
    };

    let examiner = Examiner::new(&receipt, &schema(), true);
    for row in masked {
        examiner.record(row, true, &mut receipt.evidence);
    }
    receipt
}

fn gather_originals(receipt: &Receipt, original: &[Row], masked: &[Row]) -> Originals {
    let recognizer = Recognizer::new(&Secret::placeholder(), receipt, &schema());
    let mut gathered = Gathered::default();
    for row in original {
        recognizer.note_original(row, None, 0, &mut gathered);
    }
    for row in masked {
        recognizer.note_masked(row, &mut gathered);
    }
    gathered.into_originals(&schema())
}

fn scan(receipt: &Receipt, rows: &[Row]) -> Found {
    let examiner = Examiner::new(receipt, &schema(), true);
    let recognizer = Recognizer::new(&Secret::placeholder(), receipt, &schema());

    let mut survey = Survey::default();
    let mut signs = Signs::default();
    for row in rows {
        examiner.survey(row, &mut survey);
        recognizer.survey(row, &mut signs);
    }

    Found {
        digest: digest(rows),
        survey,
        signs,
        rows: rows.len() as u64,
    }
}

/// What is decided of `found`, after a run that masked one column and turned `original` into `masked`.
fn freshness(
    column: &str,
    original: &[&str],
    masked: &[&str],
    found: &[&str],
    rules: &str,
) -> String {
    let original = rows(original);
    let masked = rows(masked);

    let mut receipt = receipt_for(&[column], &masked);
    let before = scan(&receipt, &original);
    receipt.evidence.discount(&before.survey);
    receipt.originals = Some(gather_originals(&receipt, &original, &masked));

    let found = scan(&receipt, &rows(found));
    format!("{:?}", receipt.decide(&found, rules, ""))
}

/// A stored receipt is of no use unless rows still hash as they did.
#[test]
fn the_hashes_of_format_1_are_pinned() {
    let masked = rows(&["1|x@100|a@1", "2|y@5~900", "3"]);

    for (columns, pinned) in [
        (&["email"][..], "d7f621f4ba7da38a"),
        (&["id", "email"], "78dc293a23ae7911"),
    ] {
        let receipt = receipt_for(columns, &masked);

        let stored = serde_json::to_vec(&(receipt.digest, receipt.evidence)).unwrap();
        assert_eq!(&blake3::hash(&stored).to_hex()[..16], pinned, "{columns:?}");
    }
}

#[test]
fn a_scan_tells_fresh_from_unchanged_from_changed() {
    let originals = ["1|ada@1|a@1", "2|bob@1"];
    let lasting = ["1|x@100|a@1", "2|y@100"];
    let expiring = ["1|x@100~500", "2|y@100~900"];

    for (masked, found, rules, expected) in [
        (&lasting[..], &lasting[..], "", "Unchanged"),
        (&lasting, &["1|ada@1|a@1", "2|bob@1"], "", "Fresh"),
        (&lasting, &["1|ada@1|a@1", "2|bob@1"], "new", "Fresh"),
        (&lasting, &[], "", "Fresh"),
        (
            &lasting,
            &["1|tester@200|a@1", "2|tester@200"],
            "",
            "Doubtful { is_fresh_alone: false",
        ),
        (
            &lasting,
            &["9|tester@200"],
            "",
            "Doubtful { is_fresh_alone: false",
        ),
        (
            &[],
            &["9|tester@200"],
            "",
            "Doubtful { is_fresh_alone: true",
        ),
        (&lasting, &lasting, "new", "Changed"),
        (
            &lasting,
            &["1|x@100|a@1", "2|y@100", "3|eve@200"],
            "",
            "Changed",
        ),
        (
            &lasting,
            &["1|x@100|a@1", "2|y@100", "3|eve@5~900"],
            "",
            "Changed",
        ),
        (&lasting, &["1|x@300|a@300", "2|y@300"], "", "Changed"),
        (&lasting, &["1|x@100|b@200"], "", "Changed"),
        (&expiring, &["2|y@100~901"], "", "Unchanged"),
        (&expiring, &["2|y@100~900", "3|eve@200~900"], "", "Changed"),
        (&expiring, &["1|ada@1~500"], "", "Fresh"),
        (&expiring, &[], "", "Indifferent"),
        (&[], &[], "", "Indifferent"),
        (&[], &["1|ada@1"], "", "Fresh"),
    ] {
        let original = &originals[..masked.len()];

        let decided = freshness("email", original, masked, found, rules);
        assert!(
            decided.starts_with(expected),
            "{masked:?} then {found:?}: {decided}"
        );
    }
}

#[test]
fn a_table_in_doubt_goes_by_the_others() {
    for (is_fresh_alone, neighbours, is_fresh) in [
        (false, Neighbours::Masked, false),
        (true, Neighbours::Masked, false),
        (false, Neighbours::Restored, true),
        (false, Neighbours::Silent, false),
        (true, Neighbours::Silent, true),
    ] {
        let decided = Freshness::Doubtful { is_fresh_alone }.settle(neighbours);
        assert_eq!(
            decided == Freshness::Fresh,
            is_fresh,
            "{is_fresh_alone} with {neighbours:?}"
        );
    }
}

#[test]
fn masked_keys_are_known_when_every_other_cell_is_rewritten() {
    let original = ["1|a@1", "2|b@1", "3|c@1"];
    let sparse = ["7|a@1", "8|b@1", "9|c@1"];
    let crowded = ["2|a@1", "3|b@1", "4|c@1"];

    for (masked, found, expected) in [
        (&sparse, &["7|x@200", "8|y@200", "9|z@200"][..], "Changed"),
        (&sparse, &["7|x@200", "9"], "Changed"),
        (&sparse, &original, "Fresh"),
        (&sparse, &["1|a@1", "2|b@1", "3|c@1", "7|d@2"], "Fresh"),
        (&crowded, &["1|a@1", "2|b@1", "3|c@1", "4|d@2"], "Fresh"),
        (
            &["3|a@1", "4|b@1", "5|c@1"],
            &["1|a@1", "2|b@1", "3|c@1", "4|d@2", "5|e@2"],
            "Fresh",
        ),
    ] {
        let decided = freshness("id", &original, masked, found, "");
        assert!(
            decided.starts_with(expected),
            "{masked:?} then {found:?}: {decided}"
        );
    }
}
