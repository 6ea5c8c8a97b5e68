//! Night after night: what a run makes of tables that an earlier one masked.

use cassmask_tests::{
    Place, Point, Scene, Version,
    proxy::{Fate, INVALID},
};

use crate::{census, mask_t, restore, shared, times_masked, users};

on_both!(a_masked_table_is_skipped_and_a_restored_one_masked_alike);

/// `t`, and a table `u` that joins it.
fn two_tables() -> Scene<'static> {
    let mut scene = shared(Version::V5);
    users(&scene, 20);
    scene.cql(
        "CREATE TABLE $ks.u (email text PRIMARY KEY, n int);
        INSERT INTO $ks.u (email, n) VALUES ('plain-$ks-1@mail.test', 1)",
    );
    scene.rules(
        &(mask_t("&rule {column: email, masks: [{type: email}]}")
            + "\n- {type: mask_table, table: u, rules: [*rule]}"),
    );
    scene.start().run("succeeded");
    scene
}

fn joins(scene: &Scene<'_>) -> bool {
    scene.lines("email FROM $ks.u") == scene.lines("email FROM $ks.t WHERE id = 1")
}

fn a_masked_table_is_skipped_and_a_restored_one_masked_alike(version: Version) {
    let mut scene = shared(version);
    users(&scene, 1200);
    scene
        .set("secret_file", ())
        .start()
        .ctl("job check j --max-age 1h")
        .exits(1);
    scene.ok("job run j --expect-fresh");
    let masked = scene.lines("* FROM $ks.t");

    assert_eq!(
        scene.start().run("skipped")["reason"],
        "every table is still masked"
    );
    scene.ok("job check j --max-age 1h");
    scene.ctl("job check j --max-age 1ns").exits(1);
    scene
        .ctl("job run j --expect-fresh")
        .exits(4)
        .says("masked rows are in");

    // A restore may take the ledger with it.
    scene.cql("DROP TABLE $ks.dm_run_history");
    scene.run("skipped");
    assert_eq!(scene.lines("* FROM $ks.t"), masked);

    restore(&scene, 1200);
    scene.ok("job run j --expect-fresh");
    assert_eq!(scene.lines("* FROM $ks.t"), masked);
}

#[test]
fn one_restored_table_is_masked_and_the_other_left() {
    let scene = two_tables();
    restore(&scene, 25);

    let run = scene.run("succeeded");

    assert_eq!(
        [&run["tables"][0]["outcome"], &run["tables"][1]["outcome"]],
        ["masked", "still_masked"]
    );
    assert!(joins(&scene));
    assert_eq!(census(&scene), (25, 0));
}

#[test]
fn a_changed_table_is_refused_kept_or_masked_again_as_the_job_says() {
    let mut scene = two_tables();
    scene.cql("INSERT INTO $ks.t (id, email) VALUES (99, 'a tester') USING TTL 9000");
    let changed = scene.lines("* FROM $ks.t");

    scene
        .ctl("job run j")
        .exits(4)
        .says("rows were added, changed or deleted")
        .says("on_changed: keep")
        .says("Nothing was changed");

    let run = scene.set("jobs.j.on_changed", "keep").run("skipped");
    assert!(run["reason"].as_str().unwrap().contains("changed"));
    assert_eq!(scene.lines("* FROM $ks.t"), changed);
    assert_eq!(
        scene.ctl("--json job check j --max-age 1h").exits(1).json()["run"],
        "1"
    );

    scene.set("jobs.j.on_changed", "mask").run("succeeded");
    assert!(joins(&scene));
    assert_eq!(
        times_masked(&scene),
        [vec![Some(2); 20], vec![None]].concat()
    );

    restore(&scene, 20);
    scene
        .ctl("job run j")
        .exits(4)
        .says("would end up masked 2 times");
    scene.cql("INSERT INTO $ks.u (email) VALUES ('a tester')");
    scene.ctl("job run j").exits(4).says("would no longer join");
}

fn add_one_to_u(scene: &Scene<'_>) {
    let row = &scene.select("email, n FROM $ks.u")[0];
    let email = row["email"].as_str().unwrap();
    let n = row["n"].as_i64().unwrap() + 1;
    scene.cql(&format!("UPDATE $ks.u SET n = {n} WHERE email = '{email}'"));
}

/// A tester has written to `u`. The run that masks both tables again finishes that, and fails at this place for `t`.
fn half_masked_again(place: Place, exit: i32) -> Scene<'static> {
    let mut scene = two_tables();
    add_one_to_u(&scene);
    let proxy = scene.proxy();
    let mut is_refilled = false;
    proxy.rule(move |sent| {
        is_refilled |= sent.is_at(Point::WriteRows);
        if is_refilled && sent.is_at(place) {
            Fate::Fail(INVALID)
        } else {
            Fate::Pass
        }
    });
    scene
        .set("jobs.j.on_changed", "mask")
        .ctl("job run j")
        .exits(exit);
    scene.set("clusters.c.port", scene.cluster.nodes[0].port);
    scene
}

#[test]
fn masking_again_that_stopped_halfway_is_not_called_masked_but_completed() {
    let mut scene = half_masked_again(Point::Truncate.of("t"), 5);
    assert!(!joins(&scene));
    scene
        .set("jobs.j.on_changed", ())
        .ctl("job run j")
        .exits(4)
        .says("would no longer join");

    scene
        .set("jobs.j.on_changed", "mask")
        .ok("job run j")
        .says("1 table masked")
        .says("1 table still masked");

    assert!(joins(&scene));
}

#[test]
fn a_table_that_changes_before_the_resume_takes_the_others_along() {
    let scene = half_masked_again(Point::WriteRows.of("t"), 6);
    add_one_to_u(&scene);

    scene.ok("run resume 2");

    assert!(joins(&scene));
    assert_eq!(times_masked(&scene), [Some(3); 20]);
}

#[test]
fn masked_rows_that_outlive_an_abandoned_second_masking_are_not_taken_for_fresh() {
    let mut scene = shared(Version::V5);
    users(&scene, 20);
    let proxy = scene.proxy();
    scene
        .set("jobs.j.on_changed", "mask")
        .start()
        .run("succeeded");
    scene.cql("INSERT INTO $ks.t (id, email) VALUES (99, 'a tester')");

    let before_truncate = proxy.hold(Point::AnnounceTruncate);
    scene.ok("job run j --detach");
    before_truncate.wait_until_reached();
    scene.kill();
    scene.cql("INSERT INTO $ks.t (id, email) VALUES (98, 'another')");
    scene.start().ctl("run wait 2").exits(6);
    scene.ok("run abandon 2 --force");

    scene
        .ctl("job run j")
        .exits(4)
        .says("abandoned")
        .says("restore it");

    restore(&scene, 20);
    scene.run("succeeded");
}

#[test]
fn a_changed_rule_or_secret_masks_nothing_twice() {
    let mut scene = shared(Version::V5);
    users(&scene, 20);
    scene.start().run("succeeded");
    let masked = scene.lines("* FROM $ks.t");

    scene.rules(&mask_t(
        "{column: email, masks: [{type: email}]}, {column: plan, $X}",
    ));
    scene
        .ctl("job run j")
        .exits(4)
        .says("its rules have changed");

    scene.rules(&format!(
        "# Only a comment differs.\n{}",
        mask_t("{masks: [{type: email}], column: email}")
    ));
    scene.run("skipped");

    scene.write("secret", "another secret that is long enough, too");
    scene
        .ctl("job run j")
        .exits(4)
        .says("masked under another secret");
    assert_eq!(scene.lines("* FROM $ks.t"), masked);

    restore(&scene, 20);
    scene.ok("job run j").says("its values will differ");
    assert_eq!(census(&scene), (20, 0));
    assert!(scene.lines("* FROM $ks.t") != masked);
}

#[test]
fn a_table_whose_write_times_are_kept_is_still_known_to_be_masked() {
    let mut scene = shared(Version::V5);
    users(&scene, 3);
    scene.rules(&mask_t(
        "{column: email, write_time: keep, masks: [{type: email}]}",
    ));

    scene.start().run("succeeded");

    assert_eq!(census(&scene), (3, 0));
    assert_eq!(
        scene.lines("WRITETIME(email) FROM $ks.t"),
        vec!["[5]".to_owned(); 3]
    );

    scene.run("skipped");
    restore(&scene, 3);
    scene.run("succeeded");
}

#[test]
fn a_column_that_is_new_tonight_stops_the_run() {
    let mut scene = shared(Version::V5);
    users(&scene, 3);
    scene.rules(&(mask_t("{column: email, masks: [{type: email}]}") + "\nkeep: {t: [id, plan]}"));
    scene.start().run("succeeded");
    restore(&scene, 3);
    scene.cql(
        "ALTER TABLE $ks.t ADD phone text;
        CREATE TABLE $ks.notes (id int PRIMARY KEY)",
    );

    scene
        .ctl("job run j")
        .exits(4)
        .says("keep:\n  t: [phone]\n  notes: [id]");

    assert_eq!(census(&scene), (3, 3));
}

#[test]
fn a_table_whose_masked_cells_were_all_overwritten_is_not_taken_for_fresh() {
    let mut scene = shared(Version::V5);
    users(&scene, 20);
    scene.start().run("succeeded");
    for id in 0..20 {
        scene.cql(&format!(
            "UPDATE $ks.t SET email = 'tester-{id}' WHERE id = {id}"
        ));
    }
    let edited = scene.lines("* FROM $ks.t");

    scene
        .ctl("job run j")
        .exits(4)
        .says("nothing shows that its originals are back")
        .says("--expect-fresh");
    assert_eq!(scene.lines("* FROM $ks.t"), edited);

    scene.ok("job run j --expect-fresh").says("1 table masked");
}

#[test]
fn a_table_that_testers_refilled_is_not_masked_beside_masked_ones() {
    let scene = two_tables();
    let masked = scene.select("email FROM $ks.t WHERE id = 2")[0]["email"]
        .as_str()
        .unwrap()
        .to_owned();
    scene.cql(&format!(
        "TRUNCATE $ks.u;
        INSERT INTO $ks.u (email, n) VALUES ('{masked}', 2)"
    ));

    scene
        .ctl("job run j")
        .exits(4)
        .says("other tables are still masked");

    assert_eq!(
        scene.lines("email FROM $ks.u"),
        scene.lines("email FROM $ks.t WHERE id = 2")
    );
}

#[test]
fn a_reloaded_dump_is_fresh_and_vouches_for_a_table_whose_rows_are_all_new() {
    let scene = two_tables();
    scene.cql(
        "TRUNCATE $ks.t;
        TRUNCATE $ks.u;
        INSERT INTO $ks.u (email, n) VALUES ('plain-$ks-7@mail.test', 7)",
    );
    for id in 0..20 {
        scene.cql(&format!(
            "INSERT INTO $ks.t (id, email) VALUES ({id}, 'plain-$ks-{id}@mail.test')"
        ));
    }

    scene.ok("job run j").says("2 tables masked");

    assert_eq!(census(&scene), (20, 0));
    assert_eq!(
        scene.lines("email FROM $ks.u"),
        scene.lines("email FROM $ks.t WHERE id = 7")
    );
}

#[test]
fn masked_rows_that_are_put_back_after_a_run_on_the_empty_table_are_not_masked_again() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    scene.start().run("succeeded");
    let backup = scene.select("id, email, WRITETIME(email) AS written FROM $ks.t");
    scene.cql("TRUNCATE $ks.t");
    scene.run("succeeded");

    for row in &backup {
        let email = row["email"].as_str().unwrap();
        scene.cql(&format!(
            "UPDATE $ks.t USING TIMESTAMP {} SET email = '{email}' WHERE id = {}",
            row["written"], row["id"]
        ));
        scene.cql(&format!(
            "UPDATE $ks.t USING TIMESTAMP 5 SET plan = 'free' WHERE id = {}",
            row["id"]
        ));
    }

    scene.ctl("job run j").exits(4).says("has changed");
    assert_eq!(census(&scene), (5, 0));
}

#[test]
fn a_table_whose_other_rows_are_dropped_is_not_masked_again() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    scene.rules(&(mask_t("{column: plan, $X}") + "\n  where: plan = 'free'\n  others: drop"));
    scene
        .set("jobs.j.on_changed", "mask")
        .start()
        .run("succeeded");
    scene.cql("INSERT INTO $ks.t (id, plan) VALUES (99, 'a tester')");

    scene
        .ctl("job run j")
        .exits(4)
        .says("would drop rows by their masked values");

    assert_eq!(scene.lines("id FROM $ks.t").len(), 6);
}
