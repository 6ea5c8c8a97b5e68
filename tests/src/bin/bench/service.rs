//! Single masks, the denylist, and a daemon with nothing to do.

use std::time::Duration;

use cassmask_rules::masks::{self, example};
use cassmask_tests::{Cluster, RUNTIME, Scene, Value, Version, json};

use crate::{
    cluster,
    measure::{self, at_most, median, seconds},
};

pub fn masks() {
    const VALUES: u64 = 20_000;
    let cost = |definition: &masks::Definition| {
        let trial = example::Trial::new(
            example::SECRET,
            definition.example.column,
            &definition.example_yaml(),
        )
        .unwrap();
        let cell = trial.cell(definition.example.input).unwrap();
        let round = |_| {
            seconds(|| {
                (0..VALUES).for_each(|row| {
                    drop(std::hint::black_box(
                        trial.mask(row, cell.as_deref()).unwrap(),
                    ))
                })
            })
            .0
        };
        (
            median((0..5).map(round).collect()) / VALUES as f64 * 1e6,
            definition.name,
        )
    };
    let mut costs: Vec<_> = masks::ALL.iter().map(cost).collect();
    costs.sort_by(|a, b| b.0.total_cmp(&a.0));
    println!(
        "Microseconds a value: {}",
        costs
            .iter()
            .map(|(cost, name)| format!("{name} {cost:.2}"))
            .collect::<Vec<_>>()
            .join(", ")
    );
    at_most("the dearest", costs[0].0, 5.0);
}

pub fn denylist() {
    let cluster = cluster(3);
    let mut scene = Scene::on(&cluster);
    (0..10).for_each(|table| scene.cql(&format!("CREATE TABLE $ks.t{table} (id int PRIMARY KEY)")));
    scene.start();
    let round = |id: i32| {
        let on_each = |operation| {
            cluster.nodes.iter().for_each(|node| {
                assert_eq!(
                    node.call(
                        "StorageProxy",
                        operation,
                        json!([scene.keyspace, "t0", id.to_string()])
                    ),
                    true
                )
            })
        };
        let theirs = seconds(|| on_each("denylistKey")).0;
        on_each("removeDenylistKey");
        let ours = seconds(|| {
            scene
                .ok(&format!("denylist add $ks.t0 {id}"))
                .says("3 of 3")
        })
        .0;
        scene.ok(&format!("denylist remove $ks.t0 {id}"));
        (ours, theirs)
    };
    for (title, keys) in [
        ("An empty list", 0),
        ("A list of 9,900 keys, 990 of them this table's", 9900),
    ] {
        let insert = |n| {
            format!(
                "INSERT INTO system_distributed.partition_denylist (ks_name, table_name, key) VALUES ('$ks', 't{}', intAsBlob({n}))",
                n % 10
            )
        };
        scene.cql.run_all((0..keys).map(|n| scene.fill(&insert(n))));
        // The first rounds warm the nodes up.
        let (ours, theirs): (Vec<_>, Vec<_>) = (0..150)
            .map(|n| round(100_000 + n % 10))
            .collect::<Vec<_>>()
            .into_iter()
            .skip(100)
            .unzip();
        let (ours, theirs) = (median(ours), median(theirs));
        println!(
            "{title}: `denylist add` {:.1} ms, three Jolokia calls {:.1} ms",
            ours * 1e3,
            theirs * 1e3
        );
        at_most("times as long", ours / theirs, 3.0);
    }
}

pub fn idle() {
    let cluster = Cluster::small(Version::V5, json!({}));
    let mut scene = Scene::on(&cluster);
    scene
        .set("jobs.j.schedule", "30 2 1 1 *")
        .start()
        .ok("status");
    let before = measure::cpu_seconds(scene.pid());
    std::thread::sleep(Duration::from_secs(30));
    println!(
        "Idle for 30 s: {:.2} s of CPU",
        measure::cpu_seconds(scene.pid()) - before
    );
    at_most("peak MiB", measure::peak_mib(scene.pid()), 30.0);

    scene.set("clusters.c.port", cassmask_tests::process::free_port());
    let client = reqwest::Client::builder()
        .unix_socket(scene.socket())
        .tls_certs_only([])
        .build()
        .unwrap();
    let call = |method: &str, params: Value| {
        let post = client
            .post("http://localhost")
            .json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        RUNTIME.block_on(async {
            post.send().await.unwrap().json::<Value>().await.unwrap()["result"].take()
        })
    };
    let listing_after = |runs: u64| {
        while call("run.wait", json!([call("job.run", json!(["j"]))["id"]]))["id"]
            .as_str()
            .and_then(|id| id.parse().ok())
            < Some(runs)
        {}
        median(
            (0..101)
                .map(|_| seconds(|| scene.ok("run list --limit 10")).0)
                .collect(),
        )
    };
    let (few, many) = (listing_after(10), listing_after(10_000));
    println!(
        "`run list`: {:.1} ms with 10 runs, {:.1} ms with 10,000",
        few * 1e3,
        many * 1e3
    );
    at_most("times as long", many / few, 1.2);
}
