//! DSBulk's unload and load of the benchmark's table, which masks nothing.

use std::{path::Path, process::Command};

use cassmask_tests::{Reply, Scene, tools};

use crate::{bare, measure};

pub struct Cost {
    pub seconds: f64,
    pub cpu: f64,
}

/// Copies the table to a new keyspace, checks the copy, and prints what it took.
pub fn copy(source: &Scene<'_>) -> Cost {
    let original = bare::content(source);
    let artifact = "com.datastax.oss:dsbulk-distribution:1.11.0";
    let jar = tools::jar(&tools::jars("dsbulk-1.11.0", &[artifact], false), "dsbulk");
    let target = Scene::on(source.cluster);
    bare::create(&target);

    let cpu_before = measure::children_cpu_seconds();
    let seconds = measure::seconds(|| {
        run(&jar, "unload", source, &target.folder);
        run(&jar, "load", &target, &target.folder);
    });
    let cpu = measure::children_cpu_seconds() - cpu_before;
    println!("DSBulk, unload and load: {seconds:.1} s, {cpu:.1} s of client CPU");

    assert_eq!(bare::content(&target), original);
    target.cql("DROP KEYSPACE $ks");
    Cost { seconds, cpu }
}

/// `folder` holds the dump.
fn run(jar: &Path, verb: &str, scene: &Scene<'_>, folder: &Path) {
    let hosts = format!("[\"{}\"]", scene.cluster.nodes[0].cql_address());

    let mut command = Command::new(tools::JDK.join("bin/java"));
    command.current_dir(folder).arg("-jar").arg(jar).arg(verb);
    command.args(["-k", &scene.keyspace, "-t", "t", "-url", "dump"]);
    command.args(["-cl", "LOCAL_QUORUM", "-h", &hosts]);
    command.args(["--schema.preserveTimestamp", "true"]);
    command.args(["--schema.preserveTtl", "true"]);
    Reply::of(&mut command).exits(0);
}
