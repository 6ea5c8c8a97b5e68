//! A daemon whose clock is wrong, or jumps.

use cassmask_tests::{Point, Scene, Version, wait_until};

use crate::{census, hold_run, shared, users};

/// The daemon's wall clock is off by `offset`, such as `+10m`.
fn with_offset(offset: &str) -> Scene<'static> {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    scene.use_fake_clock(offset);
    scene
}

/// A slow reply of the node adds to the difference that `doctor` measures.
#[track_caller]
fn wait_for_doctor(scene: &Scene<'_>, words: &str) {
    wait_until(&format!("`doctor` to pass, and to say `{words}`"), || {
        let reply = scene.ctl("doctor");
        reply.code == 0 && reply.out.contains(words)
    });
}

#[test]
fn a_clock_that_is_ahead_does_not_make_later_deletes_useless() {
    let mut scene = with_offset("+10m");
    wait_for_doctor(scene.start(), "differ by 10m");
    scene.run("succeeded");
    scene.ok("denylist add $ks.t 3");

    scene.cql("DELETE FROM $ks.t WHERE id = 1");
    scene.cql(
        "DELETE FROM system_distributed.partition_denylist \
         WHERE ks_name = '$ks' AND table_name = 't'",
    );

    scene.ok("denylist reload");
    assert_eq!(census(&scene), (4, 0));
}

#[test]
fn a_clock_that_jumps_during_a_run_changes_no_ttl() {
    for jump in ["+1h", "-1h"] {
        let mut scene = with_offset("+0");
        scene.cql("UPDATE $ks.t USING TTL 1000 SET plan = 'trial' WHERE id = 1");
        let (_proxy, gate) = hold_run(&mut scene, Point::Truncate);

        scene.set_clock_offset(jump);
        wait_for_doctor(&scene, "differ by 1h");
        gate.open();

        scene.ok("run wait 1");
        let ttl = scene.select("TTL(plan) AS ttl FROM $ks.t WHERE id = 1")[0]["ttl"].as_i64();
        assert!(
            ttl.is_some_and(|ttl| (800..=1001).contains(&ttl)),
            "{ttl:?} after {jump}"
        );
    }
}
