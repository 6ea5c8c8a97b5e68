//! kill -9, of the daemon and of nodes. `make soak` does much more of the same.

use cassmask_tests::{
    Cluster, Point, Version,
    crash::{self, Moment, STEPS, kill_daemon, kill_node},
    json,
    process::{self, Signal},
    proxy::Fate,
    wait_until,
};

use crate::hold_run;

on_both!(
    one_of_three_nodes_is_killed_or_paused,
    a_node_dies_halfway_through_the_drop,
);

#[test]
fn the_daemon_dies_at_every_step_on_5_0() {
    for step in STEPS {
        kill_daemon(Cluster::shared(Version::V5), Moment::After, *step);
    }
}

#[test]
fn the_daemon_dies_before_some_steps_on_4_1() {
    for step in STEPS.iter().skip(1).step_by(3) {
        kill_daemon(Cluster::shared(Version::V4), Moment::Before, *step);
    }
}

#[test]
fn a_lone_node_dies_with_its_commit_log_after_truncate() {
    kill_node(&Cluster::lone(Version::V5), Moment::After, Point::Truncate);
}

#[test]
fn a_lone_node_dies_with_its_commit_log_before_the_drop() {
    kill_node(
        &Cluster::lone(Version::V4),
        Moment::Before,
        Point::DropStaging,
    );
}

#[test]
fn a_lone_node_dies_with_its_commit_log_after_the_drop() {
    kill_node(
        &Cluster::lone(Version::V5),
        Moment::After,
        Point::DropStaging,
    );
}

/// A node flushes the schema's columns before its tables, and a kill can come between the two.
fn a_node_dies_halfway_through_the_drop(version: Version) {
    let cluster = Cluster::lone(version);
    let mut scene = crash::scene(&cluster);
    let (proxy, _gate) = hold_run(&mut scene, Point::DropStaging);
    let tables = scene.select("table_name FROM system_schema.tables WHERE keyspace_name = '$ks'");
    let mut names = tables.iter().filter_map(|row| row["table_name"].as_str());
    let staging = names.find(|name| name.starts_with("dm_stage_")).unwrap();

    scene.cql(&format!(
        "DELETE FROM system_schema.columns WHERE keyspace_name = '$ks' AND table_name = '{staging}'"
    ));
    cluster.nodes[0].flush("system_schema");
    cluster.nodes[0].kill_and_lose_commit_log();
    cluster.heal();
    proxy.rule(|_| Fate::Pass);

    assert!(!cluster.nodes[0].advised_schema_repairs().is_empty());
    crash::assert_recovers(&mut scene);
}

#[test]
fn a_run_whose_node_dies_while_it_cleans_up_ends_as_succeeded() {
    let cluster = Cluster::lone(Version::V4);
    let mut scene = crash::scene(&cluster);
    let (_proxy, _gate) = hold_run(&mut scene, Point::DropStaging);

    cluster.nodes[0].kill();
    scene
        .ctl("run wait 1")
        .exits(6)
        .says("No table is incomplete")
        .says("2 tables masked");
    scene
        .ctl("job check j --max-age 1h")
        .exits(1)
        .says("interrupted");
    cluster.heal();

    scene.wait_for_state("1", "succeeded");
    scene.cql = cluster.cql();
    crash::assert_masked(&scene);
}

#[test]
fn a_lone_node_dies_with_its_commit_log_while_staging() {
    kill_node(
        &Cluster::lone(Version::V4),
        Moment::Before,
        Point::ReadBlock,
    );
}

#[test]
fn a_table_whose_claim_died_with_the_node_before_any_truncate_is_not_called_incomplete() {
    let cluster = Cluster::lone(Version::V5);
    let mut scene = crash::scene(&cluster);
    let proxy = scene.proxy();
    let second_table_staged = proxy.hold(Point::Arm.of("orders"));
    scene.start().ok("job run j --detach");
    second_table_staged.wait_until_reached();
    scene.kill();

    let inspection = proxy.hold(Point::ReadBlock);
    scene.start();
    inspection.wait_until_reached();

    scene.kill();

    cluster.nodes[0].kill_and_lose_commit_log();
    cluster.heal();

    scene.start().ok("run wait 1");
    crash::assert_recovers(&mut scene);
}

#[test]
fn claims_that_were_given_back_stay_so_when_the_node_dies() {
    let cluster = Cluster::lone(Version::V4);
    let mut scene = crash::scene(&cluster);
    scene.start().run("succeeded");

    cluster.nodes[0].kill_and_lose_commit_log();
    cluster.heal();

    scene.cql = cluster.cql();
    assert_eq!(crash::claims(&scene), [""; 0]);
    crash::assert_masked(&scene);
}

#[test]
fn without_jmx_staging_goes_although_the_node_has_forgotten_its_claim() {
    let cluster = Cluster::lone(Version::V5);
    let mut scene = crash::scene(&cluster);
    let proxy = scene.proxy();
    let original = crash::dump(&scene);
    let gate = proxy.hold(Point::WriteBlock.nth(2));
    scene
        .set("clusters.c.jmx", ())
        .set("jobs.j.snapshots", "keep")
        .start()
        .ok("job run j --detach");
    gate.wait_until_reached();

    scene.kill();
    cluster.nodes[0].kill_and_lose_commit_log();
    cluster.heal();
    scene.cql = cluster.cql();
    assert!(scene.has_staging());
    assert!(crash::claims(&scene).is_empty());

    scene.start();

    wait_until("staging to go", || !scene.has_staging());
    assert_eq!(crash::dump(&scene), original);
}

#[test]
fn without_jmx_a_dropped_table_does_the_flushing() {
    let cluster = Cluster::lone(Version::V4);
    let mut scene = crash::scene(&cluster);
    let proxy = scene.proxy();
    let gate = proxy.hold(Point::WriteRows);
    scene
        .set("clusters.c.jmx", ())
        .set("jobs.j.snapshots", "keep")
        .start()
        .ok("job run j --detach");
    gate.wait_until_reached();

    cluster.nodes[0].kill_and_lose_commit_log();
    scene.wait_for_state("1", "interrupted");
    cluster.heal();

    scene.wait_for_state("1", "succeeded");
    scene
        .ok("run wait 1")
        .says(&scene.fill("nodetool clearsnapshot --all -- $ks"));
    assert!(!scene.files_with("plain-$ks-").is_empty());

    cluster.nodes[0].call(
        "StorageService",
        "clearSnapshot(java.lang.String,[Ljava.lang.String;)",
        json!(["", [scene.keyspace]]),
    );
    scene.cql = cluster.cql();
    crash::assert_masked(&scene);
}

fn one_of_three_nodes_is_killed_or_paused(version: Version) {
    let cluster = Cluster::trio(version);
    let mut scene = crash::scene(&cluster);
    let proxy = scene.proxy();

    // With a node gone before TRUNCATE, the run rolls back.
    let gate = proxy.hold(Point::ReadBlock);
    scene.start().ok("job run j --detach");
    gate.wait_until_reached();
    cluster.nodes[2].kill();
    gate.open();
    scene
        .ctl("run wait 1")
        .exits(5)
        .says("No table was touched");
    scene.ctl("job run j").exits(4).says("127.0.0.3 is down");
    cluster.heal();
    wait_until("the rollback to be complete", || {
        scene.ok("doctor").out.matches("runs Cassandra").count() == 3
    });

    // With one paused during TRUNCATE, that happens on some nodes and not on others.
    let pid = cluster.nodes[1].pid();
    proxy.once(Point::Truncate, move || {
        process::send(pid, Signal::SIGSTOP);
        Fate::Pass
    });
    scene.ctl("job run j").exits(6);
    cluster.heal();

    crash::assert_recovers(&mut scene);
}

#[test]
fn a_batch_needs_a_quorum() {
    let cluster = Cluster::trio(Version::V4);
    let mut scene = crash::scene(&cluster);
    let proxy = scene.proxy();
    let gate = proxy.hold(Point::WriteRows);
    scene
        .set("clusters.c.direct_connection", true)
        .start()
        .ok("job run j --detach");
    gate.wait_until_reached();

    for node in &cluster.nodes[1..] {
        node.pause();
    }
    gate.open();

    scene.wait_for_output("run show 1", "waiting for a write");

    cluster.heal();
    crash::assert_recovers(&mut scene);
}

#[test]
fn a_paused_coordinator_runs_its_truncate_on_waking() {
    let cluster = Cluster::trio(Version::V5);
    let mut scene = crash::scene(&cluster);
    let proxy = scene.proxy();
    let pid = cluster.nodes[0].pid();
    proxy.once(Point::Truncate, move || {
        process::send(pid, Signal::SIGSTOP);
        Fate::Pass
    });
    scene
        .set("clusters.c.direct_connection", true)
        .start()
        .ok("job run j --detach");
    // The run has given up on the answer once it inspects the table.
    scene.wait_for_output("run show 1", "inspect");

    cluster.heal();

    crash::assert_recovers(&mut scene);
}
