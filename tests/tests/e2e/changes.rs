//! Rows, schemas and denylists that others change during a run.

use cassmask_tests::{Cluster, Point, Scene, Version, crash, proxy::Proxy};

use crate::{EMAIL, census, held_at, hold_run, mask_t, shared, users};

on_both!(a_write_during_staging_stops_the_run);

/// The daemon has died after the last scan, and has sent no TRUNCATE.
fn killed_before_truncate() -> (Scene<'static>, Proxy) {
    let (mut scene, proxy, _gate) = held_at(Point::AnnounceTruncate, Version::V5);
    scene.kill();
    assert!(crash::claims(&scene)[0].contains("truncating"));
    (scene, proxy)
}

fn a_write_during_staging_stops_the_run(version: Version) {
    for write in [
        "UPDATE $ks.t USING TIMESTAMP 6 SET plan = 'free' WHERE id = 7",
        "INSERT INTO $ks.t (id, email) VALUES (99, 'new') USING TTL 5000",
        "DELETE FROM $ks.t WHERE id = 7",
    ] {
        let (scene, _proxy, gate) = held_at(Point::ReadBlock, version);
        scene.cql(write);
        let written = scene.lines("* FROM $ks.t");
        gate.open();

        scene
            .ctl("run wait 1")
            .exits(5)
            .says("was written to while it was being staged");

        assert_eq!(scene.lines("* FROM $ks.t"), written);
        assert!(!scene.has_staging());
    }
}

#[test]
fn a_write_after_truncate_is_neither_lost_nor_called_masked() {
    let (scene, _proxy, gate) = held_at(Point::WriteRows, Version::V5);
    scene.cql("INSERT INTO $ks.t (id, email) VALUES (99, 'new')");
    gate.open();

    scene
        .ctl("run wait 1")
        .exits(6)
        .says("differs from its staged rows");
    assert_eq!(census(&scene), (51, 1));

    scene.ok("run resume 1 --force");
    assert_eq!(census(&scene), (50, 0));
}

#[test]
fn a_write_while_the_daemon_is_down_before_truncate_is_not_undone() {
    for write in [
        "DELETE FROM $ks.t WHERE id = 7",
        "DELETE plan FROM $ks.t WHERE id = 7",
        "UPDATE $ks.t SET plan = 'paid' WHERE id = 7",
    ] {
        let (mut scene, _proxy) = killed_before_truncate();
        scene.cql(write);
        let written = scene.lines("* FROM $ks.t");

        scene
            .start()
            .ctl("run wait 1")
            .exits(6)
            .says("written to since it was staged");

        assert_eq!(scene.lines("* FROM $ks.t"), written);
    }
}

#[test]
fn a_row_deleted_from_a_table_of_keys_while_the_daemon_is_down_stays_deleted() {
    let mut scene = shared(Version::V4);
    scene.cql("CREATE TABLE $ks.t (id int PRIMARY KEY)");
    scene
        .cql
        .run_all((0..5).map(|id| scene.fill(&format!("INSERT INTO $ks.t (id) VALUES ({id})"))));
    scene.rules(&mask_t("{column: id, masks: [{type: imitate_unique}]}"));
    let (_proxy, _gate) = hold_run(&mut scene, Point::AnnounceTruncate);
    scene.kill();

    scene.cql("DELETE FROM $ks.t WHERE id = 3");

    scene
        .start()
        .ctl("run wait 1")
        .exits(6)
        .says("written to since it was staged");

    assert_eq!(scene.lines("id FROM $ks.t").len(), 4);
}

#[test]
fn a_write_to_one_table_while_recovery_refills_another_is_not_undone() {
    let mut scene = crash::scene(Cluster::shared(Version::V5));
    let proxy = scene.proxy();
    let both_staged = proxy.hold(Point::AnnounceTruncate);
    scene.start().ok("job run j --detach");
    both_staged.wait_until_reached();
    scene.kill();

    let refill = proxy.hold(Point::WriteRows.of("users"));
    scene.start();
    refill.wait_until_reached();

    scene.cql("INSERT INTO $ks.orders (id, line) VALUES (999, 0)");
    let written = scene.lines("* FROM $ks.orders");
    assert!(
        written.concat().contains("plain-"),
        "its turn is yet to come"
    );
    refill.open();

    scene
        .ctl("run wait 1")
        .exits(6)
        .says("written to since it was staged");

    assert_eq!(scene.lines("* FROM $ks.orders"), written);
}

#[test]
fn a_schema_change_stops_the_run() {
    let (scene, _proxy, gate) = held_at(Point::ReadBlock, Version::V5);

    scene.cql("ALTER TABLE $ks.t ADD a_phone text");
    gate.open();

    scene.ctl("run wait 1").exits(5).says("was altered");
    assert_eq!(census(&scene), (50, 50));
    assert!(!scene.has_staging());
}

#[test]
fn a_field_added_to_a_type_stops_the_run() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    scene.cql(
        "CREATE TYPE $ks.home (city text);
        ALTER TABLE $ks.t ADD at home",
    );
    scene.rules(&mask_t(EMAIL));
    let (_proxy, gate) = hold_run(&mut scene, Point::ReadBlock);

    scene.cql("ALTER TYPE $ks.home ADD street text");
    gate.open();

    scene.ctl("run wait 1").exits(5).says("was altered");
    assert_eq!(census(&scene), (5, 5));
}

#[test]
fn a_key_denied_mid_scan_is_not_destroyed_unless_the_job_allows_it() {
    let (mut scene, _proxy, gate) = held_at(Point::StageScan.nth(2), Version::V5);
    scene.ok("denylist add $ks.t 7");
    gate.open();

    scene.ctl("run wait 1").exits(5).says("denylisted");
    scene
        .ctl("job run j")
        .exits(4)
        .says("token 1634052884888577606")
        .says("on_denylisted: drop");

    scene
        .set("jobs.j.on_denylisted", "drop")
        .ok("job run j")
        .says("loses 1 denylisted partition");

    scene.ok("denylist remove $ks.t 7");
    assert_eq!(census(&scene), (49, 0));
    assert_eq!(scene.lines("id FROM $ks.t WHERE id = 7"), [""; 0]);
}
