//! The daemon as a service: schedules, reloads, signals, access and metrics.

use std::{
    os::unix::{
        fs::{PermissionsExt, symlink},
        net::UnixDatagram,
    },
    process::Command,
};

use cassmask_tests::{
    Point, Reply, Scene, Version, certs, json,
    process::{Signal, free_port, send},
    proxy::{Fate, OVERLOADED},
    wait_for, wait_until,
};

use crate::{census, mask_t, shared, users};

fn states(scene: &Scene<'_>, job: &str) -> Vec<String> {
    scene
        .json(&format!("run list --job {job}"))
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .map(|run| run["state"].as_str().unwrap().into())
        .collect()
}

/// By the real clock, so the scenes share their two minutes.
#[test]
fn a_schedule_fires_each_minute_once_whatever_became_of_the_last_run() {
    let [mut sound, mut slow, mut absent, mut retrying, mut edited] =
        [(); 5].map(|()| shared(Version::V5));
    [&sound, &slow, &absent, &retrying, &edited]
        .into_iter()
        .for_each(|scene| users(scene, 5));
    let (stall, late) = (slow.proxy(), retrying.proxy());
    stall.hold(Point::CreateStaging);
    sound.write(
        "gone.yaml",
        "{version: '1.0', tasks: [{type: truncate_table, table: dropped}]}",
    );
    sound.set(
        "jobs.broken",
        json!({"cluster": "c", "keyspace": "$ks", "ruleset": "gone.yaml", "schedule": "* * * * *"}),
    );
    sound.set(
        "jobs.paused",
        json!({"cluster": "c", "keyspace": "$ks", "ruleset": "rules.yaml", "schedule": "* * * * *"}),
    );
    sound.set(
        "jobs.j.on_finish",
        json!(["tee", "-a", sound.folder.join("finished")]),
    );
    late.rule(|_| Fate::Fail(OVERLOADED));
    absent.set("jobs.j.grace", "1s");
    wait_until("a minute with time left to set up", || {
        jiff::Timestamp::now().as_second() % 60 < 45
    });
    for scene in [
        &mut edited,
        &mut sound,
        &mut slow,
        &mut absent,
        &mut retrying,
    ] {
        scene
            .set("jobs.j.schedule", "* * * * *")
            .start()
            .ok("job unpause j")
            .says("fires next at");
    }
    edited.rules(&mask_t(
        "{column: email, $X}, {column: plan, masks: [{type: imitat}]}",
    ));
    absent.stop();
    sound.ok("job pause paused");

    wait_until("a retry", || retrying.log().contains("will try again"));
    late.rule(|_| Fate::Pass);
    wait_until("the first firing", || {
        states(&sound, "j") == ["succeeded"] && states(&sound, "broken") == ["failed"]
    });
    wait_until("the retry to work", || {
        states(&retrying, "j") == ["succeeded"]
    });
    wait_until("on_finish", || {
        std::fs::read_to_string(sound.folder.join("finished"))
            .is_ok_and(|text| text.contains(r#""state":"succeeded""#))
    });
    sound
        .start()
        .ok("status")
        .says("job broken ended as failed");
    wait_until("the grace to be over", || {
        jiff::Timestamp::now().as_second() % 60 > 8
    });
    absent.start();
    wait_until("a missed firing", || {
        absent.ok("run list").out.contains("missed 1 firing")
    });
    assert_eq!((census(&sound), census(&absent)), ((5, 0), (5, 5)));
    edited
        .ctl("run wait 1")
        .exits(4)
        .says("did you mean `imitate`?");
    assert_eq!(census(&edited), (5, 5));

    wait_until("the second firing", || {
        states(&sound, "j") == ["succeeded", "skipped"]
            && states(&sound, "broken") == ["failed", "failed"]
    });
    wait_until("an overlap to be recorded", || {
        slow.ok("run list")
            .out
            .contains("because run 1 was still going")
    });
    assert_eq!(
        (states(&slow, "j"), states(&sound, "paused")),
        (vec!["running".into(), "skipped".into()], vec![])
    );
    assert_eq!(sound.json("job list")[2]["next_run"], json!(null));
}

#[test]
fn edits_take_effect_and_a_bad_one_keeps_the_last_good() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    // As a Kubernetes ConfigMap is laid out.
    let good = std::fs::read_to_string(scene.folder.join("config.yaml")).unwrap();
    let swap = |scene: &Scene<'_>, version: &str, text: &str| {
        scene.write(&format!("{version}/config.yaml"), text);
        symlink(version, scene.folder.join("next")).unwrap();
        std::fs::rename(scene.folder.join("next"), scene.folder.join("data")).unwrap();
    };
    swap(&scene, "v1", &good);
    std::fs::remove_file(scene.folder.join("config.yaml")).unwrap();
    symlink("data/config.yaml", scene.folder.join("config.yaml")).unwrap();
    scene.start();

    swap(&scene, "v2", &good.replace("\"j\"", "\"renamed\""));
    wait_until("the swap to be seen", || {
        scene.json("job list")[0]["name"] == "renamed"
    });
    swap(&scene, "v3", "jobs: [");
    wait_until("the bad edit to be seen", || {
        scene
            .log()
            .contains("the last good configuration stays in force")
    });
    scene.ok("status").says("config.yaml:").says("renamed");
    scene.curl("/metrics", &[]).says("cassmask_config_ok 0");

    swap(&scene, "v4", &good);
    scene.write("seeds.csv", "name\nfirst\n");
    scene.rules(&mask_t(
        "{column: email, masks: [{type: from_file, seed_file: seeds.csv}]}",
    ));
    scene.ok("job plan j").says("first");
    let reloads = scene.log().matches("reloaded").count();
    scene.write("seeds.csv", "name\nsecond\n");
    wait_until("the seed file to be seen", || {
        scene.log().matches("reloaded").count() > reloads
    });
    scene.ok("job plan j").says("second");
    scene.rules("tasks: [{type: nonsense}]");
    scene.ok("status").says("job j cannot run");
}

#[test]
fn a_running_run_keeps_its_plan() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    let proxy = scene.proxy();
    let gate = proxy.hold(Point::CreateStaging);
    scene.start().ok("job run j --detach");
    gate.wait_until_reached();
    scene.rules(&mask_t("{column: email, $X}"));
    scene.ok("job plan j").says(" x ");
    gate.open();
    scene.ok("run wait 1");
    assert_eq!(census(&scene), (5, 0));
}

#[test]
fn systemd_is_told_how_things_stand_and_provides_the_folders() {
    let mut scene = shared(Version::V5);
    let systemd = UnixDatagram::bind(scene.folder.join("notify")).unwrap();
    systemd
        .set_read_timeout(Some(std::time::Duration::from_secs(60)))
        .unwrap();
    let hear = |wanted: &str| {
        let mut bytes = [0; 256];
        while !systemd
            .recv(&mut bytes)
            .is_ok_and(|length| bytes[..length].starts_with(wanted.as_bytes()))
        {
            assert!(
                bytes.starts_with(b"WATCHDOG=1") || bytes.starts_with(b"READY=1"),
                "waiting for {wanted}"
            );
            bytes.fill(0);
        }
    };
    scene.write("credentials/login", "cassandra");
    symlink("run/cassmask.sock", scene.socket()).unwrap();
    scene
        .set("socket", ())
        .set("state_dir", ())
        .set("clusters.c.password_file", "$CREDENTIALS_DIRECTORY/login");
    let mut command = cassmask_tests::process::tethered("sh");
    command
        .args([
            "-c",
            "WATCHDOG_PID=$$ exec \"$0\" --config config.yaml 2> log",
        ])
        .arg(cassmask_tests::tools::program("cassmaskd"))
        .current_dir(&scene.folder);
    for (variable, name) in [
        ("NOTIFY_SOCKET", "notify"),
        ("STATE_DIRECTORY", "lib"),
        ("RUNTIME_DIRECTORY", "run"),
        ("CREDENTIALS_DIRECTORY", "credentials"),
    ] {
        command.env(variable, scene.folder.join(name));
    }
    command.env("WATCHDOG_USEC", "3000000");

    scene.start_with(command);
    hear("READY=1");
    hear("WATCHDOG=1");
    assert!(
        scene.json("status")["clusters"][0]["connected"] == true
            && scene.folder.join("lib/state.redb").exists()
    );
    send(scene.pid(), Signal::SIGHUP);
    hear("RELOADING=1");
    hear("READY=1");
    assert_eq!(scene.stop(), Some(0));
    hear("STOPPING=1");
}

/// As root it calls as other users. As anyone else, who cannot, it checks the socket's ACL.
#[test]
fn a_second_group_may_only_read() {
    let mut scene = shared(Version::V5);
    scene.set("read_group", "daemon").start();
    if !nix::unistd::geteuid().is_root() {
        let listing = Reply::from(
            Command::new("ls")
                .arg("-l")
                .arg(scene.socket())
                .output()
                .unwrap(),
        );
        listing.says("srw-rw----+");
        return;
    }
    let call = |group: &str, method: &str| {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": {"job": "j"}})
            .to_string();
        let mut curl = Command::new("setpriv");
        curl.args([
            "--reuid",
            "nobody",
            "--regid",
            group,
            "--clear-groups",
            "curl",
            "-sS",
            "--json",
            &body,
            "http://localhost",
            "--unix-socket",
        ]);
        Reply::from(curl.arg(scene.socket()).output().unwrap())
    };

    assert_eq!(call("daemon", "run.list").json()["result"], json!([]));
    assert_eq!(
        ["job.run", "job.plan"]
            .map(|method| call("daemon", method).json()["error"]["code"].clone()),
        [1008, 1008]
    );
    assert_eq!(
        call("root", "job.run").json()["result"]["started_by"],
        "nobody"
    );
    call("bin", "run.list").exits(7);
}

#[test]
fn tcp_needs_tls_and_the_token_and_metrics_need_neither() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    let (rpc, metrics) = (
        format!("127.0.0.1:{}", free_port()),
        format!("127.0.0.1:{}", free_port()),
    );
    scene.write("token", "the first token, which is long enough\n");
    scene.set("tcp", json!({"listen": rpc, "cert_file": certs::path("named.pem"), "key_file": certs::path("named.key"), "token_file": "token"}));
    scene
        .set("metrics", metrics.as_str())
        .start()
        .run("succeeded");
    let curl = |url: String, token: &str| {
        let mut curl = Command::new("curl");
        curl.args([
            "-sS",
            "--noproxy",
            "*",
            "-H",
            &format!("Authorization: Bearer {token}"),
            "--cacert",
        ])
        .arg(certs::path("ca.pem"));
        curl.args(
            (!url.ends_with("/metrics"))
                .then_some([
                    "--json",
                    r#"{"jsonrpc": "2.0", "id": 1, "method": "job.list"}"#,
                ])
                .into_iter()
                .flatten(),
        );
        Reply::from(curl.arg(url).output().unwrap())
    };

    curl(
        format!("https://{rpc}"),
        "the first token, which is long enough",
    )
    .says("succeeded");
    curl(format!("https://{rpc}"), "a guess")
        .says("send the token")
        .omits("succeeded");
    curl(
        format!("http://{rpc}"),
        "the first token, which is long enough",
    )
    .omits("succeeded");
    curl(format!("http://{metrics}"), "").says("only /metrics");
    scene.write("token", "the second token, which is long enough");
    wait_until("the new token", || {
        curl(
            format!("https://{rpc}"),
            "the second token, which is long enough",
        )
        .out
        .contains("succeeded")
    });

    let text = wait_for("the denylist's metrics", || {
        Some(curl(format!("http://{metrics}/metrics"), ""))
            .filter(|reply| reply.out.contains("cassmask_denylist_keys{"))
    });
    let text = text
        .says(r#"cassmask_run_state{name="j",state="succeeded"} 1"#)
        .says(r#"cassmask_run_rows_masked{name="j"} 5"#)
        .out;
    let alerts =
        std::fs::read_to_string(cassmask_tests::tools::root().join("systemd/alerts.yaml")).unwrap();
    let named: Vec<&str> = alerts
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("cassmask_"))
        .collect();
    assert!(
        named.len() > 4 && named.iter().all(|name| text.contains(&format!("\n{name}"))),
        "{text}"
    );
}

#[test]
fn requests_past_the_limits_are_refused() {
    let mut scene = shared(Version::V5);
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "run.show", "params": ["1"]});
    scene.write(
        "huge",
        &json!({"jsonrpc": "2.0", "id": 1, "method": "run.show", "params": ["9".repeat(2 << 20)]})
            .to_string(),
    );
    scene.start();
    let post = |body: &str| scene.curl("/", &["-d", body]);

    assert_eq!(
        post(&format!("@{}", scene.folder.join("huge").display())).json()["error"]["code"],
        -32007
    );
    assert_eq!(
        post(&json!(vec![&call; 101]).to_string()).json()["error"]["code"],
        -32010
    );
    assert_eq!(
        scene.rpc("job.frobnicate", json!([]))["error"]["code"],
        -32601
    );
    let batch = json!(vec![
        json!({"jsonrpc": "2.0", "id": 1, "method": "run.show", "params": []});
        100
    ])
    .to_string();
    wait_until("the rate limit", || {
        scene
            .curl("/[1-50]", &["-d", &batch])
            .out
            .contains("too many calls")
    });
    scene.ok("job pause j");
}

#[test]
fn history_is_pruned_but_for_the_last_success() {
    let mut scene = shared(Version::V5);
    users(&scene, 1);
    scene.start().run("succeeded");
    scene.rules("tasks: [{type: nonsense}]");
    (0..3).for_each(|_| drop(scene.run("failed")));

    scene.set("keep_history", "1s");

    wait_until("old runs to go", || {
        scene
            .json("run list")
            .as_array()
            .unwrap()
            .iter()
            .map(|run| &run["id"])
            .eq(["4", "1"])
    });
    assert_eq!(scene.start().run("failed")["id"], "5");
}

#[test]
fn an_on_finish_command_that_cannot_start_is_named_and_stops_no_masking() {
    let mut scene = shared(Version::V5);
    users(&scene, 3);
    let script = |scene: &Scene<'_>, name: &str, text: &str, mode: u32| {
        scene.write(name, text);
        std::fs::set_permissions(scene.folder.join(name), PermissionsExt::from_mode(mode)).unwrap();
    };
    let check = |scene: &Scene<'_>| Reply::from(scene.daemon().arg("--check").output().unwrap());
    script(&scene, "hooks/plain.sh", "#!/bin/sh\n", 0o644);
    script(&scene, "hooks/windows.sh", "#!/bin/sh\r\ntrue\r\n", 0o755);

    for (program, cause) in [
        ("./hooks/plain.sh", "is not executable"),
        ("./hooks/windows.sh", r#"names the interpreter "/bin/sh\r""#),
        ("./hooks", "is a directory"),
        ("true --quiet", "is not on PATH"),
        ("./nosuch.sh", "nosuch.sh` does not exist"),
    ] {
        scene.set("jobs.j.on_finish", json!([program]));
        check(&scene)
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
    wait_until("the failure to show", || {
        scene
            .ok("status")
            .out
            .contains("after run 1 of job j, the `on_finish`")
    });

    script(&scene, "nosuch.sh", "#!/bin/sh\nexit 3\n", 0o755);
    check(&scene).exits(0);
    scene.run("skipped");
    wait_until("the exit status to show", || {
        scene.ok("status").out.contains("failed: exit status: 3")
    });
    scene.start().ok("status").says("after run 2 of job j");

    scene
        .set("jobs.j.on_finish", json!(["true"]))
        .run("skipped");
    wait_until("the failure to go", || {
        !scene.ok("status").out.contains("on_finish")
    });
}

#[test]
fn a_metric_label_is_escaped_once() {
    let mut scene = shared(Version::V5);
    let job = scene.get("jobs.j");
    scene.set("jobs", json!({"a\"b\\c\nd": job})).start();

    scene
        .curl("/metrics", &[])
        .says(r#"cassmask_job_paused{name="a\"b\\c\nd"} 0"#);
}
