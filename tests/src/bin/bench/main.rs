//! `make bench`. Every figure is held against another from the same run; docs/performance.md has the method.

mod bare;
mod masking;
mod measure;
mod race;
mod service;

use cassmask_tests::{Cluster, Version, json, process};

type Part = (&'static str, fn());

const PARTS: &[Part] = &[
    ("masks", service::masks),
    ("race", race::race),
    ("apart", race::apart),
    ("scale", masking::scale),
    ("memory", masking::memory),
    ("shapes", masking::shapes),
    ("nodes", race::nodes),
    ("denylist", service::denylist),
    ("idle", service::idle),
];

fn cluster(nodes: usize) -> Cluster {
    let [least, most] = ["-Xms", "-Xmx"].map(|option| format!("{option}{}g", 6 / nodes));
    Cluster::start(
        Version::V5,
        nodes,
        json!({"truncate_request_timeout": null, "file_cache_size": null, "denylist_refresh": null, "phi_convict_threshold": 12}),
        &[&least, &most, "-XX:+AlwaysPreTouch", "-XX:+UseParallelGC"],
    )
}

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let names: Vec<&str> = PARTS.iter().map(|(name, _)| *name).collect();
    assert!(
        wanted.iter().all(|it| names.contains(&it.as_str())),
        "the parts are {}",
        names.join(", ")
    );
    cassmask_tests::tools::program("cassmaskd");
    for (name, part) in PARTS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|it| it == name))
    {
        println!("\n## {name}");
        part();
    }
    process::clean_up();
}
