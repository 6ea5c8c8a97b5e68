//! Two jobs, or two daemons, that want the same table.

use cassmask_tests::{Point, Version, crash};

use crate::{EMAIL, census, held_at, interrupted, mask_t, shared, users};

#[test]
fn other_jobs_leave_an_interrupted_run_its_tables() {
    let (mut scene, _proxy) = interrupted();
    scene.cql(
        "CREATE TABLE $ks.u (id int PRIMARY KEY, email text);
        INSERT INTO $ks.u (id, email) VALUES (1, 'a@b.test')",
    );
    scene.rules(&mask_t(EMAIL));
    let other_task = mask_t("{column: email, $X}").replace("table: t", "table: u");
    let other_rules = other_task + "\nkeep: {t: [id, email, plan], u: [id]}";
    scene.write("other.yaml", &scene.ruleset(&other_rules));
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
    assert_eq!(census(&scene), (50, 0));
    assert!(!scene.has_staging());
}

#[test]
fn a_run_that_took_a_table_over_under_another_name_can_abandon_it() {
    let (mut scene, _proxy) = interrupted();
    scene.kill();
    scene.cql("ALTER TABLE $ks.t ADD extra int");
    scene.rules(&mask_t(EMAIL));
    let mut other = scene.twin();
    let job = scene.get("jobs.j");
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

    assert_eq!(crash::claims(&scene), [""; 0]);
    assert!(!scene.has_staging());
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
    assert_eq!(scene.lines("* FROM $ks.t"), once);
    assert!(!scene.has_staging());

    let (mut scene, _proxy) = interrupted();
    let mut other = scene.twin();
    other.start().ctl("job run j").exits(4).says("--take-over");
    scene.kill();

    other.ok("job run j --take-over");
    assert_eq!(census(&scene), (50, 0));
    assert_eq!(scene.files_with("plain-$ks-"), [""; 0]);
    assert!(!scene.has_staging());
    scene.start().wait_for_state("1", "succeeded");
}

#[test]
fn a_second_job_on_the_table_waits_and_finds_it_masked() {
    let mut scene = shared(Version::V5);
    users(&scene, 50);
    let job = scene.get("jobs.j");
    let proxy = scene.proxy();
    let gate = proxy.hold(Point::WriteRows);
    scene
        .set("jobs.again", job)
        .start()
        .ok("job run j --detach");
    gate.wait_until_reached();

    assert_eq!(scene.json("job run j --detach")["id"], "1");
    assert_eq!(scene.json("job run again --detach")["state"], "queued");
    scene.ctl("run wait 2 --timeout 300ms").exits(7);
    gate.open();

    scene.wait_for_state("2", "skipped");
    assert_eq!(census(&scene), (50, 0));
}
