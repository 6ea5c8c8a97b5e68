//! What is erased, what is named, and what happens when our own disk fails.

use std::{os::unix::fs::PermissionsExt, process::Command};

use cassmask_tests::{Cluster, Point, Reply, Scene, Version, json};

use crate::{census, shared, users};

on_both!(
    only_the_runs_own_snapshots_go_and_the_others_are_named,
    nodetool_does_all_that_jolokia_does
);

fn only_the_runs_own_snapshots_go_and_the_others_are_named(version: Version) {
    let mut it = shared(version);
    users(&it, 5);
    it.cql("TRUNCATE $ks.t");
    crate::load_users(&it, 5);
    let node = &it.cluster.nodes[0];
    node.call(
        "StorageService",
        "takeTableSnapshot",
        json!([it.keyspace, "t", format!("backup-{}", it.keyspace)]),
    );
    let mut before = node.snapshots(&it.keyspace);

    let reply = it.start().ok("job run j");

    let mut after = node.snapshots(&it.keyspace);
    before.sort();
    after.sort();
    assert_eq!((before.len(), &before), (2, &after));
    reply
        .says(&before[0])
        .says(&before[1])
        .omits("dropped columns")
        .omits("paxos")
        .omits("cdc_raw");
}

fn nodetool_does_all_that_jolokia_does(version: Version) {
    let cluster = Cluster::lone(version);
    let (mut it, node) = (Scene::on(&cluster), &cluster.nodes[0]);
    users(&it, 5);
    it.cql("ALTER KEYSPACE $ks WITH durable_writes = false");
    it.set("clusters.c.jmx", ())
        .set("jobs.j.snapshots", "keep")
        .start()
        .ctl("job run j")
        .exits(4)
        .says("durable_writes off");

    let tag = it.fill("before $ks upgrade");
    node.call(
        "StorageService",
        "takeTableSnapshot",
        json!([it.keyspace, "t", tag]),
    );
    it.set("clusters.c.jmx", json!({"nodetool": node.nodetool()}))
        .set("jobs.j.snapshots", ());

    it.ok("job run j").says(&format!(
        "nodetool clearsnapshot -t '{tag}' -- {}",
        it.keyspace
    ));

    let nodetool = node.nodetool();
    let clear = Command::new(&nodetool[0])
        .args(&nodetool[1..])
        .args(["clearsnapshot", "-t", &tag, "--", &it.keyspace])
        .output();
    Reply::from(clear.unwrap()).exits(0);
    assert_eq!(
        (
            census(&it),
            it.files_with("plain-$ks-"),
            node.snapshots(&it.keyspace)
        ),
        ((5, 0), vec![], vec![])
    );
    it.ok("denylist add $ks.t 1").says("refused by 1 of 1");
    assert!(it.json("denylist set max_keys_total 10000")["nodes"][0]["load_successes"].is_u64());
    it.ok("denylist remove $ks.t 1");
    crate::denylist::assert_top_finds_the_hot_key(&it);
}

#[test]
fn incremental_backups_are_named() {
    let cluster = Cluster::lone(Version::V4);
    let mut it = Scene::on(&cluster);
    users(&it, 5);
    cluster.nodes[0].set("StorageService", "IncrementalBackupsEnabled", true);
    let reply = it.start().ctl("job run j");
    cluster.nodes[0].set("StorageService", "IncrementalBackupsEnabled", false);
    reply.exits(0).says("warning: incremental backups are on");
}

/// How large a file the daemon may write.
fn limit_files(it: &Scene<'_>, size: &str) {
    let mut prlimit = Command::new("prlimit");
    assert!(
        prlimit
            .args(["--pid", &it.pid().to_string(), &format!("--fsize={size}:")])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn with_a_failing_disk_no_table_is_truncated_that_a_crash_would_leave_forgotten() {
    let mut it = shared(Version::V5);
    users(&it, 50);
    let proxy = it.proxy();
    for (run, point) in [(1, Point::ReadBlock), (2, Point::AnnounceTruncate)] {
        let gate = proxy.hold(point);
        it.start().ok("job run j --detach");
        gate.wait_until_reached();
        limit_files(&it, "0");
        gate.open();
        it.ctl(&format!("run wait {run}"))
            .exits(9)
            .says("state.redb")
            .says("No table was touched");
        assert_eq!((census(&it), it.has_staging()), ((50, 50), false));
        limit_files(&it, "unlimited");
        it.stop();
    }

    let truncation = proxy.hold(Point::Truncate);
    it.start().ok("job run j --detach");
    truncation.wait_until_reached();
    limit_files(&it, "0");
    let refill = proxy.hold(Point::WriteRows);
    truncation.open();
    refill.wait_until_reached();

    it.start().ok("run wait 3");
    assert_eq!((census(&it), it.has_staging()), ((50, 0), false));
}

#[test]
fn a_disk_that_fails_mid_run_costs_no_row() {
    let mut it = shared(Version::V5);
    users(&it, 50);
    let proxy = it.proxy();
    let gate = proxy.hold(Point::Truncate);
    it.start().ok("job run j --detach");
    gate.wait_until_reached();

    limit_files(&it, "0");
    gate.open();
    it.ok("run wait 1");
    it.ctl("job run j").exits(9).says("state.redb");
    assert_eq!((census(&it), it.has_staging()), ((50, 0), false));

    limit_files(&it, "unlimited");
    it.run("skipped");
    cassmask_tests::wait_until("the history to be saved", || {
        it.json("job list")[0]["last_run"]["id"] == "2"
            && it.json("status")["problems"] == json!([])
    });
    it.start().wait_for_state("1", "succeeded");
}

#[test]
fn state_is_private_and_a_bad_state_file_is_left_alone() {
    let mut it = shared(Version::V5);
    users(&it, 1);
    it.set("secret_file", ()).start().run("succeeded");
    let mode = |path: &str| {
        it.folder
            .join(path)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    assert_eq!(
        ["state", "state/state.redb", "state/secret", "sock"].map(mode),
        [0o700, 0o600, 0o600, 0o660]
    );
    Reply::from(it.daemon().output().unwrap())
        .exits(9)
        .says("in use by another cassmaskd");
    assert_eq!(it.start().json("run list")[0]["state"], "succeeded");

    std::fs::remove_file(it.folder.join("state/secret")).unwrap();
    it.start()
        .ctl("job run j")
        .exits(4)
        .says("secret")
        .says("is missing");
    it.ok("status").says("is missing");
    assert!(!it.folder.join("state/secret").exists());

    it.stop();
    let path = it.folder.join("state/state.redb");
    let database = redb::Database::open(&path).unwrap();
    let transaction = database.begin_write().unwrap();
    transaction
        .open_table(redb::TableDefinition::<(&str, &str, &str), &[u8]>::new(
            "records",
        ))
        .unwrap()
        .insert(("meta", "", "format"), &b"99"[..])
        .unwrap();
    transaction.commit().unwrap();
    drop(database);
    let newer = std::fs::read(&path).unwrap();
    let scrambled = [&newer[..4096], &vec![0xa5; newer.len() - 4096]].concat();
    for (bytes, words) in [
        (newer.clone(), "from a newer cassmask"),
        (scrambled, "is damaged"),
        (newer[..newer.len() / 2].into(), "is damaged"),
        (b"not a database".into(), "is damaged"),
        (vec![], "is damaged"),
    ] {
        std::fs::write(&path, &bytes).unwrap();
        Reply::from(it.daemon().output().unwrap())
            .exits(9)
            .says(words)
            .omits("panicked");
        assert!(std::fs::read(&path).unwrap() == bytes, "{words}");
    }
}
