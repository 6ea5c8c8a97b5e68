//! Night after night: what a run makes of tables that an earlier one masked.

use cassmask_tests::{
    Place, Point, Scene, Version,
    proxy::{Fate, INVALID},
};

use crate::{census, mask_t, restore, shared, times_masked, users};

on_both!(a_masked_table_is_skipped_and_a_restored_one_masked_alike);

/// `t`, and a table `u` that joins it.
fn two_tables() -> Scene<'static> {
    let mut it = shared(Version::V5);
    users(&it, 20);
    it.cql("CREATE TABLE $ks.u (email text PRIMARY KEY, n int);\n INSERT INTO $ks.u (email, n) VALUES ('plain-$ks-1@mail.test', 1)");
    it.rules(
        &(mask_t("&rule {column: email, masks: [{type: email}]}")
            + "\n- {type: mask_table, table: u, rules: [*rule]}"),
    );
    it.start().run("succeeded");
    it
}

fn joins(it: &Scene<'_>) -> bool {
    it.lines("email FROM $ks.u") == it.lines("email FROM $ks.t WHERE id = 1")
}

fn a_masked_table_is_skipped_and_a_restored_one_masked_alike(version: Version) {
    let mut it = shared(version);
    users(&it, 1200);
    it.set("secret_file", ())
        .start()
        .ctl("job check j --max-age 1h")
        .exits(1);
    it.ok("job run j --expect-fresh");
    let masked = it.lines("* FROM $ks.t");

    assert_eq!(
        it.start().run("skipped")["reason"],
        "every table is still masked"
    );
    it.ok("job check j --max-age 1h");
    it.ctl("job check j --max-age 1ns").exits(1);
    it.ctl("job run j --expect-fresh")
        .exits(4)
        .says("masked rows are in");
    // A restore may take the ledger with it.
    it.cql("DROP TABLE $ks.dm_run_history");
    it.run("skipped");
    assert_eq!(it.lines("* FROM $ks.t"), masked);

    restore(&it, 1200);
    it.ok("job run j --expect-fresh");
    assert_eq!(it.lines("* FROM $ks.t"), masked);
}

#[test]
fn one_restored_table_is_masked_and_the_other_left() {
    let it = two_tables();
    restore(&it, 25);

    let run = it.run("succeeded");

    assert_eq!(
        [&run["tables"][0]["outcome"], &run["tables"][1]["outcome"]],
        ["masked", "still_masked"]
    );
    assert!(joins(&it) && census(&it) == (25, 0));
}

#[test]
fn a_changed_table_is_refused_kept_or_masked_again_as_the_job_says() {
    let mut it = two_tables();
    it.cql("INSERT INTO $ks.t (id, email) VALUES (99, 'a tester') USING TTL 9000");
    let changed = it.lines("* FROM $ks.t");
    it.ctl("job run j")
        .exits(4)
        .says("rows were added, changed or deleted")
        .says("on_changed: keep")
        .says("Nothing was changed");

    assert!(
        it.set("jobs.j.on_changed", "keep").run("skipped")["reason"]
            .as_str()
            .unwrap()
            .contains("changed")
    );
    assert_eq!(it.lines("* FROM $ks.t"), changed);
    assert_eq!(
        it.ctl("--json job check j --max-age 1h").exits(1).json()["run"],
        "1"
    );

    it.set("jobs.j.on_changed", "mask").run("succeeded");
    assert!(joins(&it));
    assert_eq!(times_masked(&it), [vec![Some(2); 20], vec![None]].concat());

    restore(&it, 20);
    it.ctl("job run j")
        .exits(4)
        .says("would end up masked 2 times");
    it.cql("INSERT INTO $ks.u (email) VALUES ('a tester')");
    it.ctl("job run j").exits(4).says("would no longer join");
}

fn add_one_to_u(it: &Scene<'_>) {
    let row = &it.select("email, n FROM $ks.u")[0];
    let (email, n) = (
        row["email"].as_str().unwrap(),
        row["n"].as_i64().unwrap() + 1,
    );
    it.cql(&format!("UPDATE $ks.u SET n = {n} WHERE email = '{email}'"));
}

/// A tester has written to `u`. The run that masks both tables again finishes that, and fails at this place for `t`.
fn half_masked_again(place: Place, exit: i32) -> Scene<'static> {
    let mut it = two_tables();
    add_one_to_u(&it);
    let (proxy, mut is_refilled) = (it.proxy(), false);
    proxy.rule(move |sent| {
        is_refilled |= sent.is_at(Point::WriteRows);
        if is_refilled && sent.is_at(place) {
            Fate::Fail(INVALID)
        } else {
            Fate::Pass
        }
    });
    it.set("jobs.j.on_changed", "mask")
        .ctl("job run j")
        .exits(exit);
    it.set("clusters.c.port", it.cluster.nodes[0].port);
    it
}

#[test]
fn masking_again_that_stopped_halfway_is_not_called_masked_but_completed() {
    let mut it = half_masked_again(Point::Truncate.of("t"), 5);
    assert!(!joins(&it));
    it.set("jobs.j.on_changed", ())
        .ctl("job run j")
        .exits(4)
        .says("would no longer join");

    it.set("jobs.j.on_changed", "mask")
        .ok("job run j")
        .says("1 table masked")
        .says("1 table still masked");

    assert!(joins(&it));
}

#[test]
fn a_table_that_changes_before_the_resume_takes_the_others_along() {
    let it = half_masked_again(Point::WriteRows.of("t"), 6);
    add_one_to_u(&it);

    it.ok("run resume 2");

    assert!(joins(&it));
    assert_eq!(times_masked(&it), [Some(3); 20]);
}

#[test]
fn masked_rows_that_outlive_an_abandoned_second_masking_are_not_taken_for_fresh() {
    let mut it = shared(Version::V5);
    users(&it, 20);
    let proxy = it.proxy();
    it.set("jobs.j.on_changed", "mask").start().run("succeeded");
    it.cql("INSERT INTO $ks.t (id, email) VALUES (99, 'a tester')");
    let armed = proxy.hold(Point::AnnounceTruncate);
    it.ok("job run j --detach");
    armed.wait_until_reached();
    it.kill();
    it.cql("INSERT INTO $ks.t (id, email) VALUES (98, 'another')");
    it.start().ctl("run wait 2").exits(6);
    it.ok("run abandon 2 --force");

    it.ctl("job run j")
        .exits(4)
        .says("abandoned")
        .says("restore it");

    restore(&it, 20);
    it.run("succeeded");
}

#[test]
fn a_changed_rule_or_secret_masks_nothing_twice() {
    let mut it = shared(Version::V5);
    users(&it, 20);
    it.start().run("succeeded");
    let masked = it.lines("* FROM $ks.t");

    it.rules(&mask_t(
        "{column: email, masks: [{type: email}]}, {column: plan, $X}",
    ));
    it.ctl("job run j").exits(4).says("its rules have changed");
    it.rules(&format!(
        "# Only a comment differs.\n{}",
        mask_t("{masks: [{type: email}], column: email}")
    ));
    it.run("skipped");
    it.write("secret", "another secret that is long enough, too");
    it.ctl("job run j")
        .exits(4)
        .says("masked under another secret");
    assert_eq!(it.lines("* FROM $ks.t"), masked);

    restore(&it, 20);
    it.ok("job run j").says("its values will differ");
    assert!(census(&it) == (20, 0) && it.lines("* FROM $ks.t") != masked);
}

#[test]
fn a_table_whose_write_times_are_kept_is_still_known_to_be_masked() {
    let mut it = shared(Version::V5);
    users(&it, 3);
    it.rules(&mask_t(
        "{column: email, write_time: keep, masks: [{type: email}]}",
    ));

    it.start().run("succeeded");

    assert_eq!(
        (census(&it), it.lines("WRITETIME(email) FROM $ks.t")),
        ((3, 0), vec!["[5]".to_owned(); 3])
    );
    it.run("skipped");
    restore(&it, 3);
    it.run("succeeded");
}

#[test]
fn a_column_that_is_new_tonight_stops_the_run() {
    let mut it = shared(Version::V5);
    users(&it, 3);
    it.rules(&(mask_t("{column: email, masks: [{type: email}]}") + "\nkeep: {t: [id, plan]}"));
    it.start().run("succeeded");
    restore(&it, 3);
    it.cql("ALTER TABLE $ks.t ADD phone text;\n CREATE TABLE $ks.notes (id int PRIMARY KEY)");

    it.ctl("job run j")
        .exits(4)
        .says("keep:\n  t: [phone]\n  notes: [id]");

    assert_eq!(census(&it), (3, 3));
}

#[test]
fn a_table_whose_masked_cells_were_all_overwritten_is_not_taken_for_fresh() {
    let mut it = shared(Version::V5);
    users(&it, 20);
    it.start().run("succeeded");
    (0..20).for_each(|id| {
        it.cql(&format!(
            "UPDATE $ks.t SET email = 'tester-{id}' WHERE id = {id}"
        ))
    });
    let edited = it.lines("* FROM $ks.t");

    it.ctl("job run j")
        .exits(4)
        .says("nothing shows that its originals are back")
        .says("--expect-fresh");
    assert_eq!(it.lines("* FROM $ks.t"), edited);

    it.ok("job run j --expect-fresh").says("1 table masked");
}

#[test]
fn a_table_that_testers_refilled_is_not_masked_beside_masked_ones() {
    let it = two_tables();
    let masked = it.select("email FROM $ks.t WHERE id = 2")[0]["email"]
        .as_str()
        .unwrap()
        .to_owned();
    it.cql(&format!(
        "TRUNCATE $ks.u;\n INSERT INTO $ks.u (email, n) VALUES ('{masked}', 2)"
    ));

    it.ctl("job run j")
        .exits(4)
        .says("other tables are still masked");

    assert_eq!(
        it.lines("email FROM $ks.u"),
        it.lines("email FROM $ks.t WHERE id = 2")
    );
}

#[test]
fn a_reloaded_dump_is_fresh_and_vouches_for_a_table_whose_rows_are_all_new() {
    let it = two_tables();
    it.cql("TRUNCATE $ks.t;\n TRUNCATE $ks.u;\n INSERT INTO $ks.u (email, n) VALUES ('plain-$ks-7@mail.test', 7)");
    (0..20).for_each(|id| {
        it.cql(&format!(
            "INSERT INTO $ks.t (id, email) VALUES ({id}, 'plain-$ks-{id}@mail.test')"
        ))
    });

    it.ok("job run j").says("2 tables masked");

    assert_eq!(census(&it), (20, 0));
    assert_eq!(
        it.lines("email FROM $ks.u"),
        it.lines("email FROM $ks.t WHERE id = 7")
    );
}

#[test]
fn a_job_that_masks_nothing_says_so() {
    let mut it = shared(Version::V5);
    users(&it, 3);
    it.rules("tasks: []");

    it.start()
        .ok("job run j")
        .says("warning: no rule masks any table")
        .omits("still masked");

    it.ok("run report 1 --format html")
        .says("Nothing was masked")
        .omits("verdict good");
    it.ok("status").says("no rule masks any table");
    it.ctl("job check j --max-age 1h").exits(1);
}

#[test]
fn a_table_that_has_lost_its_rows_is_named_night_after_night() {
    let mut it = shared(Version::V5);
    users(&it, 3);
    it.start().run("succeeded");
    it.cql("TRUNCATE $ks.t");
    let warning = it.fill("warning: $ks.t has lost all of its rows");

    it.ok("job check j --max-age 1h")
        .says(&warning)
        .says("no rows to mask");
    it.ok("job run j")
        .says(&warning)
        .says("1 table with no rows to mask")
        .omits("1 table masked");
    it.ok("job run j")
        .says(&warning)
        .says("is empty")
        .omits("still masked");

    it.ok("run report 2 --format html")
        .says("No rows to mask")
        .omits("verdict good");
}

#[test]
fn cells_that_come_out_equal_are_counted() {
    let mut it = shared(Version::V5);
    users(&it, 5);
    it.cql("UPDATE $ks.t SET email = 'x' WHERE id = 1;\n DELETE plan FROM $ks.t WHERE id = 2");
    it.rules(&mask_t("{column: email, $X}, {column: plan, masks: [{type: transform_case, transform: lowercase}]}"));

    it.start()
        .ok("job run j")
        .says(&it.fill("masking changed none of the 4 values of $ks.t.plan"))
        .omits("t.email");

    assert_eq!(it.json("run show 1")["tables"][0]["cells_equal"], 5);
    it.ok("run report 1 --format html")
        .says("cells that came out equal: 5");
}

#[test]
fn masked_rows_that_are_put_back_after_a_run_on_the_empty_table_are_not_masked_again() {
    let mut it = shared(Version::V5);
    users(&it, 5);
    it.start().run("succeeded");
    let backup = it.select("id, email, WRITETIME(email) AS written FROM $ks.t");
    it.cql("TRUNCATE $ks.t");
    it.run("succeeded");

    for row in &backup {
        let email = row["email"].as_str().unwrap();
        it.cql(&format!(
            "UPDATE $ks.t USING TIMESTAMP {} SET email = '{email}' WHERE id = {}",
            row["written"], row["id"]
        ));
        it.cql(&format!(
            "UPDATE $ks.t USING TIMESTAMP 5 SET plan = 'free' WHERE id = {}",
            row["id"]
        ));
    }

    it.ctl("job run j").exits(4).says("has changed");
    assert_eq!(census(&it), (5, 0));
}

#[test]
fn a_table_whose_other_rows_are_dropped_is_not_masked_again() {
    let mut it = shared(Version::V5);
    users(&it, 5);
    it.rules(&(mask_t("{column: plan, $X}") + "\n  where: plan = 'free'\n  others: drop"));
    it.set("jobs.j.on_changed", "mask").start().run("succeeded");
    it.cql("INSERT INTO $ks.t (id, plan) VALUES (99, 'a tester')");

    it.ctl("job run j")
        .exits(4)
        .says("would drop rows by their masked values");

    assert_eq!(it.lines("id FROM $ks.t").len(), 6);
}
