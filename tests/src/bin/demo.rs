//! `make demo`, and with `--stay` `make playground`.

use cassmask_tests::{Cluster, RUNTIME, Scene, Version, process, tools::program, tour};

fn main() {
    println!(
        "Starting Apache Cassandra {} on 127.0.0.1.",
        Version::V5.number()
    );
    let ctl = program("cassmaskctl");
    let cluster = Cluster::small(Version::V5, serde_json::json!({}));
    let mut scene = Scene::named(&cluster, "shop");
    tour::load_shop(&mut scene);
    if std::env::args().any(|word| word == "--stay") {
        println!(
            "\nCassandra listens on port {port}, with the keyspace shop in it. In another terminal, try:\n\n  \
             cd {folder}\n  export PATH={bin}:$PATH CASSMASK_SOCKET={socket}\n  cassmaskctl status\n  cassmaskctl discover shop > rules.yaml\n  \
             cassmaskctl job plan nightly\n  cassmaskctl job run nightly\n  cassmaskctl run report 1 --format html > report.html\n  \
             cassmaskctl denylist add shop.orders 1 --for 5m\n\nCtrl-C ends it, and removes it all.",
            port = cluster.nodes[0].port,
            folder = scene.folder.display(),
            bin = ctl.parent().unwrap().display(),
            socket = scene.socket().display(),
        );
        RUNTIME.block_on(tokio::signal::ctrl_c()).unwrap();
    } else {
        tour::tell(&scene);
        println!("That is all. `make playground` starts the same shop for you to try.");
    }
    drop(scene);
    drop(cluster);
    process::clean_up();
}
