//! `cassmask --config`, which runs the commands of cassmaskctl with no daemon.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    process::Command,
};

use cassmask_tests::{
    Place, Point, Reply, Scene, Value, Version, crash, json,
    process::{Process, Signal, tethered},
    proxy::{Fate, Gate, INVALID, Proxy},
    tools::program,
    wait_until,
};

use crate::{census, restore, shared, users};

fn command(scene: &Scene<'_>, line: &str) -> Command {
    let mut command = tethered(program("cassmask"));
    command.current_dir(&scene.folder);
    command.args(["--config", "config.yaml"]);
    command.args(scene.fill(line).split_whitespace());
    command
}

pub fn cassmask(scene: &Scene<'_>, line: &str) -> Reply {
    Reply::of(&mut command(scene, line))
}

/// Runs the first command of cassmask that a reply advises, as a person who pastes it would.
#[track_caller]
pub fn follow_advice(scene: &Scene<'_>, reply: &Reply) -> Reply {
    let text = format!("{}{}", reply.err, reply.out);
    let mut advised = text.split('`').filter(|part| part.starts_with("cassmask "));
    paste(
        scene,
        advised
            .next()
            .unwrap_or_else(|| panic!("no advice in:\n{text}")),
    )
}

pub fn paste(scene: &Scene<'_>, line: &str) -> Reply {
    let path = format!(
        "{}:{}",
        program("").display(),
        std::env::var("PATH").unwrap()
    );
    let mut shell = Command::new("sh");
    shell.current_dir(&scene.folder).env("PATH", path);
    Reply::of(shell.args(["-c", line]))
}

/// Has `on_finish` note each run in a file. It also prints, and is slow to.
fn note_ended_runs(scene: &mut Scene<'_>) {
    let script = "echo noted; sleep 0.2; cat >> ended";
    scene.set("jobs.j.on_finish", json!(["sh", "-c", script]));
}

fn ended_runs(scene: &Scene<'_>) -> Vec<String> {
    let state = |line: &str| {
        let run: Value = serde_json::from_str(line).unwrap();
        format!(
            "{} {}",
            run["id"].as_str().unwrap(),
            run["state"].as_str().unwrap()
        )
    };
    scene.read("ended").lines().map(state).collect()
}

/// Starts the job, and waits until it has come to this place. What it prints goes to the file `said`.
fn hold_run(scene: &Scene<'_>, proxy: &Proxy, place: impl Into<Place>) -> (Process, Gate) {
    let gate = proxy.hold(place);
    let said = File::create(scene.folder.join("said")).unwrap();
    let mut run = command(scene, "job run j");
    run.stdout(said.try_clone().unwrap()).stderr(said);

    let process = Process::spawn(run);
    gate.wait_until_reached();
    (process, gate)
}

fn cancel(scene: &Scene<'_>, process: &Process, signal: Signal) {
    process.signal(signal);
    wait_until("the signal to be taken", || {
        scene.read("said").contains("Cancelling")
    });
}

#[test]
fn a_job_runs_with_no_daemon_once_a_secret_is_made_on_purpose() {
    let mut scene = shared(Version::V5);
    users(&scene, 20);
    note_ended_runs(&mut scene);
    scene.set("secret_file", Value::Null);
    scene
        .set("jobs.j.schedule", "* * * * *")
        .set("jobs.j.catch_up", true);

    for line in ["job plan j", "job run j"] {
        cassmask(&scene, line)
            .exits(4)
            .says("there is no masking secret");
    }
    assert!(!scene.folder.join("state/secret").exists());
    assert_eq!(census(&scene).0, 20);

    paste(&scene, "cassmask secret made")
        .exits(0)
        .says("Made a masking secret");
    let secret = scene.read("made");
    paste(&scene, "cassmask secret made")
        .exits(0)
        .says("left as it is");
    paste(&scene, "cassmask secret password").exits(4);
    assert_eq!(scene.read("made"), secret);
    let mode = fs::metadata(scene.folder.join("made"))
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o600);
    scene.set("secret_file", "made");

    cassmask(&scene, "job run j --detach")
        .exits(2)
        .says("--detach needs a daemon");
    cassmask(&scene, "job check j --max-age 1h").exits(1);
    let run = cassmask(&scene, "--json job run j").exits(0).json();
    assert_eq!(run["state"], "succeeded");
    assert_eq!(census(&scene), (20, 0));
    assert_eq!(ended_runs(&scene), ["1 failed", "2 succeeded"]);

    for (line, words) in [
        ("job check j --max-age 1h", "Yes: run 2"),
        ("job pause j", "is paused"),
        ("job unpause j", "fires next"),
        ("status", "with no daemon"),
        ("doctor", "the masking secret is there"),
        ("run report 2", "succeeded"),
        ("run wait 2", "succeeded"),
        ("discover $ks", "email"),
    ] {
        cassmask(&scene, line).exits(0).says(words);
    }
    let unknown = cassmask(&scene, "run show 9").exits(2).omits("cassmaskctl");
    follow_advice(&scene, &unknown).exits(0).says("succeeded");
    assert!(!scene.socket().exists());

    scene.set("jobs.j.on_finish", json!(["false"]));
    cassmask(&scene, "job run j")
        .exits(0)
        .says("`on_finish` command false failed");

    scene.set("jobs.j.schedule", Value::Null).start();
    assert_eq!(scene.json("run list").as_array().unwrap().len(), 3);
    cassmask(&scene, "run list")
        .exits(4)
        .says("give this command to `cassmaskctl`");
    paste(&scene, "cassmask job list")
        .exits(2)
        .says("give --config FILE");
}

#[test]
fn a_signal_rolls_back_before_truncate_and_finishes_after() {
    let mut scene = shared(Version::V5);
    users(&scene, 50);
    note_ended_runs(&mut scene);
    let proxy = scene.proxy();

    let (mut process, _gate) = hold_run(&scene, &proxy, Point::ReadBlock);
    cassmask(&scene, "job run j")
        .exits(4)
        .says("by another cassmask");
    process.signal(Signal::SIGINT);
    assert_eq!(process.wait(), Some(5));
    assert!(scene.read("said").contains("No table was touched"));
    assert_eq!(census(&scene), (50, 50));
    assert!(!scene.has_staging());

    let (mut process, gate) = hold_run(&scene, &proxy, Point::WriteRows);
    process.signal(Signal::SIGHUP);
    cancel(&scene, &process, Signal::SIGTERM);
    gate.open();
    assert_eq!(process.wait(), Some(0), "{}", scene.read("said"));
    assert_eq!(census(&scene), (50, 0));

    restore(&scene, 50);
    let (mut process, _gate) = hold_run(&scene, &proxy, Point::WriteRows);
    cancel(&scene, &process, Signal::SIGINT);
    process.signal(Signal::SIGINT);
    assert_eq!(process.wait(), Some(6));
    assert!(
        scene
            .read("said")
            .contains("`cassmask --config config.yaml run resume 3`")
    );

    cassmask(&scene, "run resume 3").exits(0);
    assert_eq!(census(&scene), (50, 0));
    let ends = ["1 cancelled", "2 succeeded", "3 interrupted", "3 succeeded"];
    assert_eq!(ended_runs(&scene), ends);
}

#[test]
fn a_killed_run_is_only_shown_by_a_look_and_is_finished_by_the_next_run() {
    let mut scene = shared(Version::V5);
    users(&scene, 50);
    note_ended_runs(&mut scene);
    let proxy = scene.proxy();

    drop(hold_run(&scene, &proxy, Point::ReadBlock));
    assert!(scene.has_staging());
    assert_eq!(
        cassmask(&scene, "--json run show 1").json()["state"],
        "failed"
    );

    drop(hold_run(&scene, &proxy, Point::WriteRows));
    cassmask(&scene, "run wait 2")
        .exits(6)
        .says("may be incomplete");
    cassmask(&scene, "job check j --max-age 1h")
        .exits(1)
        .says("interrupted");
    cassmask(&scene, "status")
        .exits(0)
        .says("run 2 of job j ended as interrupted");
    assert!(census(&scene).0 < 50);
    assert_eq!(ended_runs(&scene), ["1 failed"]);

    proxy.once(Point::WriteRows, || Fate::Fail(INVALID));
    cassmask(&scene, "job run j")
        .exits(6)
        .says("no daemon will resume it");
    cassmask(&scene, "run abandon 2")
        .exits(4)
        .says("those rows will be lost");
    cassmask(&scene, "job run j")
        .exits(0)
        .says("Run 2 of j succeeded");

    assert_eq!(census(&scene), (50, 0));
    assert!(!scene.has_staging());
    assert!(crash::claims(&scene).is_empty());
    assert_eq!(
        ended_runs(&scene),
        ["1 failed", "2 interrupted", "2 succeeded"]
    );
}
