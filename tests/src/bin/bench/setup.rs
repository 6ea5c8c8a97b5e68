//! The clusters and tables that are measured, and a job whose result is checked.

use cassmask_tests::{Cluster, Scene, Version, json, node::Node, wait_until};

use crate::{
    bare::{self, Content},
    measure::{self, Measured},
};

pub const MILLION: usize = 1_000_000;

/// Nodes that share 6 GB of heap, with the server's defaults where the tests have their own.
pub fn cluster(nodes: usize) -> Cluster {
    let settings = json!({
        "truncate_request_timeout": null,
        "file_cache_size": null,
        "denylist_refresh": null,
        "phi_convict_threshold": 12,
    });
    let least_heap = format!("-Xms{}g", 6 / nodes);
    let most_heap = format!("-Xmx{}g", 6 / nodes);
    let options = [
        &least_heap,
        &most_heap,
        "-XX:+AlwaysPreTouch",
        "-XX:+UseParallelGC",
    ];
    Cluster::start(Version::V5, nodes, settings, &options)
}

/// Nodes whose JIT has seen all of the work once.
pub fn warm_cluster(nodes: usize) -> Cluster {
    let cluster = cluster(nodes);
    warm_up(&cluster);
    cluster
}

pub fn warm_up(cluster: &Cluster) {
    let rows = MILLION / cluster.nodes.len() / bare::BATCH_ROWS * bare::BATCH_ROWS;

    let (mut scene, _) = loaded(cluster, rows, 4);
    bare::content(&scene);
    scene.start().run("succeeded");
    scene.cql("DROP KEYSPACE $ks");
}

/// A scene with the benchmark's table, and the seconds that writing the table took.
pub fn loaded(cluster: &Cluster, rows: usize, per_partition: usize) -> (Scene<'_>, f64) {
    let scene = Scene::on(cluster);
    bare::create(&scene);

    let seconds = bare::write(&scene, rows, per_partition);
    wait_for_compactions(cluster);
    (scene, seconds)
}

/// Measures the job, and checks that it masked every masked cell and kept all the others.
pub fn checked_job(title: &str, scene: &mut Scene<'_>, original: Content) -> Measured {
    let measured = measure::job(title, scene);
    assert_eq!(bare::content(scene), original.masked());

    wait_for_compactions(scene.cluster);
    measured
}

/// One measurement must not pay for another's compactions.
pub fn wait_for_compactions(cluster: &Cluster) {
    let is_idle = |node: &Node| node.get("CompactionManager", "Compactions") == json!([]);
    wait_until("compactions to end", || cluster.nodes.iter().all(is_idle));
}
