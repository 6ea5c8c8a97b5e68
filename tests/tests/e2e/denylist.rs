//! The denylist on one node: keys, the operator's commands, and the MBean's methods.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cassmask_tests::{Cluster, Scene, Version, json, proxy::Fate, wait_until};

use crate::{shared, users};

on_both!(
    the_server_refuses_a_denied_key_and_serves_its_neighbour,
    keys_of_every_type_are_the_bytes_that_the_mbean_stores,
    the_mbeans_methods_answer_under_their_own_names,
    top_prints_the_command_that_blocks_the_hottest_partition,
);

fn is_refused(scene: &Scene<'_>, id: i32) -> bool {
    scene
        .cql
        .attempt(&scene.fill(&format!("SELECT * FROM $ks.t WHERE id = {id}")))
        .is_err_and(|error| error.contains("denylisted"))
}

fn stored(scene: &Scene<'_>, table: &str) -> Vec<String> {
    scene.lines(&format!(
        "key FROM system_distributed.partition_denylist WHERE ks_name = '$ks' AND table_name = '{table}'"
    ))
}

fn the_server_refuses_a_denied_key_and_serves_its_neighbour(version: Version) {
    let mut scene = shared(version);
    users(&scene, 3);
    scene
        .start()
        .ok("denylist add $ks.t 1 --dry-run")
        .says("Would deny")
        .says("token -4069959284402364209");
    assert!(!is_refused(&scene, 1));

    scene
        .ok("denylist add $ks.T 1 --reason hot\x1b[2J")
        .says("change 1): refused by 1 of 1 node");

    assert!(
        is_refused(&scene, 1)
            && !is_refused(&scene, 2)
            && scene
                .cql
                .attempt(&scene.fill("DELETE FROM $ks.t WHERE id = 1"))
                .is_err()
    );
    let entry = &scene.json("denylist list $ks.t")[0];
    assert_eq!(
        [&entry["keyspace"], &entry["key"], &entry["reason"]],
        [&json!(scene.keyspace), &json!(["1"]), &json!("hot\x1b[2J")]
    );
    scene.ok("denylist list $ks.t").says("hot\\u{1b}[2J");
    scene.ok("denylist check $ks.t 1");
    scene.ctl("denylist check $ks.t -1").exits(1);
    assert_eq!(scene.json("denylist add $ks.t 1")["change_id"], 2);
    scene.ok("denylist remove $ks.t 1");
    assert!(!is_refused(&scene, 1));
    scene
        .ok("denylist remove $ks.t --hex 2a")
        .says("Removed the row");
    scene
        .ok("denylist remove $ks.t 1")
        .says("was not on the list");
    let (log, user) = (
        scene.start().json("denylist log"),
        nix::unistd::User::from_uid(nix::unistd::getuid())
            .unwrap()
            .unwrap()
            .name,
    );
    assert_eq!(
        [
            &log[4]["action"],
            &log[4]["author"],
            &log[4]["stage"],
            &log[0]["action"]
        ],
        ["add", &user, "enforced", "remove"]
    );
}

fn keys_of_every_type_are_the_bytes_that_the_mbean_stores(version: Version) {
    let mut scene = shared(version);
    scene.cql("CREATE TYPE $ks.pair (a int, b text)");
    scene.start();
    let (id, at) = (
        "00000000-0000-1000-8000-00000000000a",
        "2026-03-01T10\\:00\\:00.000Z",
    );
    let cases: &[(&str, &[&str], &str)] = &[
        ("text", &["a:b 'c'"], "a:b 'c'"),
        ("boolean", &["True"], "true"),
        (
            "ascii,tinyint,smallint,int,bigint",
            &["", "-1", "2", "-3", "4"],
            ":-1:2:-3:4",
        ),
        (
            "varint,decimal,float,double",
            &["-129", "1.10", "0.1", "1e10"],
            "-129:1.10:0.1:1e10",
        ),
        (
            "uuid,timeuuid,blob",
            &[id, id, "0xcafe"],
            &format!("{id}:{id}:cafe"),
        ),
        (
            "text,timestamp",
            &["api", "2026-03-01 11:00:00.000000+0100"],
            &format!("api:{at}"),
        ),
        (
            "date,time,inet,inet",
            &["1815-12-10", "10:00:00.5", "192.0.2.1", "::1"],
            "1815-12-10:10\\:00\\:00.5:192.0.2.1:\\:\\:1",
        ),
        ("text,text,text", &["_", "a\\", "!"], "_!:a\\!:!!"),
        ("frozen<list<int>>", &["[7]"], "000000010000000400000007"),
        (
            "frozen<map<text;int>>",
            &["{'a': 1}"],
            "0000000100000001610000000400000001",
        ),
        ("frozen<tuple<int;text>>", &["(1, 'a:b')"], "1:a\\:b"),
        ("frozen<pair>", &["{a: 1, b: null}"], "1:@"),
    ];
    for (n, (types, parts, key_string)) in cases.iter().enumerate() {
        let columns: Vec<_> = types
            .split(',')
            .enumerate()
            .map(|(at, ty)| format!("k{at} {}", ty.replace(';', ",")))
            .collect();
        let key: Vec<_> = (0..columns.len()).map(|at| format!("k{at}")).collect();
        let (table, name) = (format!("t{n}"), format!("$ks.t{n}"));
        scene.cql(&format!(
            "CREATE TABLE {name} ({}, c int, PRIMARY KEY (({}), c))",
            columns.join(", "),
            key.join(", ")
        ));
        assert_eq!(
            scene.cluster.nodes[0].call(
                "StorageProxy",
                "denylistKey",
                json!([scene.keyspace, table, key_string])
            ),
            true
        );
        let theirs = stored(&scene, &table);

        let listed = scene.json(&format!("denylist list {name}"))[0].clone();
        let printed: Vec<&str> = listed["key"]
            .as_array()
            .unwrap()
            .iter()
            .map(|part| part.as_str().unwrap())
            .collect();
        for spelling in [
            &[&["--"], &printed[..]].concat()[..],
            &["--key-string", key_string],
            &["--hex", listed["hex"].as_str().unwrap()],
        ] {
            scene
                .ctl_words(&[&["denylist", "remove", &name], spelling].concat())
                .exits(0)
                .omits("was not on the list");
            scene
                .ctl_words(&[&["denylist", "add", &name], *parts].concat())
                .exits(0);
            assert_eq!(stored(&scene, &table), theirs, "{types}");
        }
    }
    scene
        .ctl("denylist add $ks.t5 api")
        .exits(2)
        .says("(k0 text, k1 timestamp), but 1 value was given");
    scene.ctl("denylist add $ks.t5 --key-string api").exits(2);
    scene
        .ctl("denylist add $ks.t5 api 2026-03-01T10:00:00")
        .exits(2)
        .says("without a zone");
}

fn the_mbeans_methods_answer_under_their_own_names(version: Version) {
    let mut scene = shared(version);
    users(&scene, 0);
    scene.cql("CREATE INDEX by_plan ON $ks.t (plan)");
    scene
        .start()
        .ctl("denylist add $ks.t 1")
        .exits(4)
        .says("by_plan")
        .says("--force");
    let loads = || {
        ["Attempts", "Successes"].map(|it_| {
            scene
                .result(&format!("getPartitionDenylistLoad{it_}"), json!([]))
                .as_u64()
                .unwrap()
        })
    };
    assert_eq!(loads(), [1, 1]);

    for key in ["1", "2"] {
        assert_eq!(scene.result("denylistKey", json!(["$ks", "t", key])), true);
    }
    scene.cql("INSERT INTO system_distributed.partition_denylist (ks_name, table_name, key) VALUES ('$ks', 't', intAsBlob(3))");
    assert_eq!(
        scene.result(
            "isKeyPermitted",
            json!({"keyspace": "$ks", "table": "t", "key": "3"})
        ),
        true
    );
    scene.result("loadPartitionDenylist", json!([]));

    assert!(is_refused(&scene, 3) && loads() == [2, 2]);
    assert_eq!(
        ["t", "T"].map(|table| scene.result("isKeyDenylisted", json!(["$ks", table, "3", "c"]))),
        [true, false]
    );
    let [one, two, three] = [
        -4069959284402364209i64,
        -3248873570005575792,
        9010454139840013625,
    ];
    for (start, end, count) in [
        (one, two, 1),
        (one - 1, three, 3),
        (two, one, 2),
        (three, i64::MIN, 0),
        (5, 5, 3),
    ] {
        assert_eq!(
            scene.result(
                "getDeniedKeysInRangeCount",
                json!(["$ks", "t", start, end.to_string()])
            ),
            count,
            "({start}, {end}]"
        );
    }
    assert_eq!(
        scene.result("removeDenylistKey", json!(["$ks", "t", "1"])),
        true
    );
    assert_eq!(
        scene.result("syncId", json!({"id": 2, "protocol_version": 2})),
        json!({"id": 3})
    );
    for (method, params, code) in [
        ("syncId", json!({"id": 4, "timeout": "10ms"}), 1007),
        ("syncId", json!({"id": 1, "protocol_version": 1}), -32602),
        ("denylistKey", json!(["$ks", "nope", "1"]), 1004),
        ("denylistKey", json!(["system_schema", "tables", "a"]), 1004),
        ("denylistKey", json!(["$ks", "dm_run_history", "a"]), 1004),
        ("denylistKey", json!(["$ks", "t", "one"]), -32602),
        (
            "denylistKey",
            json!(["$ks", "t", "1", "c", "surplus"]),
            -32602,
        ),
        (
            "denylist.add",
            json!({"table": "$ks.t", "key": {"parts": ["9"]}, "dryrun": true}),
            -32602,
        ),
    ] {
        assert_eq!(
            scene.rpc(method, params.clone())["error"]["code"],
            code,
            "{method} {params}"
        );
    }
    assert_eq!(stored(&scene, "t").len(), 2);
}

#[test]
fn a_reload_does_not_blame_a_node_for_a_key_that_someone_removed_meanwhile() {
    let cluster = Cluster::lone(Version::V5);
    let mut scene = Scene::on(&cluster);
    users(&scene, 0);
    let proxy = scene.proxy();
    scene.start().ok("denylist add $ks.t 1");
    let (cql, delete) = (
        cluster.cql(),
        scene.fill("DELETE FROM system_distributed.partition_denylist WHERE ks_name = '$ks' AND table_name = 't'"),
    );
    // This statement comes between the daemon's reading of the list and the node's.
    proxy.once_if(
        |statement| statement.text.contains("SELECT DISTINCT ks_name"),
        move || {
            std::thread::spawn(move || cql.run(&delete)).join().unwrap();
            Fate::Pass
        },
    );

    scene.ok("denylist reload");

    assert!(!is_refused(&scene, 1));
}

#[test]
fn a_timed_block_lifts_itself_over_a_restart_and_shortens_no_other() {
    let mut scene = shared(Version::V5);
    users(&scene, 0);
    scene.start().ok("denylist add $ks.t 2");
    assert_eq!(
        scene.json("denylist add $ks.t 2 --for 1s")["until"],
        json!(null)
    );
    scene.ok("denylist add $ks.t 1 --for 3s").says(" until ");

    scene.start();

    wait_until("the block to be lifted", || {
        [
            &scene.json("denylist log")[0]["action"],
            &scene.json("denylist log")[0]["stage"],
        ] == ["expire", "enforced"]
    });
    assert!(!is_refused(&scene, 1) && is_refused(&scene, 2));
}

#[test]
fn without_jmx_the_nodes_own_refresh_is_awaited() {
    let mut scene = shared(Version::V4);
    users(&scene, 0);
    scene.set("clusters.c.jmx", ()).start();
    assert!(!is_refused(&scene, 1));

    scene.ok("denylist add $ks.t 1").says("which may take 2s");

    assert!(is_refused(&scene, 1));
    scene
        .ctl("denylist set reads false")
        .exits(4)
        .says("needs JMX");
}

#[test]
fn an_add_does_not_wait_for_a_read_of_the_whole_list_that_stalls() {
    let mut scene = shared(Version::V5);
    users(&scene, 0);
    let proxy = scene.proxy();
    scene.start().ok("denylist list");
    proxy.rule(|seen| {
        if seen.text.contains("SELECT DISTINCT") {
            Fate::Hold(Default::default())
        } else {
            Fate::Pass
        }
    });

    scene.ok("denylist add $ks.t 1");

    assert!(is_refused(&scene, 1));
}

#[test]
fn no_question_is_answered_before_the_first_load() {
    let mut scene = shared(Version::V5);
    users(&scene, 0);
    let port = scene.get("clusters.c.port");
    scene
        .set("clusters.c.port", cassmask_tests::process::free_port())
        .start();
    assert_eq!(
        scene.rpc("isKeyPermitted", json!(["$ks", "t", "1"]))["error"]["code"],
        1003
    );
    wait_until("a second attempt", || {
        scene
            .result("getPartitionDenylistLoadAttempts", json!([]))
            .as_u64()
            > Some(1)
    });
    assert_eq!(
        scene.result("getPartitionDenylistLoadSuccesses", json!([])),
        0
    );

    scene.set("clusters.c.port", port);

    wait_until("a load to succeed", || {
        scene.result("getPartitionDenylistLoadSuccesses", json!([])) == 1
    });
}

pub fn assert_top_finds_the_hot_key(scene: &Scene<'_>) {
    scene.cql("CREATE TABLE $ks.hits (site text, at timestamp, PRIMARY KEY ((site, at)))");
    scene.cql("INSERT INTO $ks.hits (site, at) VALUES ('https://x.test/a b', 0)");
    let is_done = AtomicBool::new(false);
    let top = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                scene.cql("SELECT * FROM $ks.hits WHERE site = 'https://x.test/a b' AND at = 0");
            }
        });
        let top = scene.ctl("--json denylist top --duration 1s --limit 100");
        is_done.store(true, Relaxed);
        top.exits(0).json()
    });
    let hottest = top["partitions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["keyspace"] == scene.keyspace.as_str())
        .unwrap();
    assert_eq!(
        hottest["command"],
        scene.fill(
            "cassmaskctl denylist add $ks.hits 'https://x.test/a b' 1970-01-01T00:00:00.000Z"
        )
    );
    assert!(hottest["reads"].as_u64() > Some(0) && hottest["writes"] == 0);
}

fn top_prints_the_command_that_blocks_the_hottest_partition(version: Version) {
    let cluster = Cluster::trio(version);
    assert_top_finds_the_hot_key(Scene::on(&cluster).start());
}
