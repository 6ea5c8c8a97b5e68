//! `cassmask --host`: the denylist with no daemon, no configuration and no state.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use cassmask_tests::{
    Cluster, Reply, Scene, Sshd, Version, certs, json, process::free_port, wait_until,
};

use crate::{
    shared,
    standalone::{cassmask, follow_advice, paste},
    users,
};

fn is_refused(scene: &Scene<'_>, id: u32) -> bool {
    let query = scene.fill(&format!("SELECT * FROM $ks.t WHERE id = {id}"));
    match scene.cql.attempt(&query) {
        Ok(()) => false,
        Err(error) if error.contains("denylisted") => true,
        Err(error) => panic!("{error}"),
    }
}

fn on_host(scene: &Scene<'_>, options: &str, line: &str) -> Reply {
    let port = scene.cluster.nodes[0].port;
    let line = format!("cassmask --host 127.0.0.1 --port {port} {options} {line}");
    paste(scene, &scene.fill(&line))
}

/// Reads one partition again and again while `top` samples, and returns the command that it prints.
fn command_for_hot_key(scene: &Scene<'_>, options: &str, id: u32) -> String {
    let is_sampled = AtomicBool::new(false);
    let query = scene.fill(&format!("SELECT * FROM $ks.t WHERE id = {id}"));
    let cql = &scene.cql;

    let top = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_sampled.load(Relaxed) {
                _ = cql.attempt(&query);
            }
        });
        let top = on_host(scene, options, "--json denylist top $ks.t --duration 1s");
        is_sampled.store(true, Relaxed);
        top
    });
    let top = top.exits(0).json();
    top["partitions"][0]["command"].as_str().unwrap().to_owned()
}

#[test]
fn a_hot_key_is_sampled_and_blocked_on_a_stock_node_by_pasting_what_is_printed() {
    let cluster = Cluster::small(Version::V5, json!({"partition_denylist_enabled": null}));
    let scene = Scene::on(&cluster);
    users(&scene, 10);
    let files = || scene.folder.read_dir().unwrap().count();
    let files_before = files();
    let options = format!("--jmx-port {}", cluster.nodes[0].jmx_port);
    let denylist = |line: &str| on_host(&scene, &options, &format!("denylist {line}"));

    let block = command_for_hot_key(&scene, &options, 7);
    let refusal = paste(&scene, &block).exits(4).says("switched off");
    follow_advice(&scene, &refusal)
        .exits(0)
        .says("takes it from cassandra.yaml")
        .omits("Remembered");
    paste(&scene, &block)
        .exits(0)
        .says("refused by 1 of 1 node");
    assert!(is_refused(&scene, 7));

    denylist("check $ks.t 7").exits(0);
    denylist("list").exits(0).says(&scene.fill("$ks.t 7"));
    denylist("log").exits(2).says("nothing is remembered");
    denylist("add $ks.t 7 --for 1s")
        .exits(0)
        .says("is left as it is");

    denylist("add $ks.t 8 --for 12s --no-wait")
        .exits(0)
        .says("refused by 1 of 1 node")
        .says("no daemon will have the nodes reload");
    denylist("add $ks.t 8 --for 1h").exits(0);

    on_host(
        &scene,
        &format!("--jmx-port {}", free_port()),
        "denylist top",
    )
    .exits(3)
    .says("use --tunnel 'ssh -W localhost:{port} {address}'");
    for (line, words) in [
        ("job list", "--host serves only `denylist`"),
        (
            "--config config.yaml denylist list",
            "--config goes with neither",
        ),
        ("--username u denylist list", "go together"),
        (
            "--username u --password-file hunter2 denylist list",
            "file of --password-file",
        ),
        (
            "--tunnel 'ssh -W x' denylist list",
            "--tunnel needs `{port}`",
        ),
        (
            "--no-jmx --jmx-port 1 denylist list",
            "--no-jmx goes with no option",
        ),
    ] {
        on_host(&scene, "", line)
            .exits(2)
            .says(words)
            .omits("hunter2");
    }

    wait_until("the TTL to lift the block", || !is_refused(&scene, 8));
    assert!(is_refused(&scene, 7));

    denylist("remove $ks.t 7").exits(0);
    assert!(!is_refused(&scene, 7));
    denylist("check $ks.t 7").exits(1);
    assert_eq!(files(), files_before);
}

#[test]
fn logins_tls_and_the_tunnel_have_options_and_a_block_that_nothing_would_lift_is_refused() {
    let mut scene = shared(Version::V4);
    users(&scene, 10);
    scene.write("jmx password", "secret\n");
    let node = &scene.cluster.nodes[0];
    let sshd = Sshd::start();

    let superuser = "--username cassandra --password-file password";
    let jmx_login = "--jmx-username jmx --jmx-password-file 'jmx password'";
    let password_port = node.listeners.password.unwrap();
    let tls = format!(
        "--ca-file {} --cert-file {} --key-file {} --jmx-tls --jmx-port {}",
        certs::path("ca.pem").display(),
        certs::path("client.pem").display(),
        certs::path("client.key").display(),
        node.listeners.tls.unwrap()
    );
    let tunnel = format!(
        "--jmx-port {} --tunnel '{}'",
        node.jmx_port,
        sshd.tunnel().join(" ")
    );

    on_host(&scene, "", "denylist list")
        .exits(8)
        .says("set --username and --password-file");
    on_host(
        &scene,
        &format!("{superuser} --jmx-port {password_port}"),
        "denylist top",
    )
    .exits(5)
    .says("set --jmx-username and --jmx-password-file");
    on_host(
        &scene,
        &format!("{superuser} --tls --no-jmx"),
        "denylist list",
    )
    .exits(3);

    for (id, options) in [
        (1, format!("{jmx_login} --jmx-port {password_port}")),
        (2, format!("{jmx_login} {tls}")),
        (3, tunnel),
        (
            4,
            format!("--jolokia http://{{address}}:{}/jolokia", node.jolokia_port),
        ),
    ] {
        let options = format!("{superuser} {options}");
        let block = command_for_hot_key(&scene, &options, id);
        paste(&scene, &block).exits(0).omits("without JMX");
        assert!(is_refused(&scene, id));
        on_host(&scene, &options, &format!("denylist remove $ks.t {id}")).exits(0);
    }
    assert!(sshd.logins() > 0);

    scene.use_role(&["SELECT"]);
    scene.cql(
        "GRANT SELECT ON system_distributed.partition_denylist TO $ks;
         GRANT SELECT ON system_views.settings TO $ks",
    );
    let role = format!(
        "--username $ks --password-file role.password --jmx-port {}",
        node.jmx_port
    );
    let timed = "denylist add $ks.t 5 --for 1h";
    for reply in [on_host(&scene, &role, timed), cassmask(&scene, timed)] {
        reply.exits(4).says("nothing would lift this timed block");
    }
    assert!(!is_refused(&scene, 5));

    cassmask(&scene, "denylist add $ks.t 5 --reason hot").exits(0);
    assert!(is_refused(&scene, 5));
    cassmask(&scene, "denylist log").exits(0).says("hot");
    cassmask(&scene, "sync 1").exits(0);
    on_host(&scene, &role, "denylist remove $ks.t 5").exits(0);
    assert!(!is_refused(&scene, 5));
}
