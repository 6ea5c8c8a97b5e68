//! What no rule masks is kept exactly, and what one masks is gone.

use cassmask_tests::{Point, Version, json, wait_until};
use jiff::Timestamp;

use crate::{mask_t, shared};

on_both!(
    each_cell_keeps_its_own_time_and_no_plaintext_is_left,
    elements_keep_their_times_where_the_server_shows_them,
    empty_null_and_key_only_rows_stay_what_they_are,
    ttls_run_out_as_they_would_have,
);

fn each_cell_keeps_its_own_time_and_no_plaintext_is_left(version: Version) {
    let mut scene = shared(version);
    scene.cql(
        "CREATE TABLE $ks.t (id int PRIMARY KEY, a text, b text, c text, n int, s set<text>) \
         WITH compression = {'enabled': false};
        UPDATE $ks.t USING TIMESTAMP 100 AND TTL 5000 SET a = 'a' WHERE id = 1;
        UPDATE $ks.t USING TIMESTAMP 200 SET b = 'b' WHERE id = 1;
        UPDATE $ks.t USING TIMESTAMP 300 AND TTL 9000 SET c = 'plain-$ks-1', n = 1234 \
         WHERE id = 1;
        UPDATE $ks.t USING TIMESTAMP 4102444800000000 SET c = 'plain-$ks-2' WHERE id = 2;
        UPDATE $ks.t USING TIMESTAMP -5 SET b = '' WHERE id = 3",
    );
    scene.cql_all(
        (10..1010).map(|id| format!("INSERT INTO $ks.t (id, c) VALUES ({id}, 'plain-$ks-{id}')")),
    );

    scene.cluster.nodes[0].flush(&scene.keyspace);
    assert!(!scene.files_with("plain-$ks-").is_empty());
    scene.rules(
        &(mask_t("{column: c, $X}, {column: n, masks: [{type: imitate_unique}]}")
            + "\nskip_defaults: [null]"),
    );
    let kept = scene.lines("id, a, b, WRITETIME(a), WRITETIME(b), TTL(b), s FROM $ks.t");
    let before = Timestamp::now();

    let run = scene.start().run("succeeded");

    assert_eq!(
        scene.lines("id, a, b, WRITETIME(a), WRITETIME(b), TTL(b), s FROM $ks.t"),
        kept
    );
    assert_eq!(
        scene.lines("id, c, n FROM $ks.t WHERE id IN (1, 2, 3)"),
        [r#"[1,"x",8137]"#, r#"[2,"x",null]"#, "[3,null,null]"]
    );

    let row = &scene
        .select("TTL(a) AS a, TTL(c) AS c, WRITETIME(c) AS written FROM $ks.t WHERE id = 1")[0];
    let elapsed = Timestamp::now().as_second() - before.as_second();
    for (column, ttl) in [("a", 5000), ("c", 9000)] {
        assert!(
            (ttl - elapsed - 60..=ttl + 1).contains(&row[column].as_i64().unwrap()),
            "{row}"
        );
    }
    assert!(row["written"].as_i64().unwrap() > before.as_microsecond());

    assert_eq!(run["tables"][0]["rows"], json!(1003));
    assert_eq!(run["tables"][0]["rows_masked"], json!(1002));

    assert_eq!(scene.files_with("plain-$ks-"), [""; 0]);
    assert_eq!(scene.tables(), ["dm_run_history", "t"]);
    assert_eq!(scene.cluster.nodes[0].snapshots(&scene.keyspace), [""; 0]);

    let tombstones =
        scene.fill("metrics:type=Table,keyspace=$ks,scope=t,name=TombstoneScannedHistogram");
    // The histogram rounds none up to one. Had nulls been written, a page would have hundreds.
    assert_eq!(
        scene.cluster.nodes[0].jolokia(&tombstones, json!({"type": "read", "attribute": "Max"})),
        1
    );
}

/// Turns a list of TTLs, in hex, into `T` for each element that expires and `-` for each other.
fn expiry_pattern(list: &Option<String>) -> String {
    let elements = &list.as_ref().unwrap()[8..];
    elements
        .replace("ffffffff", "-")
        .replace("000000040000", "T")
        .replace(|digit| digit != 'T' && digit != '-', "")
}

fn elements_keep_their_times_where_the_server_shows_them(version: Version) {
    let mut scene = shared(version);
    scene.cql(
        "CREATE TYPE $ks.\"Home\" (street text, zip int);
        CREATE TABLE $ks.t (id int PRIMARY KEY, name text, plain int, l list<text>, \
         s set<text>, m map<text, text>, u \"Home\", f frozen<\"Home\">, p tuple<int, text>, \
         d duration);
        UPDATE $ks.t USING TIMESTAMP 10 \
         SET name = 'n', plain = 1, l = l + ['z', 'y'], s = s + {'b'}, m = m + {'home': 'h'}, \
         u.zip = 7, f = {street: 'f'}, p = (1, null), d = 1mo2d3ns WHERE id = 1;
        UPDATE $ks.t USING TIMESTAMP 20 AND TTL 5000 \
         SET l = l + ['x'], s = s + {'a'}, m = m + {'mail': 'secret'}, u.street = 'secret' \
         WHERE id = 1;
        UPDATE $ks.t USING TIMESTAMP 10 SET l = l + ['z'] WHERE id = 1;
        ALTER TYPE $ks.\"Home\" ADD floor int",
    );
    let inside = |path: &str| {
        format!("masks: [{{type: json, others: keep, transforms: [{{path: [{path}], $X}}]}}]")
    };
    scene.rules(&mask_t(&format!(
        "{{column: name, $X}}, {{column: m, {}}}, {{column: u, {}}}",
        inside("mail"),
        inside("street")
    )));
    let kept = scene.fill("l, s, f, p, d, plain, WRITETIME(plain), WRITETIME(f) FROM $ks.t");
    let before = scene.cql.bytes(&kept);

    let reply = scene.start().ok("job run j");

    assert_eq!(scene.cql.bytes(&kept), before);
    assert_eq!(
        scene.lines("l, m, u FROM $ks.t"),
        [r#"[["z","y","x","z"],{"home":"h","mail":"x"},{"street":"x","zip":7,"floor":null}]"#]
    );

    if version == Version::V4 {
        reply.says("are lost in: l, m, s, u");
        return;
    }

    assert_eq!(
        scene
            .lines("WRITETIME(l), WRITETIME(s), WRITETIME(m['home']), WRITETIME(u.zip) FROM $ks.t"),
        ["[[10,10,20,10],[20,10],10,10]"]
    );

    // The server cannot print a list with a null in it, so look at its bytes.
    let ttls = scene
        .cql
        .bytes(&scene.fill("TTL(l), TTL(s), TTL(m), TTL(u) FROM $ks.t"))
        .concat();

    assert_eq!(
        ttls.iter().map(expiry_pattern).collect::<Vec<_>>(),
        ["--T-", "T-", "-T", "T--"]
    );

    let masked = &scene.select("WRITETIME(m['mail']) AS written FROM $ks.t")[0];
    assert!(masked["written"].as_i64().unwrap() > 20);
}

fn empty_null_and_key_only_rows_stay_what_they_are(version: Version) {
    let mut scene = shared(version);
    scene.cql(
        "CREATE TABLE $ks.t (a text, b text, c text, kept int, masked int, word text, \
         bytes blob, PRIMARY KEY ((a, b), c));
        INSERT INTO $ks.t (a, b, c, kept, masked, word, bytes) \
         VALUES ('', 'b', '', blobAsInt(0x), blobAsInt(0x), '', 0x);
        INSERT INTO $ks.t (a, b, c) VALUES ('a', '', 'only its key');
        UPDATE $ks.t SET kept = 1 WHERE a = 'no' AND b = 'row' AND c = 'marker';
        CREATE TABLE $ks.keys (id int, tag text, PRIMARY KEY (id, tag));
        INSERT INTO $ks.keys (id, tag) VALUES (1, 'a');
        INSERT INTO $ks.keys (id, tag) VALUES (1, 'b')",
    );
    let keys = "\n- {type: mask_table, table: keys, \
         rules: [{column: tag, masks: [{type: transform_case, transform: uppercase}]}]}";
    scene.rules(
        &(mask_t(
            "{column: masked, masks: [{type: imitate}]}, {column: word, masks: [{type: imitate}]}",
        ) + keys),
    );
    let before = scene.cql.bytes(&scene.fill("* FROM $ks.t"));

    scene.start().run("succeeded");

    assert_eq!(scene.cql.bytes(&scene.fill("* FROM $ks.t")), before);
    assert_eq!(scene.lines("* FROM $ks.keys"), [r#"[1,"A"]"#, r#"[1,"B"]"#]);

    // Every row has a marker now, so it outlives its cells.
    scene.cql("DELETE kept FROM $ks.t WHERE a = 'no' AND b = 'row' AND c = 'marker'");
    assert_eq!(
        scene.lines("c, kept FROM $ks.t WHERE a = 'no' AND b = 'row'"),
        [r#"["marker",null]"#]
    );
}

fn ttls_run_out_as_they_would_have(version: Version) {
    let mut scene = shared(version);
    scene.cql(
        "CREATE TABLE $ks.t (id int PRIMARY KEY, name text, brief text) \
         WITH default_time_to_live = 60;
        INSERT INTO $ks.t (id, name) VALUES (1, 'for ever') USING TTL 0",
    );
    scene.rules(&mask_t("{column: name, $X}"));

    let proxy = scene.proxy();
    let gate = proxy.hold(Point::Truncate);
    scene.start().ok("status");
    scene.cql(
        "INSERT INTO $ks.t (id, name) VALUES (2, 'no ghost') USING TTL 14;
        INSERT INTO $ks.t (id, brief) VALUES (3, 'filled') USING TTL 14;
        UPDATE $ks.t USING TTL 6 SET brief = 'runs out in staging' WHERE id = 1",
    );

    scene.ok("job run j --detach");
    gate.wait_until_reached();
    wait_until("a cell to expire", || {
        scene.lines("brief FROM $ks.t WHERE id = 1") == ["[null]"]
    });
    gate.open();
    scene.ok("run wait 1");

    wait_until("two rows to expire whole", || {
        scene.lines("id FROM $ks.t") == ["[1]"]
    });
    assert_eq!(
        scene.lines("name, TTL(name), brief FROM $ks.t"),
        [r#"["x",null,null]"#]
    );
}
