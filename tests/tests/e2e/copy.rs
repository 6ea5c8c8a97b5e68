//! Copy jobs.

use cassmask_tests::{
    Scene, Version, json,
    proxy::{Fate, Gate},
    scene::entry,
};

use crate::{EMAIL, census, mask_t, shared, source_and_target, users};

on_both!(a_keyspace_is_copied_masked_to_another_cluster);

fn create_objects_of_every_kind(source: &Scene<'_>) {
    source.cql(
        "CREATE TYPE $ks.home (city text);
        CREATE INDEX ON $ks.t (plan);
        CREATE MATERIALIZED VIEW $ks.v AS SELECT * FROM $ks.t \
         WHERE email IS NOT NULL AND id IS NOT NULL PRIMARY KEY (email, id) \
         WITH compression = {'enabled': false};
        CREATE TABLE $ks.kept (id int, n int, at frozen<home>, l list<int>, \
         PRIMARY KEY (id, n)) WITH CLUSTERING ORDER BY (n DESC) AND comment = 'FROM $ks.t';
        INSERT INTO $ks.kept (id, n, at, l) VALUES (1, 2, {city: 'c'}, [2, 1]) \
         USING TIMESTAMP 9;
        CREATE TABLE $ks.hits (id int PRIMARY KEY, n counter, m counter);
        UPDATE $ks.hits SET n = n + 5 WHERE id = 1;
        CREATE TABLE $ks.sessions (id text PRIMARY KEY);
        INSERT INTO $ks.sessions (id) VALUES ('plain-$ks-session')",
    );
}

fn a_keyspace_is_copied_masked_to_another_cluster(version: Version) {
    let other = match version {
        Version::V4 => Version::V5,
        Version::V5 => Version::V4,
    };
    let mut source = shared(version);
    let mut target = shared(other);
    users(&source, 300);
    create_objects_of_every_kind(&source);
    source.start().ok("denylist add $ks.t 7 --force");
    source.use_role(&["SELECT"]);

    let mut source_entry = entry(source.cluster);
    source_entry["username"] = json!(source.keyspace);
    source_entry["password_file"] = json!(source.folder.join("role.password"));
    source_entry["maskable"] = json!(false);
    target.set("clusters.prod", source_entry).set(
        "jobs.j.source",
        json!({"cluster": "prod", "keyspace": source.keyspace, "max_rows_per_second": 5000}),
    );
    target.write(
        "rules.yaml",
        &source.ruleset(&(mask_t(EMAIL) + "\n- {type: truncate_table, table: sessions}")),
    );
    let source_tables = source.tables();

    target
        .start()
        .ctl("job run j")
        .exits(4)
        .says("has 1 denylisted partition")
        .says("on_denylisted: drop");
    assert_eq!(target.tables(), [""; 0]);

    target
        .set("jobs.j.on_denylisted", "drop")
        .ok("job run j")
        .says("without 1 denylisted partition (token 1634052884888577606)");

    target.cql("INSERT INTO $ks.t (id, email) VALUES (999, 'yesterday')");
    target.run("succeeded");

    assert_eq!(census(&target), (299, 0));
    assert_eq!(target.lines("id FROM $ks.v").len(), 299);
    assert_eq!(target.lines("id FROM $ks.t WHERE plan = 'free'").len(), 299);

    for query in [
        "id, n, at, l, WRITETIME(at) FROM $ks.kept",
        "* FROM $ks.hits",
        "WRITETIME(plan) FROM $ks.t WHERE id = 1",
    ] {
        assert_eq!(target.lines(query), source.lines(query));
    }
    assert_eq!(target.lines("* FROM $ks.sessions"), [""; 0]);
    assert_eq!(target.files_with(&source.fill("plain-$ks-")), [""; 0]);
    assert_eq!(source.tables(), source_tables);
    assert_eq!(target.cluster.nodes[0].snapshots(&target.keyspace), [""; 0]);

    target.ctl("denylist list").exits(2).says("--cluster");
}

#[test]
fn a_target_that_differs_or_is_the_source_is_refused() {
    let (source, mut target) = source_and_target(3);
    target.cql("CREATE TABLE $ks.t (id int PRIMARY KEY, email blob, plan text)");
    target
        .start()
        .ctl("job run j")
        .exits(4)
        .says("only the source has email text; only the target has email blob");

    let alias = target.get("clusters.c");
    target
        .set("clusters.alias", alias)
        .set("jobs.j.source.cluster", "alias")
        .set("jobs.j.keyspace", source.keyspace.as_str());
    target
        .ctl("job run j")
        .exits(4)
        .says("both source and target");

    target
        .set("jobs.j.keyspace", "absent")
        .ctl("job run j")
        .exits(4)
        .says("keyspace absent does not exist");
    assert_eq!(census(&source), (3, 3));
    assert_eq!(source.tables(), ["t"]);
}

#[test]
fn a_row_that_comes_to_match_during_the_copy_is_masked() {
    let (source, mut target) = source_and_target(50);
    target.write(
        "rules.yaml",
        &source.ruleset(&(mask_t(EMAIL) + "\n  where: plan = 'pro'\n  others: keep")),
    );
    let proxy = target.proxy();
    let gate = Gate::default();
    let held = gate.clone();
    proxy.rule(move |statement| {
        if statement.text.contains("WRITETIME") && statement.page_size.is_some() {
            Fate::Hold(held.clone())
        } else {
            Fate::Pass
        }
    });
    target.start().ok("job run j --detach");
    gate.wait_until_reached();

    for id in 0..50 {
        source.cql(&format!(
            "UPDATE $ks.t USING TIMESTAMP 6 SET plan = 'pro' WHERE id = {id}"
        ));
    }
    gate.open();

    target.ok("run wait 1");
    assert_eq!(census(&target), (50, 0));
}
