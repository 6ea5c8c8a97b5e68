//! The daemon as a systemd service.

use std::{
    os::unix::{fs::symlink, net::UnixDatagram},
    process::Command,
    time::Duration,
};

use cassmask_tests::{
    Scene, Version,
    process::{Signal, send, tethered},
    tools::program,
};

use crate::shared;

/// The daemon with the variables that systemd sets. Only a shell can know its process id beforehand.
fn daemon_as_a_unit(scene: &Scene<'_>) -> Command {
    let script = "WATCHDOG_PID=$$ exec \"$0\" --config config.yaml 2> log";
    let mut command = tethered("sh");
    command.args(["-c", script]).arg(program("cassmaskd"));
    command.current_dir(&scene.folder);

    command.env("WATCHDOG_USEC", "3000000");
    for (variable, name) in [
        ("NOTIFY_SOCKET", "notify"),
        ("STATE_DIRECTORY", "lib"),
        ("RUNTIME_DIRECTORY", "run"),
        ("CREDENTIALS_DIRECTORY", "credentials"),
    ] {
        command.env(variable, scene.folder.join(name));
    }
    command
}

/// Reads notifications up to the wanted one. Only routine ones may come before it.
fn hear(systemd: &UnixDatagram, wanted: &str) {
    loop {
        let mut buffer = [0; 256];
        let length = systemd.recv(&mut buffer).unwrap_or(0);
        let message = String::from_utf8_lossy(&buffer[..length]);
        if message.starts_with(wanted) {
            return;
        }

        let is_routine = message.starts_with("WATCHDOG=1") || message.starts_with("READY=1");
        assert!(is_routine, "waiting for {wanted}");
    }
}

#[test]
fn systemd_is_told_how_things_stand_and_provides_the_folders() {
    let mut scene = shared(Version::V5);
    let systemd = UnixDatagram::bind(scene.folder.join("notify")).unwrap();
    systemd
        .set_read_timeout(Some(Duration::from_secs(60)))
        .unwrap();
    scene.write("credentials/login", "cassandra");
    symlink("run/cassmask.sock", scene.socket()).unwrap();
    scene.set("socket", ()).set("state_dir", ());
    scene.set("clusters.c.password_file", "$CREDENTIALS_DIRECTORY/login");

    scene.start_with(daemon_as_a_unit(&scene));
    hear(&systemd, "READY=1");
    hear(&systemd, "WATCHDOG=1");
    assert_eq!(scene.json("status")["clusters"][0]["connected"], true);
    assert!(scene.folder.join("lib/state.redb").exists());

    send(scene.pid(), Signal::SIGHUP);
    hear(&systemd, "RELOADING=1");
    hear(&systemd, "READY=1");

    assert_eq!(scene.stop(), Some(0));
    hear(&systemd, "STOPPING=1");
}
