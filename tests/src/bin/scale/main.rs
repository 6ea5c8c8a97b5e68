//! `make scale`: masks a backup in shards on Spark, with the manual's command, and loses a worker halfway.

mod spark;

use cassmask_tests::{
    Cluster, Reply, Scene, Version,
    backups::{self, Masked, S3, shop},
    json, manual,
    process::{self, Process},
    scene::SECRET,
    sstables::Snapshot,
    wait_until,
};

use crate::spark::Spark;

const PAGE: &str = include_str!("../../../../docs/shards.md");
const USERS: usize = 10_000;
const SHARDS: usize = 8;

fn main() {
    let cluster = Cluster::small(Version::V5, json!({}));
    let scene = Scene::on(&cluster);
    shop::load_shop(&scene, USERS);

    let expected = Scene::on(&cluster);
    backups::snapshot_and_mask(&scene, "").load_into(&expected);
    println!("One process has masked {USERS} users with their orders.");

    let bucket = S3::shared().bucket();
    let mut spark = Spark::start(2, S3::shared().env());
    lose_a_worker_halfway(&mut spark, &scene, &bucket);

    let masked = Masked::at(&scene, "sharded");
    S3::shared().download(&bucket, "masked/", &masked.path);
    assert!(!masked.path.join(".cassmask").exists());
    let target = Scene::on(&cluster);
    masked.load_into(&target);

    let cells = shop::cells(&target);
    assert!(cells.len() > USERS);
    assert!(cells == shop::cells(&expected), "the results differ");
    println!("Loaded into Cassandra, both results have the same cells.");

    is_refused_for_a_leak(&spark, &scene, &bucket);
    drop(spark);
    process::clean_up();
}

/// The manual's command, for the scene's files.
fn submission(scene: &Scene<'_>, output: &str) -> String {
    let folder = scene.folder.display();
    manual::blocks(PAGE, "On Spark")[0]
        .replace("backup shop", &scene.fill("backup $ks"))
        .replace("--from s3://backups/prod", &Snapshot::take(scene).options())
        .replace("s3://backups/masked/2027-01-01", output)
        .replace("/etc/cassmask/shop.yaml", &format!("{folder}/rules.yaml"))
        .replace("/etc/cassmask/secret", &format!("{folder}/secret"))
}

fn lose_a_worker_halfway(spark: &mut Spark, scene: &Scene<'_>, bucket: &str) {
    let mut command = spark.shell(&submission(scene, &format!("s3://{bucket}/masked")));
    let log = process::open_log(&scene.folder);
    command.stdout(log.try_clone().unwrap()).stderr(log);
    let mut driver = Process::spawn(command);

    let mut wait_for_notes = |step: &str, count: usize| {
        wait_until("shards to finish", || {
            assert!(!driver.has_ended(), "{}", scene.log());
            let notes = S3::shared().keys(bucket, &format!("masked/.cassmask/{step}-"));
            notes.len() >= count
        });
    };
    wait_for_notes("originals", SHARDS);
    wait_for_notes("masked", SHARDS / 2);
    spark.workers.pop();
    println!("Half of the shards are masked, and a worker is killed.");

    assert_eq!(driver.wait(), Some(0));
    let log = scene.log();
    assert!(log.contains("Lost executor"), "{log}");
    assert!(log.contains("succeeded in"), "{log}");
    assert!(!log.contains(SECRET) && !log.contains("plain-"));
}

/// A refusal is not tried again, and reaches the person who submitted the job.
fn is_refused_for_a_leak(spark: &Spark, scene: &Scene<'_>, bucket: &str) {
    let rule = "{column: email, masks: [{type: email}]}";
    scene.rules(&format!(
        "tasks: [{{type: mask_table, table: users, rules: [{rule}]}}]"
    ));
    let script = submission(scene, &format!("s3://{bucket}/leaks"));

    // One worker is left, so Spark is not to wait for a second.
    let script = script.replace("spark-submit", "spark-submit --total-executor-cores 2");
    Reply::of(&mut spark.shell(&script.replace("--shards 8", "--shards 2")))
        .exits(4)
        .says("orders.note")
        .omits("Lost task")
        .omits("plain-");
    assert_eq!(S3::shared().keys(bucket, "leaks/manifest.json"), [""; 0]);
    println!("A ruleset that leaks is refused.");
}
