//! What would reject a row after TRUNCATE is found before it.

use cassmask_tests::{
    Cluster, Scene, Version, json,
    proxy::{Fate, Gate},
    wait_until,
};

use crate::{EMAIL, census, grants, mask_t, restore, shared, users};

on_both!(collections_are_weighed_as_the_server_does);

/// Five users, and a role to which guardrails apply and which has every grant that a run advises.
fn guarded(cluster: &Cluster) -> Scene<'_> {
    let mut scene = Scene::on(cluster);
    users(&scene, 5);
    scene.use_role(&["SELECT", "MODIFY", "CREATE", "DROP"]);

    let reply = scene
        .start()
        .ok("job plan j")
        .says("a guardrail could stop a table halfway");
    for grant in grants(&reply) {
        scene.cql(&grant);
    }
    wait_until("the grants to take effect", || {
        grants(&scene.ok("job plan j")).is_empty()
    });
    scene
}

#[track_caller]
fn assert_stops_untouched(scene: &Scene<'_>, reply: cassmask_tests::Reply, cause: &str) {
    reply
        .exits(5)
        .says(cause)
        .says("at token")
        .says("No table was touched");
    assert_eq!(census(scene), (5, 5));
    assert!(!scene.has_staging());
}

fn collections_are_weighed_as_the_server_does(version: Version) {
    let cluster = Cluster::lone(version);
    let scene = guarded(&cluster);
    scene.cql(
        "ALTER TABLE $ks.t ADD (ids frozen<list<int>>, items list<int>);
         UPDATE $ks.t SET ids = [1, 2, 3, 4, 5], items = [1, 2, 3] WHERE id = 1",
    );
    scene.rules(&mask_t(EMAIL));
    let node = &cluster.nodes[0];
    let run_under = |operation: &str, limit: cassmask_tests::Value, off: cassmask_tests::Value| {
        node.call("Guardrails", operation, json!([off, limit]));
        let reply = scene.ctl("job run j");
        node.call("Guardrails", operation, json!([off, off]));
        reply
    };
    let run_under_size = |bytes: usize| {
        run_under(
            "setCollectionSizeThreshold",
            json!(format!("{bytes}B")),
            json!(null),
        )
    };
    // Three ints of four bytes, each with a path of 16 and with its times.
    let weight = 3 * (4 + 16 + if version == Version::V4 { 16 } else { 20 });

    let reply = run_under("setItemsPerCollectionThreshold", json!(4), json!(-1));
    assert_stops_untouched(
        &scene,
        reply,
        "`ids` is past the guardrail items_per_collection_fail_threshold",
    );
    assert_stops_untouched(
        &scene,
        run_under_size(weight - 1),
        "`items` is past the guardrail collection_size",
    );

    run_under_size(weight).exits(0);
    assert_eq!(census(&scene), (5, 0));
}

#[test]
fn a_lowered_limit_on_index_terms_and_full_space_for_change_data_are_met_in_time() {
    let settings = json!({
        "authenticator": "PasswordAuthenticator", "authorizer": "CassandraAuthorizer", "permissions_validity": "100ms",
        "sai_string_term_size_warn_threshold": "10B", "sai_string_term_size_fail_threshold": "30B",
        "cdc_enabled": true, "commitlog_segment_size": "2MiB", "cdc_total_space": "6MiB",
    });
    let cluster = Cluster::small(Version::V5, settings);
    let scene = guarded(&cluster);

    scene.cql("CREATE INDEX by_email ON $ks.t (email) USING 'sai'");
    assert_stops_untouched(
        &scene,
        scene.ctl("job run j"),
        "sai_string_term_size_fail_threshold",
    );
    scene.cql("DROP INDEX $ks.by_email");

    // Change data of another table shares its segments with ours.
    scene.create_keyspace("feed");
    scene.cql("CREATE TABLE feed.events (id int PRIMARY KEY, body text) WITH cdc = true");
    scene.ok("job run j").says("cdc_raw").says("feed.events");

    restore(&scene, 5);
    scene.cql("ALTER TABLE $ks.t WITH cdc = true");
    scene.run("succeeded");

    scene.cql("ALTER TABLE $ks.t WITH cdc = false");
    restore(&scene, 5);
    scene.cql("ALTER TABLE $ks.t WITH cdc = true");
    let event = format!(
        "INSERT INTO feed.events (id, body) VALUES (1, '{}')",
        "z".repeat(500_000)
    );
    wait_until("the space to be full", || {
        scene.cql.attempt(&event).is_err()
    });
    let reply = scene
        .ctl("job run j")
        .exits(5)
        .says("cdc_total_space is full")
        .says("No table was touched");
    assert_eq!(census(&scene), (5, 5));

    scene.cql(
        reply
            .err
            .split("or run ")
            .nth(1)
            .unwrap()
            .lines()
            .next()
            .unwrap(),
    );
    scene.run("succeeded");
}

#[test]
fn settings_that_do_not_come_in_time_refuse_the_run() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    let proxy = scene.proxy();
    proxy.rule(|statement| {
        if statement.text.ends_with("system_views.settings") {
            Fate::Hold(Gate::default())
        } else {
            Fate::Pass
        }
    });

    scene
        .start()
        .ctl("job run j")
        .exits(4)
        .says("its guardrails are not known");

    assert_eq!(census(&scene), (5, 5));
    assert_eq!(scene.tables(), ["t"]);
}

#[test]
fn a_node_without_room_for_three_times_the_table_is_refused() {
    let cluster = Cluster::lone(Version::V5);
    let scene = guarded(&cluster);
    let node = &cluster.nodes[0];
    scene.cql("GRANT SELECT ON system_views.disk_usage TO $ks");
    let plan = "z".repeat(1 << 20);
    for id in 0..5 {
        scene.cql(&format!("UPDATE $ks.t SET plan = '{plan}' WHERE id = {id}"));
    }
    node.flush(&scene.keyspace);

    node.set("Guardrails", "DataDiskUsageMaxDiskSize", "12MiB");
    node.call(
        "Guardrails",
        "setDataDiskUsagePercentageThreshold",
        json!([-1, 99]),
    );
    let reply = scene.ctl("job run j");
    node.call(
        "Guardrails",
        "setDataDiskUsagePercentageThreshold",
        json!([-1, -1]),
    );

    reply
        .exits(4)
        .says("the run needs 11 MiB")
        .says("3 times its size");
    let peak = scene.json("job plan j")["tables"][0]["estimated_peak_bytes"]
        .as_u64()
        .unwrap();
    assert_eq!(peak >> 20, 15);
}
