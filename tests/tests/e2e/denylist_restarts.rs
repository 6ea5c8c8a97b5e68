//! A node with the stock cassandra.yaml, whose denylist is off at every start.

use cassmask_tests::{Cluster, Scene, Version, json, wait_until};

use crate::{
    denylist::{is_refused, wait_for_metric},
    users,
};

on_both!(a_block_catches_traffic_and_outlasts_a_restart_of_the_node);

/// The counts of clients' requests that `list`, `check`, `status` and the metrics give must all be these.
#[track_caller]
fn assert_refused(scene: &Scene<'_>, reads: u64, writes: u64) {
    let total = reads + writes;
    let counts =
        json!({"nodes": 1, "total": total, "reads": reads, "writes": writes, "range_reads": 0});

    // A probe of the daemon's that is under way is taken off before the node has counted it.
    wait_until("the counts to be whole", || {
        let refusals = &scene.json("denylist check $ks.t 1")["refusals"];
        assert!(refusals["total"].as_u64().unwrap() <= total, "{refusals}");
        *refusals == counts
    });
    assert_eq!(scene.json("denylist list")[0]["refusals"], counts);
    assert_eq!(
        scene.json("denylist status")["nodes"][0]["refusals"],
        counts
    );
    wait_for_metric(
        scene,
        &format!(r#"node_refusals_total{{cluster="c",node="127.0.0.1"}} {total}"#),
    );
}

fn a_block_catches_traffic_and_outlasts_a_restart_of_the_node(version: Version) {
    let stock = json!({"partition_denylist_enabled": null, "denylist_refresh": null});
    let cluster = Cluster::small(version, stock);
    let mut scene = Scene::on(&cluster);
    users(&scene, 3);
    let jmx = scene.get("clusters.c.jmx");
    let proxy = scene.proxy();

    // Whatever is advised works with what the cluster has.
    scene.set("clusters.c.jmx", ()).start();
    for command in [
        "status",
        "doctor",
        "denylist add $ks.t 1",
        "denylist set enabled true",
    ] {
        scene
            .ctl(command)
            .says("`partition_denylist_enabled: true` in cassandra.yaml")
            .omits("denylist set");
    }
    scene.set("clusters.c.denylist", false);
    scene.ok("status").says("Nothing needs attention");

    scene
        .set("clusters.c.denylist", ())
        .set("clusters.c.jmx", jmx);
    scene.ok("status").says("switched off on 127.0.0.1");
    wait_for_metric(&scene, r#"nodes_off{cluster="c"} 1"#);
    scene
        .ctl("denylist add $ks.t 1")
        .exits(4)
        .says("`cassmaskctl denylist set enabled true`");

    scene.ok("denylist set enabled true --reason INC-1");
    scene.ok("denylist set max_keys_per_table 7");
    scene.ok("denylist add $ks.t 1");
    scene.ok("status").says("Nothing needs attention");
    assert_refused(&scene, 0, 0);

    // A search for the key's rows that is answered too late is not taken for a refused probe.
    let slow_read = proxy.hold_if(|seen| seen.text.ends_with("= ? LIMIT 1"));
    scene.ok("denylist add $ks.t 2 --dry-run");
    assert!(slow_read.is_reached());
    slow_read.open();

    assert!(is_refused(&scene, 1));
    assert!(is_refused(&scene, 1));
    let write = scene.fill("DELETE FROM $ks.t WHERE id = 1");
    assert!(scene.cql.attempt(&write).is_err());
    assert_refused(&scene, 2, 1);
    scene
        .ok("denylist list")
        .says("for any key: 3 (2 reads, 1 write");

    // The settings and the count of probes are on the daemon's disk.
    scene.stop();
    scene.start();
    assert_refused(&scene, 2, 1);

    // The commit log may not have the block's row yet.
    let node = &cluster.nodes[0];
    node.flush("system_distributed");
    node.kill();
    cluster.heal();
    scene.cql = cluster.cql();

    wait_until("the node to refuse the key again", || is_refused(&scene, 1));
    assert_refused(&scene, 1, 0);
    let status = scene.json("denylist status");
    assert_eq!(status["nodes"][0]["settings"]["max_keys_per_table"], 7);
    assert_eq!(
        status["remembered"],
        json!({"enabled": true, "max_keys_per_table": 7})
    );
    assert!(status["load_successes"].as_u64() > Some(0));
    assert!(status["nodes"][0]["load_successes"].is_u64());

    let status = scene.json("denylist unset max_keys_per_table");
    assert_eq!(status["remembered"], json!({"enabled": true}));
    scene.result("setEnablePartitionDenylist", json!([false]));
    assert!(!is_refused(&scene, 1));

    let log = scene.json("denylist log");
    let entries = log.as_array().unwrap().iter();
    let summary: Vec<_> = entries
        .map(|entry| json!([entry["action"], entry["setting"], entry["value"]]))
        .collect();
    assert_eq!(
        json!(summary),
        json!([
            ["set", "enabled", false],
            ["unset", "max_keys_per_table", null],
            ["add", null, null],
            ["set", "max_keys_per_table", 7],
            ["set", "enabled", true],
        ])
    );
    assert_eq!(log[0]["author"], log[2]["author"]);
    scene.ok("denylist log").says("enabled false").says("INC-1");
    scene.ctl("sync 1").exits(6).says("is now served by");
}
