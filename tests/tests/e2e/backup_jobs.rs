//! Jobs that mask a backup into an `output`, and runs that are killed.

use std::{fs, os::unix::fs::MetadataExt};

use cassmask_tests::{
    Reply, Scene, Version,
    backups::{
        self, Masked, files_below,
        shop::{SHOP_TABLES, dump, load_shop},
    },
    json,
    process::Process,
    sstables::Snapshot,
    wait_closely_until, wait_until,
};

use crate::{mask_t, schedules::Clock, shared, users};

fn configure(scene: &mut Scene<'_>, snapshot: &Snapshot, output: &str) {
    let source =
        json!({"backup": snapshot.data_directories, "name": "latest", "keyspace": scene.keyspace});
    let job =
        json!({"source": source, "output": output, "ruleset": "rules.yaml", "timezone": "UTC"});
    scene.set("jobs.j", job).set("clusters", json!({}));
}

#[test]
fn a_job_with_no_cluster_is_planned_scheduled_reported_and_checked() {
    let mut scene = shared(Version::V5);
    users(&scene, 30);
    let snapshot = Snapshot::take(&scene);
    configure(&mut scene, &snapshot, "masked/{date}");

    let clock = Clock::install(&mut scene);
    scene.start().ok("doctor").says("the backup is whole");
    scene.ok("job plan j").says("email").omits("plain-");
    scene.ok("job list").says("masked/{date}");
    scene.ok("discover --job j");
    assert!(!scene.folder.join("masked").exists());

    scene.set("jobs.j.schedule", "* * * * *");
    scene.wait_for_output("job list", "* * * * *");
    scene.ok("job unpause j").says("fires next at");
    clock.move_to(&scene, 1, 0);
    scene.wait_for_output("run list", "schedule");
    let run = scene.wait_for_state("1", "succeeded");
    scene.ok("job pause j");
    let path = format!("masked/{}", &run["started_at"].as_str().unwrap()[..10]);
    let masked = Masked::at(&scene, &path);
    assert_eq!(run["output"], json!(masked.path));
    assert_eq!(run["backup"], snapshot.tag);
    assert_eq!(run["started_by"], "schedule");
    assert_eq!(run["search"]["originals"][0]["count"], 30);
    assert_eq!(masked.manifest()["tables"][0]["rows"], 30);
    scene
        .ok("run report 1 --format html")
        .says("Masked and verified")
        .says(&path);

    wait_until("the last run to end", || {
        scene.ctl("job check j --max-age 1h").code == 0
    });
    scene
        .ok("job check j --max-age 1h")
        .says("exactly its files");

    fs::write(masked.folder("t").join("nb-9-big-Data.db"), "restored").unwrap();
    scene
        .ctl("job check j --max-age 1h")
        .exits(1)
        .says("not one of the masked files");
    fs::remove_file(masked.folder("t").join("nb-9-big-Data.db")).unwrap();
    fs::remove_file(masked.path.join("schema.cql")).unwrap();
    scene
        .ctl("job check j --max-age 1h")
        .exits(1)
        .says("schema.cql is missing");
    scene.rules(&mask_t("{column: email, $X}"));
    scene
        .ctl("job check j --max-age 1h")
        .exits(1)
        .says("ruleset has changed");
}

#[test]
fn settings_that_would_have_no_effect_are_refused() {
    let mut scene = shared(Version::V5);
    let backup = json!({"backup": ["data"], "keyspace": "k"});

    for (job, cause) in [
        (
            json!({"output": "x", "keyspace": "k"}),
            "only a backup can be masked into `output`",
        ),
        (
            json!({"output": "x", "source": backup, "cluster": "c"}),
            "`cluster` does not go with `output`",
        ),
        (
            json!({"output": "x/{day}", "source": backup}),
            "unknown placeholder",
        ),
        (
            json!({"output": "x", "source": {"backup": ["data"]}}),
            "`keyspace` is missing",
        ),
        (
            json!({"output": "x", "source": {"backup": [], "keyspace": "k"}}),
            "names no location",
        ),
        (json!({"source": backup}), "`cluster` is missing"),
        (
            json!({"cluster": "c", "keyspace": "k", "format": "medusa"}),
            "`format` goes only with `output`",
        ),
        (
            json!({"cluster": "c", "keyspace": "k", "source": {"name": "x"}}),
            "`name` goes only with `backup`",
        ),
        (
            json!({"output": "s3://key:hunter2@b/x", "source": backup}),
            "come from the environment",
        ),
    ] {
        scene.set("jobs.j", job).set("jobs.j.ruleset", "rules.yaml");
        let reply = Reply::of(scene.daemon().arg("--check"));
        assert_ne!(reply.code, 0);
        reply.says(cause).omits("hunter2");
    }
}

/// The inode of each file of the first table, which shows whether it was written again.
fn inodes(masked: &Masked) -> Vec<u64> {
    let mut inodes: Vec<u64> = masked
        .files("orders")
        .iter()
        .map(|file| file.metadata().unwrap().ino())
        .collect();
    inodes.sort();
    inodes
}

#[test]
fn a_killed_run_publishes_nothing_and_goes_on_from_its_finished_splits() {
    let scene = shared(Version::V5);
    load_shop(&scene, 2500);
    scene.write(
        "rules.yaml",
        &scene
            .read("rules.yaml")
            .replace("percent: 60", "percent: 99"),
    );
    let snapshot = Snapshot::take(&scene);
    let expected = shared(Version::V5);
    backups::snapshot_and_mask(&scene, "").load_into(&expected);

    let wait_for_a_split = |masked: &Masked| {
        let checkpoint = masked
            .path
            .join(scene.fill(".cassmask/tables/$ks/orders/checkpoints/0"));
        wait_closely_until("a finished split", || checkpoint.exists());
    };
    let options = format!("{} --to by-command", snapshot.options());
    let by_command = Masked::at(&scene, "by-command");
    let process = Process::spawn(backups::command(&scene, &options));
    wait_for_a_split(&by_command);
    drop(process);

    assert!(!by_command.path.join("manifest.json").exists());
    let finished = inodes(&by_command);
    backups::mask(&scene, &format!("{options} --on-leak warn"))
        .exits(4)
        .says("unfinished")
        .says("other options");
    backups::mask(&scene, &options).exits(0).says("succeeded");
    assert_eq!(inodes(&by_command), finished);

    let by_daemon = Masked::at(&scene, "by-daemon");
    let mut daemon = scene.twin();
    configure(&mut daemon, &snapshot, &by_daemon.path.to_string_lossy());
    daemon.start().ok("job run j --detach");
    wait_for_a_split(&by_daemon);
    daemon.kill();
    assert!(!by_daemon.path.join("manifest.json").exists());
    daemon.start().wait_for_state("1", "succeeded");

    for masked in [by_command, by_daemon] {
        let target = shared(Version::V5);
        masked.load_into(&target);
        assert!(dump(&target, &SHOP_TABLES) == dump(&expected, &SHOP_TABLES));
        assert!(
            files_below(&masked.path)
                .iter()
                .all(|file| !file.starts_with('.'))
        );
    }
}
