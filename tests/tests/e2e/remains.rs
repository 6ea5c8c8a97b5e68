//! Each place where originals outlast a run is erased, or named where it applies and nowhere else.

use cassmask_tests::{Scene, Version, json};

use crate::{EMAIL, mask_t, shared, source_and_target, users};

on_both!(dropped_tables_and_paxos_are_named_and_dropped_columns_erased);

fn take_snapshot(it: &Scene<'_>, tag: &str) -> String {
    let tag = format!("{tag}-{}", it.keyspace);
    it.cluster.nodes[0].call(
        "StorageService",
        "takeTableSnapshot",
        json!([it.keyspace, "t", tag]),
    );
    tag
}

fn dropped_tables_and_paxos_are_named_and_dropped_columns_erased(version: Version) {
    let mut it = shared(version);
    users(&it, 5);
    it.cql(
        "CREATE TABLE $ks.old_users (id int PRIMARY KEY, email text);
         INSERT INTO $ks.old_users (id, email) VALUES (1, 'a@mail.test');
         DROP TABLE $ks.old_users;
         CREATE TABLE $ks.kept (id int PRIMARY KEY, phone text) WITH compression = {'enabled': false};
         INSERT INTO $ks.kept (id, phone) VALUES (1, 'phone-$ks');
         UPDATE $ks.t SET plan = 'pro' WHERE id = 1 IF EXISTS",
    );
    it.cluster.nodes[0].flush(&it.keyspace);
    it.cql("ALTER TABLE $ks.kept DROP phone");
    it.rules(&mask_t(EMAIL));

    let reply = it.start().ok("job run j");

    reply
        .says(&it.fill("1 snapshot of $ks.old_users may hold unmasked rows: dropped-"))
        .says(&it.fill("lightweight transactions on $ks.t until"))
        .omits("dropped columns");
    it.ok("run show 1")
        .says("the cells of the dropped columns phone");
    assert_eq!(
        (it.files_with("phone-$ks"), it.lines("* FROM $ks.kept")),
        (vec![], vec!["[1]".into()])
    );
}

#[test]
fn a_snapshot_is_named_on_later_nights_only_if_it_is_from_before_the_masking() {
    let mut it = shared(Version::V5);
    users(&it, 5);
    let before = take_snapshot(&it, "before");
    it.start().run("succeeded");
    let after = take_snapshot(&it, "after");

    it.ok("job run j")
        .says("still masked")
        .says(&before)
        .omits(&after);
}

#[test]
fn a_copy_names_snapshots_of_what_it_overwrote_and_none_of_its_own_output() {
    let (_from, mut to) = source_and_target(5);
    to.cql("CREATE TABLE $ks.t (id int PRIMARY KEY, email text, plan text)");
    to.cql("INSERT INTO $ks.t (id, email) VALUES (1, 'a@mail.test')");
    let before = take_snapshot(&to, "before");
    to.start()
        .ok("job run j --overwrite")
        .says(&before)
        .says("freed disk blocks");
    let after = take_snapshot(&to, "after");

    to.set("jobs.j.snapshots", "keep");
    to.ok("job run j")
        .says(&before)
        .omits(&after)
        .omits("truncated-")
        .omits("TRUNCATE")
        .omits("freed disk blocks");
    to.set("jobs.j.snapshots", ())
        .set("clusters.c.jmx", ())
        .ok("job run j")
        .omits("snapshot");
}
