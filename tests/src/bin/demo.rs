//! `make demo`, and with `--stay`, `make playground`.

use std::env;

use cassmask_tests::{Cluster, RUNTIME, Scene, Version, json, process, tools::program, tour};
use tokio::signal::ctrl_c;

fn main() {
    let version = Version::V5;
    println!(
        "Starting Apache Cassandra {} on 127.0.0.1.",
        version.number()
    );

    // A failed build should show before the node has taken its time to start.
    program("cassmaskctl");
    let cluster = Cluster::small(version, json!({}));
    let mut scene = Scene::named(&cluster, "shop");
    tour::load_shop(&mut scene);

    if env::args().any(|word| word == "--stay") {
        print_what_to_try(&scene);
        RUNTIME.block_on(ctrl_c()).unwrap();
    } else {
        tour::tell(&scene);
        println!("That is all. `make playground` starts the same shop for you to try.");
    }

    drop(scene);
    drop(cluster);
    process::clean_up();
}

fn print_what_to_try(scene: &Scene<'_>) {
    println!(
        "
Cassandra listens on port {port}, with the keyspace shop in it. In another terminal, try:

  cd {folder}
  export PATH={programs}:$PATH CASSMASK_SOCKET={socket}
  cassmaskctl status
  cassmaskctl discover shop > rules.yaml
  cassmaskctl job plan nightly
  cassmaskctl job run nightly
  cassmaskctl run report 1 --format html > report.html
  cassmaskctl denylist add shop.orders 1 --for 5m

Ctrl-C ends it, and removes it all.",
        port = scene.cluster.nodes[0].port,
        folder = scene.folder.display(),
        programs = program("cassmaskctl").parent().unwrap().display(),
        socket = scene.socket().display(),
    );
}
