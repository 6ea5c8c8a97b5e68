//! What an operator is told about a block: warnings, authors, reasons, and what is not known.

use std::process::Command;

use cassmask_tests::{
    Cluster, Reply, Scene, Value, Version, json,
    proxy::{Fate, Gate, INVALID, OVERLOADED},
    wait_until,
};
use nix::unistd::geteuid;

use crate::{
    denylist::{is_refused, stored, wait_for_metric},
    denylist_roles::use_ordinary_role,
    shared, users,
};

on_both!(a_key_without_rows_is_blocked_with_a_warning);

fn a_key_without_rows_is_blocked_with_a_warning(version: Version) {
    let mut scene = shared(version);
    scene.cql("CREATE TABLE $ks.logins (name text PRIMARY KEY)");
    scene.cql("INSERT INTO $ks.logins (name) VALUES ('ada')");
    let proxy = scene.proxy();
    scene.start();

    // The read has a short deadline, which a busy node may miss.
    wait_until("a dry run to warn", || {
        let reply = scene.ok("denylist add $ks.logins adda --dry-run");
        reply.err.contains("has no rows with this key")
    });
    scene.ok("denylist add $ks.logins ada").omits("no rows");
    wait_until("an add to warn", || {
        scene.ok("denylist remove $ks.logins 'ada'");
        let reply = scene
            .ok("denylist add $ks.logins 'ada'")
            .says("refused by 1 of 1");
        reply.err.contains("without CQL's quotes")
    });

    let gate = proxy.hold_if(|seen| seen.text.ends_with("= ? LIMIT 1"));
    scene.ok("denylist add $ks.logins slow").omits("no rows");
    assert!(gate.is_reached());
    assert_eq!(stored(&scene, "logins").len(), 3);
}

#[test]
fn a_block_keeps_its_reason_and_is_lifted_by_its_change_id() {
    let mut scene = shared(Version::V5);
    users(&scene, 3);
    scene.cql("CREATE TABLE $ks.days (at timestamp PRIMARY KEY)");
    scene.start().ok("denylist add $ks.t 1 --for 2h --reason A");

    scene
        .ok("denylist add $ks.t 1 --for 1m --reason B")
        .says("for longer");

    let entry = &scene.start().json("denylist list $ks.t")[0];
    assert_eq!(entry["reason"], "A");
    assert_eq!(entry["change_id"], 1);
    scene
        .ctl("denylist remove --change 2")
        .exits(4)
        .says("--change 1");
    scene.ctl("denylist remove --change 9").exits(2);
    scene.ctl("denylist remove $ks.t 1 --change 1").exits(2);
    scene.ctl("denylist remove $ks.t").exits(2);
    assert!(is_refused(&scene, 1));

    scene.ok("denylist remove --change 1 --reason mended");
    assert!(!is_refused(&scene, 1));

    // The node is the judge of what this spelling means.
    let moment = "2026-03-01 10:00:00 UTC";
    scene.result("denylistKey", json!(["$ks", "days", moment]));
    let arguments = json!([scene.keyspace, "days", moment]);
    scene.cluster.nodes[0].call("StorageProxy", "denylistKey", arguments);
    assert_eq!(stored(&scene, "days").len(), 1);

    let log = scene.json("denylist log $ks.t");
    let reasons: Vec<&Value> = log
        .as_array()
        .unwrap()
        .iter()
        .map(|change| &change["reason"])
        .collect();
    assert_eq!(reasons, ["mended", "B", "A"]);
    scene.ok("completions bash").says("max_keys_per_table");
}

/// Only root can call as another user, and is believed about who is behind it.
#[test]
fn the_log_names_the_person_under_sudo_and_shows_a_reader_no_key() {
    let mut scene = shared(Version::V5);
    scene.cql("CREATE TABLE $ks.logins (email text PRIMARY KEY)");
    scene.set("read_group", "daemon").start();

    let mut add = scene.command(&["--json", "denylist", "add", "$ks.logins", "ada@mail.test"]);
    let change = Reply::of(add.env("SUDO_USER", "grace")).exits(0).json();

    assert_eq!(change["author"] == "grace", geteuid().is_root());
    if !geteuid().is_root() {
        return;
    }

    let call_as_nobody = |group: &str, method: &str, params: Value| {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut curl = Command::new("setpriv");
        curl.args(["--reuid", "nobody", "--regid", group, "--clear-groups"]);
        curl.args(["curl", "-sS", "-H", "cassmask-person: grace"]);
        curl.args(["--json", &scene.fill(&request.to_string())]);
        curl.arg("--unix-socket").arg(scene.socket());
        Reply::of(curl.arg("http://localhost"))
    };
    for method in ["denylist.list", "denylist.log"] {
        call_as_nobody("daemon", method, json!({"table": "$ks.logins"}))
            .says(change["token"].as_str().unwrap())
            .omits("ada@mail.test")
            .omits(change["hex"].as_str().unwrap());
    }

    let removal = call_as_nobody("root", "denylist.remove", json!({"change_id": 1}));
    assert_eq!(removal.json()["result"]["author"], "nobody");
}

#[test]
fn a_full_disk_keeps_no_block_from_being_made_or_lifted() {
    let mut scene = shared(Version::V5);
    users(&scene, 3);
    use_ordinary_role(&mut scene);
    scene.start().ok("denylist status");
    limit_files(&scene, "0");

    scene
        .ok("denylist add $ks.t 1 --reason hot")
        .says("are not on disk");
    scene.ok("denylist add $ks.t 2 --for 10s");

    assert!(is_refused(&scene, 1));
    scene.ok("sync 3");
    assert!(!is_refused(&scene, 2));

    limit_files(&scene, "unlimited");
    wait_until("the changes to be saved", || {
        !scene.ok("denylist status").err.contains("not on disk")
    });
    assert_eq!(
        scene.start().json("denylist list $ks.t")[0]["reason"],
        "hot"
    );
}

fn limit_files(scene: &Scene<'_>, size: &str) {
    let mut prlimit = Command::new("prlimit");
    prlimit.arg(format!("--pid={}", scene.pid()));
    Reply::of(prlimit.arg(format!("--fsize={size}:"))).exits(0);
}

#[test]
fn a_probe_that_gets_no_answer_shows_nothing() {
    let mut scene = shared(Version::V5);
    users(&scene, 3);
    let proxy = scene.proxy();
    scene.start().ok("denylist add $ks.t 1");

    // A run that cannot read the list searches the node for denied keys. The search's first probe fails.
    let mut is_searching = false;
    let mut has_failed = false;
    proxy.rule(move |seen| {
        if seen.text.starts_with("SELECT key FROM system_distributed") {
            is_searching = true;
            return Fate::Fail(INVALID);
        }
        if is_searching && !has_failed && seen.text.contains("token(") {
            has_failed = true;
            return Fate::Fail(OVERLOADED);
        }
        Fate::Pass
    });
    scene
        .ctl("job run j")
        .exits(4)
        .says("1 denylisted partition");

    proxy.rule(|seen| {
        if seen.text.contains("IN (?, ?)") {
            Fate::Hold(Gate::default())
        } else {
            Fate::Pass
        }
    });
    scene
        .ctl("denylist check $ks.t 1")
        .exits(1)
        .says("is not known to be denied");
}

#[test]
fn an_add_that_meets_a_limit_which_the_role_cannot_read_is_taken_back() {
    let cluster = Cluster::lone(Version::V5);
    let node = &cluster.nodes[0];
    let mut scene = Scene::on(&cluster);
    users(&scene, 0);
    scene.use_role(&["SELECT"]);
    scene.cql("GRANT SELECT ON system_distributed.partition_denylist TO $ks");
    scene
        .start()
        .ok("denylist add $ks.t 8")
        .says("may not read the nodes' settings");
    scene.ok("denylist add $ks.t 9");

    node.set("StorageProxy", "DenylistMaxKeysPerTable", 2);
    let unseen = scene.ctl("denylist add $ks.t 1");
    let refused = [1, 8, 9].map(|id| is_refused(&scene, id));

    let set = scene.ctl("denylist set max_keys_per_table 2");
    let remembered = scene.ctl("denylist add $ks.t 1");
    node.set("StorageProxy", "DenylistMaxKeysPerTable", 1000);

    unseen.exits(4).says("was taken back");
    assert_eq!(refused, [false, true, true]);
    set.exits(0);
    remembered.exits(4).says("which is the limit");
    assert_eq!(stored(&scene, "t").len(), 2);
}

#[test]
fn jmx_that_may_only_read_needs_attention() {
    let mut scene = shared(Version::V5);
    let port = scene.cluster.nodes[0].listeners.password.unwrap();
    scene.write("jmx.password", "secret");
    let jmx = json!({"port": port, "username": "reader", "password_file": "jmx.password"});
    scene.set("clusters.c.jmx", jmx).start();

    for command in ["status", "doctor", "denylist status"] {
        scene.ctl(command).says("denies the call").says("readwrite");
    }
    wait_for_metric(&scene, r#"nodes_jmx_failing{cluster="c"} 1"#);

    scene.set("clusters.c.jmx.username", "jmx");
    scene.ok("status").omits("denies the call");
    wait_for_metric(&scene, r#"nodes_jmx_failing{cluster="c"} 0"#);
}
