//! Expiries that CQL hides, and those at the server's limit.

use cassmask_tests::{Point, Scene, Version, wait_until};

use crate::{hold_run, mask_t, shared};

on_both!(
    rows_of_keys_alone_get_the_default_ttl,
    rows_of_keys_that_expire_during_the_run_are_not_blamed_on_a_writer,
    an_expiry_at_the_servers_limit_is_held_short_of_it,
);

const MASK_ID: &str = "{column: id, masks: [{type: imitate_unique}]}";

/// A table of 20 keys, which are masked.
fn keys(version: Version, options: &str) -> Scene<'static> {
    let scene = shared(version);
    scene.cql(&format!(
        "CREATE TABLE $ks.t (id int PRIMARY KEY) {options}"
    ));
    scene.cql_all((0..20).map(|id| format!("INSERT INTO $ks.t (id) VALUES ({id}) USING TTL 9000")));
    scene.rules(&mask_t(MASK_ID));
    scene
}

fn rows_of_keys_alone_get_the_default_ttl(version: Version) {
    let mut scene = keys(version, "WITH default_time_to_live = 12");

    scene.start().ok("job run j").omits("shows no TTL");

    wait_until("the rows to expire", || {
        scene.lines("id FROM $ks.t").is_empty()
    });
    scene.run("skipped");
}

#[test]
fn without_a_default_they_stay_and_are_counted() {
    let mut scene = keys(Version::V5, "");

    scene
        .start()
        .ok("job run j")
        .says(&scene.fill("in 20 rows of $ks.t, CQL shows no TTL"));

    assert_eq!(scene.lines("id FROM $ks.t").len(), 20);
}

#[test]
fn elements_on_4_1_expire_with_the_other_cells_of_their_row() {
    let mut scene = shared(Version::V4);
    scene
        .cql("CREATE TABLE $ks.t (id int PRIMARY KEY, name text, tags set<text>, items list<int>)");
    scene.rules(&mask_t("{column: name, $X}"));
    scene.start().ok("status");
    scene.cql(
        "INSERT INTO $ks.t (id, name, tags, items) VALUES (1, 'brief', {'a'}, [1, 2]) \
         USING TTL 15;
         INSERT INTO $ks.t (id, name, tags) VALUES (2, 'lasting', {'b'})",
    );

    scene.ok("job run j").says("in 1 row of");

    wait_until("the first row to expire whole", || {
        scene.lines("id, tags FROM $ks.t") == [r#"[2,["b"]]"#]
    });
    assert_eq!(
        scene.run("skipped")["reason"],
        "every table is still masked"
    );
}

fn rows_of_keys_that_expire_during_the_run_are_not_blamed_on_a_writer(version: Version) {
    let mut scene = keys(version, "");
    let (proxy, claim) = hold_run(&mut scene, Point::Claim);
    scene.cql(
        "INSERT INTO $ks.t (id) VALUES (100) USING TTL 5;
        INSERT INTO $ks.t (id) VALUES (101) USING TTL 5",
    );
    let staged = proxy.hold(Point::ReadBlock);
    claim.open();
    staged.wait_until_reached();

    wait_until("two rows to expire", || {
        scene.lines("id FROM $ks.t").len() == 20
    });
    staged.open();

    scene.ok("run wait 1");
    assert_eq!(scene.lines("id FROM $ks.t").len(), 20);
}

#[test]
fn a_deleted_row_of_keys_is_not_taken_for_an_expired_one() {
    for options in ["", "WITH default_time_to_live = 9000"] {
        let mut scene = keys(Version::V5, options);
        let (_proxy, staged) = hold_run(&mut scene, Point::ReadBlock);

        scene.cql("DELETE FROM $ks.t WHERE id = 7");
        staged.open();

        scene.ctl("run wait 1").exits(5).says("was written to");
        assert_eq!(scene.lines("id FROM $ks.t").len(), 19);
    }
}

fn an_expiry_at_the_servers_limit_is_held_short_of_it(version: Version) {
    const LIMIT: i64 = 2_147_483_646;
    let left = || LIMIT - jiff::Timestamp::now().as_second();
    let mut scene = shared(version);
    scene.cql("CREATE TABLE $ks.t (id int PRIMARY KEY, name text)");
    scene.rules(&mask_t("{column: name, $X}"));
    // The second may change on the way to the server, which then refuses the TTL.
    let insert = || {
        scene.fill(&format!(
            "INSERT INTO $ks.t (id, name) VALUES (1, 'n') USING TTL {}",
            left()
        ))
    };
    wait_until("the row to be written", || {
        scene.cql.attempt(&insert()).is_ok()
    });
    let (_proxy, write) = hold_run(&mut scene, Point::WriteRows);

    let held_at = left();
    wait_until("the write to be two seconds late", || left() <= held_at - 2);
    write.open();

    scene.ok("run wait 1");
    let ttl = scene.select("TTL(name) AS ttl FROM $ks.t")[0]["ttl"]
        .as_i64()
        .unwrap();
    assert!((0..600).contains(&(left() - ttl)), "{ttl}");
}
