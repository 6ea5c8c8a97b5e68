//! TLS, tunnels, roles and guardrails.

use std::{
    fs::{self, File},
    io::Write,
};

use cassmask_tests::{Cluster, Scene, Value, Version, certs, json, proxy::Proxy, wait_until};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{census, mask_t, shared, users};

on_both!(
    the_grants_are_enough_and_each_missing_one_is_named,
    a_direct_connection_works_through_a_port_forward
);

/// Gives the daemon these TLS settings. The error holds the problems that `status` reports.
#[track_caller]
fn connects(scene: &mut Scene<'_>, tls: Value) -> Result<(), String> {
    let status = scene.set("clusters.c.tls", tls).json("status");
    if status["clusters"][0]["connected"] == true {
        Ok(())
    } else {
        Err(status["problems"].to_string())
    }
}

fn certificate(file: &str) -> String {
    fs::read_to_string(certs::path(file)).unwrap()
}

/// Writes ca.zip, which has a certificate of no use and then the chain that the node needs.
fn write_zipped_bundle(scene: &Scene<'_>) {
    let bundle = certificate("other.pem") + &certificate("chain.pem");

    let mut archive = ZipWriter::new(File::create(scene.folder.join("ca.zip")).unwrap());
    archive
        .start_file("ca.pem", SimpleFileOptions::default())
        .unwrap();
    archive.write_all(bundle.as_bytes()).unwrap();
    archive.finish().unwrap();
}

#[test]
fn a_private_ca_vouches_only_for_the_name_that_is_expected() {
    let mut scene = shared(Version::V5);
    users(&scene, 3);
    write_zipped_bundle(&scene);
    let system_roots = certs::path("chain.pem").display().to_string();
    scene.env.push(("SSL_CERT_FILE", system_roots));
    scene.start();

    // The root alone is not enough, and a new file takes effect without a restart.
    scene.write("nodes.pem", &certificate("ca.pem"));
    let tls = json!({"ca_file": "nodes.pem", "server_name": "elsewhere.test"});
    let refusal = connects(&mut scene, tls).unwrap_err();
    assert!(refusal.contains("UnknownIssuer"));
    scene.write("nodes.pem", &certificate("chain.pem"));
    wait_until("the new certificates to be used", || {
        scene.json("status")["clusters"][0]["connected"] == true
    });

    // A trusted certificate for another name is refused.
    let refusal = connects(&mut scene, json!({})).unwrap_err();
    assert!(refusal.contains("not valid for name"));
    for tls in [
        json!({"ca_file": "ca.zip"}),
        json!({"ca_file": "ca.zip", "server_name": "another.test"}),
    ] {
        let refusal = connects(&mut scene, tls).unwrap_err();
        assert!(refusal.contains("not valid for name"), "{refusal}");
        assert!(refusal.contains("verify_name: false"), "{refusal}");
    }

    // Without the check of the name, the issuer still counts.
    let wrong_issuer = json!({"ca_file": certs::path("other.pem"), "verify_name": false});
    assert!(connects(&mut scene, wrong_issuer).is_err());
    let pinned = json!({"ca_file": certs::path("unnamed.pem")});
    connects(&mut scene, pinned).unwrap();
    let any_name = json!({"ca_file": "ca.zip", "verify_name": false});
    connects(&mut scene, any_name).unwrap();
    scene.run("succeeded");

    scene
        .set("clusters.c.direct_connection", true)
        .run("skipped");
    scene
        .set("clusters.c.hosts", json!(["localhost"]))
        .set("clusters.c.tls.verify_name", ());
    scene.ctl("job run j").exits(3).says("not valid for name");
}

#[test]
fn system_roots_need_the_address_and_a_node_may_want_a_client_certificate() {
    let mut scene = shared(Version::V4);
    users(&scene, 3);
    scene
        .env
        .push(("SSL_CERT_FILE", certs::path("ca.pem").display().to_string()));
    scene.start();

    let refusal = connects(&mut scene, json!({})).unwrap_err();
    assert!(refusal.contains("client certificate"));

    connects(
        &mut scene,
        json!({"cert_file": certs::path("client.pem"), "key_file": certs::path("client.key")}),
    )
    .unwrap();

    scene
        .set("clusters.c.direct_connection", true)
        .set("clusters.c.hosts", json!(["localhost"]))
        .run("succeeded");
}

#[test]
fn a_self_signed_node_and_a_jolokia_behind_tls_and_a_login() {
    let cluster = Cluster::lone(Version::V5);
    let mut scene = Scene::on(&cluster);
    users(&scene, 3);
    scene.write("jmx.password", "wrong");
    let url = format!(
        "https://{{address}}:{}/jolokia",
        cluster.secure_jolokia_port
    );
    let jmx = json!({
        "jolokia": url,
        "username": "jmx",
        "password_file": "jmx.password",
        "tls": {"ca_file": certs::path("chain.pem")},
    });
    scene.set("clusters.c.jmx", jmx).start();

    assert!(connects(&mut scene, json!({"ca_file": certs::path("ca.pem")})).is_err());
    connects(&mut scene, json!({"ca_file": certs::path("other.pem")})).unwrap();

    scene
        .ctl("job run j")
        .exits(4)
        .says("not valid for name")
        .says("verify_name: false");

    scene.set("clusters.c.jmx.tls.server_name", "elsewhere.test");
    scene
        .ctl("job run j")
        .exits(4)
        .says("Jolokia refuses the login");

    scene.write("jmx.password", "secret");
    scene.run("succeeded");
    scene.ok("denylist add $ks.t 1");
    scene.ok("denylist remove $ks.t 1");
}

fn a_direct_connection_works_through_a_port_forward(version: Version) {
    let mut scene = shared(version);
    users(&scene, 50);
    let forward = Proxy::forwarding([(
        "127.0.0.9".into(),
        format!("127.0.0.1:{}", scene.cluster.nodes[0].port),
    )]);
    scene
        .set("clusters.c.hosts", json!(["127.0.0.9"]))
        .set("clusters.c.port", forward.port)
        .start();
    scene
        .ctl("job run j")
        .exits(3)
        .says("direct_connection: true");

    scene
        .set("clusters.c.direct_connection", true)
        .set("clusters.c.local_datacenter", "datacenter1")
        .run("succeeded");

    assert_eq!(census(&scene), (50, 0));
}

fn the_grants_are_enough_and_each_missing_one_is_named(version: Version) {
    let mut scene = shared(version);
    users(&scene, 3);
    scene.use_role(&[]);

    let refusal = scene.start().ctl("job run j").exits(4);
    let doctor = scene
        .ctl("doctor")
        .exits(1)
        .says("GRANT SELECT ON system_views.settings");
    let grants: Vec<&str> = refusal
        .err
        .lines()
        .filter_map(|line| line.strip_prefix("help: "))
        .collect();
    assert_eq!(grants.len(), 5, "{}", refusal.err);
    assert!(
        grants.iter().all(|grant| doctor.out.contains(grant)),
        "{}",
        refusal.err
    );
    scene
        .ctl("denylist add $ks.t 1")
        .exits(8)
        .says("GRANT SELECT");

    for grant in grants {
        scene.cql(grant);
    }
    wait_until("the grants to take effect", || {
        scene.ctl("doctor").code == 0
    });
    scene.run("succeeded");

    assert_eq!(census(&scene), (3, 0));
    assert_eq!(scene.files_with("plain-$ks-"), [""; 0]);
}

#[test]
fn a_role_without_unmask_is_refused() {
    let mut scene = shared(Version::V5);
    users(&scene, 3);
    scene.cql("ALTER TABLE $ks.t ALTER plan MASKED WITH DEFAULT");
    scene.use_role(&["SELECT", "MODIFY", "CREATE", "DROP"]);
    scene
        .start()
        .ctl("job run j")
        .exits(4)
        .says("GRANT UNMASK ON KEYSPACE");

    scene.cql("GRANT UNMASK ON KEYSPACE $ks TO $ks");
    scene.run("succeeded");

    assert_eq!(scene.lines("plan FROM $ks.t"), [r#"["free"]"#; 3]);
}

#[test]
fn guardrails_are_met_before_the_table_is_touched() {
    let cluster = Cluster::lone(Version::V5);
    let mut scene = Scene::on(&cluster);
    users(&scene, 4000);
    scene.cql(
        "ALTER TABLE $ks.t ADD tags set<int>;
        UPDATE $ks.t SET tags = {1, 2, 3} WHERE id = 1",
    );
    scene.rules(&(mask_t("{column: email, masks: [{type: email}]}") + "\n  where: plan = 'free'"));
    scene.use_role(&["SELECT", "MODIFY", "CREATE", "DROP"]);
    scene.cql("GRANT SELECT ON system_views.settings TO $ks");
    scene.start();

    let set = |name: &str, value: Value| cluster.nodes[0].set("Guardrails", name, value);
    let threshold =
        |name: &str, limit: i32| cluster.nodes[0].call("Guardrails", name, json!([-1, limit]));

    for (switch, name) in [
        ("UserTimestampsEnabled", "user_timestamps"),
        ("DropTruncateTableEnabled", "drop_truncate_table"),
        ("AllowFilteringEnabled", "allow_filtering"),
    ] {
        set(switch, json!(false));
        let reply = scene.ctl("job run j");
        set(switch, json!(true));
        reply.exits(4).says(name);
    }

    threshold("setItemsPerCollectionThreshold", 2);
    let reply = scene.ctl("job run j");
    threshold("setItemsPerCollectionThreshold", -1);
    reply.exits(5).says("items_per_collection_fail_threshold");
    assert_eq!(census(&scene), (4000, 4000));

    threshold("setPageSizeThreshold", 1023);
    let replies = ["job run j", "discover $ks", "doctor"].map(|command| scene.ctl(command));
    threshold("setPageSizeThreshold", -1);
    for (reply, code) in replies.into_iter().zip([4, 4, 1]) {
        reply.exits(code).says("page_size_fail_threshold: 1024");
    }

    threshold("setPageSizeThreshold", 1024);
    let reply = scene.ctl("job run j");
    threshold("setPageSizeThreshold", -1);
    reply.exits(0);
    assert_eq!(census(&scene), (4000, 0));
}
