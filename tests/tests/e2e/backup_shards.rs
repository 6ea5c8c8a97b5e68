//! `cassmask backup --step`: processes that share only the output give what one process gives.

use std::{fs, thread};

use cassmask_tests::{
    Reply, Scene, Version,
    backups::{
        self, Masked, S3,
        shop::{SHOP_TABLES, dump, load_shop},
    },
    process::files_with,
    scene::SECRET,
    sstables::Snapshot,
};

use crate::shared;

/// Runs the step twice at once. Both must succeed.
#[track_caller]
fn twice(scene: &Scene<'_>, options: &str) {
    let [mut first, mut second] = [0, 1].map(|_| backups::command(scene, options));
    let replies = thread::scope(|scope| {
        let other = scope.spawn(|| Reply::of(&mut second));
        [Reply::of(&mut first), other.join().unwrap()]
    });
    for reply in replies {
        reply.exits(0).omits(SECRET);
    }
}

#[test]
fn shards_on_s3_give_what_one_process_gives() {
    let server = S3::shared();
    let bucket = server.bucket();
    let mut scene = shared(Version::V5);
    scene.env = server.env();
    load_shop(&scene, 400);

    let whole = backups::snapshot_and_mask(&scene, "");
    let expected = shared(Version::V5);
    whole.load_into(&expected);

    let options = format!(
        "{} --to s3://{bucket}/masked",
        Snapshot::take(&scene).options()
    );
    let step = |words: &str| format!("{options} --step {words}");
    backups::mask(&scene, &format!("{options}/{{date}} --step finish"))
        .exits(2)
        .says("no placeholder");
    Reply::of(&mut backups::cassmask(
        &scene,
        &format!("backup $ks {options} --ruleset x --secret-file secret"),
    ))
    .exits(2)
    .says("cannot read x")
    .omits("configuration");
    twice(&scene, &step("prepare --shards 3"));
    backups::mask(&scene, &step("prepare --shards 4"))
        .exits(4)
        .says("a run in 3 shards");
    backups::mask(&scene, &step("gather --shard 3"))
        .exits(2)
        .says("0 to 2");

    for shard in [2, 0] {
        twice(&scene, &step(&format!("gather --shard {shard}")));
    }
    backups::mask(&scene, &step("mask --shard 0"))
        .exits(4)
        .says("--step gather --shard 1");
    twice(&scene, &step("gather --shard 1"));

    for shard in [1, 0] {
        twice(&scene, &step(&format!("mask --shard {shard}")));
    }
    backups::mask(&scene, &step("finish"))
        .exits(4)
        .says("--step mask --shard 2");

    scene.write("secret", &SECRET.replace('a', "b"));
    backups::mask(&scene, &step("mask --shard 2"))
        .exits(4)
        .says("another secret");
    scene.write("secret", SECRET);
    backups::mask(&scene, &step("mask --shard 2"))
        .exits(0)
        .says("The step mask of shard 2 succeeded");

    server.download(&bucket, "masked/", &scene.folder.join("unfinished"));
    for text in [SECRET, "plain-7@"] {
        assert_eq!(files_with(&scene.folder.join("unfinished"), text), [""; 0]);
    }

    twice(&scene, &step("finish"));
    backups::mask(&scene, &step("gather --shard 0")).exits(0);
    assert!(
        server
            .keys(&bucket, "")
            .iter()
            .all(|key| !key.contains(".cassmask"))
    );

    let sharded = Masked::at(&scene, "sharded");
    server.download(&bucket, "masked/", &sharded.path);
    let target = shared(Version::V5);
    sharded.load_into(&target);
    assert!(dump(&target, &SHOP_TABLES) == dump(&expected, &SHOP_TABLES));

    // The reports agree from the originals to the last table's counts.
    let evidence = |masked: &Masked| {
        let report = masked.read("report.html");
        let (_, from_search) = report.split_once("What was searched for").unwrap();
        from_search
            .split_once("Time per step")
            .unwrap()
            .0
            .to_owned()
    };
    assert_eq!(evidence(&sharded), evidence(&whole));
}

#[test]
fn a_step_that_cannot_read_the_originals_leaves_no_split_as_finished() {
    let scene = shared(Version::V5);
    load_shop(&scene, 100);
    let from = Snapshot::take(&scene).options();
    let step = |words: &str| backups::mask(&scene, &format!("{from} --to masked --step {words}"));
    step("prepare --shards 1").exits(0);
    step("gather --shard 0").exits(0);

    // The index begins with its records. With those unreadable, `scrub` finds no address in the notes.
    let work_folder = scene.folder.join("masked/.cassmask");
    let mut names = backups::files_below(&work_folder).into_iter();
    let index = work_folder.join(names.find(|name| name.starts_with("index")).unwrap());
    let sound = fs::read(&index).unwrap();
    let mut damaged = sound.clone();
    damaged[..sound.len() / 2].fill(0xff);
    fs::write(&index, damaged).unwrap();
    step("mask --shard 0").exits(5);

    fs::write(&index, sound).unwrap();
    step("mask --shard 0").exits(0);
    step("finish").exits(0);

    let [sharded, whole] = [shared(Version::V5), shared(Version::V5)];
    Masked::at(&scene, "masked").load_into(&sharded);
    backups::snapshot_and_mask(&scene, "").load_into(&whole);
    assert!(dump(&sharded, &SHOP_TABLES) == dump(&whole, &SHOP_TABLES));
}

#[test]
fn an_original_or_a_key_in_one_shard_is_met_in_another() {
    let scene = shared(Version::V5);
    load_shop(&scene, 400);
    let from = Snapshot::take(&scene).options();
    let run_steps = |output: &str| {
        let step =
            |words: &str| backups::mask(&scene, &format!("{from} --to {output} --step {words}"));
        step("prepare --shards 3").exits(0);
        for shard in 0..3 {
            step(&format!("gather --shard {shard}")).exits(0);
        }

        let masks: Vec<Reply> = (0..3)
            .map(|shard| step(&format!("mask --shard {shard}")))
            .collect();
        let finish = step("finish");
        assert!(!scene.folder.join(output).join("manifest.json").exists());
        (masks, finish)
    };

    // One shard has all of `users`, and each has a part of `orders`.
    scene.rules("tasks: [{type: mask_table, table: users, rules: [{column: email, masks: [{type: email}]}]}]");
    let (masks, finish) = run_steps("leaks");
    for reply in masks {
        reply.exits(4).says("orders.note").omits("plain-");
    }
    finish.exits(4).says("3 of 3 shards");

    // Each order has an id of its own, so that only partitions collide.
    let rule = "{column: user_id, masks: [{type: from_fixed, value: 1}]}";
    scene.rules(&format!(
        "tasks: [{{type: mask_table, table: orders, rules: [{rule}]}}]"
    ));
    let (masks, finish) = run_steps("collisions");
    assert!(masks.iter().all(|reply| reply.code == 0));
    finish.exits(5).says("collide 399 times");
}
