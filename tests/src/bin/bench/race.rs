//! Masking against DSBulk, and against the floor: the same scans and writes by a bare client.

use std::process::{self, Command};

use cassmask_tests::{Cluster, Reply, Scene, json, process::status_field};

use crate::{
    backup, bare, dsbulk,
    measure::{self, Measured, at_least, at_most},
    setup::{self, MILLION, checked_job, loaded, warm_cluster, warm_up},
};

/// The seconds that a bare client takes for the work of each kind of job.
struct Floor {
    copy: f64,
    in_place: f64,
}

struct Jobs {
    copy: Measured,
    in_place: Measured,
}

pub fn race() {
    let cluster = setup::cluster(1);
    let first_copy = copy_on_new_node(&cluster);
    warm_up(&cluster);

    for per_partition in [20, 1] {
        let (jobs, unmasked) = against_the_floor(&cluster, per_partition);
        let dsbulk = dsbulk::copy(&unmasked);

        for (name, job, wanted_speedup) in [
            ("copy job", jobs.copy, 4.0),
            ("in place", jobs.in_place, 3.0),
        ] {
            let speedup = dsbulk.seconds / job.seconds;
            at_least(&format!("{name}, times as fast"), speedup, wanted_speedup);

            let cpu_share = job.cpu / dsbulk.cpu;
            at_most(&format!("{name}, share of its CPU"), cpu_share, 0.1);
        }
        if per_partition == 20 {
            let speedup = dsbulk.seconds / first_copy.seconds;
            println!("  the first copy on the new node, times as fast: {speedup:.2}");
        }
        backup::race(&unmasked, &dsbulk);
        unmasked.cql("DROP KEYSPACE $ks");
    }
}

/// The node has only taken the rows, and has never been scanned or sent a job's statements.
fn copy_on_new_node(cluster: &Cluster) -> Measured {
    let (source, _) = loaded(cluster, MILLION, 20);
    let mut target = copy_of(&source);
    let copy = measure::job("The first copy on a new node, 20 a partition", &mut target);

    assert_eq!(bare::content(&target), bare::content(&source).masked());
    for scene in [source, target] {
        scene.cql("DROP KEYSPACE $ks");
    }
    copy
}

fn copy_of<'a>(source: &Scene<'a>) -> Scene<'a> {
    let mut target = Scene::on(source.cluster);
    target.set("jobs.j.source", json!({"keyspace": source.keyspace}));
    target.write("rules.yaml", &source.ruleset(bare::RULES));
    target
}

/// The node has one core and its clients another, so that neither takes time from the other.
pub fn apart() {
    let cluster = warm_cluster(1);
    let allowed_cores = status_field(process::id(), "Cpus_allowed_list");
    pin(cluster.nodes[0].pid(), "0");
    pin(process::id(), "1");

    let (jobs, _) = against_the_floor(&cluster, 20);
    for job in [jobs.copy, jobs.in_place] {
        println!(
            "  the server's core is {:.0}% busy, and the client's {:.0}%",
            100.0 * job.server_cpu / job.seconds,
            100.0 * job.cpu / job.seconds
        );
    }

    pin(process::id(), &allowed_cores);
}

pub fn nodes() {
    let cluster = warm_cluster(3);
    let (mut scene, floor) = measure_floor(&cluster, 20);
    let original = bare::content(&scene);

    let title = "A million rows, 20 a partition, on three replicas";
    let job = checked_job(title, &mut scene, original);
    println!("  times the floor: {:.2}", job.seconds / floor.in_place);
}

fn pin(pid: u32, cores: &str) {
    let mut taskset = Command::new("taskset");
    taskset.args(["-a", "-p", "-c", cores, &pid.to_string()]);
    Reply::of(&mut taskset).exits(0);
}

/// A new table, and the floor that loading and scanning it has shown.
fn measure_floor(cluster: &Cluster, per_partition: usize) -> (Scene<'_>, Floor) {
    let (scene, write) = loaded(cluster, MILLION, per_partition);
    let three_scans: f64 = (0..3).map(|_| bare::skim(&scene, MILLION)).sum();
    let scan = three_scans / 3.0;
    let blobs = bare::stage(&scene, MILLION);
    println!("Bare: write {write:.1} s, scan {scan:.1} s, blobs {blobs:.1} s");

    let floor = Floor {
        copy: 2.0 * scan + write,
        in_place: 3.0 * scan + write + blobs,
    };
    (scene, floor)
}

/// Runs a copy job and then one in place, and returns them with a table that is not masked.
/// A machine's speed drifts, so each job is held against the mean of the floors before and after it.
fn against_the_floor(cluster: &Cluster, per_partition: usize) -> (Jobs, Scene<'_>) {
    println!("\nA million rows, {per_partition} a partition");

    let (source, first) = measure_floor(cluster, per_partition);
    let mut target = copy_of(&source);
    let original = bare::content(&source);
    let copy = checked_job("Copy job", &mut target, original);
    for scene in [source, target] {
        scene.cql("DROP KEYSPACE $ks");
    }

    let (mut scene, second) = measure_floor(cluster, per_partition);
    let in_place = checked_job("In place", &mut scene, original);
    scene.cql("DROP KEYSPACE $ks");

    let (unmasked, third) = measure_floor(cluster, per_partition);
    compare("copy job", &copy, first.copy.midpoint(second.copy));
    compare(
        "in place",
        &in_place,
        second.in_place.midpoint(third.in_place),
    );
    (Jobs { copy, in_place }, unmasked)
}

fn compare(name: &str, job: &Measured, floor: f64) {
    let what = format!("{name}, times the floor of {floor:.1} s");
    at_most(&what, job.seconds / floor, 1.2);
}
