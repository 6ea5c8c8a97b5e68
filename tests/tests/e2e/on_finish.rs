//! The command that a job runs when a run has ended.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
};

use cassmask_tests::{Reply, Scene, Version, json, wait_until};

use crate::{census, shared, users};

fn write_script(scene: &Scene<'_>, name: &str, text: &str, mode: u32) {
    scene.write(name, text);
    fs::set_permissions(scene.folder.join(name), Permissions::from_mode(mode)).unwrap();
}

fn check_config(scene: &Scene<'_>) -> Reply {
    Reply::of(scene.daemon().arg("--check"))
}

#[test]
fn an_on_finish_command_that_cannot_start_is_named_and_stops_no_masking() {
    let mut scene = shared(Version::V5);
    users(&scene, 3);

    write_script(&scene, "hooks/plain.sh", "#!/bin/sh\n", 0o644);
    write_script(&scene, "hooks/windows.sh", "#!/bin/sh\r\ntrue\r\n", 0o755);

    for (program, cause) in [
        ("./hooks/plain.sh", "is not executable"),
        ("./hooks/windows.sh", r#"names the interpreter "/bin/sh\r""#),
        ("./hooks", "is a directory"),
        ("true --quiet", "is not on PATH"),
        ("./nosuch.sh", "nosuch.sh` does not exist"),
    ] {
        scene.set("jobs.j.on_finish", json!([program]));
        check_config(&scene)
            .exits(2)
            .says("job j: the `on_finish` command")
            .says(cause);
    }

    scene
        .start()
        .ctl("doctor")
        .exits(1)
        .says("nosuch.sh` does not exist");
    scene.run("succeeded");
    assert_eq!(census(&scene), (3, 0));
    scene.wait_for_output("status", "after run 1 of job j, the `on_finish`");

    write_script(&scene, "nosuch.sh", "#!/bin/sh\nexit 3\n", 0o755);
    check_config(&scene).exits(0);
    scene.run("skipped");
    scene.wait_for_output("status", "failed: exit status: 3");
    scene.start().ok("status").says("after run 2 of job j");

    scene
        .set("jobs.j.on_finish", json!(["true"]))
        .run("skipped");
    wait_until("the failure to go", || {
        !scene.ok("status").out.contains("on_finish")
    });
}
