//! What an earlier release stored still opens, an interrupted run included.
//!
//! Release 214ac0e made the files in `fixtures/214ac0e`. Never change them to suit newer code.

use std::{fs, io::Cursor, os::unix::fs::DirBuilderExt};

use cassmask_tests::{Cluster, Scene, Version, crash, json};
use zip::ZipArchive;

use crate::EMAIL;

const KEYSPACE: &str = include_str!("../../fixtures/214ac0e/keyspace.cql");
const STATE: &[u8] = include_bytes!("../../fixtures/214ac0e/state.zip");
const SECRET: &str = "the secret with which the fixtures were made";

/// The rows that release 214ac0e wrote when it finished the interrupted run itself.
const MASKED_USERS: [&str; 5] = [
    r#"[1,"ciwpssqbaqtyuxsodmzlma37@example.com","plan 1",1]"#,
    r#"[2,"gjdrceoui4gljq2jlcg2iblo@example.com","plan 2",2]"#,
    r#"[3,"4lsp3hbycl3tantffekr7ve6@example.com","plan 3",3]"#,
    r#"[4,"xsbubzw6rhcixlwjeehlluvf@example.com","plan 4",4]"#,
    r#"[5,"zt65pouxpos2mpsyreyeqn7m@example.com","plan 5",5]"#,
];

/// A job, named after its table, that masks `email` there and keeps the other table.
fn add_job(scene: &mut Scene<'_>, table: &str) {
    let file = format!("{table}.yaml");
    let tasks = format!("tasks: [{{type: mask_table, table: {table}, rules: [{EMAIL}]}}]");
    scene.write(&file, &scene.ruleset(&tasks));

    let job = json!({"cluster": "c", "keyspace": "$ks", "ruleset": file});
    scene.set(&format!("jobs.{table}"), job);
}

fn as_the_release_left_it() -> Scene<'static> {
    let mut scene = Scene::named(Cluster::shared(Version::V5), "upgrade");
    scene.cql(KEYSPACE);

    let state_dir = scene.folder.join("state");
    fs::DirBuilder::new()
        .mode(0o700)
        .create(&state_dir)
        .unwrap();
    let mut archive = ZipArchive::new(Cursor::new(STATE)).unwrap();
    archive.extract(state_dir).unwrap();

    scene.write("secret", SECRET);
    add_job(&mut scene, "customers");
    add_job(&mut scene, "users");
    // The stored runs grow older with each day, and must not be pruned.
    scene.set("keep_history", "3650d").set("jobs.j", ());
    scene
}

#[test]
fn what_release_214ac0e_stored_still_opens() {
    let mut scene = as_the_release_left_it();
    let users = "id, email, plan, WRITETIME(plan) FROM $ks.users";
    let customers = "id, email, plan, WRITETIME(email) FROM $ks.customers";
    let masked_customers = scene.lines(customers);
    assert_eq!(scene.lines(users), MASKED_USERS[1..]);

    scene.start();

    // The finished run is in the history.
    let finished = scene.json("run show 1");
    assert_eq!(finished["job"], "customers");
    assert_eq!(finished["state"], "succeeded");
    assert_eq!(finished["started_at"], "2027-01-01T02:27:23.199964834Z");
    assert_eq!(finished["tables"][0]["rows_masked"], 5);

    // The interrupted run ends by itself, with the rows from staging.
    scene.ok("run wait 2").says("1 table masked (5 rows)");
    assert_eq!(scene.lines(users), MASKED_USERS);
    assert_eq!(crash::claims(&scene), [""; 0]);
    assert!(!scene.has_staging());

    // Neither table is masked a second time.
    scene.ok("job run customers").says("still masked");
    scene.ok("job run users").says("still masked");
    assert_eq!(scene.lines(customers), masked_customers);
    assert_eq!(scene.lines(users), MASKED_USERS);

    // New runs are numbered after the stored ones.
    assert_eq!(scene.json("run list")[0]["id"], "4");
}
