//! Writes that come behind the cursor of the last scan, which only the nodes' write counts show.

use std::{fs, thread};

use cassmask_tests::{
    Cluster, Point, Scene, Version, json,
    proxy::{Fate, Proxy},
    wait_until,
};

use crate::{census, grants, hold_run, restore, shared, users};

on_both!(
    a_write_after_the_last_scan_stops_the_run,
    a_write_that_slips_in_is_reported_and_its_snapshot_kept
);

const INSERT: &str = "INSERT INTO $ks.t (id, email) VALUES (99, 'late-$ks')";

fn a_write_after_the_last_scan_stops_the_run(version: Version) {
    // The superuser reads the counts by CQL, and the ordinary role by JMX.
    for is_superuser in [true, false] {
        let mut scene = shared(version);
        users(&scene, 50);
        if !is_superuser {
            scene.use_role(&["SELECT", "MODIFY", "CREATE", "DROP"]);
        }
        let (_proxy, gate) = hold_run(&mut scene, Point::AnnounceTruncate);

        scene.cql(INSERT);
        gate.open();

        scene
            .ctl("run wait 1")
            .exits(5)
            .says("was written to")
            .says("No table was touched");
        assert_eq!(census(&scene), (51, 51));
        assert!(!scene.has_staging());
    }
}

/// Makes a write that changes nothing, as a hint does, each time that a TRUNCATE is announced.
fn disturb(scene: &mut Scene<'_>, mut times: usize) -> Proxy {
    let proxy = scene.proxy();
    let session = scene.cluster.cql();
    let write = scene.fill("UPDATE $ks.t USING TIMESTAMP 5 SET plan = 'free' WHERE id = 1");

    proxy.rule(move |statement| {
        if statement.is_at(Point::AnnounceTruncate) && times > 0 {
            times -= 1;
            // A rule runs inside the runtime, where the blocking session cannot.
            thread::scope(|scope| {
                scope.spawn(|| session.run(&write));
            });
        }
        Fate::Pass
    });
    proxy
}

#[test]
fn writes_that_change_nothing_cost_a_few_more_scans() {
    let mut scene = shared(Version::V5);
    users(&scene, 50);

    let _endless = disturb(&mut scene, usize::MAX);
    scene
        .start()
        .ctl("job run j")
        .exits(5)
        .says("keeps being written to")
        .says("No table was touched");
    assert_eq!(census(&scene), (50, 50));
    assert!(!scene.has_staging());

    let _twice = disturb(&mut scene, 2);
    scene.run("succeeded");
    assert_eq!(census(&scene), (50, 0));
}

fn is_late_write_in_a_snapshot(scene: &Scene<'_>) -> bool {
    let files = scene.files_with("late-$ks");
    files
        .iter()
        .any(|file| file.contains("/snapshots/truncated-"))
}

fn a_write_that_slips_in_is_reported_and_its_snapshot_kept(version: Version) {
    let mut scene = shared(version);
    users(&scene, 50);
    let (_proxy, gate) = hold_run(&mut scene, Point::Truncate);

    scene.cql(INSERT);
    gate.open();

    scene
        .ctl("run wait 1")
        .exits(5)
        .says("in the instant before TRUNCATE")
        .says("may hold unmasked rows: truncated-");
    assert_eq!(census(&scene), (50, 0));
    assert!(is_late_write_in_a_snapshot(&scene));
}

#[test]
fn a_write_that_slips_in_while_the_daemon_is_dead_is_reported_too() {
    let mut scene = shared(Version::V5);
    users(&scene, 50);
    let (_proxy, gate) = hold_run(&mut scene, Point::Truncate);
    scene.kill();
    scene.cql(INSERT);
    gate.open();
    wait_until("the TRUNCATE to land", || {
        scene.lines("id FROM $ks.t").is_empty()
    });

    scene
        .start()
        .ctl("run wait 1")
        .exits(5)
        .says("in the instant before TRUNCATE");

    assert!(is_late_write_in_a_snapshot(&scene));
}

#[test]
fn a_deleted_cell_with_a_ttl_does_not_come_back_after_a_crash() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    scene.cql("UPDATE $ks.t USING TIMESTAMP 6 AND TTL 9000 SET plan = 'trial' WHERE id = 1");
    let (_proxy, _gate) = hold_run(&mut scene, Point::AnnounceTruncate);
    scene.kill();
    scene.cql("DELETE plan FROM $ks.t WHERE id = 1");

    scene
        .start()
        .ctl("run wait 1")
        .exits(6)
        .says("written to since it was staged");

    assert_eq!(scene.lines("plan FROM $ks.t WHERE id = 1"), ["[null]"]);
}

#[test]
fn a_role_that_cannot_read_the_counts_is_warned_until_it_may() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    scene.use_role(&["SELECT", "MODIFY", "CREATE", "DROP"]);
    scene
        .set("clusters.c.jmx", ())
        .set("jobs.j.snapshots", "keep")
        .start();

    let reply = scene
        .ok("job run j")
        .says("a write during the last scan could be lost unseen");

    for grant in grants(&reply) {
        scene.cql(&grant);
    }
    restore(&scene, 5);
    wait_until("the grants to take effect", || {
        grants(&scene.ok("job plan j")).is_empty()
    });
    scene
        .ok("job run j")
        .omits("GRANT")
        .omits("paxos")
        .says("1 table masked");
}

#[test]
fn replicas_that_differ_are_masked_at_the_first_try() {
    let cluster = Cluster::trio(Version::V5);
    let mut scene = Scene::on(&cluster);
    scene.cql(
        "ALTER KEYSPACE $ks WITH replication = {'class': 'SimpleStrategy', \
         'replication_factor': 1}",
    );
    users(&scene, 60);
    scene.cql(
        "ALTER KEYSPACE $ks WITH replication = {'class': 'SimpleStrategy', \
         'replication_factor': 3}",
    );

    scene.start().run("succeeded");

    assert_eq!(census(&scene), (60, 0));
}

#[test]
fn files_that_are_loaded_after_the_last_scan_stop_the_run() {
    let mut scene = shared(Version::V5);
    users(&scene, 100);
    let node = &scene.cluster.nodes[0];
    let tag = scene.fill("backup-$ks");
    node.flush(&scene.keyspace);
    node.call(
        "StorageService",
        "takeTableSnapshot",
        json!([scene.keyspace, "t", tag]),
    );
    let mut tables = fs::read_dir(node.folder.join("data").join(&scene.keyspace)).unwrap();
    let table = tables.next().unwrap().unwrap().path();
    let snapshot = table.join("snapshots").join(tag);

    restore(&scene, 50);
    let (_proxy, gate) = hold_run(&mut scene, Point::AnnounceTruncate);

    let import = "importNewSSTables(java.util.Set,boolean,boolean,boolean,boolean,boolean,boolean)";
    let arguments = json!([[snapshot], true, true, true, false, true, false]);
    let request = json!({"type": "exec", "operation": import, "arguments": arguments});
    node.jolokia(&scene.fill("db:type=Tables,keyspace=$ks,table=t"), request);
    gate.open();

    scene.ctl("run wait 1").exits(5).says("was written to");
    assert_eq!(census(&scene), (100, 100));
}
