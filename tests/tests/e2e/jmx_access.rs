//! How native JMX is let in, and what it says when it is not.

use std::{fs, net::TcpListener};

use cassmask_tests::{
    Cluster, Reply, Scene, Sshd, Value, Version, certs, json, process::free_port, tools, wait_until,
};

use crate::{
    jmx_transports::{assert_does_everything, set_limit},
    shared, users,
};

on_both!(
    a_password_file_lets_in_whom_it_names_and_a_reader_changes_nothing,
    tls_needs_both_certificates_and_is_never_left_out,
    a_role_needs_each_grant_of_the_manual_and_no_other,
    a_tunnel_reaches_stock_jmx_and_a_refused_key_is_not_tried_again_and_again,
);

/// What `doctor` says with this `jmx`.
fn doctor_with(scene: &mut Scene<'_>, jmx: Value) -> Reply {
    scene.set("clusters.c.jmx", jmx).ctl("doctor")
}

fn login(port: u16, username: &str) -> Value {
    json!({"port": port, "username": username, "password_file": "jmx.password"})
}

fn a_password_file_lets_in_whom_it_names_and_a_reader_changes_nothing(version: Version) {
    let mut scene = shared(version);
    let node = &scene.cluster.nodes[0];
    let port = node.listeners.password.unwrap();
    users(&scene, 1);
    scene.write("jmx.password", "not the secret");
    scene.start();

    doctor_with(&mut scene, json!({"port": port}))
        .exits(1)
        .says("it asks for a login")
        .says("set `username` and `password_file`");
    doctor_with(&mut scene, login(port, "jmx"))
        .exits(1)
        .says("it refuses the login")
        .says("Invalid username or password")
        .omits("not the secret");
    scene.ctl("job run j").exits(4).says("it refuses the login");

    scene.write("jmx.password", "secret");
    doctor_with(&mut scene, login(port, "reader"))
        .exits(1)
        .says("JMX answers on 127.0.0.1")
        .says("cannot change and reload the denylist")
        .says("cannot set the denylist's switches")
        .says("cannot flush")
        .says("`readwrite`")
        .omits("cannot read metrics");

    doctor_with(&mut scene, login(port, "jmx")).exits(0);
    scene.ok("denylist add $ks.t 7").says("refused by 1 of 1");
    scene.ok("denylist remove $ks.t 7");
    scene.run("succeeded");

    // A node that wants no login ignores one.
    doctor_with(&mut scene, login(node.jmx_port, "nobody")).exits(0);
    assert!(!scene.log().contains("not the secret"));
}

fn tls_needs_both_certificates_and_is_never_left_out(version: Version) {
    let mut scene = shared(version);
    let listeners = scene.cluster.nodes[0].listeners;
    let encrypted = listeners.tls.unwrap();
    let plain_registry = listeners.plain_registry.unwrap();
    users(&scene, 1);
    scene.write("jmx.password", "secret");
    scene.start();

    let tls = |ca: &str, client: &str| {
        json!({
            "ca_file": certs::path(&format!("{ca}.pem")),
            "cert_file": certs::path(&format!("{client}.pem")),
            "key_file": certs::path(&format!("{client}.key")),
        })
    };
    let with_tls = |port: u16, tls: Value| {
        let mut jmx = login(port, "jmx");
        jmx["tls"] = tls;
        jmx
    };
    let good = tls("ca", "client");
    let mut misnamed = good.clone();
    misnamed["server_name"] = json!("elsewhere.test");
    let no_client = json!({"ca_file": certs::path("ca.pem")});

    for (jmx, cause) in [
        (login(encrypted, "jmx"), "expects TLS"),
        (login(plain_registry, "jmx"), "expects TLS"),
        (with_tls(listeners.own, good.clone()), "does not speak TLS"),
        (with_tls(encrypted, no_client), "a client certificate"),
        (
            with_tls(encrypted, tls("ca", "other")),
            "a client certificate",
        ),
        (with_tls(encrypted, tls("other", "client")), "set `ca_file`"),
        (with_tls(encrypted, misnamed), "set `server_name: NAME`"),
    ] {
        doctor_with(&mut scene, jmx).exits(1).says(cause);
    }

    doctor_with(&mut scene, with_tls(plain_registry, good.clone())).exits(0);
    doctor_with(&mut scene, with_tls(encrypted, good)).exits(0);
    scene.ok("denylist add $ks.t 7").says("refused by 1 of 1");
    scene.ok("denylist remove $ks.t 7");
    scene.run("succeeded");
}

fn a_role_needs_each_grant_of_the_manual_and_no_other(version: Version) {
    let cluster = Cluster::lone(version);
    let mut scene = Scene::on(&cluster);
    let port = cluster.nodes[0].listeners.own;
    let role = scene.keyspace.clone();
    scene.cql("CREATE ROLE $ks WITH PASSWORD = 'pass word' AND LOGIN = true");
    scene.write("jmx.password", "wrong");
    scene.start();

    doctor_with(&mut scene, json!({"port": port}))
        .exits(1)
        .says("it asks for a login");
    doctor_with(&mut scene, login(port, &role))
        .exits(1)
        .says("it refuses the login");
    scene.write("jmx.password", "pass word");

    // As long as a grant of the manual is missing, `doctor` asks for it.
    let manual = fs::read_to_string(tools::root().join("docs/jmx.md")).unwrap();
    let grants: Vec<&str> = manual
        .lines()
        .filter(|line| line.starts_with("GRANT "))
        .collect();
    assert_eq!(grants.len(), 7);
    for grant in grants {
        let printed = grant.replace("cassmask;", &format!("'{role}';"));
        scene.ctl("doctor").exits(1).says(&printed);

        scene.cql(&printed);
        wait_until("the grant to take effect", || {
            !scene.ctl("doctor").out.contains(&printed)
        });
    }

    wait_until("doctor to pass", || scene.ctl("doctor").code == 0);
    assert_does_everything(&mut scene);
}

fn a_tunnel_reaches_stock_jmx_and_a_refused_key_is_not_tried_again_and_again(version: Version) {
    let mut scene = shared(version);
    let port = scene.cluster.nodes[0].jmx_port;
    let sshd = Sshd::start();
    users(&scene, 1);

    let through = |tunnel: Vec<String>| json!({"port": port, "tunnel": tunnel});
    scene.set("clusters.c.jmx", through(sshd.tunnel())).start();
    scene.ok("doctor");
    assert!(sshd.logins() >= 2, "one for the registry, one for sessions");

    // The session's connections are kept, so these dozens of calls start next to no ssh.
    let logins = sshd.logins();
    for _ in 0..5 {
        scene.ok("denylist add $ks.t 7").says("refused by 1 of 1");
        scene.ok("denylist remove $ks.t 7");
    }
    assert!(sshd.logins() < logins + 8, "{}", sshd.logins());
    scene.run("succeeded");

    let closed_port = json!({"port": free_port(), "tunnel": sshd.tunnel()});
    doctor_with(&mut scene, closed_port)
        .exits(1)
        .says("cannot be reached")
        .says("Connection refused");
    let missing = ["no-such-program".into(), "{port}".into()];
    doctor_with(&mut scene, through(missing.into()))
        .exits(1)
        .says("cannot run no-such-program");

    let mut nodetool = sshd.ssh("stranger");
    nodetool.extend(["{address}".into(), "nodetool".into()]);
    for jmx in [
        through(sshd.tunnel_with("stranger")),
        json!({"nodetool": nodetool}),
    ] {
        let refusals = sshd.refusals();
        doctor_with(&mut scene, jmx)
            .exits(1)
            .says("cannot be used")
            .says("Permission denied (publickey)");
        for _ in 0..30 {
            scene.ctl("denylist status").says("Permission denied");
        }

        let tried = sshd.refusals() - refusals;
        assert!((1..20).contains(&tried), "ssh was run {tried} times");
    }
}

#[test]
fn a_port_that_is_not_jmx_and_a_node_that_is_another_are_named() {
    let mut scene = shared(Version::V5);
    let node = &scene.cluster.nodes[0];
    let other_node = &Cluster::shared(Version::V4).nodes[0];
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    scene.start();

    for (port, cause) in [
        (free_port(), "listens on loopback alone"),
        (node.port, "it is not JMX's"),
        (node.jolokia_port, "it is not JMX's"),
        (silent.local_addr().unwrap().port(), "stays silent"),
        (other_node.jmx_port, "leads to another node"),
    ] {
        doctor_with(&mut scene, json!({"port": port}))
            .exits(1)
            .says(cause);
    }

    // Each session asks who answers, whatever it was opened for.
    scene
        .ctl("denylist top --duration 1s")
        .says("leads to another node");

    let by_name = json!({"host": "localhost", "port": node.jmx_port});
    doctor_with(&mut scene, by_name).exits(0);
}

/// Each node's stubs advertise 127.0.0.1, where the first node listens on the very same port.
#[test]
fn the_host_in_a_stub_is_ignored_and_a_session_outlives_no_restart() {
    let cluster = Cluster::trio(Version::V5);
    let mut scene = Scene::on(&cluster);
    scene
        .start()
        .ctl("doctor")
        .says("JMX answers on 127.0.0.2")
        .says("JMX answers on 127.0.0.3");

    cluster.nodes[2].kill();
    scene
        .ctl("doctor")
        .exits(1)
        .says("JMX on 127.0.0.3 cannot be reached");

    cluster.heal();
    wait_until("the node to be reached again", || {
        scene.ctl("doctor").out.contains("JMX answers on 127.0.0.3")
    });
    wait_until("the daemon to see the node", || {
        scene.ctl("denylist status").code == 0
    });
    set_limit(&scene);
}

#[test]
fn settings_that_would_be_ignored_or_misread_are_refused() {
    let mut scene = shared(Version::V5);

    for (jmx, cause) in [
        (
            json!({"nodetool": "ssh x nodetool"}),
            "a command is a list of words",
        ),
        (
            json!({"tunnel": "ssh -W localhost:{port} x"}),
            "a command is a list of words",
        ),
        (json!({"nodetool": []}), "a command is a list of words"),
        (
            json!({"nodetool": ["nodetool"], "username": "u", "password_file": "password"}),
            "`username` has no effect with `nodetool`",
        ),
        (
            json!({"nodetool": ["nodetool"], "port": 7199}),
            "`port` has no effect with `nodetool`",
        ),
        (
            json!({"nodetool": ["nodetool"], "jolokia": "http://x"}),
            "both `jolokia` and `nodetool`",
        ),
        (
            json!({"tunnel": ["ssh", "-W", "localhost:7199", "x"]}),
            "`tunnel` needs `{port}`",
        ),
        (json!({"host": "db:7199"}), "a port goes under `port`"),
        (json!({"username": "u"}), "go together"),
        (json!({"tls": null}), "`tls` is empty"),
    ] {
        scene.set("clusters.c.jmx", jmx);
        Reply::of(scene.daemon().arg("--check"))
            .exits(2)
            .says(cause);
    }

    scene.set("clusters.c.jmx", json!({}));
    Reply::of(scene.daemon().arg("--check")).exits(0);
}
