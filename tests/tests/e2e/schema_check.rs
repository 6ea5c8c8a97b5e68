//! `cassmask check`, which holds a ruleset against a schema file.

use std::{fs, path::Path, process::Command};

use cassmask_tests::{Reply, Value, Version, process::folder, tools::program};

use crate::{schema_files::describe, shared, standalone::cassmask};

on_both!(check_finds_what_job_plan_finds);

const TABLES: &str = "CREATE TABLE $ks.users (id int PRIMARY KEY, email text, phone text, born date, plan text);
CREATE TABLE $ks.hits (page text PRIMARY KEY, n counter);
CREATE TABLE $ks.events (id int PRIMARY KEY, note text) WITH compaction = {'class': 'TimeWindowCompactionStrategy'};
CREATE TABLE $ks.old (id int, at int, v text, PRIMARY KEY (id, at)) WITH COMPACT STORAGE;
CREATE MATERIALIZED VIEW $ks.by_plan AS SELECT * FROM $ks.users
    WHERE plan IS NOT NULL AND id IS NOT NULL PRIMARY KEY (plan, id);
";

const WRONG_RULES: &str = "version: '1.0'
tasks:
- type: mask_table
  table: users
  rules:
  - {column: emial, masks: [{type: email}]}
  - {column: born, masks: [{type: email}]}
- {type: mask_table, table: hits, rules: [{column: page, masks: [{type: imitate_unique}]}]}
- {type: mask_table, table: events, rules: [{column: note, masks: [{type: imitate}]}]}
- {type: mask_table, table: old, rules: [{column: v, masks: [{type: imitate}]}]}
- {type: truncate_table, table: by_plan}
- {type: truncate_table, table: user}
keep:
  users: [id, phone]
";

const RULES: &str = "version: '1.0'
tasks:
- type: mask_table
  table: users
  where: plan = 'free'
  rules: [{column: email, masks: [{type: email}]}]
keep:
  users: [id, plan]
";

/// A place names the ruleset as it was given, so all are compared from the file's name on.
fn sorted_findings(reply: &Reply) -> Vec<String> {
    let mut findings = reply.json()["findings"].as_array().unwrap().clone();
    for finding in &mut findings {
        let place = finding["place"]
            .as_str()
            .and_then(|place| place.rsplit('/').next());
        finding["place"] = place.map(str::to_owned).into();
    }

    let mut texts: Vec<String> = findings.iter().map(Value::to_string).collect();
    texts.sort();
    texts
}

fn check_finds_what_job_plan_finds(version: Version) {
    let scene = shared(version);
    scene.cql(TABLES);
    scene.write("migrations.cql", TABLES);
    scene.write("described.cql", &describe(&scene, "KEYSPACE $ks"));
    scene.write("rules.yaml", WRONG_RULES);

    let planned = cassmask(&scene, "--json job plan j").exits(4);
    for cause in [
        "did you mean `email`?",
        "is a counter table",
        "TimeWindowCompactionStrategy",
        "uses COMPACT STORAGE",
        "is a materialized view",
        "did you mean `users`?",
        "no rule and no line under `keep`",
        "users.phone is kept, but looks personal",
    ] {
        assert!(planned.out.contains(cause), "{cause}: {}", planned.out);
    }

    for schema in ["migrations.cql", "described.cql"] {
        let checked = check(
            &scene.folder,
            &format!("rules.yaml --schema {schema} --json"),
        );
        assert_eq!(
            sorted_findings(&checked.exits(1)),
            sorted_findings(&planned)
        );
    }
}

fn check(folder: &Path, line: &str) -> Reply {
    let mut command = Command::new(program("cassmask"));
    command
        .current_dir(folder)
        .arg("check")
        .args(line.split(' '));
    Reply::of(&mut command)
}

#[test]
fn a_migration_that_the_ruleset_does_not_cover_fails_the_check() {
    let folder = folder("application");
    let write = |file: &str, text: &str| fs::write(folder.join(file), text).unwrap();
    let check_all = |options: &str| check(&folder, &format!("rules.yaml --schema db{options}"));
    fs::create_dir(folder.join("db")).unwrap();
    write("rules.yaml", RULES);
    check_all("")
        .exits(2)
        .says("db has no file whose name ends in .cql");

    write(
        "db/V2__users.cql",
        "CREATE TABLE users (id int PRIMARY KEY, email text, plan text)",
    );
    write("db/V2__users.down.cql", "DROP TABLE users;");
    check_all(" --strict").exits(0).says("1 table, 0 warnings");

    write(
        "db/V10__phone.cql",
        "\u{feff}ALTER TABLE users\r\n  ADD phone text;\r\n",
    );
    check_all(" --keyspace shop")
        .exits(1)
        .says("covers 1 column: shop.users.phone");
    check_all(" --unlisted keep")
        .exits(0)
        .says("users.phone is kept, but looks personal");
    check_all(" --unlisted keep --strict")
        .exits(1)
        .says("0 errors, 1 warning");

    write("db/V11__plan.cql", "ALTER TABLE users DROP plan;");
    check_all("")
        .exits(1)
        .says("`where` cannot be used: column `plan` is not in");

    write("db/V12__typo.cql", "\nALTER TABLE user ADD x int;");
    check_all("")
        .exits(2)
        .says("db/V12__typo.cql:2:13")
        .says("did you mean `users`?");
    assert_eq!(check_all(" --json").json()["error"]["code"], "usage");

    let table = "(id int PRIMARY KEY, email text, plan text);";
    write(
        "two.cql",
        &format!("CREATE TABLE a.users {table} CREATE TABLE b.other {table}"),
    );
    write("empty.cql", "-- nothing");
    for (line, code, words) in [
        ("rules.yaml --schema two.cql", 2, "--keyspace: a, b"),
        ("rules.yaml --schema two.cql --keyspace A", 0, "fits a"),
        (
            "rules.yaml --schema two.cql --keyspace c",
            1,
            "keyspace c does not exist",
        ),
        (
            "rules.yaml --schema empty.cql",
            2,
            "the schema has no table",
        ),
        ("rules.yaml --schema none.cql", 2, "cannot read none.cql"),
        (
            "none.yaml --schema two.cql --keyspace a",
            2,
            "cannot read none.yaml",
        ),
    ] {
        check(&folder, line).exits(code).says(words);
    }
}
