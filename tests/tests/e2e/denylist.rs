//! The operator's denylist commands, on one node.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use cassmask_tests::{
    Cluster, Scene, Version, json,
    proxy::{Fate, Gate},
    wait_until,
};
use nix::unistd::{User, getuid};

use crate::{shared, users};

on_both!(
    the_server_refuses_a_denied_key_and_serves_its_neighbour,
    top_prints_the_command_that_blocks_the_hottest_partition,
);

pub fn is_refused(scene: &Scene<'_>, id: i32) -> bool {
    scene
        .cql
        .attempt(&scene.fill(&format!("SELECT * FROM $ks.t WHERE id = {id}")))
        .is_err_and(|error| error.contains("denylisted"))
}

/// The keys of this table in the denylist.
pub fn stored(scene: &Scene<'_>, table: &str) -> Vec<String> {
    scene.lines(&format!(
        "key FROM system_distributed.partition_denylist WHERE ks_name = '$ks' AND table_name = '{table}'"
    ))
}

/// `line` is a line of the metrics, without the `cassmask_denylist_` at its start.
#[track_caller]
pub fn wait_for_metric(scene: &Scene<'_>, line: &str) {
    let line = format!("cassmask_denylist_{line}");
    wait_until(&line, || {
        let page = scene.curl("/metrics", &[]).out;
        page.lines().any(|found| found == line)
    });
}

fn the_server_refuses_a_denied_key_and_serves_its_neighbour(version: Version) {
    let mut scene = shared(version);
    users(&scene, 3);
    scene
        .start()
        .ok("denylist add $ks.t 1 --dry-run")
        .says("Would deny")
        .says("token -4069959284402364209");
    assert!(!is_refused(&scene, 1));

    scene
        .ok("denylist add $ks.T 1 --reason hot\x1b[2J")
        .says("change 1): refused by 1 of 1 node");

    assert!(is_refused(&scene, 1));
    assert!(!is_refused(&scene, 2));
    let delete = scene.fill("DELETE FROM $ks.t WHERE id = 1");
    assert!(scene.cql.attempt(&delete).is_err());

    let entry = &scene.json("denylist list $ks.t")[0];
    assert_eq!(entry["keyspace"], scene.keyspace);
    assert_eq!(entry["key"], json!(["1"]));
    assert_eq!(entry["reason"], "hot\x1b[2J");
    scene.ok("denylist list $ks.t").says("hot\\u{1b}[2J");
    scene.ok("denylist check $ks.t 1");
    scene.ctl("denylist check $ks.t -1").exits(1);

    assert_eq!(scene.json("denylist add $ks.t 1")["change_id"], 2);
    scene.ok("denylist remove $ks.t 1");
    assert!(!is_refused(&scene, 1));
    scene
        .ok("denylist remove $ks.t --hex 2a")
        .says("Removed the row");
    scene
        .ok("denylist remove $ks.t 1")
        .says("was not on the list");

    let log = scene.start().json("denylist log");
    let user = User::from_uid(getuid()).unwrap().unwrap();
    assert_eq!(log[4]["action"], "add");
    assert_eq!(log[4]["author"], user.name);
    assert_eq!(log[4]["stage"], "enforced");
    assert_eq!(log[0]["action"], "remove");
}

#[test]
fn a_reload_does_not_blame_a_node_for_a_key_that_someone_removed_meanwhile() {
    let cluster = Cluster::lone(Version::V5);
    let mut scene = Scene::on(&cluster);
    users(&scene, 0);
    let proxy = scene.proxy();
    scene.start().ok("denylist add $ks.t 1");
    let cql = cluster.cql();
    let delete = scene.fill(
        "DELETE FROM system_distributed.partition_denylist \
         WHERE ks_name = '$ks' AND table_name = 't'",
    );
    // This statement comes between the daemon's reading of the list and the node's.
    proxy.once_if(
        |statement| statement.text.contains("SELECT DISTINCT ks_name"),
        move || {
            thread::spawn(move || cql.run(&delete)).join().unwrap();
            Fate::Pass
        },
    );

    scene.ok("denylist reload");

    assert!(!is_refused(&scene, 1));
}

#[test]
fn a_timed_block_lifts_itself_over_a_restart_and_shortens_no_other() {
    let mut scene = shared(Version::V5);
    users(&scene, 0);
    scene.start().ok("denylist add $ks.t 2");
    assert_eq!(
        scene.json("denylist add $ks.t 2 --for 1s")["until"],
        json!(null)
    );
    scene.ok("denylist add $ks.t 1 --for 10s").says(" until ");

    scene.start();

    wait_until("the block to be lifted", || {
        let latest = &scene.json("denylist log")[0];
        latest["action"] == "expire" && latest["stage"] == "enforced"
    });
    assert!(!is_refused(&scene, 1));
    assert!(is_refused(&scene, 2));
}

#[test]
fn without_jmx_the_nodes_own_refresh_is_awaited() {
    let mut scene = shared(Version::V4);
    users(&scene, 0);
    scene.set("clusters.c.jmx", ()).start();
    assert!(!is_refused(&scene, 1));

    scene.ok("denylist add $ks.t 1").says("which may take 2s");

    assert!(is_refused(&scene, 1));
    scene
        .ctl("denylist set reads false")
        .exits(4)
        .says("needs JMX");
    scene
        .ctl("denylist add $ks.t 2 --for 1s")
        .exits(4)
        .says("might never be in force");
}

#[test]
fn an_add_does_not_wait_for_a_read_of_the_whole_list_that_stalls() {
    let mut scene = shared(Version::V5);
    users(&scene, 0);
    let proxy = scene.proxy();
    scene.start().ok("denylist list");
    proxy.rule(|seen| {
        if seen.text.contains("SELECT DISTINCT") {
            Fate::Hold(Gate::default())
        } else {
            Fate::Pass
        }
    });

    scene.ok("denylist add $ks.t 1");

    assert!(is_refused(&scene, 1));
}

pub fn assert_top_finds_the_hot_key(scene: &Scene<'_>) {
    scene.cql("CREATE TABLE $ks.hits (site text, at timestamp, PRIMARY KEY ((site, at)))");
    scene.cql("INSERT INTO $ks.hits (site, at) VALUES ('https://x.test/a b', 0)");

    scene.cql("CREATE TABLE $ks.other (id int PRIMARY KEY)");

    let is_done = AtomicBool::new(false);
    let top = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                scene.cql("SELECT * FROM $ks.hits WHERE site = 'https://x.test/a b' AND at = 0");
                scene.cql("SELECT * FROM $ks.other WHERE id = 1");
            }
        });
        let top = scene.ctl("--json denylist top $ks.hits --duration 1s");
        is_done.store(true, Relaxed);
        top.exits(0).json()
    });

    assert_eq!(top["partitions"].as_array().unwrap().len(), 1);
    let hottest = &top["partitions"][0];
    assert_eq!(
        hottest["command"],
        scene.fill(
            "cassmaskctl denylist add $ks.hits 'https://x.test/a b' 1970-01-01T00:00:00.000Z"
        )
    );
    assert!(hottest["reads"].as_u64() > Some(0));
    assert_eq!(hottest["writes"], 0);
    scene.ctl("denylist top $ks.hit").exits(4).says("hits");
}

fn top_prints_the_command_that_blocks_the_hottest_partition(version: Version) {
    let cluster = Cluster::trio(version);
    assert_top_finds_the_hot_key(Scene::on(&cluster).start());
}
