use serde_json::{Value, json};

use super::Store;

#[test]
fn format_1_opens_whole() {
    let records: Vec<(String, String, String, Value)> = serde_json::from_str(include_str!("format-1.json")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let changes: Vec<_> = records
        .iter()
        .map(|(kind, owner, name, value)| ((kind.as_str(), owner.as_str(), name.as_str()), super::json(value)))
        .collect();
    Store::open(folder.path()).unwrap().commit(&changes).unwrap();

    let store = Store::open(folder.path()).unwrap();

    assert_eq!(json!(store.open_runs().unwrap()), json!([records[0].3]));
    assert_eq!(json!(store.job_state("nightly").unwrap()), records[2].3);
    assert_eq!(json!(store.blocks("staging").unwrap()), json!([records[3].3]));
}
