//! The denylist on three nodes, which reload only when they are told to.

use std::{
    io::{Read, Write},
    os::unix::net::UnixStream,
    thread,
};

use cassmask_tests::{
    Cluster, Scene, Version, json,
    process::{self, Signal},
    proxy::{Fate, Gate},
    wait_until,
};

use crate::{denylist::wait_for_metric, users};

on_both!(
    no_node_ever_disagrees_with_what_the_command_said,
    a_change_survives_a_kill_between_any_two_stages,
    a_node_that_is_down_is_named_and_without_quorum_no_block_is_lifted,
    a_paused_node_is_never_counted_as_enforcing,
    limits_switches_and_orphans_do_no_harm,
);

const LIST: &str = "system_distributed.partition_denylist";

fn with_empty_list(cluster: &Cluster) -> Scene<'_> {
    let scene = Scene::on(cluster);
    scene.cql(&format!("TRUNCATE {LIST}"));
    users(&scene, 0);
    scene
}

/// Which nodes refuse to read the row.
fn refusing(scene: &Scene<'_>, id: usize) -> [bool; 3] {
    let read = scene.fill(&format!("SELECT * FROM $ks.t WHERE id = {id}"));
    [0, 1, 2].map(|node| {
        scene
            .cql
            .attempt_on(&scene.cluster.nodes[node], &read)
            .is_err_and(|error| error.contains("denylisted"))
    })
}

/// Asks to be told of a change, and leaves the reply unread.
fn send_sync(scene: &Scene<'_>, change: u64) -> UnixStream {
    let params = json!({"id": change, "timeout": "2m"});
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "syncId", "params": params}).to_string();
    let request = format!(
        "POST / HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );

    let mut stream = UnixStream::connect(scene.socket()).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

fn no_node_ever_disagrees_with_what_the_command_said(version: Version) {
    let cluster = Cluster::trio(version);
    let mut scene = with_empty_list(&cluster);
    scene.start();

    // Five keys are added, then removed, and so on.
    for turn in 0..110 {
        let id = turn % 5;
        let denies = turn / 5 % 2 == 0;
        let verb = if denies { "add" } else { "remove" };
        assert_eq!(refusing(&scene, id), [!denies; 3]);

        scene
            .ok(&format!("denylist {verb} $ks.t {id}"))
            .says("by 3 of 3 nodes");

        assert_eq!(refusing(&scene, id), [denies; 3], "turn {turn}");
    }

    // The next change wakes a thousand clients that wait for it, beside a thousand idle ones.
    process::raise_open_file_limit();
    let waiters: Vec<_> = (0..1000).map(|_| send_sync(&scene, 111)).collect();
    let _idlers: Vec<_> = (0..1000)
        .map(|_| UnixStream::connect(scene.socket()).unwrap())
        .collect();
    assert_eq!(
        scene.json("denylist add $ks.t 77 --no-wait")["change_id"],
        111
    );

    for mut waiter in waiters {
        let mut reply = String::new();
        waiter.read_to_string(&mut reply).unwrap();
        assert!(reply.contains(r#""result":{"id":111}"#), "{reply}");
    }
    assert_eq!(refusing(&scene, 77), [true; 3]);
}

fn a_change_survives_a_kill_between_any_two_stages(version: Version) {
    let cluster = Cluster::trio(version);
    let mut scene = with_empty_list(&cluster);
    let proxy = scene.proxy();
    let jmx = scene.get("clusters.c.jmx");

    // Without JMX, the daemon dies when the row is stored and no node has loaded it.
    for (id, statement, jmx_until_killed) in [
        (1, "INSERT INTO system_distributed", jmx.clone()),
        (2, "IN (?, ?)", json!(null)),
        (3, "IN (?, ?)", jmx.clone()),
    ] {
        scene.set("clusters.c.jmx", jmx_until_killed);
        scene.start().ok("denylist status");
        assert_eq!(refusing(&scene, id), [false; 3]);
        let pid = scene.pid();

        proxy.rule(move |seen| {
            if !seen.text.contains(statement) {
                return Fate::Pass;
            }
            process::send(pid, Signal::SIGKILL);
            Fate::Hold(Gate::default())
        });
        scene.ctl(&format!("denylist add $ks.t {id}")).exits(3);
        proxy.rule(|_| Fate::Pass);
        scene.set("clusters.c.jmx", jmx.clone());

        assert_eq!(scene.start().json(&format!("sync {id}")), json!({"id": id}));

        assert_eq!(refusing(&scene, id), [true; 3]);
        scene.cql(&format!("TRUNCATE {LIST}"));
        scene.ok("denylist reload");
        wait_until("the daemon to have no more doubts", || {
            scene.ok("denylist status").out.matches("in step").count() == 3
        });
    }
}

fn a_node_that_is_down_is_named_and_without_quorum_no_block_is_lifted(version: Version) {
    let cluster = Cluster::trio(version);
    let mut scene = with_empty_list(&cluster);
    scene.start().ok("denylist add $ks.t 1");
    cluster.nodes[2].kill();
    cluster.wait_until_seen_down(2, 0);
    cluster.wait_until_seen_down(2, 1);

    scene
        .ok("denylist add $ks.t 2")
        .says("refused by 2 of 3 nodes")
        .says("127.0.0.3 is down");

    cluster.nodes[1].kill();
    cluster.wait_until_seen_down(1, 0);
    scene
        .ctl("denylist add $ks.t 3")
        .exits(3)
        .says("only 1 of the 2 replicas");
    scene
        .ctl("denylist reload")
        .exits(4)
        .says("would lift every block");
    scene.ok("denylist list").says("as of the last load");
    for command in ["status", "doctor"] {
        scene.ctl(command).says("only 1 of the 2 replicas");
    }
    wait_for_metric(&scene, r#"no_quorum{cluster="c"} 1"#);
    assert!(refusing(&scene, 1)[0]);
    assert!(refusing(&scene, 2)[0]);

    scene
        .ok("denylist reload --force")
        .says("may now block nothing");
    assert!(!refusing(&scene, 1)[0]);

    cluster.heal();
    scene.cql = cluster.cql();
    wait_until("the blocks to be repaired", || {
        [1, 2].map(|id| refusing(&scene, id)) == [[true; 3]; 2]
    });
}

fn a_paused_node_is_never_counted_as_enforcing(version: Version) {
    let cluster = Cluster::trio(version);
    let mut scene = with_empty_list(&cluster);
    scene.start().ok("denylist status");
    assert_eq!(refusing(&scene, 1), [false; 3]);
    cluster.nodes[2].pause();

    let reply = scene.ctl("--json denylist add $ks.t 1 --timeout 2s");
    assert_eq!(reply.exits(7).json()["error"]["change_id"], 1);
    scene
        .ctl("sync 1 --timeout 3s")
        .exits(7)
        .says("Waiting for 127.0.0.3");
    cluster.heal();

    scene.ok("sync 1");
    wait_until("the node to follow", || refusing(&scene, 1) == [true; 3]);

    scene
        .set("clusters.c.direct_connection", true)
        .start()
        .ctl("denylist add $ks.t 2")
        .exits(6)
        .says("127.0.0.2 (unreachable");
    scene.ctl("sync 2").exits(6);
    assert_eq!(refusing(&scene, 2), [true, false, false]);
    scene
        .ctl("denylist check $ks.t 2")
        .exits(1)
        .says("not known to be in force on 127.0.0.2, 127.0.0.3");
}

fn limits_switches_and_orphans_do_no_harm(version: Version) {
    let cluster = Cluster::trio(version);
    let mut scene = with_empty_list(&cluster);
    scene.cql("CREATE TABLE $ks.u (id int PRIMARY KEY)");
    scene
        .set("clusters.c.denylist_refresh", "1s")
        .start()
        .ok("denylist set max_keys_per_table 2");
    scene.result("setDenylistMaxKeysTotal", json!([3]));
    for key in ["t 8", "t 9", "u 1"] {
        scene.ok(&format!("denylist add $ks.{key}"));
    }

    scene
        .ctl("denylist add $ks.t 1")
        .exits(4)
        .says("max_keys_per_table");
    scene
        .ctl("denylist add $ks.u 2")
        .exits(4)
        .says("max_keys_total");
    assert_eq!(refusing(&scene, 9), [true; 3]);
    scene.cql(&format!(
        "INSERT INTO {LIST} (ks_name, table_name, key) VALUES ('$ks', 't', intAsBlob(10))"
    ));
    scene.ok("denylist list").says("past a limit");
    scene.ctl("denylist check $ks.t 10").exits(1);

    scene.ok("denylist set max_keys_per_table 1000");
    scene.ok("denylist set denylist_max_keys_total 10000");
    assert_eq!(refusing(&scene, 10), [true; 3]);

    scene.cql("DROP TABLE $ks.u");
    let fix = scene.fill("denylist remove $ks.u --hex 0x00000001");
    scene.ok("denylist add $ks.t 2").says(&fix);
    scene.ok("denylist reload");
    scene.ok(&fix);
    scene.ok("denylist status").omits("does not exist");

    cluster.nodes[1].set("StorageProxy", "EnablePartitionDenylist", false);
    scene
        .ctl("denylist add $ks.t 3")
        .exits(6)
        .says("127.0.0.2 (off");
    let failed_id = scene.json("denylist log")[0]["change_id"].clone();
    scene.ctl(&format!("sync {failed_id}")).exits(6);
    scene
        .ctl("denylist check $ks.t 3")
        .exits(1)
        .says("is refused by 2 of 3 nodes");
    assert_eq!(
        scene.rpc("denylistKey", json!(["$ks", "t", "3"]))["error"]["data"]["code"],
        "incomplete"
    );

    scene.result("setEnablePartitionDenylist", json!([false]));
    scene
        .ctl("denylist add $ks.t 4")
        .exits(4)
        .says("switched off on every node");
    scene.ok("denylist set enabled true");
    assert_eq!(refusing(&scene, 3), [true; 3]);
    scene.ok(&format!("sync {failed_id}"));
    scene.ok("denylist log $ks.t").omits("failed");

    scene.result("setEnableDenylistReads", json!([false]));
    let reply = scene.ctl("denylist add $ks.t 4");
    scene.ok("denylist set reads on");
    reply.exits(0).says("it blocks writes only");

    scene.cql(&format!(
        "INSERT INTO {LIST} (ks_name, table_name, key) VALUES ('$ks', 't', intAsBlob(5))"
    ));
    wait_until("the refresh to spread another's row", || {
        refusing(&scene, 5) == [true; 3]
    });
}

#[test]
fn removals_that_come_together_share_reloads() {
    const KEYS: u64 = 20;
    let cluster = Cluster::trio(Version::V5);
    let mut scene = with_empty_list(&cluster);
    let proxy = scene.proxy();
    scene.cql_all((0..KEYS).map(|id| {
        format!(
            "INSERT INTO {LIST} (ks_name, table_name, key) VALUES ('$ks', 't', intAsBlob({id}))"
        )
    }));
    scene.start().ok("denylist reload");

    // A reload is a write of the list too.
    let writes = || {
        let bean = "metrics:type=Table,keyspace=system_distributed,scope=partition_denylist,name=WriteLatency";
        let request = json!({"type": "read", "attribute": "Count"});
        cluster.nodes[0].jolokia(bean, request).as_u64().unwrap()
    };
    let writes_before = writes();

    // No removal goes on until all have reached the daemon.
    let gate = Gate::default();
    let mut arrived = 0;
    proxy.rule(move |seen| {
        if !seen.text.contains("system_schema.indexes") {
            return Fate::Pass;
        }
        arrived += 1;
        if arrived == KEYS {
            gate.open();
        }
        Fate::Hold(gate.clone())
    });
    thread::scope(|scope| {
        for id in 0..KEYS {
            let scene = &scene;
            scope.spawn(move || {
                scene
                    .ok(&format!("denylist remove $ks.t {id}"))
                    .says("3 of 3")
            });
        }
    });

    let writes = writes() - writes_before;
    assert!(writes < KEYS * 3, "{writes} writes");
    assert_eq!(refusing(&scene, 7), [false; 3]);
}

#[test]
fn jmx_that_is_refused_is_named_and_is_not_hammered() {
    let cluster = Cluster::trio(Version::V5);
    let mut scene = with_empty_list(&cluster);
    assert_eq!(refusing(&scene, 1), [false; 3]);

    let runs = scene.folder.join("runs");
    let ssh = format!(
        "echo >> {}; echo 'ops@db: Permission denied (publickey).' >&2; exit 255",
        runs.display()
    );
    scene
        .set(
            "clusters.c.jmx",
            json!({"nodetool": ["sh", "-c", ssh, "ssh"]}),
        )
        .start();

    scene.ok("denylist add $ks.t 1 --for 5s --no-wait");

    scene
        .ctl("sync 1")
        .exits(5)
        .says("refused by 0 of 3 nodes so far")
        .says("Permission denied")
        .says("ran out before it was in force");
    let runs = scene.read("runs").lines().count();
    assert!(runs <= 3 * 6, "{runs} runs");

    for command in ["status", "doctor"] {
        scene.ctl(command).says("Permission denied");
    }
    wait_for_metric(&scene, r#"nodes_jmx_failing{cluster="c"} 3"#);
}
