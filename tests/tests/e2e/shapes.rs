//! Tables of every shape, and the ruleset language on them.

use std::slice;

use cassmask_tests::{Cluster, Scene, Version, json};

use crate::{mask_t, shared};

on_both!(
    statics_are_masked_once_and_no_row_is_invented,
    where_selects_rows_and_the_rest_stay,
    masked_keys_still_join_and_indexes_and_views_follow,
    colliding_keys_and_split_partitions_leave_the_table_alone,
    quoted_names_and_several_keyspaces_reach_the_right_tables,
    counters_are_emptied_or_kept_and_never_masked,
);

fn statics_are_masked_once_and_no_row_is_invented(version: Version) {
    let mut scene = shared(version);
    scene.cql(
        "CREATE TABLE $ks.t (p int, c int, email text STATIC, kept text STATIC, a text, \
         b text, PRIMARY KEY (p, c));
        INSERT INTO $ks.t (p, c, email, a) VALUES (1, 1, 'ada', 'a');
        DELETE FROM $ks.t WHERE p = 1 AND c = 1;
        INSERT INTO $ks.t (p, c, email, kept, a) VALUES (2, 1, 'bob', 'k', 'a') \
         USING TIMESTAMP 3;
        INSERT INTO $ks.t (p, c, b) VALUES (2, 2, 'b')",
    );
    let append = "{type: concat, masks: [{type: do_nothing}, {type: from_fixed, value: '!'}]}";
    let rules = format!("{{column: email, masks: [{append}]}}, {{column: '*', $X}}");
    scene.rules(&(mask_t(&rules) + "\nkeep: {t: [p, c, kept]}"));

    scene.start().run("succeeded");

    let rows = [
        r#"[1,null,"ada!",null,null,null,null]"#,
        r#"[2,1,"bob!","k",3,"x",null]"#,
        r#"[2,2,"bob!","k",3,null,"x"]"#,
    ];
    assert_eq!(
        scene.lines("p, c, email, kept, WRITETIME(kept), a, b FROM $ks.t"),
        rows
    );
}

fn where_selects_rows_and_the_rest_stay(version: Version) {
    let mut scene = shared(version);
    scene.cql(
        "CREATE TABLE $ks.t (p int, c int, s text STATIC, a text, b text, n int, \
         PRIMARY KEY (p, c))",
    );
    scene.cql_all((0..300).map(|n| {
        format!(
            "INSERT INTO $ks.t (p, c, s, a, b, n) VALUES ({}, {}, 's', 'a', 'b', {n}) \
         USING TIMESTAMP 1",
            n / 3,
            n % 3
        )
    }));
    let second = "\n- {type: mask_table, table: t, where: 'p IN (7, 2, 90, 41) -- a comment', \
         rules: [{column: b, masks: [{type: from_fixed, value: x}]}]}";
    scene.rules(&format!(
        "{}\n  where: n >= 151;{second}",
        mask_t("{column: a, $X}, {column: s, $X}")
    ));

    scene.start().run("succeeded");

    for row in scene.select("p, n, s, a, b, WRITETIME(a) AS at FROM $ks.t") {
        let p = row["p"].as_i64().unwrap();
        let n = row["n"].as_i64().unwrap();
        let masked = ["a", "s", "b"].map(|column| row[column] == "x");
        assert_eq!(
            masked,
            [n >= 151, p >= 50, [7, 2, 90, 41].contains(&p)],
            "{row}"
        );
        assert_eq!(row["at"] == 1, n < 151, "{row}");
    }
    assert_eq!(scene.lines("p FROM $ks.t").len(), 300);
}

fn masked_keys_still_join_and_indexes_and_views_follow(version: Version) {
    let mut scene = shared(version);
    scene.cql(
        "CREATE TABLE $ks.t (id int PRIMARY KEY, email text) \
         WITH compression = {'enabled': false};
        CREATE INDEX ON $ks.t (email);
        CREATE MATERIALIZED VIEW $ks.v AS SELECT * FROM $ks.t \
         WHERE email IS NOT NULL AND id IS NOT NULL PRIMARY KEY (email, id) \
         WITH compression = {'enabled': false};
        CREATE TABLE $ks.logins (email text, id bigint, PRIMARY KEY (email, id)) \
         WITH compression = {'enabled': false}",
    );
    let rows = (0..200).flat_map(|n| {
        ["t", "logins"].map(|table| {
            scene.fill(&format!(
                "INSERT INTO $ks.{table} (id, email) VALUES ({n}, 'plain-$ks-{n}')"
            ))
        })
    });
    scene.cql.run_all(rows);

    scene.cluster.nodes[0].flush(&scene.keyspace);
    scene.lines("id FROM $ks.logins WHERE email = 'plain-$ks-1'");
    scene.cluster.nodes[0].call("Caches", "saveCaches", json!([]));
    scene.rules(
        "rule_definitions: [&rules [{column: id, masks: [{type: imitate_unique}]}, \
         {column: email, masks: [{type: email}]}]]
tasks: [{type: parallel, tasks: [{type: mask_table, table: t, key: id, \
         rules: *rules}, {type: serial, tasks: [{type: mask_table, table: logins, \
         rules: *rules}]}]}]",
    );

    scene.start().run("succeeded");

    let users = scene.lines("id, email FROM $ks.t");
    assert_eq!(users.len(), 200);
    assert_eq!(users, scene.lines("id, email FROM $ks.logins"));
    assert_eq!(users, scene.lines("id, email FROM $ks.v"));

    let one = &scene.select("id, email FROM $ks.t LIMIT 1")[0];
    assert_eq!(
        scene.select(&format!(
            "id, email FROM $ks.t WHERE email = '{}'",
            one["email"].as_str().unwrap()
        )),
        slice::from_ref(one)
    );
    assert_eq!(scene.files_with("plain-$ks-"), [""; 0]);
}

fn colliding_keys_and_split_partitions_leave_the_table_alone(version: Version) {
    let mut scene = shared(version);
    scene.cql(
        "CREATE TABLE $ks.t (p text, c text, s set<text>, m map<text, int>, PRIMARY KEY (p, c))",
    );
    scene.cql_all((0..400).map(|n| {
        format!(
            "INSERT INTO $ks.t (p, c, s, m) \
         VALUES ('p{}', 'c{n}', {{'a', 'b'}}, {{'a': 1, 'b': 2}})",
            n / 2
        )
    }));
    let before = scene.lines("* FROM $ks.t");
    let names = "masks: [{type: from_file, seed_file: first_names.csv}]";
    scene.start();

    for (rules, cause) in [
        (
            format!("{{column: p, hash_columns: [p], {names}}}"),
            "collide",
        ),
        ("{column: c, $X}".into(), "collide"),
        (
            format!("{{column: p, {names}}}"),
            "different partition keys",
        ),
        (
            "{column: p, masks: [{type: from_fixed, value: ''}]}".into(),
            "a masked key is empty",
        ),
        (
            "{column: s, masks: [{type: json, transforms: [{path: ['*'], $X}]}]}".into(),
            "two equal elements",
        ),
        (
            "{column: m, masks: [{type: map_keys, $X}]}".into(),
            "became equal",
        ),
    ] {
        scene.rules(&mask_t(&rules));
        scene
            .ctl("job run j")
            .exits(5)
            .says(cause)
            .says("No table was touched");
        assert_eq!(scene.lines("* FROM $ks.t"), before);
        assert!(!scene.has_staging());
    }
}

fn quoted_names_and_several_keyspaces_reach_the_right_tables(version: Version) {
    let mut scene = Scene::named(Cluster::shared(version), "\"Shop\"");
    scene
        .set("jobs.j.keyspace", "\"Shop\"")
        .create_keyspace("annex");
    for table in ["$ks.\"Users\"", "$ks.users", "annex.users"] {
        scene.cql(&format!(
            "CREATE TABLE {table} (\"token\" int PRIMARY KEY, \"a\"\"b\" text);
        INSERT INTO {table} (\"token\", \"a\"\"b\") VALUES (1, 'plain')"
        ));
    }

    scene.write(
        "acme/people.yaml",
        "version: '1.0'\nmasks: {seeded: {type: from_file, seed_file: seeds.csv, seed_column: NAME}}",
    );
    scene.write("seeds.csv", "\u{feff}id;Name\r\n\r\n1;\"Zoë; jr\"\r\n");
    scene.write(
        "rules.yaml",
        &r#"VERSION: "1.0"
imports: [acme/people]
tasks:
  - {type: mask_table, table: '"Users"', rules: [{column: '"a""b"', $ref: "acme/people#masks/seeded"}]}
  - {Type: MASK_TABLE, table: Annex.Users, rules: [{column: '"a""b"', masks: [{type: from_fixed, value: x}]}]}
keep: {'"Users"': [token], users: "*", annex.users: [token]}
"#
        .replace('\n', "\r\n"),
    );

    let run = scene.start().run("succeeded");

    let values = ["$ks.\"Users\"", "$ks.users", "annex.users"]
        .map(|table| scene.lines(&format!("\"a\"\"b\" FROM {table}")).concat());
    assert_eq!(values, [r#"["Zoë; jr"]"#, r#"["plain"]"#, r#"["x"]"#]);
    assert_eq!(run["tables"][0]["name"], "\"Shop\".\"Users\"");

    scene.ok("denylist add \"Shop\".\"Users\" 1");
    assert!(
        scene
            .cql
            .attempt("SELECT * FROM \"Shop\".\"Users\" WHERE \"token\" = 1")
            .is_err()
    );
    scene.cql("SELECT * FROM $ks.users WHERE \"token\" = 1");
}

fn counters_are_emptied_or_kept_and_never_masked(version: Version) {
    let mut scene = shared(version);
    for table in ["t", "kept"] {
        scene.cql(&format!(
            "CREATE TABLE $ks.{table} (email text PRIMARY KEY, hits counter) \
         WITH compression = {{'enabled': false}}"
        ));
    }
    scene.cql(
        "UPDATE $ks.t SET hits = hits + 3 WHERE email = 'plain-$ks-1';
        UPDATE $ks.kept SET hits = hits + 4 WHERE email = 'k'",
    );
    scene.rules(&mask_t("{column: email, masks: [{type: email}]}"));
    scene
        .start()
        .ctl("job run j")
        .exits(4)
        .says("is a counter table");

    scene.rules("tasks: [{type: truncate_table, table: t}]");
    scene.run("succeeded");

    assert_eq!(scene.lines("* FROM $ks.t"), [""; 0]);
    assert_eq!(scene.lines("* FROM $ks.kept"), [r#"["k",4]"#]);
    assert_eq!(scene.files_with("plain-$ks-"), [""; 0]);
    scene.run("skipped");
}

#[test]
fn vectors_keep_their_bytes_and_one_that_its_index_rejects_is_found_in_time() {
    let mut scene = shared(Version::V5);
    scene.cql(
        "CREATE TABLE $ks.t (id int PRIMARY KEY, face vector<float, 3>, words vector<text, 2>);
        CREATE INDEX ON $ks.t (face) USING 'sai';
        INSERT INTO $ks.t (id, face, words) VALUES (1, [0.1, 2, 3], ['a', 'bc'])",
    );
    scene.rules(&mask_t(
        "{column: face, masks: [{type: from_fixed, value: [0, 0, 0]}]}",
    ));
    scene
        .start()
        .ctl("job run j")
        .exits(5)
        .says("a vector that it cannot hold")
        .says("No table was touched");

    scene.rules(&mask_t(
        "{column: face, masks: [{type: from_random_vector}]}",
    ));
    scene.run("succeeded");

    assert_eq!(
        scene.lines("words FROM $ks.t ORDER BY face ANN OF [1, 1, 1] LIMIT 1"),
        [r#"[["a","bc"]]"#]
    );
    assert_ne!(scene.lines("face FROM $ks.t"), ["[[0.1,2.0,3.0]]"]);
}

#[test]
fn large_cells_and_a_partition_of_many_pages_come_through() {
    let mut scene = shared(Version::V5);
    scene.cql("CREATE TABLE $ks.t (p int, c int, name text STATIC, body text, PRIMARY KEY (p, c))");
    let row = |p: usize, c: usize, body: &str| {
        format!("INSERT INTO $ks.t (p, c, name, body) VALUES ({p}, {c}, 'n', '{body}');")
    };
    let wide_partition = (0..6000).step_by(100).map(|first| {
        let inserts: String = (first..first + 100).map(|c| row(0, c, "b")).collect();
        format!("BEGIN UNLOGGED BATCH {inserts} APPLY BATCH")
    });
    let large_cells = (1..9).map(|p| row(p, 0, &"z".repeat(1 << 20)));
    scene.cql_all(wide_partition.chain(large_cells));
    scene.rules(&mask_t("{column: name, $X}"));
    let before = scene.lines("p, c, body, WRITETIME(body) FROM $ks.t");

    scene.start().run("succeeded");

    assert!(scene.lines("p, c, body, WRITETIME(body) FROM $ks.t") == before);
    assert_eq!(before.len(), 6008);
    assert_eq!(
        scene.lines("name FROM $ks.t PER PARTITION LIMIT 1"),
        [r#"["x"]"#; 9]
    );
}
