//! Bad input gets one clear error, with its place and fix, and changes nothing.

use cassmask_tests::{Cluster, Reply, Scene, Version, json, process};

use crate::{census, mask_t, shared, users};

on_both!(all_of_a_rulesets_mistakes_come_at_once);

fn all_of_a_rulesets_mistakes_come_at_once(version: Version) {
    let mut scene = shared(version);
    users(&scene, 3);
    scene.cql(
        "CREATE MATERIALIZED VIEW $ks.v AS SELECT * FROM $ks.t \
         WHERE plan IS NOT NULL AND id IS NOT NULL PRIMARY KEY (plan, id);
        CREATE TABLE $ks.old (id int PRIMARY KEY, a text) WITH COMPACT STORAGE;
        CREATE TABLE $ks.odd (id int PRIMARY KEY, a text, \
         b 'org.apache.cassandra.db.marshal.LexicalUUIDType')",
    );
    scene.rules(
        "tasks:
- type: mask_table
  table: t
  where: nope = 1
  rules:
  - {column: emial, masks: [{type: email}]}
  - {column: id, masks: [{type: email}]}
  - {column: plan, masks: [{type: imitate, digit: true}]}
- {type: mask_table, table: tt, rules: [{column: a, masks: [{type: secure_shuffle}]}]}
- {type: mask_table, table: v, rules: [{column: id, masks: [{type: imitate}]}]}
- {type: mask_table, table: old, rules: [{column: a, masks: [{type: imitate}]}]}
- {type: mask_table, table: odd, rules: [{column: a, masks: [{type: imitate}]}]}
- {type: subset}",
    );

    let mut reply = scene.start().ctl("job run j").exits(4).says(&scene.fill(
        "error: column `emial` is not in $ks.t\n  --> rules.yaml:7:14\nhelp: did you mean `email`?",
    ));

    let causes = [
        "`email` takes text, not int",
        "did you mean `digits`?",
        "tt does not exist",
        "`secure_shuffle` is not supported",
        "is a materialized view",
        "COMPACT STORAGE",
        "unsupported type",
        "`subset` tasks are not supported",
        "`where` cannot be used: Undefined column name nope",
        "Nothing was changed.",
    ];
    for cause in causes {
        reply = reply.says(cause);
    }
    assert_eq!(census(&scene), (3, 3));
    assert_eq!(scene.tables(), ["odd", "old", "t"]);
    assert_eq!(
        scene.ctl("--json job run j").exits(4).json()["state"],
        "failed"
    );
}

#[test]
fn a_wrong_configuration_is_named_with_its_line() {
    let scene = shared(Version::V5);
    let check = |text: &str| {
        scene.write("config.yaml", text);
        Reply::of(scene.daemon().arg("--check"))
    };
    let job = |extra: &str| {
        format!(
            "clusters:
  c: {{hosts: [127.0.0.1]}}
jobs:
  j:
    cluster: c
    keyspace: k
    ruleset: rules.yaml
    {extra}
"
        )
    };

    let from_windows = job("ON_CHANGED: Keep").replace('\n', "\r\n");
    check(&format!("\u{feff}{from_windows}"))
        .exits(0)
        .says("1 cluster, 1 job");

    for (text, place, words) in [
        (job("shedule: '@daily'"), ":8:5", "did you mean `schedule`?"),
        (job("schedule: '0 30 2 * * *'"), ":8:15", "five fields"),
        (job("schedule: */5 * * * *"), ":8:", "quotes"),
        (job("timezone: Berlin"), ":8:15", "unknown time zone"),
        (job("grace: 5M"), ":8:12", "minutes or months"),
        (
            job("source: {cluster: prod}"),
            ":8:23",
            "no cluster is named `prod`",
        ),
        (
            job("").replace("rules.yaml", "gone.yaml"),
            ":7:14",
            "cannot read",
        ),
        (
            "clusters:\n  c: {hosts: [a], maskable: true}".into(),
            ":2:29",
            "needs `cluster_name`",
        ),
        (
            "clusters:\n  c: {hosts: [a], username: u}".into(),
            ":2:29",
            "go together",
        ),
        (
            "clusters:\n  c: {hosts: [a], password: hunter2}".into(),
            ":2:19",
            "password_file",
        ),
        (
            "clusters:\n  c: {hosts: ['a:9042']}".into(),
            ":2:14",
            "a port goes under `port`",
        ),
        (
            "secret_file: password".into(),
            ":1:14",
            "fewer than 32 characters",
        ),
        (
            format!("a: {}{}", "[".repeat(5000), "]".repeat(5000)),
            ":1:",
            "deep",
        ),
    ] {
        check(&text)
            .exits(2)
            .says(&format!("config.yaml{place}"))
            .says(words)
            .omits("hunter2");
    }
}

#[test]
fn the_wrong_cluster_or_none_changes_nothing() {
    let mut scene = shared(Version::V5);
    users(&scene, 3);
    scene.write("wrong", "hunter2");

    scene.ctl("status").exits(3).says("cannot reach cassmaskd");
    assert_eq!(
        scene.ctl("status --json").exits(3).json()["error"]["code"],
        "unreachable"
    );
    assert_eq!(
        scene.ctl("--json job frobnicate").exits(2).json()["error"]["code"],
        "usage"
    );

    scene
        .start()
        .ctl("job run jj")
        .exits(2)
        .says("did you mean `j`?");
    scene.ctl("run show 7").exits(2).says("there is no run `7`");

    for (key, value, code, words) in [
        (
            "clusters.c.maskable",
            json!(false),
            4,
            "not marked `maskable`",
        ),
        (
            "clusters.c.cluster_name",
            json!("Staging"),
            4,
            "calls itself `Test Cluster`",
        ),
        (
            "clusters.c.password_file",
            json!("wrong"),
            8,
            "password is wrong",
        ),
        (
            "clusters.c.port",
            json!(process::free_port()),
            3,
            "connection refused",
        ),
        (
            "clusters.c.local_datacenter",
            json!("dc9"),
            4,
            "one of datacenter1",
        ),
        (
            "clusters.c.jmx",
            json!(null),
            4,
            "neither erased nor ruled out",
        ),
        (
            "jobs.j.keyspace",
            json!("nowhere"),
            4,
            "keyspace nowhere does not exist",
        ),
    ] {
        let before = scene.get(key);
        scene
            .set(key, value)
            .ctl("job run j")
            .exits(code)
            .says(words)
            .omits("hunter2");
        scene.set(key, before);
    }

    assert_eq!(census(&scene), (3, 3));
    assert_eq!(scene.tables(), ["t"]);
    assert_eq!(
        process::files_with(&scene.folder, "hunter2"),
        [scene.folder.join("wrong").display().to_string()]
    );
}

#[test]
fn a_value_that_cannot_be_masked_is_not_quoted() {
    let mut scene = shared(Version::V5);
    users(&scene, 3);
    scene.rules(&mask_t(
        "{column: email, masks: [{type: json, transforms: [{path: [a], $X}]}]}",
    ));
    scene.env.push(("CASSMASK_LOG", "trace".into()));

    scene
        .start()
        .ctl("job run j")
        .exits(5)
        .says("column `email` cannot be masked: a value is not JSON")
        .omits("plain-");

    assert_eq!(process::files_with(&scene.folder, "plain-"), [""; 0]);
    assert_eq!(census(&scene), (3, 3));
    assert!(!scene.has_staging());
}

#[test]
fn another_partitioner_is_refused() {
    let settings =
        json!({"partitioner": "org.apache.cassandra.dht.RandomPartitioner", "initial_token": "1"});
    let cluster = Cluster::small(Version::V5, settings);
    let mut scene = Scene::on(&cluster);
    users(&scene, 3);
    scene.start();

    for command in ["job run j", "denylist add $ks.t 1", "discover $ks"] {
        scene
            .ctl(command)
            .exits(4)
            .says("uses org.apache.cassandra.dht.RandomPartitioner");
    }

    assert_eq!(census(&scene), (3, 3));
    assert_eq!(scene.tables(), ["t"]);
}
