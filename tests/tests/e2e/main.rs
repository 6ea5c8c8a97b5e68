//! End-to-end tests: the real binaries against real nodes. `$ks` stands for each test's own keyspace.

/// Makes a test for Cassandra 5.0 and one for 4.1 of each function.
macro_rules! on_both {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn v5() {
                super::$name(cassmask_tests::Version::V5);
            }

            #[test]
            fn v4() {
                super::$name(cassmask_tests::Version::V4);
            }
        }
    )*};
}

mod cells;
mod census;
mod clocks;
mod connections;
mod copy;
mod copy_refusals;
mod crashes;
mod datacenters;
mod denylist;
mod denylist_nodes;
mod denylist_roles;
mod discovery;
mod erasing;
mod expiries;
mod faults;
mod guardrails;
mod job_check;
mod nights;
mod packaging;
mod refusals;
mod remains;
mod rpc;
mod scans;
mod service;
mod shapes;
mod values;
mod writers;

use cassmask_tests::{
    Cluster, Place, Reply, Scene, Version, json,
    proxy::{Gate, Proxy},
};
use census::{census, times_masked};

const EMAIL: &str = "{column: email, masks: [{type: email}]}";

fn shared(version: Version) -> Scene<'static> {
    Scene::on(Cluster::shared(version))
}

/// A ruleset with one task on table `t`.
fn mask_t(rules: &str) -> String {
    format!(
        "tasks:\n- type: mask_table\n  table: t\n  rules: [{}]",
        rules.replace("$X", "masks: [{type: from_fixed, value: x}]")
    )
}

/// A table `t` of `rows` users, and a rule for their `email`.
fn users(scene: &Scene<'_>, rows: usize) {
    scene.cql("CREATE TABLE $ks.t (id int PRIMARY KEY, email text, plan text) WITH compression = {'enabled': false}");
    load_users(scene, rows);
    scene.rules(&mask_t(EMAIL));
}

/// As a restore of the table's files does, with their old write times.
fn restore(scene: &Scene<'_>, rows: usize) {
    scene.cql("TRUNCATE $ks.t");
    load_users(scene, rows);
}

/// Sends the daemon's requests through a proxy, starts the job, and waits until it has come to this place.
fn hold_run(scene: &mut Scene<'_>, place: impl Into<Place>) -> (Proxy, Gate) {
    let proxy = scene.proxy();
    let gate = proxy.hold(place);
    scene.start().ok("job run j --detach");
    gate.wait_until_reached();
    (proxy, gate)
}

/// A source of `rows` users, and a target whose job copies it.
fn source_and_target(rows: usize) -> (Scene<'static>, Scene<'static>) {
    let source = shared(Version::V5);
    users(&source, rows);

    let mut target = shared(Version::V5);
    target.set("jobs.j.source", json!({"keyspace": source.keyspace}));
    target.write("rules.yaml", &source.ruleset(&mask_t(EMAIL)));
    (source, target)
}

/// The GRANT statements that a reply advises.
fn grants(reply: &Reply) -> Vec<String> {
    let lines = reply.out.lines().chain(reply.err.lines());
    lines
        .filter_map(|line| Some(line[line.find("GRANT ")?..].to_owned()))
        .collect()
}

fn load_users(scene: &Scene<'_>, rows: usize) {
    scene.cql.run_all((0..rows).map(|n| {
        scene.fill(&format!(
            "INSERT INTO $ks.t (id, email, plan) VALUES ({n}, 'plain-$ks-{n}@mail.test', 'free') USING TIMESTAMP 5"
        ))
    }));
}
