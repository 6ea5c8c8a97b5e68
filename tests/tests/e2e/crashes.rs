//! kill -9, of the daemon and of nodes. `make soak` does much more of the same.

use cassmask_tests::{
    Cluster, Point, Version,
    crash::{self, STEPS, kill_at},
    proxy::Fate,
    wait_until,
};

on_both!(one_of_three_nodes_is_killed_or_paused);

#[test]
fn the_daemon_dies_at_every_step_on_5_0() {
    STEPS
        .iter()
        .for_each(|step| kill_at(Cluster::shared(Version::V5), *step, true, false));
}

#[test]
fn the_daemon_dies_before_some_steps_on_4_1() {
    STEPS
        .iter()
        .skip(1)
        .step_by(3)
        .for_each(|step| kill_at(Cluster::shared(Version::V4), *step, false, false));
}

#[test]
fn a_lone_node_dies_with_its_commit_log_after_truncate() {
    kill_at(&Cluster::lone(Version::V5), Point::Truncate, true, true);
}

#[test]
fn a_lone_node_dies_with_its_commit_log_before_the_drop() {
    kill_at(&Cluster::lone(Version::V4), Point::DropStaging, false, true);
}

#[test]
fn a_lone_node_dies_with_its_commit_log_after_the_drop() {
    kill_at(&Cluster::lone(Version::V5), Point::DropStaging, true, true);
}

#[test]
fn a_run_whose_node_dies_while_it_cleans_up_ends_as_succeeded() {
    let cluster = Cluster::lone(Version::V4);
    let mut it = crash::scene(&cluster);
    let (_proxy, _gate) = crate::hold_run(&mut it, Point::DropStaging);

    cluster.nodes[0].kill();
    it.ctl("run wait 1")
        .exits(6)
        .says("No table is incomplete")
        .says("2 tables masked");
    it.ctl("job check j --max-age 1h")
        .exits(1)
        .says("interrupted");
    cluster.heal();

    it.wait_for_state("1", "succeeded");
    it.cql = cluster.cql();
    crash::assert_masked(&it);
}

#[test]
fn a_lone_node_dies_with_its_commit_log_while_staging() {
    kill_at(&Cluster::lone(Version::V4), Point::ReadBlock, false, true);
}

#[test]
fn a_table_whose_claim_died_with_the_node_before_any_truncate_is_not_called_incomplete() {
    let cluster = Cluster::lone(Version::V5);
    let mut it = crash::scene(&cluster);
    let proxy = it.proxy();
    let second_arming = proxy.hold(Point::Arm.of("orders"));
    it.start().ok("job run j --detach");
    second_arming.wait_until_reached();
    it.kill();
    let inspection = proxy.hold(Point::ReadBlock);
    it.start();
    inspection.wait_until_reached();
    it.kill();

    cluster.nodes[0].kill_and_lose_commit_log();
    cluster.heal();

    it.start().ok("run wait 1");
    crash::assert_recovers(&mut it);
}

#[test]
fn claims_that_were_given_back_stay_so_when_the_node_dies() {
    let cluster = Cluster::lone(Version::V4);
    let mut it = crash::scene(&cluster);
    it.start().run("succeeded");

    cluster.nodes[0].kill_and_lose_commit_log();
    cluster.heal();

    it.cql = cluster.cql();
    assert_eq!(crash::claims(&it), [""; 0]);
    crash::assert_masked(&it);
}

#[test]
fn without_jmx_staging_goes_although_the_node_has_forgotten_its_claim() {
    let cluster = Cluster::lone(Version::V5);
    let mut it = crash::scene(&cluster);
    let (proxy, original) = (it.proxy(), crash::dump(&it));
    let gate = proxy.hold(Point::WriteBlock.nth(2));
    it.set("clusters.c.jmx", ())
        .set("jobs.j.snapshots", "keep")
        .start()
        .ok("job run j --detach");
    gate.wait_until_reached();
    it.kill();
    cluster.nodes[0].kill_and_lose_commit_log();
    cluster.heal();
    it.cql = cluster.cql();
    assert!(it.has_staging() && crash::claims(&it).is_empty());

    it.start();

    wait_until("staging to go", || !it.has_staging());
    assert_eq!(crash::dump(&it), original);
}

#[test]
fn without_jmx_a_dropped_table_does_the_flushing() {
    let cluster = Cluster::lone(Version::V4);
    let mut it = crash::scene(&cluster);
    let proxy = it.proxy();
    let gate = proxy.hold(Point::WriteRows);
    it.set("clusters.c.jmx", ())
        .set("jobs.j.snapshots", "keep")
        .start()
        .ok("job run j --detach");
    gate.wait_until_reached();

    cluster.nodes[0].kill_and_lose_commit_log();
    it.wait_for_state("1", "interrupted");
    cluster.heal();

    it.wait_for_state("1", "succeeded");
    it.ok("run wait 1")
        .says(&it.fill("nodetool clearsnapshot --all -- $ks"));
    assert!(!it.files_with("plain-$ks-").is_empty());
    cluster.nodes[0].call(
        "StorageService",
        "clearSnapshot(java.lang.String,[Ljava.lang.String;)",
        cassmask_tests::json!(["", [it.keyspace]]),
    );
    it.cql = cluster.cql();
    crash::assert_masked(&it);
}

fn one_of_three_nodes_is_killed_or_paused(version: Version) {
    let cluster = Cluster::trio(version);
    let mut it = crash::scene(&cluster);
    let proxy = it.proxy();
    // With a node gone before TRUNCATE, the run rolls back.
    let gate = proxy.hold(Point::ReadBlock);
    it.start().ok("job run j --detach");
    gate.wait_until_reached();
    cluster.nodes[2].kill();
    gate.open();
    it.ctl("run wait 1").exits(5).says("No table was touched");
    it.ctl("job run j").exits(4).says("127.0.0.3 is down");
    cluster.heal();
    wait_until("the rollback to be complete", || {
        it.ok("doctor").out.matches("runs Cassandra").count() == 3
    });

    // With one paused during TRUNCATE, that happens on some nodes and not on others.
    let pid = cluster.nodes[1].pid();
    proxy.once(Point::Truncate, move || {
        cassmask_tests::process::send(pid, cassmask_tests::process::Signal::SIGSTOP);
        Fate::Pass
    });
    it.ctl("job run j").exits(6);
    cluster.heal();

    crash::assert_recovers(&mut it);
}

#[test]
fn a_batch_needs_a_quorum() {
    let cluster = Cluster::trio(Version::V4);
    let mut it = crash::scene(&cluster);
    let proxy = it.proxy();
    let gate = proxy.hold(Point::WriteRows);
    it.set("clusters.c.direct_connection", true)
        .start()
        .ok("job run j --detach");
    gate.wait_until_reached();
    cluster.nodes[1..].iter().for_each(|node| node.pause());
    gate.open();

    wait_until("the write to fail", || {
        it.ok("run show 1").out.contains("waiting for a write")
    });

    cluster.heal();
    crash::assert_recovers(&mut it);
}

#[test]
fn a_paused_coordinator_runs_its_truncate_on_waking() {
    let cluster = Cluster::trio(Version::V5);
    let mut it = crash::scene(&cluster);
    let (proxy, pid) = (it.proxy(), cluster.nodes[0].pid());
    proxy.once(Point::Truncate, move || {
        cassmask_tests::process::send(pid, cassmask_tests::process::Signal::SIGSTOP);
        Fate::Pass
    });
    it.set("clusters.c.direct_connection", true)
        .start()
        .ok("job run j --detach");
    wait_until("the run to give up on the answer", || {
        it.ok("run show 1").out.contains("inspect")
    });

    cluster.heal();

    crash::assert_recovers(&mut it);
}
