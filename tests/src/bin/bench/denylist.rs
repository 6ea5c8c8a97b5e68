//! A proved `denylist add` on three nodes, against one bare JMX call to each, and nodetool on each.

use std::{process::Command, time::Duration};

use cassmask_jmx::{Argument, Client, Endpoint, Identity, Value};
use cassmask_tests::{RUNTIME, Reply, Scene, node::Node};

use crate::{
    measure::{at_least, at_most, median, seconds},
    setup,
};

const TABLES: usize = 10;
const ROUNDS: usize = 150;
/// The first rounds warm the nodes up, and do not count.
const WARM_UP_ROUNDS: usize = 100;
const NODETOOL_ROUNDS: usize = 3;

const STORAGE_PROXY: &str = "org.apache.cassandra.db:type=StorageProxy";
const CALL_TIMEOUT: Duration = Duration::from_secs(20);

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
    let clients: Vec<Client> = scene.cluster.nodes.iter().map(client).collect();

    let mut by_bare_calls = Vec::new();
    let mut by_command = Vec::new();
    for round in 0..ROUNDS {
        let key = 100_000 + round % 10;
        by_bare_calls.push(time_bare_calls(scene, &clients, key));
        by_command.push(time_command(scene, key));
    }
    let by_nodetool = (0..NODETOOL_ROUNDS).map(|_| time_nodetool(scene, &clients, 100_000));

    let bare_calls = median(by_bare_calls.split_off(WARM_UP_ROUNDS));
    let command = median(by_command.split_off(WARM_UP_ROUNDS));
    let nodetool = median(by_nodetool.collect());
    println!(
        "{title}: `denylist add` {:.1} ms, three bare calls {:.1} ms, three of nodetool {:.0} ms",
        command * 1e3,
        bare_calls * 1e3,
        nodetool * 1e3
    );
    at_most("times as long as the bare calls", command / bare_calls, 2.0);
    at_least("times as fast as nodetool", nodetool / command, 20.0);
}

fn client(node: &Node) -> Client {
    let host_id = node.get("StorageService", "LocalHostId");

    Client::new(Endpoint {
        host: node.address.clone(),
        port: node.jmx_port,
        tunnel: None,
        tls: None,
        login: None,
        identity: Identity {
            bean: "org.apache.cassandra.db:type=StorageService".into(),
            attribute: "LocalHostId".into(),
            value: host_id.as_str().unwrap().into(),
        },
    })
}

/// Calls one node after another, on sessions that are open already. Each must answer `true`.
fn call_each_node(scene: &Scene<'_>, clients: &[Client], operation: &str, key: usize) {
    let key = key.to_string();
    let arguments = [scene.keyspace.as_str(), "t0", &key].map(Argument::Text);

    for client in clients {
        let call = client.invoke(STORAGE_PROXY, operation, &arguments, CALL_TIMEOUT);
        assert_eq!(RUNTIME.block_on(call).unwrap(), Value::Boolean(true));
    }
}

fn time_bare_calls(scene: &Scene<'_>, clients: &[Client], key: usize) -> f64 {
    let taken = seconds(|| call_each_node(scene, clients, "denylistKey", key));
    call_each_node(scene, clients, "removeDenylistKey", key);
    taken
}

fn time_nodetool(scene: &Scene<'_>, clients: &[Client], key: usize) -> f64 {
    let taken = seconds(|| {
        for node in &scene.cluster.nodes {
            let words = node.nodetool();
            let mut nodetool = Command::new(&words[0]);
            nodetool.args(&words[1..]);
            nodetool.args([
                "sjk",
                "mx",
                "-b",
                STORAGE_PROXY,
                "-mc",
                "-op",
                "denylistKey",
            ]);
            nodetool.args(["-a", &scene.keyspace, "t0", &key.to_string()]);
            Reply::of(&mut nodetool).exits(0);
        }
    });

    // `sjk` exits with 0 even if its call fails.
    call_each_node(scene, clients, "isKeyDenylisted", key);
    call_each_node(scene, clients, "removeDenylistKey", key);
    taken
}

fn time_command(scene: &Scene<'_>, key: usize) -> f64 {
    let add = format!("denylist add $ks.t0 {key}");
    let taken = seconds(|| scene.ok(&add).says("3 of 3"));
    scene.ok(&format!("denylist remove $ks.t0 {key}"));
    taken
}
