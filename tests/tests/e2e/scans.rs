//! Reading tables that are hard on a node: large rows after small ones, and long runs of tombstones.

use std::sync::{Arc, Mutex};

use cassmask_tests::{
    Cluster, Point, RUNTIME, Scene, Version, json,
    proxy::{Fate, INVALID, Proxy},
    scene::entry,
    wait_for, wait_until,
};

use crate::{EMAIL, census, grants, mask_t, shared, source_and_target, users};

on_both!(partitions_are_cut_by_any_clustering_to_get_past_tombstones);

/// Runs statements about one partition, many to a request.
fn run_batched(scene: &Scene<'_>, statements: impl Iterator<Item = String>) {
    let statements: Vec<String> = statements.collect();
    let batch = |some: &[String]| {
        scene.fill(&format!(
            "BEGIN UNLOGGED BATCH {}; APPLY BATCH",
            some.join("; ")
        ))
    };
    scene.cql.run_all(statements.chunks(200).map(batch));
}

/// Notes the largest page that a scan asks for while it masks rows.
fn watch_pages(proxy: &Proxy) -> Arc<Mutex<i32>> {
    let largest = Arc::new(Mutex::new(0));
    let seen = largest.clone();
    proxy.rule(move |statement| {
        let mut largest = seen.lock().unwrap();
        if statement.is_at(Point::StageScan) {
            *largest = statement.page_size.unwrap_or(0).max(*largest);
        }
        Fate::Pass
    });
    largest
}

#[test]
fn large_rows_after_small_ones_do_not_kill_the_source() {
    let cluster = Cluster::small(Version::V5, json!({}));
    let source = Scene::on(&cluster);
    source.cql("CREATE TABLE $ks.t (p int, c int, body text, PRIMARY KEY (p, c))");
    let row =
        |c: usize, body: &str| format!("INSERT INTO $ks.t (p, c, body) VALUES (0, {c}, '{body}')");
    run_batched(&source, (0..2000).map(|c| row(c, "small")));
    let insert = source.fill("INSERT INTO $ks.t (p, c, body) VALUES (0, ?, ?)");
    let large = "z".repeat(1 << 20);
    for c in 2000..2600 {
        wait_until("a large row to be written", || {
            let request = source
                .cql
                .session
                .query_unpaged(insert.as_str(), (c, &large));
            RUNTIME.block_on(request).is_ok()
        });
    }

    let mut target = shared(Version::V5);
    target
        .set("clusters.prod", entry(&cluster))
        .set("clusters.prod.jmx", ());
    target.set(
        "jobs.j.source",
        json!({"cluster": "prod", "keyspace": source.keyspace}),
    );
    target.write("rules.yaml", &source.ruleset(&mask_t("{column: body, $X}")));

    target.start().run("succeeded");

    assert_eq!(target.lines("body FROM $ks.t"), vec![r#"["x"]"#; 2600]);
}

#[test]
fn pages_are_as_large_as_the_statistics_or_the_job_allow() {
    let mut scene = shared(Version::V5);
    users(&scene, 6000);
    let proxy = scene.proxy();
    let largest_page = |scene: &Scene<'_>| {
        let largest = watch_pages(&proxy);
        scene.cluster.nodes[0].flush(&scene.keyspace);
        scene.ok("job run j --assume-fresh");
        *largest.lock().unwrap()
    };

    assert!(largest_page(scene.start()) > 1000);

    scene.cql("CREATE TABLE $ks.wide (p int, c int, owner text STATIC, PRIMARY KEY (p, c))");
    run_batched(
        &scene,
        (0..500).map(|c| format!("INSERT INTO $ks.wide (p, c, owner) VALUES (1, {c}, 'o')")),
    );
    scene.rules(
        "tasks: [{type: mask_table, table: wide, \
         rules: [{column: owner, masks: [{type: imitate}]}]}]",
    );
    assert_eq!(
        largest_page(&scene),
        16,
        "a static cell that is not flushed would be in every row"
    );

    scene.rules(&mask_t(EMAIL));
    assert_eq!(largest_page(scene.set("jobs.j.page_rows", 100)), 100);

    scene
        .set("jobs.j.page_rows", ())
        .set("clusters.c.jmx", ())
        .set("jobs.j.snapshots", "keep");
    assert_eq!(largest_page(&scene), 64, "CQL shows sizes in whole MiB");
    scene.use_role(&["SELECT", "MODIFY", "CREATE", "DROP"]);
    assert_eq!(largest_page(&scene), 16, "this role sees no sizes");
}

#[test]
fn a_source_that_shows_no_sizes_gets_the_grant_that_speeds_it_up() {
    let (mut source, mut target) = source_and_target(5);
    source.use_role(&["SELECT"]);
    let mut source_entry = entry(source.cluster);
    source_entry["username"] = json!(source.keyspace);
    source_entry["password_file"] = json!(source.folder.join("role.password"));
    target
        .set("clusters.prod", source_entry)
        .set("clusters.prod.jmx", ())
        .set("jobs.j.source.cluster", "prod");

    let reply = target.start().ok("job run j").says("in small pages");

    for grant in grants(&reply) {
        source.cql(&grant);
    }
    wait_until("the grant to take effect", || {
        !target.ok("job plan j").err.contains("in small pages")
    });
}

#[test]
fn a_queue_with_more_deleted_rows_than_a_read_may_pass_is_masked() {
    let mut scene = shared(Version::V5);
    scene.cql("CREATE TABLE $ks.t (p int, c int, name text, PRIMARY KEY (p, c))");
    run_batched(
        &scene,
        (100..101_100).map(|c| format!("DELETE FROM $ks.t WHERE p = 1 AND c = {c}")),
    );
    let live = (0..100).chain(101_100..101_200);
    run_batched(
        &scene,
        live.map(|c| format!("INSERT INTO $ks.t (p, c, name) VALUES (1, {c}, 'n')")),
    );
    scene.rules(&mask_t("{column: name, $X}"));

    scene
        .start()
        .ok("job run j")
        .says("1 table masked (200 rows)");

    assert_eq!(scene.lines("name FROM $ks.t"), vec![r#"["x"]"#; 200]);
}

/// Lowers the server's limit for as long as it lives, so that few tombstones make the case.
struct FewTombstones<'a>(&'a Cluster);

impl<'a> FewTombstones<'a> {
    fn on(cluster: &'a Cluster) -> Self {
        cluster.nodes[0].set("StorageService", "TombstoneFailureThreshold", 500);
        Self(cluster)
    }
}

impl Drop for FewTombstones<'_> {
    fn drop(&mut self) {
        self.0.nodes[0].set("StorageService", "TombstoneFailureThreshold", 100_000);
    }
}

fn wide_row(n: usize) -> String {
    format!("p = 1 AND state = 'due' AND at = {n:08x}-0000-1000-8000-000000000000")
}

/// Writes 30 rows, 970 tombstones and 30 more rows. `row` gives the condition that selects each.
fn write_live_rows_around_tombstones(scene: &Scene<'_>, table: &str, row: fn(usize) -> String) {
    scene.cql_all((0..1030).map(|n| {
        if (30..1000).contains(&n) {
            format!("DELETE name FROM $ks.{table} WHERE {}", row(n))
        } else {
            format!("UPDATE $ks.{table} SET name = 'n' WHERE {}", row(n))
        }
    }));
}

fn partitions_are_cut_by_any_clustering_to_get_past_tombstones(version: Version) {
    let cluster = Cluster::lone(version);
    let mut scene = Scene::on(&cluster);
    scene.cql(
        "CREATE TABLE $ks.wide (p int, state text, at timeuuid, owner text STATIC, name text, \
         PRIMARY KEY (p, state, at))
            WITH CLUSTERING ORDER BY (state ASC, at DESC);
         CREATE TABLE $ks.words (p int, c text, name text, PRIMARY KEY (p, c));
         CREATE TABLE $ks.many (p int PRIMARY KEY, name text)",
    );
    write_live_rows_around_tombstones(&scene, "wide", wide_row);
    write_live_rows_around_tombstones(&scene, "words", |n| format!("p = 1 AND c = 'job-{n:04}'"));
    write_live_rows_around_tombstones(&scene, "many", |n| format!("p = {n}"));
    scene.cql("UPDATE $ks.wide SET owner = 'o' WHERE p = 1");
    scene.cql.run_all(
        (2000..12_000).map(|n| scene.fill(&format!("DELETE name FROM $ks.many WHERE p = {n}"))),
    );

    let task = |table| {
        format!(
            "\n- {{type: mask_table, table: {table}, \
         rules: [{{column: name, masks: [{{type: imitate}}]}}]}}"
        )
    };
    scene.rules(&format!(
        "tasks:{}",
        ["wide", "words", "many"].map(task).concat()
    ));

    let queries = [
        "state, at, owner FROM $ks.wide",
        "c FROM $ks.words",
        "p FROM $ks.many",
    ];
    let before = queries.map(|query| scene.lines(query));
    let _limit = FewTombstones::on(&cluster);

    scene
        .start()
        .ok("job run j")
        .says("3 tables masked (180 rows)");
    assert_eq!(queries.map(|query| scene.lines(query)), before);

    // No slice shows the static cells of a partition that has no row left.
    run_batched(
        &scene,
        (0..1030).map(|n| format!("DELETE FROM $ks.wide WHERE {}", wide_row(n))),
    );
    scene
        .ctl("job run j")
        .exits(5)
        .says("the partition with token -4069959284402364209")
        .says("tombstone_failure_threshold");
}

#[test]
fn a_source_with_a_set_of_replicas_down_is_refused_by_the_plan() {
    let cluster = Cluster::trio(Version::V4);
    let source = Scene::on(&cluster);
    source.cql(
        "ALTER KEYSPACE $ks WITH replication = {'class': 'SimpleStrategy', \
         'replication_factor': 1}",
    );
    users(&source, 50);
    let mut target = shared(Version::V4);
    target.set("clusters.prod", entry(&cluster));
    target.set(
        "jobs.j.source",
        json!({"cluster": "prod", "keyspace": source.keyspace}),
    );
    target.write("rules.yaml", &source.ruleset(&mask_t(EMAIL)));
    target.start().run("succeeded");

    cluster.nodes[1].kill();
    cluster.wait_until_seen_down(1, 0);
    cluster.wait_until_seen_down(1, 2);

    target
        .ctl("job run j")
        .exits(4)
        .says("only 0 of the 1 replicas");
    target
        .ctl("job plan j")
        .exits(4)
        .says("A run would be refused");
    assert_eq!(census(&target), (50, 0));
}

#[test]
fn a_sample_that_cannot_be_read_or_masked_refuses_the_plan() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    let proxy = scene.proxy();

    proxy.once(Point::Survey, || Fate::Fail(INVALID));
    scene
        .start()
        .ctl("job plan j")
        .exits(4)
        .says(&scene.fill("error: cannot read $ks.t"));

    scene.rules(&mask_t(
        "{column: email, masks: [{type: json, transforms: [{path: [a], $X}]}]}",
    ));
    scene
        .ctl("job plan j")
        .exits(4)
        .says("a run would stop at this row");
}

#[test]
fn a_time_left_is_given_for_many_partitions_and_not_for_one_wide_one() {
    let mut scene = shared(Version::V5);
    users(&scene, 1500);
    scene.cql(
        "CREATE TABLE $ks.wide (p int, c int, email text, PRIMARY KEY (p, c))
            WITH compaction = {'class': 'TimeWindowCompactionStrategy'}",
    );
    run_batched(
        &scene,
        (0..1500).map(|c| format!("INSERT INTO $ks.wide (p, c, email) VALUES (1, {c}, 'e')")),
    );
    let second_task = format!("\n- {{type: mask_table, table: wide, rules: [{EMAIL}]}}");
    scene.rules(&(mask_t(EMAIL) + &second_task));

    scene
        .set("jobs.j.max_rows_per_second", 200)
        .start()
        .ok("job run j --detach");
    let progress_in = |table: &str| {
        wait_for("the table to be staged", || {
            let progress = scene.json("run show 1")["progress"].take();
            let is_under_way =
                progress["table"] == scene.fill(table) && progress["rows"].as_u64() > Some(400);
            is_under_way.then_some(progress)
        })
    };

    assert!(progress_in("$ks.t")["seconds_left"].as_u64() > Some(0));
    assert_eq!(progress_in("$ks.wide")["seconds_left"], json!(null));

    scene.ok("run cancel 1");
    scene
        .ok("run show 1")
        .says(&scene.fill("warning: $ks.wide uses TimeWindowCompactionStrategy"));
}
