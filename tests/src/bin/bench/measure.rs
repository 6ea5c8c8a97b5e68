//! Time, CPU and memory, and how a figure stands against its target.

use std::{fs, time::Instant};

use cassmask_tests::{Cluster, Scene, Value, process};
use nix::sys::{
    resource::{UsageWho, getrusage},
    time::TimeValLike,
};

const TICKS_PER_SECOND: f64 = 100.0;

pub struct Measured {
    pub seconds: f64,
    pub cpu: f64,
    pub server_cpu: f64,
    /// How many distinct originals the leak search looked for.
    pub originals: u64,
}

/// The seconds that the work took, and its result.
pub fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let started = Instant::now();
    let result = work();
    (started.elapsed().as_secs_f64(), result)
}

pub fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let (seconds, _) = timed(work);
    seconds
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub fn cpu_seconds(pid: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let (_, after_name) = stat.rsplit_once(") ").unwrap();
    let fields: Vec<&str> = after_name.split(' ').collect();

    let user_ticks: f64 = fields[11].parse().unwrap();
    let system_ticks: f64 = fields[12].parse().unwrap();
    (user_ticks + system_ticks) / TICKS_PER_SECOND
}

fn server_cpu_seconds(cluster: &Cluster) -> f64 {
    cluster
        .nodes
        .iter()
        .map(|node| cpu_seconds(node.pid()))
        .sum()
}

/// The CPU of the child processes that have ended.
pub fn children_cpu_seconds() -> f64 {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    let time = usage.user_time() + usage.system_time();
    time.num_milliseconds() as f64 / 1000.0
}

pub fn peak_mib(pid: u32) -> f64 {
    process::peak_memory_kib(pid) as f64 / 1024.0
}

pub fn at_most(what: &str, figure: f64, limit: f64) {
    let verdict = if figure <= limit { "met" } else { "MISSED" };
    println!("  {what}: {figure:.3} (at most {limit}: {verdict})");
}

pub fn at_least(what: &str, figure: f64, limit: f64) {
    let verdict = if figure >= limit { "met" } else { "MISSED" };
    println!("  {what}: {figure:.2} (at least {limit}: {verdict})");
}

/// Runs the job in a new daemon, and prints what it took.
pub fn job(title: &str, scene: &mut Scene<'_>) -> Measured {
    scene.start().ok("status");

    let server_cpu_before = server_cpu_seconds(scene.cluster);
    let (seconds, run) = timed(|| scene.run("succeeded"));
    let cpu = cpu_seconds(scene.pid());
    let server_cpu = server_cpu_seconds(scene.cluster) - server_cpu_before;

    println!(
        "{title}: {seconds:.1} s, {cpu:.1} s of client CPU, {server_cpu:.1} s of server CPU, \
         incomplete for {:.1} s",
        longest_incomplete(&run)
    );
    println!("  {}", describe_steps(&run));
    let originals = count_originals(&run);
    println!("  distinct originals: {originals}");
    at_most("peak MiB", peak_mib(scene.pid()), 256.0);

    scene.kill();
    Measured {
        seconds,
        cpu,
        server_cpu,
        originals,
    }
}

fn count_originals(run: &Value) -> u64 {
    let originals = run["search"]["originals"].as_array().unwrap();
    let counts = originals.iter().map(|found| found["count"].as_u64());
    counts.map(Option::unwrap).sum()
}

/// The most seconds for which one of the run's tables lacked rows.
fn longest_incomplete(run: &Value) -> f64 {
    let tables = run["tables"].as_array().unwrap();
    tables
        .iter()
        .map(|table| table["seconds_incomplete"].as_f64().unwrap())
        .fold(0.0, f64::max)
}

fn describe_steps(run: &Value) -> String {
    let mut steps = Vec::new();
    for step in run["steps"].as_array().unwrap() {
        let name = step["step"].as_str().unwrap();
        let seconds = step["seconds"].as_f64().unwrap();
        steps.push(format!("{name} {seconds:.1}"));
    }
    steps.join(", ")
}
