//! Who may call the daemon, how much, and what anyone may read in its metrics.

use std::{fs, process::Command};

use cassmask_tests::{
    Reply, Scene, Value, Version, certs, json, process::free_port, tools, wait_for, wait_until,
};
use nix::unistd::geteuid;

use crate::{shared, users};

fn call_as_nobody(scene: &Scene<'_>, group: &str, method: &str) -> Reply {
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": {"job": "j"}});

    let mut command = Command::new("setpriv");
    command.args(["--reuid", "nobody", "--regid", group, "--clear-groups"]);
    command.args(["curl", "-sS", "--json", &request.to_string()]);
    command.arg("--unix-socket").arg(scene.socket());
    Reply::of(command.arg("http://localhost"))
}

fn curl(url: &str, token: &str) -> Command {
    let mut curl = Command::new("curl");
    curl.args(["-sS", "--noproxy", "*"]);
    curl.args(["-H", &format!("Authorization: Bearer {token}")]);
    curl.arg("--cacert").arg(certs::path("ca.pem")).arg(url);
    curl
}

fn list_jobs(url: &str, token: &str) -> Reply {
    let request = r#"{"jsonrpc": "2.0", "id": 1, "method": "job.list"}"#;
    Reply::of(curl(url, token).args(["--json", request]))
}

fn metrics_named_by_alerts() -> Vec<String> {
    let alerts = fs::read_to_string(tools::root().join("systemd/alerts.yaml")).unwrap();
    alerts
        .split(|character: char| !character.is_alphanumeric() && character != '_')
        .filter(|word| word.starts_with("cassmask_"))
        .map(str::to_owned)
        .collect()
}

/// Only root can call as other users. Under any other user, the test checks the socket's ACL.
#[test]
fn a_second_group_may_only_read() {
    let mut scene = shared(Version::V5);
    scene.set("read_group", "daemon").start();

    if !geteuid().is_root() {
        Reply::of(Command::new("ls").arg("-l").arg(scene.socket())).says("srw-rw----+");
        return;
    }

    let call = |group, method| call_as_nobody(&scene, group, method);
    assert_eq!(call("daemon", "run.list").json()["result"], json!([]));
    for method in ["job.run", "job.plan"] {
        assert_eq!(call("daemon", method).json()["error"]["code"], 1008);
    }
    assert_eq!(
        call("root", "job.run").json()["result"]["started_by"],
        "nobody"
    );
    call("bin", "run.list").exits(7);
}

#[test]
fn tcp_needs_tls_and_the_token_and_metrics_need_neither() {
    let first_token = "the first token, which is long enough";
    let second_token = "the second token, which is long enough";
    let rpc = format!("127.0.0.1:{}", free_port());
    let metrics = format!("127.0.0.1:{}", free_port());
    let tcp = json!({
        "listen": rpc,
        "cert_file": certs::path("named.pem"),
        "key_file": certs::path("named.key"),
        "token_file": "token",
    });
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    scene.write("token", &format!("{first_token}\n"));
    scene.set("tcp", tcp).set("metrics", metrics.as_str());
    scene.start().run("succeeded");

    // A call needs both TLS and the token, and the port for metrics takes none.
    let secure_url = format!("https://{rpc}");
    list_jobs(&secure_url, first_token).says("succeeded");
    list_jobs(&secure_url, "a guess")
        .says("send the token")
        .omits("succeeded");
    list_jobs(&format!("http://{rpc}"), first_token).omits("succeeded");
    list_jobs(&format!("http://{metrics}"), "").says("only /metrics");

    // A new token needs no restart.
    scene.write("token", second_token);
    wait_until("the new token", || {
        list_jobs(&secure_url, second_token)
            .out
            .contains("succeeded")
    });

    // The metrics are open, and have all that the alerts name.
    let page = wait_for("the denylist's metrics", || {
        let page = Reply::of(&mut curl(&format!("http://{metrics}/metrics"), ""));
        page.out.contains("cassmask_denylist_keys{").then_some(page)
    });
    let page = page
        .says(r#"cassmask_run_state{name="j",state="succeeded"} 1"#)
        .says(r#"cassmask_run_rows_masked{name="j"} 5"#);
    let names = metrics_named_by_alerts();
    assert!(names.len() > 4);
    for name in names {
        assert!(page.out.contains(&format!("\n{name}")), "{}", page.out);
    }
}

#[test]
fn a_daemon_with_a_bad_ruleset_is_alive_and_not_ready() {
    let metrics = format!("127.0.0.1:{}", free_port());
    let probe = |path: &str| {
        let mut request = curl(&format!("http://{metrics}{path}"), "");
        Reply::of(request.args(["--write-out", "%{http_code}"])).out
    };
    let mut scene = shared(Version::V5);
    scene.set("metrics", metrics.as_str()).start();
    assert_eq!([probe("/healthz"), probe("/readyz")], ["ok\n200"; 2]);

    scene.write("rules.yaml", "tasks: [");
    wait_until("the edit to be read", || probe("/readyz").ends_with("503"));
    assert_eq!(probe("/healthz"), "ok\n200");

    scene.rules("tasks: []");
    wait_until("the repair to be read", || probe("/readyz") == "ok\n200");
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

#[test]
fn requests_past_the_limits_are_refused() {
    let mut scene = shared(Version::V5);
    let show_run =
        |params: Value| json!({"jsonrpc": "2.0", "id": 1, "method": "run.show", "params": params});
    scene.write("huge", &show_run(json!(["9".repeat(2 << 20)])).to_string());
    scene.start();
    let error_code = |body: &str| scene.curl("/", &["-d", body]).json()["error"]["code"].take();

    let huge_request = format!("@{}", scene.folder.join("huge").display());
    assert_eq!(error_code(&huge_request), -32007);

    let long_batch = json!(vec![show_run(json!(["1"])); 101]).to_string();
    assert_eq!(error_code(&long_batch), -32010);

    assert_eq!(
        scene.rpc("job.frobnicate", json!([]))["error"]["code"],
        -32601
    );

    // curl sends the batch once for each number in the path.
    let batch = json!(vec![show_run(json!([])); 100]).to_string();
    wait_until("the rate limit", || {
        let replies = scene.curl("/[1-50]", &["-d", &batch]);
        replies.out.contains("too many calls")
    });
    scene.ok("job pause j");
}
