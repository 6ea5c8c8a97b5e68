//! Edits to the configuration and the rulesets of a daemon that is running.

use std::{fs, os::unix::fs::symlink};

use cassmask_tests::{Point, Scene, Version, wait_until};

use crate::{census, hold_run, mask_t, shared, users};

/// Swaps the link `data` over to a new folder, as Kubernetes does with a ConfigMap.
fn swap_config(scene: &Scene<'_>, version: &str, text: &str) {
    scene.write(&format!("{version}/config.yaml"), text);
    symlink(version, scene.folder.join("next")).unwrap();
    fs::rename(scene.folder.join("next"), scene.folder.join("data")).unwrap();
}

#[test]
fn edits_take_effect_and_a_bad_one_keeps_the_last_good() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    let good = scene.read("config.yaml");
    swap_config(&scene, "v1", &good);
    fs::remove_file(scene.folder.join("config.yaml")).unwrap();
    symlink("data/config.yaml", scene.folder.join("config.yaml")).unwrap();
    scene.start();

    // A good edit takes effect.
    swap_config(&scene, "v2", &good.replace("\"j\"", "\"renamed\""));
    wait_until("the swap to be seen", || {
        scene.json("job list")[0]["name"] == "renamed"
    });

    // A bad edit is reported, and changes nothing.
    swap_config(&scene, "v3", "jobs: [");
    wait_until("the bad edit to be seen", || {
        scene
            .log()
            .contains("the last good configuration stays in force")
    });
    scene.ok("status").says("config.yaml:").says("renamed");
    scene.curl("/metrics", &[]).says("cassmask_config_ok 0");

    // A seed file that a ruleset names is watched too.
    swap_config(&scene, "v4", &good);
    scene.write("seeds.csv", "name\nfirst\n");
    scene.rules(&mask_t(
        "{column: email, masks: [{type: from_file, seed_file: seeds.csv}]}",
    ));
    scene.ok("job plan j").says("first");

    let count_reloads = || scene.log().matches("reloaded").count();
    let reloads = count_reloads();
    scene.write("seeds.csv", "name\nsecond\n");
    wait_until("the seed file to be seen", || count_reloads() > reloads);
    scene.ok("job plan j").says("second");

    // A bad ruleset stops its job.
    scene.rules("tasks: [{type: nonsense}]");
    scene.ok("status").says("job j cannot run");
}

#[test]
fn a_running_run_keeps_its_plan() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    let (_proxy, gate) = hold_run(&mut scene, Point::CreateStaging);

    scene.rules(&mask_t("{column: email, $X}"));
    scene.ok("job plan j").says(" x ");
    gate.open();

    scene.ok("run wait 1");
    assert_eq!(census(&scene), (5, 0));
}
