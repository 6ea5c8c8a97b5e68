//! One suite, which native JMX, Jolokia and nodetool must each pass.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use cassmask_tests::{
    Cluster, Scene, Value, Version, json, node::Node, process::free_port, wait_for,
};

use crate::{census, users};

on_both!(native_jmx, jolokia, nodetool);

fn native_jmx(version: Version) {
    run_suite(version, |node| json!({"port": node.jmx_port}));
}

fn jolokia(version: Version) {
    run_suite(version, Node::jolokia_jmx);
}

fn nodetool(version: Version) {
    run_suite(version, |node| json!({"nodetool": node.nodetool()}));
}

fn run_suite(version: Version, jmx: impl Fn(&Node) -> Value) {
    let cluster = Cluster::lone(version);
    let mut scene = Scene::on(&cluster);
    scene.set("clusters.c.jmx", jmx(&cluster.nodes[0])).start();

    scene.ok("doctor").says("lets us change and reload");
    assert_does_everything(&mut scene);
}

/// Makes every kind of JMX call. The scene must have a node to itself, and its daemon running.
pub fn assert_does_everything(scene: &mut Scene<'_>) {
    users(scene, 5);
    mask_and_erase(scene);
    set_limit(scene);
    sample(scene);

    // Only the MBean can store a key for a role that is no superuser.
    scene.cql("CREATE ROLE $ks_cql WITH PASSWORD = 'cassandra' AND LOGIN = true");
    scene.cql("GRANT SELECT ON KEYSPACE $ks TO $ks_cql");
    scene.cql("GRANT SELECT ON system_distributed.partition_denylist TO $ks_cql");
    scene.set("clusters.c.username", "$ks_cql").start();

    let read = |scene: &Scene<'_>| {
        let query = scene.fill("SELECT * FROM $ks.t WHERE id = 1");
        scene.cql.attempt(&query)
    };
    scene.ok("denylist add $ks.t 1").says("refused by 1 of 1");
    assert!(read(scene).unwrap_err().contains("denylisted"));
    scene.ok("denylist remove $ks.t 1");
    read(scene).unwrap();
}

/// Without durable writes only JMX can flush. A snapshot that is not the run's must stay.
fn mask_and_erase(scene: &Scene<'_>) {
    let node = &scene.cluster.nodes[0];
    scene.cql("ALTER KEYSPACE $ks WITH durable_writes = false");
    let tag = scene.fill("before $ks upgrade");
    let table = json!([scene.keyspace, "t", tag]);
    node.call("StorageService", "takeTableSnapshot", table);

    scene.ok("job run j").says(&tag);
    assert_eq!(census(scene), (5, 0));
    assert_eq!(node.snapshots(&scene.keyspace), [tag.as_str()]);

    let clear = "clearSnapshot(java.lang.String,[Ljava.lang.String;)";
    node.call("StorageService", clear, json!([tag, [scene.keyspace]]));
    assert_eq!(scene.files_with("plain-$ks-"), [""; 0]);
}

/// Sets a limit on every node, and then sets it back.
pub fn set_limit(scene: &Scene<'_>) {
    let stored = "value FROM system_views.settings WHERE name = 'denylist_max_keys_total'";

    let status = scene.json("denylist set max_keys_total 10001");
    assert!(status["nodes"][0]["load_successes"].is_u64(), "{status:#}");
    assert_eq!(scene.select(stored)[0]["value"], "10001");

    for node in &scene.cluster.nodes {
        node.set("StorageProxy", "DenylistMaxKeysTotal", 10000);
    }
}

/// Each hot key has a twin that is not hot, and that differs only in its spaces.
fn sample(scene: &Scene<'_>) {
    scene.cql("CREATE TABLE $ks.hits (page text PRIMARY KEY)");
    for page in ["read", "read ", "written"] {
        scene.cql(&format!("INSERT INTO $ks.hits (page) VALUES ('{page}')"));
    }

    // A node that stalls for the whole of a sample shows no key.
    let found = wait_for("a sample with reads and writes", || {
        let found = hot_keys(scene);
        (found.len() >= 2).then_some(found)
    });
    let expected = [("' written'", false, true), ("'read '", true, false)];
    assert_eq!(
        found,
        expected.map(|(key, reads, writes)| (key.to_owned(), reads, writes))
    );
}

/// The keys of `hits` in one sample, and whether each was read and written.
fn hot_keys(scene: &Scene<'_>) -> Vec<(String, bool, bool)> {
    let is_done = AtomicBool::new(false);
    let top = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                scene.cql("SELECT * FROM $ks.hits WHERE page = 'read '");
                scene.cql("INSERT INTO $ks.hits (page) VALUES (' written')");
            }
        });
        let top = scene.ctl("--json denylist top --duration 1s --limit 100");
        is_done.store(true, Relaxed);
        top.exits(0).json()
    });

    let mut found = Vec::new();
    for row in top["partitions"].as_array().unwrap() {
        if row["keyspace"] == scene.keyspace.as_str() {
            let (_, key) = row["command"]
                .as_str()
                .unwrap()
                .split_once(".hits ")
                .unwrap();
            found.push((key.to_owned(), row["reads"] != 0, row["writes"] != 0));
        }
    }
    found.sort();
    found
}

#[test]
fn jolokia_1_cannot_write_a_limit_so_native_jmx_does() {
    let cluster = Cluster::with_jolokia_1(Version::V4);
    let mut scene = Scene::on(&cluster);
    let node = &cluster.nodes[0];
    let url = format!(
        "http://{{address}}:{}/jolokia",
        node.listeners.jolokia_1.unwrap()
    );

    scene.set(
        "clusters.c.jmx",
        json!({"jolokia": url, "port": free_port()}),
    );
    scene
        .start()
        .ctl("denylist set max_keys_total 10001")
        .says("Jolokia 1.x cannot write DenylistMaxKeysTotal")
        .says("Connection refused");

    scene.set("clusters.c.jmx.port", node.jmx_port).start();
    set_limit(&scene);
    users(&scene, 1);
    scene.ok("denylist add $ks.t 1").says("refused by 1 of 1");
}
