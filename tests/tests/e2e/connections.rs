//! TLS, tunnels, roles and guardrails.

use std::io::Write;

use cassmask_tests::{Cluster, Scene, Version, certs, json, proxy::Proxy, wait_until};

use crate::{census, mask_t, shared, users};

on_both!(
    the_grants_are_enough_and_each_missing_one_is_named,
    a_direct_connection_works_through_a_port_forward
);

#[track_caller]
fn connects(it: &mut Scene<'_>, tls: serde_json::Value) -> Result<(), String> {
    let status = it.set("clusters.c.tls", tls).json("status");
    if status["clusters"][0]["connected"] == true {
        Ok(())
    } else {
        Err(status["problems"].to_string())
    }
}

#[test]
fn a_private_ca_vouches_only_for_the_name_that_is_expected() {
    let mut it = shared(Version::V5);
    users(&it, 3);
    let mut archive = zip::ZipWriter::new(std::fs::File::create(it.folder.join("ca.zip")).unwrap());
    archive
        .start_file("ca.pem", zip::write::SimpleFileOptions::default())
        .unwrap();
    archive
        .write_all(
            &[
                std::fs::read(certs::path("other.pem")).unwrap(),
                std::fs::read(certs::path("chain.pem")).unwrap(),
            ]
            .concat(),
        )
        .unwrap();
    archive.finish().unwrap();
    it.env.push((
        "SSL_CERT_FILE",
        certs::path("chain.pem").display().to_string(),
    ));
    it.start();

    let rotate = |it: &Scene<'_>, file| {
        it.write(
            "nodes.pem",
            &std::fs::read_to_string(certs::path(file)).unwrap(),
        )
    };
    rotate(&it, "ca.pem");
    assert!(
        connects(
            &mut it,
            json!({"ca_file": "nodes.pem", "server_name": "elsewhere.test"})
        )
        .unwrap_err()
        .contains("UnknownIssuer")
    );
    rotate(&it, "chain.pem");
    wait_until("the new certificates to be used", || {
        it.json("status")["clusters"][0]["connected"] == true
    });
    assert!(
        connects(&mut it, json!({}))
            .unwrap_err()
            .contains("not valid for name")
    );
    for tls in [
        json!({"ca_file": "ca.zip"}),
        json!({"ca_file": "ca.zip", "server_name": "another.test"}),
    ] {
        let refusal = connects(&mut it, tls).unwrap_err();
        assert!(
            refusal.contains("not valid for name") && refusal.contains("verify_name: false"),
            "{refusal}"
        );
    }
    assert!(
        connects(
            &mut it,
            json!({"ca_file": certs::path("other.pem"), "verify_name": false})
        )
        .is_err()
    );
    connects(&mut it, json!({"ca_file": certs::path("unnamed.pem")})).unwrap();
    connects(&mut it, json!({"ca_file": "ca.zip", "verify_name": false})).unwrap();
    it.run("succeeded");

    it.set("clusters.c.direct_connection", true).run("skipped");
    it.set("clusters.c.hosts", json!(["localhost"]))
        .set("clusters.c.tls.verify_name", ());
    it.ctl("job run j").exits(3).says("not valid for name");
}

#[test]
fn system_roots_need_the_address_and_a_node_may_want_a_client_certificate() {
    let mut it = shared(Version::V4);
    users(&it, 3);
    it.env
        .push(("SSL_CERT_FILE", certs::path("ca.pem").display().to_string()));
    it.start();

    assert!(
        connects(&mut it, json!({}))
            .unwrap_err()
            .contains("client certificate")
    );
    connects(
        &mut it,
        json!({"cert_file": certs::path("client.pem"), "key_file": certs::path("client.key")}),
    )
    .unwrap();

    it.set("clusters.c.direct_connection", true)
        .set("clusters.c.hosts", json!(["localhost"]))
        .run("succeeded");
}

#[test]
fn a_self_signed_node_and_a_jolokia_behind_tls_and_a_login() {
    let cluster = Cluster::lone(Version::V5);
    let mut it = Scene::on(&cluster);
    users(&it, 3);
    it.write("jmx.password", "wrong");
    let url = format!(
        "https://{{address}}:{}/jolokia",
        cluster.secure_jolokia_port
    );
    it.set("clusters.c.jmx", json!({"jolokia": url, "username": "jmx", "password_file": "jmx.password", "tls": {"ca_file": certs::path("chain.pem")}})).start();

    assert!(connects(&mut it, json!({"ca_file": certs::path("ca.pem")})).is_err());
    connects(&mut it, json!({"ca_file": certs::path("other.pem")})).unwrap();
    it.ctl("job run j")
        .exits(4)
        .says("not valid for name")
        .says("verify_name: false");
    it.set("clusters.c.jmx.tls.server_name", "elsewhere.test");
    it.ctl("job run j")
        .exits(4)
        .says("Jolokia refuses the login");

    it.write("jmx.password", "secret");
    it.run("succeeded");
    it.ok("denylist add $ks.t 1");
    it.ok("denylist remove $ks.t 1");
}

fn a_direct_connection_works_through_a_port_forward(version: Version) {
    let mut it = shared(version);
    users(&it, 50);
    let forward = Proxy::forwarding([(
        "127.0.0.9".into(),
        format!("127.0.0.1:{}", it.cluster.nodes[0].port),
    )]);
    it.set("clusters.c.hosts", json!(["127.0.0.9"]))
        .set("clusters.c.port", forward.port)
        .start();
    it.ctl("job run j").exits(3).says("direct_connection: true");

    it.set("clusters.c.direct_connection", true)
        .set("clusters.c.local_datacenter", "datacenter1")
        .run("succeeded");

    assert_eq!(census(&it), (50, 0));
}

fn the_grants_are_enough_and_each_missing_one_is_named(version: Version) {
    let mut it = shared(version);
    users(&it, 3);
    it.use_role(&[]);
    let (refusal, doctor) = (
        it.start().ctl("job run j").exits(4),
        it.ctl("doctor")
            .exits(1)
            .says("GRANT SELECT ON system_views.settings"),
    );
    let grants: Vec<&str> = refusal
        .err
        .lines()
        .filter_map(|line| line.strip_prefix("help: "))
        .collect();
    assert!(
        grants.len() == 5 && grants.iter().all(|grant| doctor.out.contains(grant)),
        "{}",
        refusal.err
    );
    it.ctl("denylist add $ks.t 1").exits(8).says("GRANT SELECT");

    grants.iter().for_each(|grant| it.cql(grant));
    wait_until("the grants to take effect", || it.ctl("doctor").code == 0);
    it.run("succeeded");

    assert_eq!((census(&it), it.files_with("plain-$ks-")), ((3, 0), vec![]));
}

#[test]
fn a_role_without_unmask_is_refused() {
    let mut it = shared(Version::V5);
    users(&it, 3);
    it.cql("ALTER TABLE $ks.t ALTER plan MASKED WITH DEFAULT");
    it.use_role(&["SELECT", "MODIFY", "CREATE", "DROP"]);
    it.start()
        .ctl("job run j")
        .exits(4)
        .says("GRANT UNMASK ON KEYSPACE");

    it.cql("GRANT UNMASK ON KEYSPACE $ks TO $ks");
    it.run("succeeded");

    assert_eq!(it.lines("plan FROM $ks.t"), [r#"["free"]"#; 3]);
}

#[test]
fn guardrails_are_met_before_the_table_is_touched() {
    let cluster = Cluster::lone(Version::V5);
    let mut it = Scene::on(&cluster);
    users(&it, 4000);
    it.cql("ALTER TABLE $ks.t ADD tags set<int>;\n UPDATE $ks.t SET tags = {1, 2, 3} WHERE id = 1");
    it.rules(&(mask_t("{column: email, masks: [{type: email}]}") + "\n  where: plan = 'free'"));
    it.use_role(&["SELECT", "MODIFY", "CREATE", "DROP"]);
    it.cql("GRANT SELECT ON system_views.settings TO $ks");
    it.start();
    let set =
        |name: &str, value: serde_json::Value| cluster.nodes[0].set("Guardrails", name, value);
    let threshold =
        |name: &str, limit: i32| cluster.nodes[0].call("Guardrails", name, json!([-1, limit]));

    for (switch, name) in [
        ("UserTimestampsEnabled", "user_timestamps"),
        ("DropTruncateTableEnabled", "drop_truncate_table"),
        ("AllowFilteringEnabled", "allow_filtering"),
    ] {
        set(switch, json!(false));
        let reply = it.ctl("job run j");
        set(switch, json!(true));
        reply.exits(4).says(name);
    }
    threshold("setItemsPerCollectionThreshold", 2);
    let reply = it.ctl("job run j");
    threshold("setItemsPerCollectionThreshold", -1);
    reply.exits(5).says("items_per_collection_fail_threshold");
    assert_eq!(census(&it), (4000, 4000));

    threshold("setPageSizeThreshold", 1023);
    let replies = ["job run j", "discover $ks", "doctor"].map(|command| it.ctl(command));
    threshold("setPageSizeThreshold", -1);
    for (reply, code) in replies.into_iter().zip([4, 4, 1]) {
        reply.exits(code).says("page_size_fail_threshold: 1024");
    }

    threshold("setPageSizeThreshold", 1024);
    let reply = it.ctl("job run j");
    threshold("setPageSizeThreshold", -1);
    reply.exits(0);
    assert_eq!(census(&it), (4000, 0));
}
