//! The denylist for a role that is no superuser, whose changes go through the MBean.

use std::fs;

use cassmask_tests::{
    Cluster, Scene, Version, json,
    process::{Signal, free_port, send},
    proxy::{Fate, Gate},
    tools, wait_until,
};

use crate::{shared, users};

on_both!(
    the_grants_that_are_printed_are_accepted_and_enough,
    the_mbean_stores_exactly_the_bytes_of_any_key,
    nodetool_behind_a_shell_gets_a_key_unchanged_or_not_at_all,
);

const LIST: &str = "system_distributed.partition_denylist";

/// Has the daemon log in as a role with the grants that the manual lists, and no others.
pub fn use_ordinary_role(scene: &mut Scene<'_>) {
    scene.use_role(&[]);
    let manual = fs::read_to_string(tools::root().join("docs/denylist.md")).unwrap();
    for grant in manual.lines().filter(|line| line.starts_with("GRANT ")) {
        scene.cql(&grant.replace("shop", "$ks").replace("cassmask", "$ks"));
    }
}

fn is_refused(scene: &Scene<'_>, table: &str, condition: &str) -> bool {
    let query = scene.fill(&format!("SELECT * FROM $ks.{table} WHERE {condition}"));
    match scene.cql.attempt(&query) {
        Ok(()) => false,
        Err(error) if error.contains("denylisted") => true,
        Err(error) => panic!("{condition}: {error}"),
    }
}

fn rows(scene: &Scene<'_>, table: &str) -> usize {
    scene
        .lines(&format!(
            "key FROM {LIST} WHERE ks_name = '$ks' AND table_name = '{table}'"
        ))
        .len()
}

/// Makes a table whose partition key has these types, and returns the condition that selects `literals` in it.
fn keyed_table(
    scene: &Scene<'_>,
    table: &str,
    types: &[&str],
) -> impl Fn(&[&str]) -> String + use<> {
    let names: Vec<_> = (0..types.len()).map(|index| format!("k{index}")).collect();
    let columns: Vec<_> = names
        .iter()
        .zip(types)
        .map(|(name, ty)| format!("{name} {ty}"))
        .collect();
    scene.cql(&format!(
        "CREATE TABLE $ks.{table} ({}, PRIMARY KEY (({})))",
        columns.join(", "),
        names.join(", ")
    ));

    move |literals| {
        let terms: Vec<_> = names
            .iter()
            .zip(literals)
            .map(|(name, literal)| format!("{name} = {literal}"))
            .collect();
        terms.join(" AND ")
    }
}

/// The server is the judge of the bytes: it must refuse the partition that CQL names, on the strength of one row.
#[track_caller]
fn assert_blocks_and_lifts(scene: &Scene<'_>, table: &str, arguments: &[&str], condition: &str) {
    let name = format!("$ks.{table}");
    scene
        .ctl_words(&[&["denylist", "add", &name, "--"], arguments].concat())
        .exits(0);
    assert!(is_refused(scene, table, condition), "{arguments:?}");
    assert_eq!(rows(scene, table), 1, "{arguments:?}");

    scene
        .ctl_words(&[&["denylist", "remove", &name, "--"], arguments].concat())
        .exits(0);
    assert!(!is_refused(scene, table, condition), "{arguments:?}");
    assert_eq!(rows(scene, table), 0, "{arguments:?}");
}

fn the_grants_that_are_printed_are_accepted_and_enough(version: Version) {
    let mut scene = shared(version);
    users(&scene, 0);
    scene.use_role(&[]);
    scene.start();

    let replies = [
        scene.ctl("doctor"),
        scene.ctl("denylist add $ks.t 1").exits(8),
        scene.ctl("denylist list").exits(8),
    ];
    for reply in replies {
        let text = reply.out + &reply.err;
        let grants: Vec<_> = text
            .lines()
            .filter_map(|line| Some(&line[line.find("GRANT ")?..]))
            .collect();
        assert!(!grants.is_empty(), "{text}");
        for grant in grants {
            scene.cql(grant);
        }
    }
    wait_until("the grants to take effect", || {
        !scene.ctl("doctor").out.contains("GRANT")
    });

    scene.ok("doctor").says("denylist changes go through JMX");
    assert_blocks_and_lifts(&scene, "t", &["1"], "id = 1");
    scene.ctl("denylist add $ks.t 1 --dry-run").exits(0);

    scene.set(
        "clusters.c.jmx",
        json!({"jolokia": format!("http://127.0.0.1:{}", free_port())}),
    );
    scene.ctl("doctor").exits(1);
    scene
        .ctl("denylist add $ks.t 1")
        .exits(3)
        .says("through JMX");

    scene.set("clusters.c.jmx", ());
    scene
        .ctl("doctor")
        .says("it takes a superuser")
        .omits("GRANT MODIFY");
    scene
        .ctl("denylist add $ks.t 1")
        .exits(8)
        .says("it takes a superuser")
        .says("jmx: {}")
        .omits("GRANT");
    assert_eq!(scene.json("denylist log").as_array().unwrap().len(), 2);
}

fn the_mbean_stores_exactly_the_bytes_of_any_key(version: Version) {
    let mut scene = shared(version);
    use_ordinary_role(&mut scene);
    scene.cql("CREATE TYPE $ks.pair (a int, b text)");
    scene.start();

    let alone = keyed_table(&scene, "alone", &["text"]);
    let paired = keyed_table(&scene, "paired", &["text", "text"]);
    let nested = keyed_table(&scene, "nested", &["frozen<tuple<int, text>>", "int"]);
    let awkward = [
        "a:b 'c'",
        " ",
        "_",
        "!",
        "a\\",
        "a\\:b",
        "@",
        "\\@",
        "-h",
        "null",
        "Zoë 😀\n$(x)",
    ];
    for text in awkward {
        let literal = format!("'{}'", text.replace('\'', "''"));
        let tuple = format!("(1, {literal})");
        assert_blocks_and_lifts(&scene, "alone", &[text], &alone(&[&literal]));
        assert_blocks_and_lifts(
            &scene,
            "paired",
            &[text, text],
            &paired(&[&literal, &literal]),
        );
        assert_blocks_and_lifts(&scene, "nested", &[&tuple, "2"], &nested(&[&tuple, "2"]));
    }
    assert_blocks_and_lifts(&scene, "paired", &["", ""], &paired(&["''", "''"]));

    // Jolokia gives two texts a meaning of its own, and must pass any other unchanged.
    let reserved = ["[null]", "\"\""];
    for text in reserved {
        assert_blocks_and_lifts(&scene, "alone", &[text], &alone(&[&format!("'{text}'")]));
    }

    let native = scene.get("clusters.c.jmx");
    let jolokia = scene.cluster.nodes[0].jolokia_jmx();
    scene.set("clusters.c.jmx", jolokia).start();
    for text in reserved {
        scene
            .ctl_words(&["denylist", "add", "$ks.alone", text])
            .exits(4)
            .says("INSERT INTO");
        let condition = paired(&[&format!("'{text}'"), "'Zoë 😀'"]);
        assert_blocks_and_lifts(&scene, "paired", &[text, "Zoë 😀"], &condition);
    }
    scene.set("clusters.c.jmx", native).start();

    // Each is a type, an argument, and the same value in CQL.
    let id = "00000000-0000-1000-8000-00000000000a";
    let mut columns = vec![
        ("ascii", "", "''"),
        ("boolean", "true", "true"),
        ("tinyint", "-128", "-128"),
        ("smallint", "2", "2"),
        ("int", "-3", "-3"),
        ("bigint", "-9223372036854775808", "-9223372036854775808"),
        ("varint", "-129", "-129"),
        ("decimal", "1.10", "1.10"),
        ("decimal", "7E+3", "7E+3"),
        ("float", "0.1", "0.1"),
        ("float", "NaN", "NaN"),
        ("double", "-1.5e-300", "-1.5e-300"),
        ("double", "-Infinity", "-Infinity"),
        ("uuid", id, id),
        ("timeuuid", id, id),
        ("blob", "0xcafe", "0xcafe"),
        (
            "timestamp",
            "1969-03-01 11:00:00.123+0100",
            "'1969-03-01 11:00:00.123+0100'",
        ),
        ("date", "1815-12-10", "'1815-12-10'"),
        ("date", "1969-12-31", "'1969-12-31'"),
        ("date", "2026-03-01", "'2026-03-01'"),
        ("time", "10:00:00.5", "'10:00:00.5'"),
        ("inet", "192.0.2.1", "'192.0.2.1'"),
        ("inet", "2001:db8::1", "'2001:db8::1'"),
        ("frozen<list<int>>", "[7, 1]", "[7, 1]"),
        ("frozen<set<text>>", "{'b', 'a'}", "{'a', 'b'}"),
        ("frozen<map<text, int>>", "{'a': 1}", "{'a': 1}"),
        ("frozen<pair>", "{a: 1, b: null}", "{a: 1, b: null}"),
    ];
    if version == Version::V5 {
        columns.push(("vector<float, 2>", "[1.5, -2]", "[1.5, -2]"));
    }
    let types: Vec<_> = columns.iter().map(|column| column.0).collect();
    let arguments: Vec<_> = columns.iter().map(|column| column.1).collect();
    let literals: Vec<_> = columns.iter().map(|column| column.2).collect();
    let condition = keyed_table(&scene, "every", &types)(&literals);
    assert_blocks_and_lifts(&scene, "every", &arguments, &condition);

    // In the MBean's syntax this backslash would escape the colon after it.
    let condition = keyed_table(&scene, "beyond", &["frozen<tuple<text, int>>"])(&["('a\\', 1)"]);
    let refusal = scene
        .ctl_words(&["denylist", "add", "$ks.beyond", "('a\\', 1)"])
        .exits(8)
        .says("superuser");
    assert_eq!(rows(&scene, "beyond"), 0);
    scene.cql(
        refusal
            .err
            .split_once("run: ")
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap(),
    );
    wait_until("the printed statement to block the key", || {
        is_refused(&scene, "beyond", &condition)
    });
}

fn nodetool_behind_a_shell_gets_a_key_unchanged_or_not_at_all(version: Version) {
    let mut scene = shared(version);
    use_ordinary_role(&mut scene);
    let alone = keyed_table(&scene, "alone", &["text"]);
    let mixed = keyed_table(&scene, "mixed", &["int", "text", "timestamp"]);

    // As ssh does, this joins its arguments and has a shell split them again.
    let nodetool: Vec<_> = scene.cluster.nodes[0]
        .nodetool()
        .iter()
        .map(|word| format!("'{word}'"))
        .collect();
    let remote_shell = format!("exec sh -c \"exec {} $*\"", nodetool.join(" "));
    scene
        .set(
            "clusters.c.jmx",
            json!({"nodetool": ["sh", "-c", remote_shell, "ssh"]}),
        )
        .start();

    let arguments = ["-5", "a,b+c@mail.test", "2026-03-01T10:00:00Z"];
    let condition = mixed(&["-5", "'a,b+c@mail.test'", "'2026-03-01T10:00:00Z'"]);
    assert_blocks_and_lifts(&scene, "mixed", &arguments, &condition);
    scene.ok("denylist add $ks.alone @ada");
    assert!(is_refused(&scene, "alone", &alone(&["'@ada'"])));

    for text in ["a b", "$HOME", "a;b", "*", "it's", "Zoë", "\u{1f}a"] {
        scene
            .ctl_words(&["denylist", "add", "$ks.alone", text])
            .exits(4)
            .says("nodetool safely")
            .says("jmx: {}");
    }
    assert_eq!(rows(&scene, "alone"), 1);
}

#[test]
fn a_timed_block_is_lifted_wherever_the_daemon_was_killed() {
    let mut scene = shared(Version::V5);
    users(&scene, 0);
    use_ordinary_role(&mut scene);
    let proxy = scene.proxy();

    // The daemon reads the row just before it calls the MBean, and just after.
    for (id, rows_when_killed) in [(1, 0), (2, 2)] {
        let pid = scene.start().pid();
        let mut reads = 0;
        scene.ok("denylist status");
        proxy.rule(move |seen| {
            if seen.text.contains("AND key = ?") {
                reads += 1;
            }
            if reads < id {
                return Fate::Pass;
            }
            send(pid, Signal::SIGKILL);
            Fate::Hold(Gate::default())
        });
        let duration = if id == 1 { "1h" } else { "4s" };
        scene
            .ctl(&format!("denylist add $ks.t {id} --for {duration}"))
            .exits(3);
        assert_eq!(rows(&scene, "t"), rows_when_killed);
        proxy.rule(|_| Fate::Pass);

        // On a slow machine the short block runs out before it is in force, and `sync` says so.
        let synced = scene.start().ctl(&format!("sync {id}"));
        if synced.code != 0 {
            synced.says("change 2 ran out");
        }
    }
    assert!(is_refused(&scene, "t", "id = 1"));

    scene.start().ok("sync 3");

    assert_eq!(scene.json("denylist log")[0]["action"], "expire");
    assert_eq!(rows(&scene, "t"), 1);
    assert!(is_refused(&scene, "t", "id = 1"));
    assert!(!is_refused(&scene, "t", "id = 2"));
}

/// On a node of its own, because a row for a dropped table breaks every full reload.
#[test]
fn a_block_that_cannot_be_lifted_is_named_and_holds_up_no_other() {
    let cluster = Cluster::lone(Version::V5);
    let mut scene = Scene::on(&cluster);
    users(&scene, 0);
    use_ordinary_role(&mut scene);
    scene.cql("CREATE TABLE $ks.gone (id int PRIMARY KEY)");
    scene.start().ok("denylist add $ks.gone 1 --for 12s");
    scene.ok("denylist add $ks.t 1 --for 12s");
    scene.kill();
    scene.cql("DROP TABLE $ks.gone");

    scene.start().ok("sync 3");

    assert!(!is_refused(&scene, "t", "id = 1"));
    scene
        .ok("status")
        .says("has run out, but is not lifted")
        .says("it takes a superuser");
    let refusal = scene
        .ctl("denylist remove $ks.gone --hex 0x00000001")
        .exits(8);
    scene.cql(
        refusal
            .err
            .split_once("run: ")
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap(),
    );
    assert_eq!(rows(&scene, "gone"), 0);
    wait_until("the block to go off the record", || {
        !scene.ok("status").out.contains("has run out")
    });

    // A row that the MBean wrote has no TTL, whichever role the daemon has by the time that it runs out.
    scene.ok("denylist add $ks.t 2 --for 5s");
    scene.kill();
    scene
        .set("clusters.c.username", "cassandra")
        .set("clusters.c.password_file", "password")
        .start();
    wait_until("the superuser to lift it", || rows(&scene, "t") == 0);
}
