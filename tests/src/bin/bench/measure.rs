//! Time, CPU and memory, and how a figure stands against its target.

use std::time::Instant;

use cassmask_tests::{Scene, Value};

pub fn seconds<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let started = Instant::now();
    let result = work();
    (started.elapsed().as_secs_f64(), result)
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub fn cpu_seconds(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
        .sum()
}

pub fn children_cpu_seconds() -> f64 {
    use nix::sys::{resource, time::TimeValLike};
    let usage = resource::getrusage(resource::UsageWho::RUSAGE_CHILDREN).unwrap();
    (usage.user_time() + usage.system_time()).num_milliseconds() as f64 / 1000.0
}

pub fn status(pid: u32, field: &str) -> String {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status
        .split_once(&format!("{field}:"))
        .unwrap()
        .1
        .split_whitespace()
        .next()
        .unwrap()
        .into()
}

pub fn peak_mib(pid: u32) -> f64 {
    status(pid, "VmHWM").parse::<f64>().unwrap() / 1024.0
}

pub fn at_most(what: &str, figure: f64, limit: f64) {
    println!(
        "  {what}: {figure:.3} (at most {limit}: {})",
        if figure <= limit { "met" } else { "MISSED" }
    );
}

pub fn at_least(what: &str, figure: f64, limit: f64) {
    println!(
        "  {what}: {figure:.2} (at least {limit}: {})",
        if figure >= limit { "met" } else { "MISSED" }
    );
}

pub struct Measured {
    pub seconds: f64,
    pub cpu: f64,
    pub server_cpu: f64,
}

/// Runs the job in a new daemon, and prints what it took.
pub fn job(title: &str, scene: &mut Scene<'_>) -> Measured {
    scene.start().ok("status");
    let servers = || {
        scene
            .cluster
            .nodes
            .iter()
            .map(|node| cpu_seconds(node.pid()))
            .sum::<f64>()
    };
    let (before, (seconds, run)) = (servers(), seconds(|| scene.run("succeeded")));
    let (cpu, server_cpu) = (cpu_seconds(scene.pid()), servers() - before);
    let step = |it: &Value| {
        format!(
            "{} {:.1}",
            it["step"].as_str().unwrap(),
            it["seconds"].as_f64().unwrap()
        )
    };
    let incomplete = run["tables"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["seconds_incomplete"].as_f64().unwrap())
        .fold(0.0, f64::max);
    println!(
        "{title}: {seconds:.1} s, {cpu:.1} s of client CPU, {server_cpu:.1} s of server CPU, incomplete for {incomplete:.1} s"
    );
    println!(
        "  {}",
        run["steps"]
            .as_array()
            .unwrap()
            .iter()
            .map(step)
            .collect::<Vec<_>>()
            .join(", ")
    );
    at_most("peak MiB", peak_mib(scene.pid()), 256.0);
    scene.kill();
    Measured {
        seconds,
        cpu,
        server_cpu,
    }
}
