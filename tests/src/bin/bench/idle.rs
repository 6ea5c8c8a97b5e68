//! What a daemon costs when it has nothing to do, and when its history is long.

use std::{thread, time::Duration};

use cassmask_tests::{Cluster, RUNTIME, Scene, Value, Version, json, process::free_port};
use reqwest::Client;

use crate::measure::{at_most, cpu_seconds, median, peak_mib, seconds};

pub fn idle() {
    let cluster = Cluster::small(Version::V5, json!({}));
    let mut scene = Scene::on(&cluster);
    scene.set("jobs.j.schedule", "30 2 1 1 *");
    scene.start().ok("status");

    measure_rest(&scene);
    measure_long_history(&mut scene);
}

fn measure_rest(scene: &Scene<'_>) {
    let cpu_before = cpu_seconds(scene.pid());
    thread::sleep(Duration::from_secs(30));
    let cpu = cpu_seconds(scene.pid()) - cpu_before;

    println!("Idle for 30 s: {cpu:.2} s of CPU");
    at_most("peak MiB", peak_mib(scene.pid()), 30.0);
}

fn measure_long_history(scene: &mut Scene<'_>) {
    // Nothing listens on this port, so each run fails at once.
    scene.set("clusters.c.port", free_port());
    let builder = Client::builder().unix_socket(scene.socket());
    let client = builder.tls_certs_only([]).build().unwrap();

    grow_history(&client, 10);
    let with_few = time_listing(scene);
    grow_history(&client, 10_000);
    let with_many = time_listing(scene);

    println!(
        "`run list`: {:.1} ms with 10 runs, {:.1} ms with 10,000",
        with_few * 1e3,
        with_many * 1e3
    );
    at_most("times as long", with_many / with_few, 1.2);
}

fn grow_history(client: &Client, runs: u64) {
    loop {
        let started = call(client, "job.run", json!(["j"]));
        let ended = call(client, "run.wait", json!([started["id"]]));

        // A call that the rate limit refuses has no id.
        let number = ended["id"].as_str().and_then(|id| id.parse::<u64>().ok());
        if number.is_some_and(|number| number >= runs) {
            return;
        }
    }
}

fn call(client: &Client, method: &str, params: Value) -> Value {
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let post = client.post("http://localhost").json(&request);

    let mut response: Value = RUNTIME.block_on(async {
        let response = post.send().await.unwrap();
        response.json().await.unwrap()
    });
    response["result"].take()
}

fn time_listing(scene: &Scene<'_>) -> f64 {
    let list = || scene.ok("run list --limit 10");
    median((0..101).map(|_| seconds(list)).collect())
}
