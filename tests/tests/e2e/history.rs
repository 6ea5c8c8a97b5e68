//! The history of runs.

use cassmask_tests::{Version, wait_until};

use crate::{shared, users};

#[test]
fn history_is_pruned_but_for_the_last_success() {
    let mut scene = shared(Version::V5);
    users(&scene, 1);
    scene.start().run("succeeded");
    scene.rules("tasks: [{type: nonsense}]");
    for _ in 0..3 {
        scene.run("failed");
    }

    scene.set("keep_history", "1s");

    wait_until("old runs to go", || {
        let runs = scene.json("run list");
        let ids = runs.as_array().unwrap().iter().map(|run| &run["id"]);
        ids.eq(["4", "1"])
    });
    assert_eq!(scene.start().run("failed")["id"], "5");
}
