//! Counts the users of table `t`, and sees how often each was masked.

use std::{fs, iter};

use cassmask_rules::masks::example::Trial;
use cassmask_tests::{Scene, Value};

/// The daemon's mask for addresses, or nothing if the daemon has yet to make its secret.
fn email_mask(scene: &Scene<'_>) -> Option<Trial> {
    let path = match scene.get("secret_file").as_str() {
        Some(file) => file.to_owned(),
        None => format!("{}/secret", scene.get("state_dir").as_str()?),
    };
    let secret = fs::read_to_string(scene.folder.join(path)).ok()?;
    Trial::new(&secret, "text", "[{type: email}]").ok()
}

/// How often each row's address was masked, in the order of the ids. None for one that `load_users` did not make.
pub fn times_masked(scene: &Scene<'_>) -> Vec<Option<usize>> {
    let mask = email_mask(scene);
    let source = scene.get("jobs.j.source.keyspace");
    let keyspace = source.as_str().unwrap_or(&scene.keyspace);

    let mut rows = scene.select("id, email FROM $ks.t");
    rows.sort_by_key(|row| row["id"].as_i64());

    let times = |row: &Value| {
        let original = format!("plain-{keyspace}-{}@mail.test", row["id"]);
        let maskings = iter::successors(Some(original), |email| mask.as_ref()?.run(0, email).ok());
        maskings.take(4).position(|email| row["email"] == email)
    };
    rows.iter().map(times).collect()
}

/// How many rows `t` has, and how many of them do not hold their original masked once. None may be masked twice.
#[track_caller]
pub fn census(scene: &Scene<'_>) -> (usize, usize) {
    let times = times_masked(scene);
    assert!(
        times.iter().all(|times| *times <= Some(1)),
        "rows were masked twice: {times:?}"
    );

    let others = times.iter().filter(|times| **times != Some(1)).count();
    (times.len(), others)
}
