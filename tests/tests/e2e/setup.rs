//! The scenes with which many tests begin.

use cassmask_tests::{
    Cluster, Place, Point, Reply, Scene, Version, json,
    proxy::{Fate, Gate, INVALID, Proxy},
};

use crate::census::census;

pub const EMAIL: &str = "{column: email, masks: [{type: email}]}";

pub fn shared(version: Version) -> Scene<'static> {
    Scene::on(Cluster::shared(version))
}

/// A ruleset with one task on table `t`. In the rules, `$X` stands for a mask that gives `x`.
pub fn mask_t(rules: &str) -> String {
    format!(
        "tasks:\n- type: mask_table\n  table: t\n  rules: [{}]",
        rules.replace("$X", "masks: [{type: from_fixed, value: x}]")
    )
}

/// A table `t` of `rows` users, and a rule for their `email`.
pub fn users(scene: &Scene<'_>, rows: usize) {
    scene.cql(
        "CREATE TABLE $ks.t (id int PRIMARY KEY, email text, plan text) \
         WITH compression = {'enabled': false}",
    );
    load_users(scene, rows);
    scene.rules(&mask_t(EMAIL));
}

/// Puts the users back with their old write times, as a restore of the table's files does.
pub fn restore(scene: &Scene<'_>, rows: usize) {
    scene.cql("TRUNCATE $ks.t");
    load_users(scene, rows);
}

/// Sends the daemon's requests through a proxy, starts the job, and waits until it has come to this place.
pub fn hold_run(scene: &mut Scene<'_>, place: impl Into<Place>) -> (Proxy, Gate) {
    let proxy = scene.proxy();
    let gate = proxy.hold(place);
    scene.start().ok("job run j --detach");
    gate.wait_until_reached();
    (proxy, gate)
}

/// A source of `rows` users, and a target whose job copies it.
pub fn source_and_target(rows: usize) -> (Scene<'static>, Scene<'static>) {
    let source = shared(Version::V5);
    users(&source, rows);

    let mut target = shared(Version::V5);
    target.set("jobs.j.source", json!({"keyspace": source.keyspace}));
    target.write("rules.yaml", &source.ruleset(&mask_t(EMAIL)));
    (source, target)
}

/// The GRANT statements that a reply advises.
pub fn grants(reply: &Reply) -> Vec<String> {
    let lines = reply.out.lines().chain(reply.err.lines());
    lines
        .filter_map(|line| Some(line[line.find("GRANT ")?..].to_owned()))
        .collect()
}

pub fn load_users(scene: &Scene<'_>, rows: usize) {
    scene.cql_all((0..rows).map(|n| {
        format!(
            "INSERT INTO $ks.t (id, email, plan) VALUES ({n}, 'plain-$ks-{n}@mail.test', 'free') \
         USING TIMESTAMP 5"
        )
    }));
}

/// A run of 50 users, held at this place.
pub fn held_at(place: impl Into<Place>, version: Version) -> (Scene<'static>, Proxy, Gate) {
    let mut scene = shared(version);
    users(&scene, 50);
    let (proxy, gate) = hold_run(&mut scene, place);
    (scene, proxy, gate)
}

/// A run of 50 users that stopped after TRUNCATE, for a cause that needs a person.
pub fn interrupted() -> (Scene<'static>, Proxy) {
    let mut scene = shared(Version::V5);
    users(&scene, 50);
    let proxy = scene.proxy();
    proxy.once(Point::WriteRows.nth(2), || Fate::Fail(INVALID));
    scene
        .start()
        .ctl("job run j")
        .exits(6)
        .says("is interrupted");
    assert!(scene.has_staging());
    assert!(census(&scene).0 < 50);
    (scene, proxy)
}
