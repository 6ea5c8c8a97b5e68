//! Two datacenters of one node each. The daemon's contact point is in `east`.

use cassmask_tests::{Cluster, Scene, Version, backups, certs, cluster, json, sstables::Snapshot};

use crate::{census, users};

/// `spread` has rows in both datacenters, and `remote` has all of its rows in the second.
fn masks_a_backup_only_with_every_row(spread: &Scene<'_>, remote: &Scene<'_>) {
    for (scene, nodes, has_every_row) in [
        (spread, 0..2, true),
        (spread, 1..2, false),
        (remote, 0..1, false),
        (remote, 1..2, true),
    ] {
        let mut snapshot = Snapshot::take(scene);
        snapshot.data_directories = snapshot.data_directories[nodes].to_vec();

        let options = format!("{} --to {}", snapshot.options(), snapshot.tag);
        let reply = backups::mask(scene, &options);
        if has_every_row {
            reply.exits(0).says("60 rows");
        } else {
            reply.exits(4).says("lacks the datacenter");
        }
    }
}

/// One test, since the cluster is started for it alone.
#[test]
fn a_keyspace_is_masked_wherever_its_replicas_are() {
    let settings = json!({"client_encryption_options": cluster::tls("host", false)});
    let cluster = Cluster::in_datacenters(Version::V5, &["east", "west"], settings);
    let scene_with = |replication: &str| {
        let mut scene = Scene::on(&cluster);
        scene.cql(&format!(
            "ALTER KEYSPACE $ks WITH replication = {replication}"
        ));
        users(&scene, 60);
        scene.start();
        scene
    };

    let spread = scene_with("{'class': 'SimpleStrategy', 'replication_factor': 1}");
    let mut remote = scene_with("{'class': 'NetworkTopologyStrategy', 'west': 1}");
    masks_a_backup_only_with_every_row(&spread, &remote);
    remote.ok("discover $ks").says("email");
    remote.ok("denylist add $ks.t 1").says("by 2 of 2 nodes");
    remote
        .ctl("job run j")
        .exits(4)
        .says("1 denylisted partition");
    remote.ok("denylist remove $ks.t 1");

    // A copy from the one kind of keyspace to the other, and then each kind in place.
    remote.cql(
        "CREATE KEYSPACE $ks_copy \
         WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}",
    );
    let mut copy = remote.get("jobs.j");
    copy["keyspace"] = json!("$ks_copy");
    copy["source"] = json!({"keyspace": "$ks"});
    remote.set("jobs.copy", copy).ok("job run copy");
    for scene in [&spread, &remote] {
        scene.run("succeeded");
        assert_eq!(census(scene), (60, 0));
    }
    assert_eq!(
        remote.lines("id, email FROM $ks_copy.t"),
        remote.lines("id, email FROM $ks.t")
    );

    // Both nodes show a certificate for localhost, which is the name of the first only.
    let ca_file = certs::path("ca.pem");
    remote.set("clusters.c.tls", json!({"ca_file": ca_file}));
    remote.ctl("job run j").exits(3).says("verify_name: false");
    remote.set("clusters.c.hosts", json!(["localhost"]));
    remote
        .ctl("job run j")
        .exits(4)
        .says("127.0.0.2")
        .says("not valid for name")
        .says("verify_name: false");
    remote
        .set(
            "clusters.c.tls",
            json!({"ca_file": ca_file, "server_name": "localhost"}),
        )
        .run("skipped");
}
