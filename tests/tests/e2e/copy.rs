//! Copy jobs.

use cassmask_tests::{
    Point, Version, json,
    proxy::{Fate, Gate, INVALID},
    scene::entry,
};

use crate::{EMAIL, census, mask_t, shared, source_and_target, users};

on_both!(a_keyspace_is_copied_masked_to_another_cluster);

fn a_keyspace_is_copied_masked_to_another_cluster(version: Version) {
    let other = if version == Version::V4 {
        Version::V5
    } else {
        Version::V4
    };
    let (mut from, mut to) = (shared(version), shared(other));
    users(&from, 300);
    from.cql("CREATE TYPE $ks.home (city text);
        CREATE INDEX ON $ks.t (plan);
        CREATE MATERIALIZED VIEW $ks.v AS SELECT * FROM $ks.t WHERE email IS NOT NULL AND id IS NOT NULL PRIMARY KEY (email, id) WITH compression = {'enabled': false};
        CREATE TABLE $ks.kept (id int, n int, at frozen<home>, l list<int>, PRIMARY KEY (id, n)) WITH CLUSTERING ORDER BY (n DESC) AND comment = 'FROM $ks.t';
        INSERT INTO $ks.kept (id, n, at, l) VALUES (1, 2, {city: 'c'}, [2, 1]) USING TIMESTAMP 9;
        CREATE TABLE $ks.hits (id int PRIMARY KEY, n counter, m counter);
        UPDATE $ks.hits SET n = n + 5 WHERE id = 1;
        CREATE TABLE $ks.sessions (id text PRIMARY KEY);
        INSERT INTO $ks.sessions (id) VALUES ('plain-$ks-session')");
    from.start().ok("denylist add $ks.t 7 --force");
    from.use_role(&["SELECT"]);
    let mut source = entry(from.cluster);
    (
        source["username"],
        source["password_file"],
        source["maskable"],
    ) = (
        json!(from.keyspace),
        json!(from.folder.join("role.password")),
        json!(false),
    );
    to.set("clusters.prod", source).set(
        "jobs.j.source",
        json!({"cluster": "prod", "keyspace": from.keyspace, "max_rows_per_second": 5000}),
    );
    to.write(
        "rules.yaml",
        &from.ruleset(&(mask_t(EMAIL) + "\n- {type: truncate_table, table: sessions}")),
    );
    let source_tables = from.tables();

    to.start()
        .ctl("job run j")
        .exits(4)
        .says("has 1 denylisted partition")
        .says("on_denylisted: drop");
    assert_eq!(to.tables(), [""; 0]);
    to.set("jobs.j.on_denylisted", "drop")
        .ok("job run j")
        .says("without 1 denylisted partition (token 1634052884888577606)");
    to.cql("INSERT INTO $ks.t (id, email) VALUES (999, 'yesterday')");
    to.run("succeeded");

    assert_eq!(
        (
            census(&to),
            to.lines("id FROM $ks.v").len(),
            to.lines("id FROM $ks.t WHERE plan = 'free'").len()
        ),
        ((299, 0), 299, 299)
    );
    for query in [
        "id, n, at, l, WRITETIME(at) FROM $ks.kept",
        "* FROM $ks.hits",
        "WRITETIME(plan) FROM $ks.t WHERE id = 1",
    ] {
        assert_eq!(to.lines(query), from.lines(query));
    }
    assert_eq!(
        (
            to.lines("* FROM $ks.sessions"),
            to.files_with(&from.fill("plain-$ks-")),
            from.tables()
        ),
        (vec![], vec![], source_tables)
    );
    assert_eq!(to.cluster.nodes[0].snapshots(&to.keyspace), [""; 0]);
    to.ctl("denylist list").exits(2).says("--cluster");
}

#[test]
fn a_target_that_differs_or_is_the_source_is_refused() {
    let (from, mut to) = source_and_target(3);
    to.cql("CREATE TABLE $ks.t (id int PRIMARY KEY, email blob, plan text)");
    to.start()
        .ctl("job run j")
        .exits(4)
        .says("only the source has email text; only the target has email blob");

    let alias = to.get("clusters.c");
    to.set("clusters.alias", alias)
        .set("jobs.j.source.cluster", "alias")
        .set("jobs.j.keyspace", from.keyspace.as_str());
    to.ctl("job run j").exits(4).says("both source and target");
    to.set("jobs.j.keyspace", "absent")
        .ctl("job run j")
        .exits(4)
        .says("keyspace absent does not exist");
    assert_eq!((census(&from), from.tables()), ((3, 3), vec!["t".into()]));
}

#[test]
fn a_row_that_comes_to_match_during_the_copy_is_masked() {
    let (from, mut to) = source_and_target(50);
    to.write(
        "rules.yaml",
        &from.ruleset(&(mask_t(EMAIL) + "\n  where: plan = 'pro'\n  others: keep")),
    );
    let (proxy, gate) = (to.proxy(), Gate::default());
    let held = gate.clone();
    proxy.rule(move |it| {
        if it.text.contains("WRITETIME") && it.page_size.is_some() {
            Fate::Hold(held.clone())
        } else {
            Fate::Pass
        }
    });
    to.start().ok("job run j --detach");
    gate.wait_until_reached();

    (0..50).for_each(|id| {
        from.cql(&format!(
            "UPDATE $ks.t USING TIMESTAMP 6 SET plan = 'pro' WHERE id = {id}"
        ))
    });
    gate.open();

    to.ok("run wait 1");
    assert_eq!(census(&to), (50, 0));
}

#[test]
fn a_copy_that_was_stopped_is_just_run_again() {
    let (from, mut to) = source_and_target(200);
    from.cql("CREATE TABLE $ks.hits (id int PRIMARY KEY, n counter);\n UPDATE $ks.hits SET n = n + 5 WHERE id = 1");
    to.write("rules.yaml", &from.ruleset(&mask_t(EMAIL)));
    let proxy = to.proxy();
    proxy.once(Point::WriteRows.nth(3), || Fate::Fail(INVALID));
    to.start()
        .ctl("job run j")
        .exits(5)
        .says("1 table incomplete");
    let gate = proxy.hold(Point::WriteRows.nth(3));
    to.ok("job run j --detach");
    gate.wait_until_reached();
    to.start().wait_for_state("2", "failed");
    to.ctl("run wait 2").exits(5).says("1 table incomplete");
    proxy.once(Point::WriteRows.of("hits"), || Fate::LoseReply);

    to.run("succeeded");

    assert_eq!(
        (census(&to), to.lines("* FROM $ks.hits"), census(&from)),
        ((200, 0), vec!["[1,5]".into()], (200, 200))
    );
    // Masking the copy in place would mask the masks.
    to.set("jobs.j.source", ()).run("skipped");
}

#[test]
fn the_truncate_of_a_failed_copy_is_outwaited_by_the_next() {
    let (_from, mut to) = source_and_target(20);
    let (proxy, late) = (to.proxy(), Gate::default());
    to.start().run("succeeded");
    let held = late.clone();
    proxy.once(Point::Truncate, || Fate::BreakAndHold(held));
    to.run("failed");

    to.ok("job run j --detach");

    cassmask_tests::wait_until("the run to wait", || {
        to.ok("run show 3")
            .out
            .contains("a TRUNCATE that got no answer")
    });
    late.open();
    to.ok("run wait 3");
    assert_eq!(census(&to), (20, 0));
}
