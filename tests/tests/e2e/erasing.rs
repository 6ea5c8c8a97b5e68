//! What is erased, what is named, and what happens when our own disk fails.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use cassmask_tests::{Cluster, Point, Reply, Scene, Version, json, wait_until};
use redb::{Database, TableDefinition};

use crate::{census, load_users, shared, users};

on_both!(
    only_the_runs_own_snapshots_go_and_the_others_are_named,
    without_durable_writes_jmx_flushes_and_the_advice_clears_what_is_left
);

fn only_the_runs_own_snapshots_go_and_the_others_are_named(version: Version) {
    let mut scene = shared(version);
    users(&scene, 5);
    scene.cql("TRUNCATE $ks.t");
    load_users(&scene, 5);
    let node = &scene.cluster.nodes[0];
    node.call(
        "StorageService",
        "takeTableSnapshot",
        json!([scene.keyspace, "t", format!("backup-{}", scene.keyspace)]),
    );
    let mut before = node.snapshots(&scene.keyspace);

    let reply = scene.start().ok("job run j");

    let mut after = node.snapshots(&scene.keyspace);
    before.sort();
    after.sort();
    assert_eq!(before.len(), 2);
    assert_eq!(before, after);
    reply
        .says(&before[0])
        .says(&before[1])
        .omits("dropped columns")
        .omits("paxos")
        .omits("cdc_raw");
}

fn without_durable_writes_jmx_flushes_and_the_advice_clears_what_is_left(version: Version) {
    let cluster = Cluster::lone(version);
    let mut scene = Scene::on(&cluster);
    let node = &cluster.nodes[0];
    users(&scene, 5);
    scene.cql("ALTER KEYSPACE $ks WITH durable_writes = false");
    scene
        .set("clusters.c.jmx", ())
        .set("jobs.j.snapshots", "keep")
        .start()
        .ctl("job run j")
        .exits(4)
        .says("durable_writes off");

    let tag = scene.fill("before $ks upgrade");
    node.call(
        "StorageService",
        "takeTableSnapshot",
        json!([scene.keyspace, "t", tag]),
    );
    scene
        .set("clusters.c.jmx", json!({"port": node.jmx_port}))
        .set("jobs.j.snapshots", ());

    scene.ok("job run j").says(&format!(
        "nodetool clearsnapshot -t '{tag}' -- {}",
        scene.keyspace
    ));

    let nodetool = node.nodetool();
    let mut clear = Command::new(&nodetool[0]);
    clear.args(&nodetool[1..]);
    clear.args(["clearsnapshot", "-t", &tag, "--", &scene.keyspace]);
    Reply::of(&mut clear).exits(0);
    assert_eq!(census(&scene), (5, 0));
    assert_eq!(scene.files_with("plain-$ks-"), [""; 0]);
    assert_eq!(node.snapshots(&scene.keyspace), [""; 0]);
}

#[test]
fn incremental_backups_are_named() {
    let cluster = Cluster::lone(Version::V4);
    let mut scene = Scene::on(&cluster);
    users(&scene, 5);
    cluster.nodes[0].set("StorageService", "IncrementalBackupsEnabled", true);

    let reply = scene.start().ctl("job run j");
    cluster.nodes[0].set("StorageService", "IncrementalBackupsEnabled", false);

    reply.exits(0).says("warning: incremental backups are on");
}

/// Sets how large a file the daemon may write.
fn limit_files(scene: &Scene<'_>, size: &str) {
    let mut prlimit = Command::new("prlimit");
    prlimit.arg(format!("--pid={}", scene.pid()));
    prlimit.arg(format!("--fsize={size}:"));
    Reply::of(&mut prlimit).exits(0);
}

#[test]
fn with_a_failing_disk_no_table_is_truncated_that_a_crash_would_leave_forgotten() {
    let mut scene = shared(Version::V5);
    users(&scene, 50);
    let proxy = scene.proxy();
    for (run, point) in [(1, Point::ReadBlock), (2, Point::AnnounceTruncate)] {
        let gate = proxy.hold(point);
        scene.start().ok("job run j --detach");
        gate.wait_until_reached();

        limit_files(&scene, "0");
        gate.open();
        scene
            .ctl(&format!("run wait {run}"))
            .exits(9)
            .says("state.redb")
            .says("No table was touched");
        assert_eq!(census(&scene), (50, 50));
        assert!(!scene.has_staging());

        limit_files(&scene, "unlimited");
        scene.stop();
    }

    let truncation = proxy.hold(Point::Truncate);
    scene.start().ok("job run j --detach");
    truncation.wait_until_reached();
    limit_files(&scene, "0");
    let refill = proxy.hold(Point::WriteRows);
    truncation.open();
    refill.wait_until_reached();

    scene.start().ok("run wait 3");
    assert_eq!(census(&scene), (50, 0));
    assert!(!scene.has_staging());
}

#[test]
fn a_disk_that_fails_mid_run_costs_no_row() {
    let mut scene = shared(Version::V5);
    users(&scene, 50);
    let proxy = scene.proxy();
    let gate = proxy.hold(Point::Truncate);
    scene.start().ok("job run j --detach");
    gate.wait_until_reached();

    limit_files(&scene, "0");
    gate.open();
    scene.ok("run wait 1");
    scene.ctl("job run j").exits(9).says("state.redb");
    assert_eq!(census(&scene), (50, 0));
    assert!(!scene.has_staging());

    limit_files(&scene, "unlimited");
    scene.run("skipped");
    wait_until("the history to be saved", || {
        scene.json("job list")[0]["last_run"]["id"] == "2"
            && scene.json("status")["problems"] == json!([])
    });
    scene.start().wait_for_state("1", "succeeded");
}

/// Makes the state file look as if a much later release had written it.
fn set_format_99(path: &Path) {
    let records = TableDefinition::<(&str, &str, &str), &[u8]>::new("records");
    let database = Database::open(path).unwrap();
    let transaction = database.begin_write().unwrap();

    let mut table = transaction.open_table(records).unwrap();
    table.insert(("meta", "", "format"), &b"99"[..]).unwrap();
    drop(table);

    transaction.commit().unwrap();
}

#[test]
fn state_is_private_and_a_bad_state_file_is_left_alone() {
    let mut scene = shared(Version::V5);
    users(&scene, 1);
    scene.set("secret_file", ()).start().run("succeeded");

    let mode = |path: &str| {
        let metadata = scene.folder.join(path).metadata().unwrap();
        metadata.permissions().mode() & 0o777
    };
    assert_eq!(
        ["state", "state/state.redb", "state/secret", "sock"].map(mode),
        [0o700, 0o600, 0o600, 0o660]
    );

    Reply::of(&mut scene.daemon())
        .exits(9)
        .says("in use by another cassmaskd");
    assert_eq!(scene.start().json("run list")[0]["state"], "succeeded");

    fs::remove_file(scene.folder.join("state/secret")).unwrap();
    scene
        .start()
        .ctl("job run j")
        .exits(4)
        .says("secret")
        .says("is missing");
    scene.ok("status").says("is missing");
    assert!(!scene.folder.join("state/secret").exists());

    scene.stop();
    let path = scene.folder.join("state/state.redb");
    set_format_99(&path);
    let newer = fs::read(&path).unwrap();
    let scrambled = [&newer[..4096], &vec![0xa5; newer.len() - 4096]].concat();

    for (bytes, words) in [
        (newer.clone(), "from a newer cassmask"),
        (scrambled, "is damaged"),
        (newer[..newer.len() / 2].into(), "is damaged"),
        (b"not a database".into(), "is damaged"),
        (vec![], "is damaged"),
    ] {
        fs::write(&path, &bytes).unwrap();
        Reply::of(&mut scene.daemon())
            .exits(9)
            .says(words)
            .omits("panicked");
        assert!(fs::read(&path).unwrap() == bytes, "{words}");
    }
}
