//! `denylist add` against one Jolokia call to each of three nodes.

use cassmask_tests::{Scene, json};

use crate::{
    measure::{at_most, median, seconds},
    setup,
};

const TABLES: usize = 10;
const ROUNDS: usize = 150;
/// The first rounds warm the nodes up, and do not count.
const WARM_UP_ROUNDS: usize = 100;

pub fn denylist() {
    let cluster = setup::cluster(3);
    let mut scene = Scene::on(&cluster);
    for table in 0..TABLES {
        scene.cql(&format!("CREATE TABLE $ks.t{table} (id int PRIMARY KEY)"));
    }
    scene.start();

    compare("An empty list", &scene);

    scene.cql_all((0..9900).map(insert_key));
    compare("A list of 9,900 keys, 990 of them this table's", &scene);
}

fn insert_key(key: usize) -> String {
    let table = key % TABLES;
    format!(
        "INSERT INTO system_distributed.partition_denylist (ks_name, table_name, key) \
         VALUES ('$ks', 't{table}', intAsBlob({key}))"
    )
}

fn compare(title: &str, scene: &Scene<'_>) {
    let mut by_jolokia = Vec::new();
    let mut by_command = Vec::new();
    for round in 0..ROUNDS {
        let key = 100_000 + round % 10;
        by_jolokia.push(time_jolokia(scene, key));
        by_command.push(time_command(scene, key));
    }

    let jolokia = median(by_jolokia.split_off(WARM_UP_ROUNDS));
    let command = median(by_command.split_off(WARM_UP_ROUNDS));
    println!(
        "{title}: `denylist add` {:.1} ms, three Jolokia calls {:.1} ms",
        command * 1e3,
        jolokia * 1e3
    );
    at_most("times as long", command / jolokia, 3.0);
}

fn time_jolokia(scene: &Scene<'_>, key: usize) -> f64 {
    let call_each_node = |operation| {
        for node in &scene.cluster.nodes {
            let arguments = json!([scene.keyspace, "t0", key.to_string()]);
            assert_eq!(node.call("StorageProxy", operation, arguments), true);
        }
    };

    let taken = seconds(|| call_each_node("denylistKey"));
    call_each_node("removeDenylistKey");
    taken
}

fn time_command(scene: &Scene<'_>, key: usize) -> f64 {
    let add = format!("denylist add $ks.t0 {key}");
    let taken = seconds(|| scene.ok(&add).says("3 of 3"));
    scene.ok(&format!("denylist remove $ks.t0 {key}"));
    taken
}
