//! The JSON-RPC methods that bear the names of Cassandra's own denylist MBean.

use cassmask_tests::{Version, json, process::free_port, wait_until};

use crate::{
    denylist::{is_refused, stored},
    shared, users,
};

on_both!(the_mbeans_methods_answer_under_their_own_names);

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
        ["Attempts", "Successes"].map(|counter| {
            scene
                .result(&format!("getPartitionDenylistLoad{counter}"), json!([]))
                .as_u64()
                .unwrap()
        })
    };
    assert_eq!(loads(), [1, 1]);

    for key in ["1", "2"] {
        assert_eq!(scene.result("denylistKey", json!(["$ks", "t", key])), true);
    }
    scene.cql(
        "INSERT INTO system_distributed.partition_denylist (ks_name, table_name, key) \
         VALUES ('$ks', 't', intAsBlob(3))",
    );
    assert_eq!(
        scene.result(
            "isKeyPermitted",
            json!({"keyspace": "$ks", "table": "t", "key": "3"})
        ),
        true
    );
    scene.result("loadPartitionDenylist", json!([]));

    assert!(is_refused(&scene, 3));
    assert_eq!(loads(), [2, 2]);
    assert_eq!(
        ["t", "T"].map(|table| scene.result("isKeyDenylisted", json!(["$ks", table, "3", "c"]))),
        [true, false]
    );

    // The tokens of the keys 1, 2 and 3.
    let one = -4069959284402364209_i64;
    let two = -3248873570005575792;
    let three = 9010454139840013625;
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
fn no_question_is_answered_before_the_first_load() {
    let mut scene = shared(Version::V5);
    users(&scene, 0);
    let port = scene.get("clusters.c.port");
    scene.set("clusters.c.port", free_port()).start();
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
