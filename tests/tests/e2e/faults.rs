//! A struggling cluster, and others at work during a run.

use std::sync::{Arc, Mutex};

use cassmask_tests::{
    Cluster, Place, Point, Scene, Version, crash, json,
    proxy::{Fate, Gate, INVALID, OVERLOADED, Proxy},
    wait_until,
};

use crate::{EMAIL, census, hold_run, load_users, mask_t, shared, users};

on_both!(
    lost_replies_double_no_list,
    a_write_during_staging_stops_the_run
);

/// A run of 50 users, held at the statement.
fn held_at(place: impl Into<Place>, version: Version) -> (Scene<'static>, Proxy, Gate) {
    let mut scene = shared(version);
    users(&scene, 50);
    let (proxy, gate) = hold_run(&mut scene, place);
    (scene, proxy, gate)
}

/// A run of 50 users that stopped after TRUNCATE, for a cause that needs a person.
fn interrupted() -> (Scene<'static>, Proxy) {
    let mut scene = shared(Version::V5);
    users(&scene, 50);
    let proxy = scene.proxy();
    proxy.once(Point::WriteRows.nth(2), || Fate::Fail(INVALID));
    scene
        .start()
        .ctl("job run j")
        .exits(6)
        .says("is interrupted");
    assert!(scene.has_staging() && census(&scene).0 < 50);
    (scene, proxy)
}

fn lost_replies_double_no_list(version: Version) {
    let mut scene = crash::scene(Cluster::shared(version));
    let (proxy, mut lost) = (scene.proxy(), std::collections::HashMap::new());
    proxy.rule(move |statement| {
        let Some(point) = statement.point else {
            return Fate::Pass;
        };
        let count: &mut usize = lost
            .entry((point, statement.text.contains("orders")))
            .or_default();
        *count += 1;
        let is_lost = match point {
            Point::WriteRows | Point::Claim => [1, 2, 5].contains(count),
            Point::CreateStaging
            | Point::WriteBlock
            | Point::Arm
            | Point::Truncate
            | Point::DropStaging => *count == 1,
            _ => false,
        };
        if is_lost { Fate::LoseReply } else { Fate::Pass }
    });

    scene.start().run("succeeded");

    crash::assert_masked(&scene);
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

        assert_eq!(
            (scene.lines("* FROM $ks.t"), scene.has_staging()),
            (written, false)
        );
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

/// The daemon has died after the last scan, and has sent no TRUNCATE.
fn armed() -> (Scene<'static>, Proxy) {
    let (mut scene, proxy, _gate) = held_at(Point::AnnounceTruncate, Version::V5);
    scene.kill();
    assert!(crash::claims(&scene)[0].contains("truncating"));
    (scene, proxy)
}

#[test]
fn a_write_while_the_daemon_is_down_before_truncate_is_not_undone() {
    for write in [
        "DELETE FROM $ks.t WHERE id = 7",
        "DELETE plan FROM $ks.t WHERE id = 7",
        "UPDATE $ks.t SET plan = 'paid' WHERE id = 7",
    ] {
        let (mut scene, _proxy) = armed();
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
    let proxy = scene.proxy();
    let gate = proxy.hold(Point::AnnounceTruncate);
    scene.start().ok("job run j --detach");
    gate.wait_until_reached();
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
    assert_eq!((census(&scene), scene.has_staging()), ((50, 50), false));
}

#[test]
fn a_write_to_one_table_while_recovery_refills_another_is_not_undone() {
    let mut scene = crash::scene(Cluster::shared(Version::V5));
    let proxy = scene.proxy();
    let both_armed = proxy.hold(Point::AnnounceTruncate);
    scene.start().ok("job run j --detach");
    both_armed.wait_until_reached();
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
fn other_jobs_leave_an_interrupted_run_its_tables() {
    let (mut scene, _proxy) = interrupted();
    scene.cql(
        "CREATE TABLE $ks.u (id int PRIMARY KEY, email text);\n INSERT INTO $ks.u (id, email) VALUES (1, 'a@b.test')",
    );
    scene.rules(&mask_t(EMAIL));
    scene.write(
        "other.yaml",
        &scene.ruleset(
            &(mask_t("{column: email, $X}").replace("table: t", "table: u")
                + "\nkeep: {t: [id, email, plan], u: [id]}"),
        ),
    );
    let job = scene.get("jobs.j");
    scene
        .set("jobs.again", job.clone())
        .set("jobs.other", job)
        .set("jobs.other.ruleset", "other.yaml");

    scene
        .ctl("job run again")
        .exits(4)
        .says("run 1 of job j has not finished with");
    scene.ok("job run other").says("1 table masked");
    assert!(census(&scene).0 < 50);

    scene.ok("run resume 1");
    scene.ok("job run again").says("still masked");
    assert_eq!((census(&scene), scene.has_staging()), ((50, 0), false));
}

#[test]
fn a_run_that_took_a_table_over_under_another_name_can_abandon_it() {
    let (mut scene, _proxy) = interrupted();
    scene.kill();
    scene.cql("ALTER TABLE $ks.t ADD extra int");
    scene.rules(&mask_t(EMAIL));
    let (mut other, job) = (scene.twin(), scene.get("jobs.j"));
    other
        .set("jobs.heir", job)
        .start()
        .ctl("job run j")
        .exits(4);
    other
        .ctl("job run heir --take-over")
        .exits(6)
        .says("was altered");

    other.ok("run abandon 2 --force");

    assert_eq!(
        (crash::claims(&scene), scene.has_staging()),
        (vec![], false)
    );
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
fn a_schema_change_stops_the_run() {
    let (scene, _proxy, gate) = held_at(Point::ReadBlock, Version::V5);
    scene.cql("ALTER TABLE $ks.t ADD a_phone text");
    gate.open();
    scene.ctl("run wait 1").exits(5).says("was altered");
    assert_eq!((census(&scene), scene.has_staging()), ((50, 50), false));
}

#[test]
fn a_field_added_to_a_type_stops_the_run() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    scene.cql("CREATE TYPE $ks.home (city text);\n ALTER TABLE $ks.t ADD at home");
    scene.rules(&mask_t(EMAIL));
    let proxy = scene.proxy();
    let gate = proxy.hold(Point::ReadBlock);
    scene.start().ok("job run j --detach");
    gate.wait_until_reached();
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
    assert_eq!(
        (census(&scene), scene.lines("id FROM $ks.t WHERE id = 7")),
        ((49, 0), vec![])
    );
}

#[test]
fn a_second_daemon_takes_an_untouched_table_and_no_other() {
    let (scene, _proxy, gate) = held_at(Point::ReadBlock, Version::V5);
    let mut other = scene.twin();
    other
        .set("clusters.c.port", scene.cluster.nodes[0].port)
        .start()
        .run("succeeded");
    let once = scene.lines("* FROM $ks.t");
    gate.open();
    scene.ctl("run wait 1").exits(5);
    scene.run("skipped");
    assert_eq!(
        (scene.lines("* FROM $ks.t"), scene.has_staging()),
        (once, false)
    );

    let (mut scene, _proxy) = interrupted();
    let mut other = scene.twin();
    other.start().ctl("job run j").exits(4).says("--take-over");
    scene.kill();
    other.ok("job run j --take-over");
    assert_eq!(
        (
            census(&scene),
            scene.files_with("plain-$ks-"),
            scene.has_staging()
        ),
        ((50, 0), vec![], false)
    );
    scene.start().wait_for_state("1", "succeeded");
}

#[test]
fn a_second_job_on_the_table_waits_and_finds_it_masked() {
    let mut scene = shared(Version::V5);
    users(&scene, 50);
    let (job, proxy) = (scene.get("jobs.j"), scene.proxy());
    let gate = proxy.hold(Point::WriteRows);
    scene
        .set("jobs.again", job)
        .start()
        .ok("job run j --detach");
    gate.wait_until_reached();

    assert_eq!(
        (
            &scene.json("job run j --detach")["id"],
            &scene.json("job run again --detach")["state"]
        ),
        (&json!("1"), &json!("queued"))
    );
    scene.ctl("run wait 2 --timeout 300ms").exits(7);
    gate.open();

    scene.wait_for_state("2", "skipped");
    assert_eq!(census(&scene), (50, 0));
}

#[test]
fn cancelling_rolls_back_before_truncate_and_finishes_after() {
    let (scene, _proxy, _gate) = held_at(Point::ReadBlock, Version::V5);
    scene
        .ok("run cancel 1")
        .says("cancelled by")
        .says("No table was touched");
    assert_eq!((census(&scene), scene.has_staging()), ((50, 50), false));

    let (scene, _proxy, gate) = held_at(Point::WriteRows, Version::V5);
    scene.result("run.cancel", json!(["1"]));
    gate.open();
    scene.ok("run wait 1");
    assert_eq!(census(&scene), (50, 0));
}

#[test]
fn sigterm_stops_at_a_safe_point_and_ctrl_c_only_detaches() {
    let (mut scene, _proxy, _gate) = held_at(Point::ReadBlock, Version::V5);
    let mut command = scene.command(&["run", "wait", "1"]);
    command
        .stderr(std::fs::File::create(scene.folder.join("progress")).unwrap())
        .stdout(std::process::Stdio::null());
    let mut watcher = cassmask_tests::process::Process::spawn(command);
    wait_until("a line of progress", || {
        std::fs::read_to_string(scene.folder.join("progress"))
            .unwrap()
            .contains("read back")
    });
    watcher.signal(cassmask_tests::process::Signal::SIGINT);
    assert_eq!(
        (
            watcher.0.wait().unwrap().code(),
            &scene.json("run show 1")["state"]
        ),
        (Some(130), &json!("running"))
    );

    assert_eq!(scene.stop(), Some(0));

    assert_eq!((census(&scene), scene.has_staging()), ((50, 50), false));
    scene
        .start()
        .ctl("run wait 1")
        .exits(5)
        .says("the daemon was stopped");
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
    assert_eq!((census(&scene), scene.has_staging()), ((50, 0), false));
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
    let the_operators = snapshots(&scene);

    scene.start().ok("run wait 1");

    assert_eq!(
        (census(&scene), the_operators.len(), snapshots(&scene)),
        ((50, 0), 1, the_operators)
    );
}

#[test]
fn a_truncate_task_whose_statement_is_lost_is_sent_again() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    scene.rules("tasks: [{type: truncate_table, table: t}]");
    let proxy = scene.proxy();
    proxy.once(Point::Truncate, || Fate::Fail(OVERLOADED));
    scene.start().run("succeeded");
    assert_eq!(census(&scene), (0, 0));
}

#[test]
fn pages_shrink_and_the_run_says_what_it_waits_for() {
    let mut scene = shared(Version::V5);
    users(&scene, 1500);
    let (proxy, sizes, is_strained) = (
        scene.proxy(),
        Arc::new(Mutex::new(Vec::new())),
        Arc::new(Mutex::new(true)),
    );
    let (seen, strain) = (sizes.clone(), is_strained.clone());
    proxy.rule(move |statement| match statement.page_size {
        Some(size) if statement.is_later_page && *strain.lock().unwrap() => {
            seen.lock().unwrap().push(size);
            Fate::Fail(OVERLOADED)
        }
        _ => Fate::Pass,
    });
    scene.start().ok("job run j --detach");

    wait_until("the run to say why it stalls", || {
        scene.ok("run show 1").out.contains("waiting for a page of")
    });
    wait_until("pages to shrink", || sizes.lock().unwrap().contains(&1));
    *is_strained.lock().unwrap() = false;

    scene.ok("run wait 1");
    assert!(sizes.lock().unwrap()[0] > 1 && census(&scene) == (1500, 0));
}

#[test]
fn a_page_that_stalls_for_good_is_a_named_failure() {
    let mut scene = shared(Version::V5);
    users(&scene, 300);
    let proxy = scene.proxy();
    proxy.rule(|statement| {
        if statement.is_later_page {
            Fate::Hold(Gate::default())
        } else {
            Fate::Pass
        }
    });

    scene
        .start()
        .ctl("job run j")
        .exits(5)
        .says(&scene.fill("cannot read $ks.t: the request timed out"));

    assert_eq!((census(&scene), scene.has_staging()), ((300, 300), false));
}

#[test]
fn a_truncate_that_lands_late_is_outwaited() {
    let mut scene = crash::scene(Cluster::shared(Version::V5));
    let (proxy, gate) = (scene.proxy(), Gate::default());
    let held = gate.clone();
    proxy.once(Point::Truncate, || Fate::BreakAndHold(held));
    scene.start().ok("job run j --detach");
    wait_until("the run to wait for it", || {
        scene
            .ok("run show 1")
            .out
            .contains("a TRUNCATE that got no answer")
    });
    gate.open();
    scene.ok("run wait 1");
    crash::assert_masked(&scene);

    // Even one that comes after the verify is seen before staging goes.
    let (scene, _proxy, gate) = held_at(Point::RecordVerified, Version::V5);
    scene.cql("TRUNCATE $ks.t");
    gate.open();
    scene.ok("run wait 1");
    assert_eq!(census(&scene), (50, 0));
}

#[test]
fn a_truncate_that_landed_does_not_vouch_for_a_later_one() {
    let (mut scene, proxy, _recording_that_it_landed) =
        held_at(Point::ConfirmTruncate, Version::V5);
    scene.kill();
    let late = Gate::default();
    let held = late.clone();
    proxy.once(Point::Truncate, || Fate::BreakAndHold(held));

    scene.start();

    wait_until("the run to wait for it", || {
        scene
            .ok("run show 1")
            .out
            .contains("a TRUNCATE that got no answer")
    });
    late.open();
    scene.ok("run wait 1");
    assert_eq!(census(&scene), (50, 0));
}

#[test]
fn a_rate_limit_makes_pages_small() {
    let mut scene = shared(Version::V5);
    users(&scene, 200);
    let (proxy, largest) = (scene.proxy(), Arc::new(Mutex::new(0)));
    let seen = largest.clone();
    proxy.rule(move |statement| {
        let mut largest = seen.lock().unwrap();
        *largest = statement.page_size.unwrap_or(0).max(*largest);
        Fate::Pass
    });

    let run = scene
        .set("jobs.j.max_rows_per_second", 200)
        .start()
        .run("succeeded");

    let copy_back = run["steps"]
        .as_array()
        .unwrap()
        .iter()
        .find(|step| step["step"] == "copy_back")
        .unwrap();
    assert!(
        copy_back["seconds"].as_f64().unwrap() >= 0.99 && *largest.lock().unwrap() == 10,
        "{run:#}"
    );
}
