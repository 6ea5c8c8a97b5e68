//! A daemon whose clock is wrong, or jumps.

use cassmask_tests::{Point, Scene, Version, tools::FAKETIME};

use crate::{census, hold_run, shared, users};

/// The daemon's wall clock is off by what the file `offset` says, such as `+10m`.
fn with_offset(offset: &str) -> Scene<'static> {
    let mut it = shared(Version::V5);
    users(&it, 5);
    it.write("offset", offset);
    it.env.extend([
        ("LD_PRELOAD", FAKETIME.display().to_string()),
        (
            "FAKETIME_TIMESTAMP_FILE",
            it.folder.join("offset").display().to_string(),
        ),
        ("FAKETIME_NO_CACHE", "1".into()),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
    ]);
    it
}

#[test]
fn a_clock_that_is_ahead_does_not_make_later_deletes_useless() {
    let mut it = with_offset("+10m");
    it.start().ok("doctor").says("differ by 10m");
    it.run("succeeded");
    it.ok("denylist add $ks.t 3");

    it.cql("DELETE FROM $ks.t WHERE id = 1");
    it.cql("DELETE FROM system_distributed.partition_denylist WHERE ks_name = '$ks' AND table_name = 't'");

    it.ok("denylist reload");
    assert_eq!(census(&it), (4, 0));
}

#[test]
fn a_clock_that_jumps_during_a_run_changes_no_ttl() {
    for jump in ["+1h", "-1h"] {
        let mut it = with_offset("+0");
        it.cql("UPDATE $ks.t USING TTL 1000 SET plan = 'trial' WHERE id = 1");
        let (_proxy, gate) = hold_run(&mut it, Point::Truncate);

        it.write("offset", jump);
        it.ok("doctor").says("differ by 1h");
        gate.open();

        it.ok("run wait 1");
        let ttl = it.select("TTL(plan) AS ttl FROM $ks.t WHERE id = 1")[0]["ttl"].as_i64();
        assert!(
            ttl.is_some_and(|ttl| (800..=1001).contains(&ttl)),
            "{ttl:?} after {jump}"
        );
    }
}
