//! Checks that what an earlier release stored still opens.

use serde_json::{Value, json};

use super::{database::Store, file::Batch};

/// Asserts that `opened` has everything that `stored` has. Later releases may add fields.
fn assert_holds(opened: &Value, stored: &Value) {
    match (opened, stored) {
        (_, Value::Object(fields)) => {
            for (name, field) in fields {
                assert_holds(&opened[name], field);
            }
        }
        (Value::Array(opened), Value::Array(stored)) if opened.len() == stored.len() => {
            for (opened, stored) in opened.iter().zip(stored) {
                assert_holds(opened, stored);
            }
        }
        _ => assert_eq!(opened, stored),
    }
}

#[test]
fn format_1_opens_whole() {
    let records: Vec<(String, String, String, Value)> =
        serde_json::from_str(include_str!("format-1.json")).unwrap();
    let run = &records[0].3;
    let job_state = &records[2].3;
    let block = &records[3].3;

    let mut batch = Batch::default();
    for (kind, owner, name, value) in &records {
        batch.put((kind, owner, name), value);
    }
    let folder = tempfile::tempdir().unwrap();
    Store::open(folder.path()).unwrap().commit(&batch).unwrap();

    let store = Store::open(folder.path()).unwrap();

    assert_holds(&json!(store.open_runs().unwrap()), &json!([run]));
    assert_eq!(&json!(store.job_state("nightly").unwrap()), job_state);
    assert_eq!(json!(store.blocks("staging").unwrap()), json!([block]));
}
