//! Statements whose replies are lost, and statements that land late.

use std::collections::HashMap;

use cassmask_tests::{
    Cluster, Point, Scene, Version, crash,
    proxy::{Fate, OVERLOADED},
};

use crate::{EMAIL, census, held_at, hold_run, mask_t, shared, users};

on_both!(lost_replies_double_no_list);

fn lost_replies_double_no_list(version: Version) {
    let mut scene = crash::scene(Cluster::shared(version));
    let proxy = scene.proxy();
    let mut counts = HashMap::new();
    proxy.rule(move |statement| {
        let Some(point) = statement.point else {
            return Fate::Pass;
        };

        // Each table's statements are counted apart.
        let is_about_orders = statement.text.contains("orders");
        let count: &mut usize = counts.entry((point, is_about_orders)).or_default();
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
fn a_truncate_that_lands_late_is_outwaited() {
    let mut scene = crash::scene(Cluster::shared(Version::V5));
    let proxy = scene.proxy();
    let gate = proxy.break_and_hold(Point::Truncate);

    scene.start().ok("job run j --detach");
    scene.wait_for_output("run show 1", "a TRUNCATE that got no answer");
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

/// The tables `t` and `u`, which share one staging table.
fn two_tables() -> Scene<'static> {
    let scene = shared(Version::V5);
    users(&scene, 50);
    scene.cql(
        "CREATE TABLE $ks.u (id int PRIMARY KEY, email text);
        INSERT INTO $ks.u (id, email) VALUES (1, 'ada@mail.test')",
    );
    let task_for_u = format!("\n- {{type: mask_table, table: u, rules: [{EMAIL}]}}");
    scene.rules(&(mask_t(EMAIL) + &task_for_u));
    scene
}

#[test]
fn a_table_is_looked_at_again_after_another_of_its_group_was_refilled() {
    let mut scene = two_tables();
    let (proxy, verified) = hold_run(&mut scene, Point::RecordVerified.nth(2));
    scene.cql("TRUNCATE $ks.t");
    let refill = proxy.hold(Point::WriteRows);
    verified.open();

    refill.wait_until_reached();
    scene.cql("TRUNCATE $ks.u");
    refill.open();

    scene.ok("run wait 1");
    assert_eq!(census(&scene), (50, 0));
    assert_eq!(scene.lines("id FROM $ks.u"), ["[1]"]);
    assert!(!scene.has_staging());
}

#[test]
fn staging_stays_for_a_table_that_was_truncated_together_with_the_ledger() {
    let mut scene = two_tables();
    let (proxy, verified) = hold_run(&mut scene, Point::RecordVerified.nth(2));
    scene.cql("TRUNCATE $ks.t");
    let reopening = proxy.hold(Point::ConfirmTruncate);
    verified.open();

    reopening.wait_until_reached();
    scene.cql("TRUNCATE $ks.dm_run_history");
    reopening.open();

    scene.ctl("run wait 1").exits(6);
    assert!(scene.has_staging());
}

#[test]
fn a_truncate_that_landed_does_not_vouch_for_a_later_one() {
    let (mut scene, proxy, _recording_that_it_landed) =
        held_at(Point::ConfirmTruncate, Version::V5);
    scene.kill();
    let late = proxy.break_and_hold(Point::Truncate);

    scene.start();

    scene.wait_for_output("run show 1", "a TRUNCATE that got no answer");
    late.open();
    scene.ok("run wait 1");
    assert_eq!(census(&scene), (50, 0));
}
