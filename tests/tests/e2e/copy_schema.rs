//! The schema of a copy's target follows that of its source.

use cassmask_tests::{Scene, Value, Version, json, scene::entry, wait_until};

use crate::{EMAIL, census, grants, mask_t, shared, source_and_target, users};

on_both!(the_target_follows_columns_keys_and_types);

/// The columns, types, indexes and views of the keyspace, but for our own.
fn schema_of(scene: &Scene<'_>) -> Vec<String> {
    let queries = [
        "table_name, column_name, kind, type FROM system_schema.columns",
        "table_name, default_time_to_live FROM system_schema.tables",
        "type_name, field_names, field_types FROM system_schema.types",
        "table_name, index_name FROM system_schema.indexes",
    ];
    let lines = queries
        .iter()
        .flat_map(|query| scene.lines(&format!("{query} WHERE keyspace_name = '$ks'")));
    lines
        .filter(|line| !line.contains("dm_run_history"))
        .collect()
}

/// The job writes as a role that has the grants which the manual lists, and reads as another.
fn target_of(source: &Scene<'_>) -> Scene<'static> {
    let mut target = shared(source.cluster.version);
    target.use_role(&["SELECT", "MODIFY", "CREATE", "DROP"]);
    target.set("clusters.prod", entry(source.cluster));
    target.set(
        "jobs.j.source",
        json!({"cluster": "prod", "keyspace": source.keyspace}),
    );
    target
}

fn the_target_follows_columns_keys_and_types(version: Version) {
    let source = shared(version);
    users(&source, 10);
    source.cql(
        "ALTER TABLE $ks.t ADD phone text;
        CREATE INDEX by_plan ON $ks.t (plan);
        CREATE MATERIALIZED VIEW $ks.v AS SELECT id, email FROM $ks.t \
         WHERE email IS NOT NULL AND id IS NOT NULL PRIMARY KEY (email, id);
        CREATE TYPE $ks.home (city text);
        CREATE TYPE $ks.size (n int);
        CREATE TABLE $ks.homes (id int PRIMARY KEY, at frozen<home>);
        CREATE TABLE $ks.sizes (id int PRIMARY KEY, size frozen<size>)",
    );
    let mut target = target_of(&source);
    let rules = |kept: &str| {
        let tasks = mask_t(&format!("{EMAIL}, {{column: phone, $X}}"));
        format!("{tasks}\nkeep: {{t: [id, plan{kept}], homes: [id, at], sizes: [id, size]}}")
    };
    target.rules(&rules(""));
    target.start().run("succeeded");
    let yesterday = schema_of(&target);

    source.cql(
        "DROP MATERIALIZED VIEW $ks.v;
        DROP INDEX $ks.by_plan;
        ALTER TABLE $ks.t DROP (phone, plan);
        ALTER TABLE $ks.t ADD age int;
        ALTER TABLE $ks.t WITH default_time_to_live = 90000;
        UPDATE $ks.t SET age = 36 WHERE id = 1;
        CREATE MATERIALIZED VIEW $ks.v AS SELECT id, email, age FROM $ks.t \
         WHERE email IS NOT NULL AND id IS NOT NULL PRIMARY KEY (email, id);
        ALTER TYPE $ks.home ADD zip int;
        INSERT INTO $ks.homes (id, at) VALUES (1, {city: 'c', zip: 7});
        DROP TABLE $ks.sizes;
        DROP TYPE $ks.size;
        CREATE TYPE $ks.size (n text);
        CREATE TABLE $ks.sizes (id text PRIMARY KEY, size frozen<size>);
        INSERT INTO $ks.sizes (id, size) VALUES ('a', {n: 'large'})",
    );
    let refusal = target
        .ctl("job run j")
        .exits(4)
        .says("t: [age]")
        .says("lacks ALTER");
    assert_eq!(schema_of(&target), yesterday);

    target.cql(
        &grants(&refusal)
            .into_iter()
            .find(|grant| grant.contains("ALTER"))
            .unwrap(),
    );
    target.rules(&rules(", age"));
    wait_until("the grant to take effect", || {
        !target.ctl("job plan j").err.contains("lacks ALTER")
    });
    target
        .ok("job run j")
        .says("column `phone` has been dropped")
        .says("no longer has: phone, plan")
        .says("sizes cannot be altered");

    assert_eq!(schema_of(&target), schema_of(&source));
    for query in ["id, age FROM $ks.v", "* FROM $ks.homes", "* FROM $ks.sizes"] {
        let [mut copied, mut original] = [target.lines(query), source.lines(query)];
        copied.sort();
        original.sort();
        assert_eq!(copied, original);
    }
    assert_eq!(census(&target), (10, 0));
    let snapshots = target.cluster.nodes[0].snapshots(&target.keyspace);
    assert!(!snapshots.concat().contains("sizes"), "{snapshots:?}");
    target.ok("job check j --max-age 1h");

    // The target has dropped `plan` later than the source, and would discard cells from between.
    source.cql(
        "ALTER TABLE $ks.t ADD plan text;
        UPDATE $ks.t SET plan = 'back' WHERE id = 1",
    );
    target.ok("job run j").says("t cannot be altered");
    assert_eq!(
        target.lines("plan FROM $ks.t WHERE id = 1"),
        [r#"["back"]"#]
    );
    target.ok("job check j --max-age 1h");
}

#[test]
fn a_kept_column_keeps_the_mask_that_the_server_gives_it() {
    let source = shared(Version::V5);
    users(&source, 5);
    source.cql(
        "ALTER TABLE $ks.t ALTER email MASKED WITH mask_default();
        ALTER TABLE $ks.t ALTER plan MASKED WITH mask_replace('not (shown)')",
    );
    let masks = "column_name, function_name, function_argument_values \
        FROM system_schema.column_masks WHERE keyspace_name = '$ks'";
    let mut target = target_of(&source);
    target.write("rules.yaml", &source.ruleset(&mask_t(EMAIL)));

    target.start().run("succeeded");
    assert_eq!(target.lines(masks), source.lines(masks)[1..]);

    source.cql("ALTER TABLE $ks.t ALTER plan MASKED WITH mask_inner(1, null)");
    target.run("succeeded");
    assert_eq!(target.lines(masks), source.lines(masks)[1..]);
    assert_eq!(target.lines("plan FROM $ks.t"), [r#"["free"]"#; 5]);

    let mut old_target = shared(Version::V4);
    old_target.set("clusters.prod", entry(source.cluster));
    old_target.set("jobs.j.source", target.get("jobs.j.source"));
    old_target.set("jobs.j.unlisted", "keep");
    old_target.rules(&format!("{}\nkeep: {{t: [id]}}", mask_t(EMAIL)));
    old_target
        .start()
        .ctl("job run j")
        .exits(4)
        .says("the target cannot");
}

/// A receipt of version 1 does not say that a copy wrote it, and has its run's start as write time.
#[test]
fn a_copy_with_a_receipt_of_version_1_is_the_jobs_own() {
    let (source, mut target) = source_and_target(5);
    let run = target.start().run("succeeded");
    let started_at: jiff::Timestamp = run["started_at"].as_str().unwrap().parse().unwrap();

    let stored = target.select("receipt FROM $ks.dm_run_history")[0]["receipt"].clone();
    let mut receipt: Value = serde_json::from_str(stored.as_str().unwrap()).unwrap();
    for field in [
        "originals",
        "earlier_runs",
        "table",
        "is_copy",
        "masked_since",
    ] {
        receipt.as_object_mut().unwrap().remove(field);
    }
    receipt["version"] = json!(1);
    receipt["generation"] = json!(2);
    receipt["written"] = json!(started_at.as_microsecond());
    target.cql(&format!(
        "UPDATE $ks.dm_run_history SET receipt = '{receipt}' WHERE table_name = 't'"
    ));

    source.cql("ALTER TABLE $ks.t ADD age int");
    target.write("rules.yaml", &source.ruleset(&mask_t(EMAIL)));
    target.run("succeeded");

    assert_eq!(schema_of(&target), schema_of(&source));
}
