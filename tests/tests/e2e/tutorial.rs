//! Follows docs/tutorial.md, with its files and commands as they are printed.

use cassmask_tests::{Reply, Scene, Version, manual, process, tools::program};

use crate::shared;

const PAGE: &str = include_str!("../../../docs/tutorial.md");

/// A code block of the page, with this test's keyspaces in place of `shop` and `shop_test`.
fn block(heading: &str, index: usize) -> String {
    manual::blocks(PAGE, heading)[index].replace("shop", "$ks")
}

#[track_caller]
fn shell(scene: &Scene<'_>, script: &str) -> Reply {
    let mut bash = process::tethered("/bin/bash");
    bash.current_dir(&scene.folder);
    bash.env("CASSMASK_SOCKET", scene.socket());
    bash.env("PROGRAMS", program(""));
    bash.arg("-ec");
    bash.arg(format!("PATH=$PROGRAMS\n{}", scene.fill(script)));
    Reply::of(&mut bash).exits(0)
}

fn configuration(scene: &Scene<'_>) -> String {
    let port = scene.cluster.nodes[0].port.to_string();
    let login = "    username: cassandra\n    password_file: password\n";

    let printed = block("1. Start the daemon", 1);
    printed
        .replace("9042", &port)
        .replace("cassmask.sock", "sock")
        + login
}

#[test]
fn the_tutorial_ends_with_a_masked_copy_and_a_subset() {
    let mut scene = shared(Version::V5);
    scene.cql(include_str!("../../src/shop.cql"));
    let originals = scene.lines("* FROM $ks.customers");

    scene.write("config.yaml", &configuration(&scene));
    scene.start().ok("status");
    shell(&scene, &block("2. Find the personal data", 0));

    let third_step = |index| block("3. Add the job, and plan it", index);
    scene.cql(third_step(0).trim().trim_end_matches(';'));
    scene.write("config.yaml", &(configuration(&scene) + &third_step(1)));
    scene.wait_for_output("job list", "refresh");
    shell(&scene, &third_step(2));
    shell(&scene, &block("4. Run it, and keep the report", 0));

    let masked = scene.lines("* FROM $ks_test.customers");
    assert_eq!(masked.len(), originals.len());
    assert!(!masked.concat().contains("Ada Byron"));
    assert_eq!(scene.lines("* FROM $ks.customers"), originals);

    let report = scene.read("report.html");
    assert!(report.contains("customers"));
    assert!(!report.contains("Ada Byron"));
    assert_ne!(scene.read("state/secret"), "");

    let ruleset = scene.fill("$ks.yaml");
    scene.write(
        &ruleset,
        &scene.read(&ruleset).replace("# subset", "subset"),
    );
    scene.start().ok("job run refresh");
    let customers = scene.lines("id FROM $ks_test.customers");
    assert!(customers.len() < originals.len(), "{customers:?}");
    assert_eq!(
        scene.lines("key FROM $ks_test.logins").len(),
        customers.len()
    );
}
