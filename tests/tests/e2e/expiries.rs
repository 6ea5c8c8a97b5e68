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
    let it = shared(version);
    it.cql(&format!(
        "CREATE TABLE $ks.t (id int PRIMARY KEY) {options}"
    ));
    it.cql.run_all((0..20).map(|id| {
        it.fill(&format!(
            "INSERT INTO $ks.t (id) VALUES ({id}) USING TTL 9000"
        ))
    }));
    it.rules(&mask_t(MASK_ID));
    it
}

fn rows_of_keys_alone_get_the_default_ttl(version: Version) {
    let mut it = keys(version, "WITH default_time_to_live = 12");

    it.start().ok("job run j").omits("shows no TTL");

    wait_until("the rows to expire", || {
        it.lines("id FROM $ks.t").is_empty()
    });
    it.run("skipped");
}

#[test]
fn without_a_default_they_stay_and_are_counted() {
    let mut it = keys(Version::V5, "");

    it.start()
        .ok("job run j")
        .says(&it.fill("in 20 rows of $ks.t, CQL shows no TTL"));

    assert_eq!(it.lines("id FROM $ks.t").len(), 20);
}

#[test]
fn elements_on_4_1_expire_with_the_other_cells_of_their_row() {
    let mut it = shared(Version::V4);
    it.cql("CREATE TABLE $ks.t (id int PRIMARY KEY, name text, tags set<text>, items list<int>)");
    it.rules(&mask_t("{column: name, $X}"));
    it.start().ok("status");
    it.cql(
        "INSERT INTO $ks.t (id, name, tags, items) VALUES (1, 'brief', {'a'}, [1, 2]) USING TTL 15;
         INSERT INTO $ks.t (id, name, tags) VALUES (2, 'lasting', {'b'})",
    );

    it.ok("job run j").says("in 1 row of");

    wait_until("the first row to expire whole", || {
        it.lines("id, tags FROM $ks.t") == [r#"[2,["b"]]"#]
    });
    assert_eq!(it.run("skipped")["reason"], "every table is still masked");
}

fn rows_of_keys_that_expire_during_the_run_are_not_blamed_on_a_writer(version: Version) {
    let mut it = keys(version, "");
    let (proxy, claim) = hold_run(&mut it, Point::Claim);
    it.cql("INSERT INTO $ks.t (id) VALUES (100) USING TTL 5;\n INSERT INTO $ks.t (id) VALUES (101) USING TTL 5");
    let staged = proxy.hold(Point::ReadBlock);
    claim.open();
    staged.wait_until_reached();

    wait_until("two rows to expire", || {
        it.lines("id FROM $ks.t").len() == 20
    });
    staged.open();

    it.ok("run wait 1");
    assert_eq!(it.lines("id FROM $ks.t").len(), 20);
}

#[test]
fn a_deleted_row_of_keys_is_not_taken_for_an_expired_one() {
    for options in ["", "WITH default_time_to_live = 9000"] {
        let mut it = keys(Version::V5, options);
        let (_proxy, staged) = hold_run(&mut it, Point::ReadBlock);

        it.cql("DELETE FROM $ks.t WHERE id = 7");
        staged.open();

        it.ctl("run wait 1").exits(5).says("was written to");
        assert_eq!(it.lines("id FROM $ks.t").len(), 19);
    }
}

fn an_expiry_at_the_servers_limit_is_held_short_of_it(version: Version) {
    const LIMIT: i64 = 2_147_483_646;
    let left = || LIMIT - jiff::Timestamp::now().as_second();
    let mut it = shared(version);
    it.cql("CREATE TABLE $ks.t (id int PRIMARY KEY, name text)");
    it.rules(&mask_t("{column: name, $X}"));
    // The second may change on the way to the server, which then refuses the TTL.
    let insert = || {
        it.fill(&format!(
            "INSERT INTO $ks.t (id, name) VALUES (1, 'n') USING TTL {}",
            left()
        ))
    };
    wait_until("the row to be written", || {
        it.cql.attempt(&insert()).is_ok()
    });
    let (_proxy, write) = hold_run(&mut it, Point::WriteRows);

    let held_at = left();
    wait_until("the write to be two seconds late", || left() <= held_at - 2);
    write.open();

    it.ok("run wait 1");
    let ttl = it.select("TTL(name) AS ttl FROM $ks.t")[0]["ttl"]
        .as_i64()
        .unwrap();
    assert!((0..600).contains(&(left() - ttl)), "{ttl}");
}
