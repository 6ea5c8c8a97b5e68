//! Jobs that fire on a schedule. Each daemon has a fake wall clock, which the test moves.

use std::thread;

use cassmask_tests::{
    Point, Scene, Version, json,
    proxy::{Fate, OVERLOADED},
    tools::program,
    wait_until,
};
use jiff::Timestamp;

use crate::{census, mask_t, shared, source_and_target, users};

const EACH_MINUTE: &str = "* * * * *";

/// A daemon's wall clock, counted from the start of the minute in which it was made.
pub struct Clock {
    origin: i64,
}

impl Clock {
    /// The clock starts just after a minute has begun, which leaves time to set the scene up.
    pub fn install(scene: &mut Scene<'_>) -> Self {
        // The first use of the daemon builds it, which could take up the whole minute.
        program("cassmaskd");

        let now = Timestamp::now().as_second();
        let clock = Self {
            origin: now - now % 60,
        };
        scene.use_fake_clock(&clock.offset_for(0, 1));
        clock
    }

    pub fn move_to(&self, scene: &Scene<'_>, minute: i64, second: i64) {
        scene.set_clock_offset(&self.offset_for(minute, second));
    }

    fn offset_for(&self, minute: i64, second: i64) -> String {
        let wanted = self.origin + 60 * minute + second;
        format!("{:+}", wanted - Timestamp::now().as_second())
    }
}

fn five_users() -> Scene<'static> {
    let scene = shared(Version::V5);
    users(&scene, 5);
    scene
}

/// Starts the daemon in minute 0, with the job `j` due each minute.
fn start_scheduled(scene: &mut Scene<'_>) -> Clock {
    let clock = Clock::install(scene);
    scene.set("jobs.j.schedule", EACH_MINUTE).start();
    scene.ok("job unpause j").says("fires next at");
    clock
}

/// The states of a job's runs, oldest first.
fn states(scene: &Scene<'_>, job: &str) -> Vec<String> {
    let runs = scene.json(&format!("run list --job {job}"));
    let oldest_first = runs.as_array().unwrap().iter().rev();
    oldest_first
        .map(|run| run["state"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_schedule_fires_each_minute_once_whatever_became_of_the_last_run() {
    thread::scope(|scope| {
        scope.spawn(sound_and_broken_jobs_fire_again_and_a_paused_one_does_not);
        scope.spawn(a_firing_during_a_run_is_recorded_as_missed);
        scope.spawn(a_firing_while_the_daemon_is_down_is_recorded_as_missed);
        scope.spawn(a_firing_that_meets_a_temporary_error_is_tried_again);
        scope.spawn(a_copy_that_meets_a_temporary_error_is_tried_again);
        scope.spawn(a_firing_after_a_bad_edit_fails_and_masks_nothing);
    });
}

fn sound_and_broken_jobs_fire_again_and_a_paused_one_does_not() {
    let mut scene = five_users();
    scene.write(
        "gone.yaml",
        "{version: '1.0', tasks: [{type: truncate_table, table: dropped}]}",
    );
    for (name, ruleset) in [("broken", "gone.yaml"), ("paused", "rules.yaml")] {
        let job = json!({
            "cluster": "c",
            "keyspace": "$ks",
            "ruleset": ruleset,
            "schedule": EACH_MINUTE,
        });
        scene.set(&format!("jobs.{name}"), job);
    }
    let on_finish = json!(["tee", "-a", scene.folder.join("finished")]);
    scene.set("jobs.j.on_finish", on_finish);
    let clock = start_scheduled(&mut scene);
    scene.ok("job unpause broken");
    scene.ok("job pause paused");

    clock.move_to(&scene, 1, 0);

    wait_until("the first firing", || {
        states(&scene, "j") == ["succeeded"] && states(&scene, "broken") == ["failed"]
    });
    wait_until("on_finish", || {
        scene.read("finished").contains(r#""state":"succeeded""#)
    });
    assert_eq!(census(&scene), (5, 0));

    // A restart within the minute fires nothing. Unpausing makes the scheduler look at once.
    scene
        .start()
        .ok("status")
        .says("job broken ended as failed");
    scene.ok("job unpause j");
    assert_eq!(states(&scene, "j"), ["succeeded"]);

    clock.move_to(&scene, 2, 0);

    wait_until("the second firing", || {
        states(&scene, "j") == ["succeeded", "skipped"]
            && states(&scene, "broken") == ["failed", "failed"]
    });
    assert_eq!(states(&scene, "paused"), [""; 0]);
    assert_eq!(scene.json("job list")[2]["next_run"], json!(null));
}

fn a_firing_during_a_run_is_recorded_as_missed() {
    let mut scene = five_users();
    let proxy = scene.proxy();
    let gate = proxy.hold(Point::CreateStaging);
    let clock = start_scheduled(&mut scene);
    clock.move_to(&scene, 1, 0);
    gate.wait_until_reached();

    clock.move_to(&scene, 2, 0);

    scene.wait_for_output("run list", "because run 1 was still going");
    assert_eq!(states(&scene, "j"), ["running", "skipped"]);
}

fn a_firing_while_the_daemon_is_down_is_recorded_as_missed() {
    let mut scene = five_users();
    scene.set("jobs.j.grace", "1s");
    let clock = start_scheduled(&mut scene);
    scene.stop();

    clock.move_to(&scene, 1, 9);
    scene.start();

    scene.wait_for_output("run list", "missed 1 firing");
    assert_eq!(census(&scene), (5, 5));
}

fn a_firing_that_meets_a_temporary_error_is_tried_again() {
    let mut scene = five_users();
    let proxy = scene.proxy();
    proxy.rule(|_| Fate::Fail(OVERLOADED));
    let clock = start_scheduled(&mut scene);

    clock.move_to(&scene, 1, 0);
    wait_until("a retry", || scene.log().contains("will try again"));
    proxy.rule(|_| Fate::Pass);

    wait_until("the retry to work", || states(&scene, "j") == ["succeeded"]);
}

fn a_copy_that_meets_a_temporary_error_is_tried_again() {
    let (_source, mut target) = source_and_target(5);
    let proxy = target.proxy();
    proxy.rule(|_| Fate::Fail(OVERLOADED));
    let clock = start_scheduled(&mut target);

    clock.move_to(&target, 1, 0);
    wait_until("a retry", || target.log().contains("will try again"));
    proxy.rule(|_| Fate::Pass);

    wait_until("the retry to work", || {
        states(&target, "j") == ["succeeded"]
    });
    assert_eq!(census(&target), (5, 0));
}

fn a_firing_after_a_bad_edit_fails_and_masks_nothing() {
    let mut scene = five_users();
    let clock = start_scheduled(&mut scene);
    scene.rules(&mask_t(
        "{column: email, $X}, {column: plan, masks: [{type: imitat}]}",
    ));

    clock.move_to(&scene, 1, 0);

    wait_until("the firing", || !states(&scene, "j").is_empty());
    scene
        .ctl("run wait 1")
        .exits(4)
        .says("did you mean `imitate`?");
    assert_eq!(census(&scene), (5, 5));
}
