//! Masking against DSBulk, and against the floor: the same scans and writes by a bare client.

use std::process::Command;

use cassmask_tests::{Cluster, Scene, json, tools};

use crate::{
    bare::{self, Content},
    masking::{MILLION, checked, loaded, warm},
    measure::{self, Measured, at_least, at_most, seconds},
};

struct Floor {
    copy: f64,
    in_place: f64,
}

/// A new table, and the floor that loading and scanning it has shown.
fn floor(cluster: &Cluster, per_partition: usize) -> (Scene<'_>, Floor) {
    let (scene, write) = loaded(cluster, MILLION, per_partition);
    let (scans, blobs) = (
        [(); 3].map(|()| bare::skim(&scene, MILLION)),
        bare::stage(&scene, MILLION),
    );
    let scan = scans.iter().sum::<f64>() / 3.0;
    println!("Bare: write {write:.1} s, scan {scan:.1} s, blobs {blobs:.1} s");
    (
        scene,
        Floor {
            copy: 2.0 * scan + write,
            in_place: 3.0 * scan + write + blobs,
        },
    )
}

/// Runs a copy job and then one in place, and returns them with a table that is not masked. A machine's speed drifts,
/// so each is held against the mean of the floors just before and after it.
fn against_the_floor(cluster: &Cluster, per_partition: usize) -> ([Measured; 2], Scene<'_>) {
    println!("\nA million rows, {per_partition} a partition");
    let compare = |name: &str, ours: &Measured, floor: f64| {
        at_most(
            &format!("{name}, times the floor of {floor:.1} s"),
            ours.seconds / floor,
            1.2,
        )
    };
    let ((source, first), mut target) = (floor(cluster, per_partition), Scene::on(cluster));
    let original = bare::content(&source);
    target
        .set("jobs.j.source", json!({"keyspace": source.keyspace}))
        .write("rules.yaml", &source.ruleset(bare::RULES));
    let copy = checked("Copy job", &mut target, original);
    [source, target]
        .iter()
        .for_each(|scene| scene.cql("DROP KEYSPACE $ks"));
    let (mut scene, second) = floor(cluster, per_partition);
    let in_place = checked("In place", &mut scene, original);
    scene.cql("DROP KEYSPACE $ks");
    let (scene, third) = floor(cluster, per_partition);
    compare("copy job", &copy, first.copy.midpoint(second.copy));
    compare(
        "in place",
        &in_place,
        second.in_place.midpoint(third.in_place),
    );
    ([copy, in_place], scene)
}

/// Its seconds, and those of its CPU.
fn dsbulk(from: &Scene<'_>, original: Content) -> (f64, f64) {
    let jar = tools::jar(
        &tools::jars(
            "dsbulk-1.11.0",
            &["com.datastax.oss:dsbulk-distribution:1.11.0"],
            false,
        ),
        "dsbulk",
    );
    let (to, before) = (Scene::on(from.cluster), measure::children_cpu_seconds());
    bare::create(&to);
    let run = |verb: &str, keyspace: &str| {
        let mut command = Command::new(tools::JDK.join("bin/java"));
        command.arg("-jar").arg(&jar).args([
            verb,
            "-k",
            keyspace,
            "-t",
            "t",
            "-url",
            "dump",
            "-cl",
            "LOCAL_QUORUM",
            "-h",
            &format!("[\"127.0.0.1:{}\"]", from.cluster.nodes[0].port),
        ]);
        let output = command
            .args([
                "--schema.preserveTimestamp",
                "true",
                "--schema.preserveTtl",
                "true",
            ])
            .current_dir(&to.folder)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    };
    let (seconds, ()) = seconds(|| {
        [("unload", &from.keyspace), ("load", &to.keyspace)]
            .into_iter()
            .for_each(|(verb, keyspace)| run(verb, keyspace))
    });
    let cpu = measure::children_cpu_seconds() - before;
    println!("DSBulk, unload and load: {seconds:.1} s, {cpu:.1} s of client CPU");
    assert_eq!(bare::content(&to), original);
    to.cql("DROP KEYSPACE $ks");
    (seconds, cpu)
}

pub fn race() {
    let cluster = warm(1);
    for per_partition in [1, 20] {
        let ([copy, in_place], scene) = against_the_floor(&cluster, per_partition);
        let (seconds, cpu) = dsbulk(&scene, bare::content(&scene));
        for (name, ours, speedup) in [("copy job", copy, 4.0), ("in place", in_place, 3.0)] {
            at_least(
                &format!("{name}, times as fast"),
                seconds / ours.seconds,
                speedup,
            );
            at_most(&format!("{name}, share of its CPU"), ours.cpu / cpu, 0.1);
        }
        scene.cql("DROP KEYSPACE $ks");
    }
}

/// As on two machines: the node has one core and its clients another, so that neither takes time from the other.
pub fn apart() {
    let pin = |pid: u32, cores: &str| {
        let mut taskset = Command::new("taskset");
        assert!(
            taskset
                .args(["-a", "-p", "-c", cores, &pid.to_string()])
                .output()
                .unwrap()
                .status
                .success()
        );
    };
    let (cluster, own) = (
        warm(1),
        measure::status(std::process::id(), "Cpus_allowed_list"),
    );
    pin(cluster.nodes[0].pid(), "0");
    pin(std::process::id(), "1");
    for ours in against_the_floor(&cluster, 20).0 {
        println!(
            "  the server's core is {:.0}% busy, and the client's {:.0}%",
            100.0 * ours.server_cpu / ours.seconds,
            100.0 * ours.cpu / ours.seconds
        );
    }
    pin(std::process::id(), &own);
}

pub fn nodes() {
    let cluster = warm(3);
    let (mut scene, floor) = floor(&cluster, 20);
    let original = bare::content(&scene);
    let ours = checked(
        "A million rows, 20 a partition, on three replicas",
        &mut scene,
        original,
    );
    println!("  times the floor: {:.2}", ours.seconds / floor.in_place);
}
