//! Each place where originals outlast a run is erased, or named where it applies and nowhere else.

use cassmask_tests::{Scene, Version, json};

use crate::{EMAIL, mask_t, shared, source_and_target, users};

on_both!(dropped_tables_and_paxos_are_named_and_dropped_columns_erased);

fn take_snapshot(scene: &Scene<'_>, tag: &str) -> String {
    let tag = format!("{tag}-{}", scene.keyspace);
    scene.cluster.nodes[0].call(
        "StorageService",
        "takeTableSnapshot",
        json!([scene.keyspace, "t", tag]),
    );
    tag
}

fn dropped_tables_and_paxos_are_named_and_dropped_columns_erased(version: Version) {
    let mut scene = shared(version);
    users(&scene, 5);
    scene.cql(
        "CREATE TABLE $ks.old_users (id int PRIMARY KEY, email text);
         INSERT INTO $ks.old_users (id, email) VALUES (1, 'a@mail.test');
         DROP TABLE $ks.old_users;
         CREATE TABLE $ks.kept (id int PRIMARY KEY, phone text) \
         WITH compression = {'enabled': false};
         INSERT INTO $ks.kept (id, phone) VALUES (1, 'phone-$ks');
         UPDATE $ks.t SET plan = 'pro' WHERE id = 1 IF EXISTS",
    );
    scene.cluster.nodes[0].flush(&scene.keyspace);
    scene.cql("ALTER TABLE $ks.kept DROP phone");
    scene.rules(&mask_t(EMAIL));

    let reply = scene.start().ok("job run j");

    reply
        .says(&scene.fill("1 snapshot of $ks.old_users may hold unmasked rows: dropped-"))
        .says(&scene.fill("lightweight transactions on $ks.t until"))
        .omits("dropped columns");
    scene
        .ok("run show 1")
        .says("the cells of the dropped columns phone");
    assert_eq!(scene.files_with("phone-$ks"), [""; 0]);
    assert_eq!(scene.lines("* FROM $ks.kept"), ["[1]"]);
}

#[test]
fn a_snapshot_is_named_on_later_nights_only_if_it_is_from_before_the_masking() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    let before = take_snapshot(&scene, "before");
    scene.start().run("succeeded");
    let after = take_snapshot(&scene, "after");

    scene
        .ok("job run j")
        .says("still masked")
        .says(&before)
        .omits(&after);
}

#[test]
fn a_copy_names_snapshots_of_what_it_overwrote_and_none_of_its_own_output() {
    let (_source, mut target) = source_and_target(5);
    target.cql("CREATE TABLE $ks.t (id int PRIMARY KEY, email text, plan text)");
    target.cql("INSERT INTO $ks.t (id, email) VALUES (1, 'a@mail.test')");
    let before = take_snapshot(&target, "before");
    target
        .start()
        .ok("job run j --overwrite")
        .says(&before)
        .says("freed disk blocks");
    let after = take_snapshot(&target, "after");

    target.set("jobs.j.snapshots", "keep");
    target
        .ok("job run j")
        .says(&before)
        .omits(&after)
        .omits("truncated-")
        .omits("TRUNCATE")
        .omits("freed disk blocks");
    target
        .set("jobs.j.snapshots", ())
        .set("clusters.c.jmx", ())
        .ok("job run j")
        .omits("snapshot");
}
