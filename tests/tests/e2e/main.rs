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
mod connections;
mod copy;
mod crashes;
mod denylist;
mod denylist_nodes;
mod discovery;
mod erasing;
mod faults;
mod nights;
mod packaging;
mod refusals;
mod service;
mod shapes;
mod values;

use cassmask_tests::{Cluster, Scene, Version};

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
    scene.rules(&mask_t("{column: email, masks: [{type: email}]}"));
}

fn load_users(scene: &Scene<'_>, rows: usize) {
    scene.cql.run_all((0..rows).map(|n| {
        scene.fill(&format!(
            "INSERT INTO $ks.t (id, email, plan) VALUES ({n}, 'plain-$ks-{n}@mail.test', 'free') USING TIMESTAMP 5"
        ))
    }));
}

/// How many rows of `t` there are, and how many of them are not masked.
fn census(scene: &Scene<'_>) -> (usize, usize) {
    let emails = scene.lines("email FROM $ks.t");
    (emails.len(), emails.iter().filter(|email| !email.contains("@example.com")).count())
}
