//! Backups that the real Medusa has taken, and masked ones that it verifies and restores.

use std::fs;

use cassmask_tests::{
    Cluster, Dice, Scene, Value, Version,
    backups::{self, Masked, Medusa, S3, files_below, shop::dump},
    json, sstables,
};

use crate::{EMAIL, load_users, mask_t, users};

/// Medusa backs up every keyspace, so it gets a node of its own.
#[test]
fn medusas_backups_are_read_and_it_restores_ours() {
    let cluster = Cluster::small(Version::V5, json!({}));
    let mut scene = Scene::on(&cluster);
    let server = S3::shared();
    let bucket = server.bucket();
    scene.env = server.env();

    // The cells of `plan` stay in the files after the column is dropped, and must not come back with it.
    users(&scene, 30);
    scene.cql("CREATE INDEX ON $ks.t (email)");
    scene.cql("CREATE TABLE $ks.empty (id int PRIMARY KEY)");
    sstables::flush(&scene);
    scene.cql("ALTER TABLE $ks.t DROP plan");
    scene.cql("ALTER TABLE $ks.t ADD plan text");
    scene.rules(&mask_t(EMAIL));

    let store = scene.folder.join("store");
    let local = Medusa::in_folder(&cluster, &store);
    local
        .run("backup --backup-name monday --mode differential")
        .exits(0);
    load_users(&scene, 40);
    local
        .run("backup --backup-name tuesday --mode differential")
        .exits(0);

    backups::mask(&scene, "--from store --name monday --to monday")
        .exits(0)
        .says("30 rows");
    backups::mask(&scene, "--from store --to latest")
        .exits(0)
        .says("40 rows")
        .says("tuesday");
    let expected = Scene::on(&cluster);
    Masked::at(&scene, "latest").load_into(&expected);
    assert_eq!(
        expected.lines("id, plan FROM $ks.t"),
        scene.lines("id, plan FROM $ks.t")
    );
    assert!(!dump(&expected, &["t"]).concat().contains("plain-"));

    backups::mask(&scene, "--from store --format medusa --to ours").exits(0);
    Medusa::in_folder(&cluster, &scene.folder.join("ours"))
        .run("verify --backup-name tuesday")
        .exits(0);
    refuses_what_is_missing(&scene);

    // A file of several parts has an entity tag that is no MD5.
    scene.cql("CREATE TABLE $ks.large (id int PRIMARY KEY, bytes blob)");
    let mut dice = Dice(1);
    scene.cql_all((0..24).map(|id| {
        let bytes: Vec<u8> = (0..250_000).map(|_| 0x80 | dice.below(128) as u8).collect();
        format!(
            "INSERT INTO $ks.large (id, bytes) VALUES ({id}, 0x{})",
            hex::encode(bytes)
        )
    }));
    scene.rules(&mask_t(EMAIL));
    let large = scene.cql.bytes(&scene.fill("* FROM $ks.large"));

    Medusa::on_s3(&cluster, server, &bucket, "prod")
        .run("backup --backup-name full --mode full")
        .exits(0);
    let options = format!("--from s3://{bucket}/prod --to s3://{bucket}/masked --format medusa");
    backups::mask(&scene, &options).exits(0);

    let ours = Medusa::on_s3(&cluster, server, &bucket, "masked");
    ours.run("verify --backup-name full --enable-md5-checks")
        .exits(0)
        .says("Manifest validated: OK");
    scene.cql("DROP KEYSPACE $ks");
    scene.cql(
        &server
            .request("GET", &format!("{bucket}/masked/schema.cql"), &[])
            .exits(0)
            .out,
    );
    ours.run("--fqdn masked restore-node --backup-name full --use-sstableloader --temp-dir .")
        .exits(0);

    assert_eq!(dump(&scene, &["t"]), dump(&expected, &["t"]));
    assert!(scene.cql.bytes(&scene.fill("* FROM $ks.large")) == large);

    scene.env.push(("AWS_SECRET_ACCESS_KEY", "wrong".into()));
    let reply = backups::mask(&scene, &format!("--from s3://{bucket}/prod --to denied"));
    assert_ne!(reply.code, 0);
    reply.says("cannot list");
}

fn refuses_what_is_missing(scene: &Scene<'_>) {
    let path = "store/index/backup_index/tuesday/tokenmap_127.0.0.1.json";
    let mut token_map: Value = serde_json::from_str(&scene.read(path)).unwrap();
    token_map["db2"] = token_map["127.0.0.1"].clone();
    scene.write(path, &token_map.to_string());

    backups::mask(scene, "--from store --name tuesday --to refused")
        .exits(4)
        .says("lacks the node db2");
    backups::mask(scene, "--from store --name tuesday --partial --to partial")
        .exits(0)
        .says("db2");
    backups::mask(scene, "--from store --to earlier")
        .exits(0)
        .says("30 rows")
        .says("`tuesday` lacks db2");

    let data = scene.folder.join(scene.fill("store/127.0.0.1/data/$ks"));
    let mut names = files_below(&data).into_iter();
    let file = data.join(
        names
            .find(|name| name.ends_with("-Data.db") && !name.contains("/."))
            .unwrap(),
    );
    fs::write(&file, "cut").unwrap();
    let name = file.display().to_string();
    backups::mask(scene, "--from store --name monday --to refused")
        .exits(4)
        .says(&name)
        .says("it has 3 bytes");
    fs::remove_file(&file).unwrap();
    backups::mask(scene, "--from store --name monday --to refused")
        .exits(4)
        .says(&format!("{name} is missing"));
    assert!(!scene.folder.join("refused").exists());
}
