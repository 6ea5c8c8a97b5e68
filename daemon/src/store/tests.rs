use serde_json::{Value, json};

use super::Store;

/// Later fields come in addition.
fn assert_holds(opened: &Value, stored: &Value) {
    match (opened, stored) {
        (_, Value::Object(fields)) => fields
            .iter()
            .for_each(|(name, field)| assert_holds(&opened[name], field)),
        (Value::Array(opened), Value::Array(stored)) if opened.len() == stored.len() => {
            opened
                .iter()
                .zip(stored)
                .for_each(|(opened, stored)| assert_holds(opened, stored));
        }
        _ => assert_eq!(opened, stored),
    }
}

#[test]
fn format_1_opens_whole() {
    let records: Vec<(String, String, String, Value)> =
        serde_json::from_str(include_str!("format-1.json")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let changes: Vec<_> = records
        .iter()
        .map(|(kind, owner, name, value)| {
            (
                (kind.as_str(), owner.as_str(), name.as_str()),
                super::json(value),
            )
        })
        .collect();
    Store::open(folder.path())
        .unwrap()
        .commit(&changes)
        .unwrap();

    let store = Store::open(folder.path()).unwrap();

    assert_holds(&json!(store.open_runs().unwrap()), &json!([records[0].3]));
    assert_eq!(json!(store.job_state("nightly").unwrap()), records[2].3);
    assert_eq!(
        json!(store.blocks("staging").unwrap()),
        json!([records[3].3])
    );
}
