//! Runs that are cancelled, stopped, resumed or abandoned.

use std::{fs::File, process::Stdio, thread};

use cassmask_tests::{
    Point, Scene, Version, crash, json,
    process::{Process, Signal},
    proxy::{Fate, INVALID},
    wait_until,
};

use crate::{EMAIL, census, held_at, interrupted, load_users, mask_t, shared, users};

#[test]
fn cancelling_rolls_back_before_truncate_and_finishes_after() {
    let (scene, _proxy, _gate) = held_at(Point::ReadBlock, Version::V5);
    scene
        .ok("run cancel 1")
        .says("cancelled by")
        .says("No table was touched");
    assert_eq!(census(&scene), (50, 50));
    assert!(!scene.has_staging());

    let (scene, _proxy, gate) = held_at(Point::WriteRows, Version::V5);
    scene.result("run.cancel", json!(["1"]));
    gate.open();
    scene.ok("run wait 1");
    assert_eq!(census(&scene), (50, 0));
}

#[test]
fn sigterm_stops_at_a_safe_point_and_ctrl_c_only_detaches() {
    let (mut scene, proxy, gate) = held_at(Point::ReadBlock, Version::V5);
    proxy.keep_holding(Point::ReadBlock, &gate);
    let mut command = scene.command(&["run", "wait", "1"]);
    command.stderr(File::create(scene.folder.join("progress")).unwrap());
    command.stdout(Stdio::null());
    let mut watcher = Process::spawn(command);
    wait_until("a line of progress", || {
        scene.read("progress").contains("read back")
    });

    watcher.signal(Signal::SIGINT);

    assert_eq!(watcher.wait(), Some(130));
    assert_eq!(scene.json("run show 1")["state"], "running");

    assert_eq!(scene.stop(), Some(0));

    assert_eq!(census(&scene), (50, 50));
    assert!(!scene.has_staging());
    scene
        .start()
        .ctl("run wait 1")
        .exits(5)
        .says("the daemon was stopped");
}

#[test]
fn a_rollback_that_the_cluster_did_not_take_is_made_later() {
    let mut scene = shared(Version::V5);
    users(&scene, 50);
    let proxy = scene.proxy();
    let mut is_failing = false;
    proxy.rule(move |statement| {
        is_failing |= statement.is_at(Point::AnnounceTruncate);
        if is_failing && statement.text.contains("dm_run_history") {
            Fate::Fail(INVALID)
        } else {
            Fate::Pass
        }
    });
    scene
        .start()
        .ctl("job run j")
        .exits(5)
        .says("No table was touched");
    assert!(crash::claims(&scene)[0].contains("truncating"));

    proxy.rule(|_| Fate::Pass);

    scene.start();

    wait_until("the rollback", || crash::claims(&scene).is_empty());
    assert_eq!(census(&scene), (50, 50));
    assert!(!scene.has_staging());
}

#[test]
fn a_changed_ruleset_never_drops_staged_rows() {
    let (scene, _proxy) = interrupted();
    scene.rules("tasks: [{type: nonsense}]");

    scene.ctl("run cancel 1").exits(4);
    scene
        .ctl("job run j")
        .exits(5)
        .says("nonsense")
        .says("1 table masked");
    assert_eq!(census(&scene), (50, 0));
    assert!(!scene.has_staging());
}

#[test]
fn staging_of_a_truncated_table_outlives_its_claim_until_the_run_is_abandoned() {
    let (scene, _proxy) = interrupted();
    scene.cql("TRUNCATE $ks.dm_run_history");

    scene.ctl("run resume 1").exits(6).says("its claim is gone");
    assert!(scene.has_staging());

    scene.ok("run abandon 1 --force");
    assert!(!scene.has_staging());
}

#[test]
fn a_run_that_is_being_abandoned_is_not_resumed() {
    let (scene, proxy) = interrupted();
    let gate = proxy.hold(Point::DropStaging);

    thread::scope(|scope| {
        scope.spawn(|| scene.ok("run abandon 1 --force"));
        gate.wait_until_reached();

        let reply = scene.ctl("run resume 1");
        gate.open();
        reply.exits(4).says("is being abandoned");
    });

    scene
        .ctl("run resume 1")
        .exits(4)
        .says("ended as cancelled");
}

#[test]
fn a_table_restored_or_altered_before_the_resume_stops_it_until_it_is_abandoned() {
    let (scene, _proxy) = interrupted();
    load_users(&scene, 50);
    scene
        .ctl("run resume 1")
        .exits(6)
        .says("restored or written to");

    scene.cql("ALTER TABLE $ks.t ADD extra int");
    scene.rules(&mask_t(EMAIL));
    scene
        .ctl("run resume 1 --force")
        .exits(6)
        .says("was altered");

    scene
        .ctl("run abandon 1")
        .exits(4)
        .says("will be lost")
        .says("--force");
    assert!(scene.has_staging());

    scene.ok("run abandon 1 --force").says("abandoned");

    assert!(!scene.has_staging());

    scene.ctl("job run j").exits(4).says("abandoned");
    scene.cql("TRUNCATE $ks.t");
    load_users(&scene, 50);
    scene.ok("job run j").says("may hold unmasked rows");
    assert_eq!(census(&scene), (50, 0));
}

#[test]
fn a_table_restored_after_its_verify_is_not_taken_for_done() {
    let (mut scene, _proxy, _gate) = held_at(Point::Release, Version::V5);
    scene.kill();
    scene.cql("TRUNCATE $ks.t");
    load_users(&scene, 50);
    let snapshots = |scene: &Scene<'_>| scene.cluster.nodes[0].snapshots(&scene.keyspace);
    let operators_snapshots = snapshots(&scene);

    scene.start().ok("run wait 1");

    assert_eq!(census(&scene), (50, 0));
    assert_eq!(operators_snapshots.len(), 1);
    assert_eq!(snapshots(&scene), operators_snapshots);
}
