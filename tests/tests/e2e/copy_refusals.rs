//! A copy destroys only what is its own, and takes only a whole source.

use cassmask_tests::{
    Point, Version, json,
    proxy::{Fate, INVALID},
};

use crate::{EMAIL, census, hold_run, load_users, mask_t, restore, shared, source_and_target};

#[test]
fn rows_that_no_copy_wrote_are_replaced_only_with_overwrite() {
    let (source, mut target) = source_and_target(5);
    target.start().run("succeeded");

    target
        .set("jobs.j.keyspace", source.keyspace.as_str())
        .set("jobs.j.source.keyspace", "$ks");
    target.ctl("job plan j").exits(4);
    target
        .ctl("job run j")
        .exits(4)
        .says("holds rows that no copy wrote")
        .says("job run j --overwrite");
    assert_eq!(census(&source), (5, 5));
    assert_eq!(source.tables(), ["t"]);

    // The receipt of a copy does not hold for another table of the same name.
    target
        .set("jobs.j.keyspace", "$ks")
        .set("jobs.j.source.keyspace", source.keyspace.as_str());
    target
        .cql("DROP TABLE $ks.t;\n CREATE TABLE $ks.t (id int PRIMARY KEY, email text, plan text)");
    load_users(&target, 9);
    target
        .ctl("job run j")
        .exits(4)
        .says("holds rows that no copy wrote");

    target.ok("job run j --overwrite");
    target.cql("INSERT INTO $ks.t (id, email) VALUES (99, 'a tester')");
    target.run("succeeded");
    assert_eq!(census(&target), (5, 0));
}

#[test]
fn a_table_that_only_the_target_has_needs_a_decision() {
    let (_source, mut target) = source_and_target(5);
    target.cql(
        "CREATE TABLE $ks.old (id int PRIMARY KEY, email text);
        INSERT INTO $ks.old (id, email) VALUES (1, 'a')",
    );
    target
        .start()
        .ctl("job run j")
        .exits(4)
        .says("keep:\n  old: [id, email]");
    let with =
        |task: &str, keep: &str| format!("{}{task}\nkeep: {{t: [id, plan]{keep}}}", mask_t(EMAIL));

    target.rules(&with(
        &format!("\n- {{type: mask_table, table: old, rules: [{EMAIL}]}}"),
        ", old: [id]",
    ));
    target
        .ctl("job run j")
        .exits(4)
        .says("a copy masks only what it reads from its source");

    target.rules(&with("", ", old: [id, email]"));
    target.ok("job run j").says("which is left as it is");
    assert_eq!(target.lines("* FROM $ks.old"), [r#"[1,"a"]"#]);

    target.rules(&with("\n- {type: truncate_table, table: old}", ""));
    target.ok("job run j").says("1 table emptied");
    assert_eq!(target.lines("* FROM $ks.old"), [""; 0]);
    assert_eq!(census(&target), (5, 0));
    target.ok("job check j --max-age 1h");
}

#[test]
fn a_where_must_say_what_becomes_of_the_other_rows() {
    let (source, mut target) = source_and_target(10);
    let rules = |others: &str| {
        source.ruleset(&format!(
            "{}\n  where: id IN (1, 2, 3){others}",
            mask_t(EMAIL)
        ))
    };

    target.write("rules.yaml", &rules(""));
    target
        .start()
        .ctl("job run j")
        .exits(4)
        .says("rules.yaml:6")
        .says("add `others: drop`");

    target.write("rules.yaml", &rules("\n  others: drop"));
    let table = target.run("succeeded")["tables"][0].clone();
    assert_eq!(census(&target), (3, 0));
    assert_eq!(table["rows_masked"], json!(3));
    assert_eq!(table["rows_dropped"], json!(7));

    target.write("rules.yaml", &rules("\n  others: keep"));
    target.run("succeeded");
    assert_eq!(census(&target), (10, 7));
}

#[test]
fn in_place_others_drop_removes_rows_and_the_statics_of_partitions_without_any() {
    let mut scene = shared(Version::V4);
    scene.cql(
        "CREATE TABLE $ks.t (p int, c int, owner text STATIC, n int, PRIMARY KEY (p, c));
         INSERT INTO $ks.t (p, c, owner, n) VALUES (1, 1, 'ada', 1);
         INSERT INTO $ks.t (p, c, n) VALUES (1, 2, 0);
         INSERT INTO $ks.t (p, c, owner, n) VALUES (2, 1, 'bob', 0)",
    );
    scene.rules(&(mask_t("{column: owner, $X}") + "\n  where: n > 0\n  others: drop"));

    let table = scene.start().run("succeeded")["tables"][0].clone();

    assert_eq!(scene.lines("p, c, owner FROM $ks.t"), [r#"[1,1,"x"]"#]);
    assert_eq!(
        [
            &table["rows"],
            &table["rows_masked"],
            &table["rows_dropped"]
        ],
        [3, 1, 2]
    );
    scene.run("skipped");
}

#[test]
fn a_source_that_is_itself_an_unfinished_copy_is_refused() {
    let (first, mut middle) = source_and_target(200);
    let mut last = shared(Version::V5);
    last.set("jobs.j.source", json!({"keyspace": middle.keyspace}))
        .rules("tasks: []\nkeep: {t: [id, email, plan]}");
    let (proxy, gate) = hold_run(&mut middle, Point::WriteBlock);

    last.start()
        .ctl("job run j")
        .exits(4)
        .says("is being written by run 1 of job j");

    gate.open();
    middle.ok("run wait 1");
    proxy.once(Point::WriteRows.nth(2), || Fate::Fail(INVALID));
    middle.run("interrupted");
    last.ctl("job run j").exits(4).says("is being written");
    middle.ok("run abandon 2 --force");
    last.ctl("job run j").exits(4).says("was left incomplete");

    middle.run("succeeded");
    last.ok("job run j")
        .says("masked nothing, since no rule masks any table");
    assert_eq!(last.lines("* FROM $ks.t"), middle.lines("* FROM $ks.t"));

    // A source that is rewritten from start to end while it is being read looks whole before and after.
    let (last_proxy, reading) = hold_run(&mut last, Point::WriteBlock);
    last_proxy.keep_holding(Point::WriteBlock, &reading);
    first.cql("UPDATE $ks.t SET plan = 'pro' WHERE id IN (1, 2, 3, 4, 5)");
    middle.run("succeeded");
    reading.open();
    last.wait_for_state("5", "succeeded");
    assert!(last.log().contains("another job rewrote"));
    assert_eq!(last.lines("* FROM $ks.t"), middle.lines("* FROM $ks.t"));
}

#[test]
fn a_copy_that_is_killed_while_it_cleans_up_ends_as_succeeded() {
    let (_source, mut target) = source_and_target(5);
    let (_proxy, _gate) = hold_run(&mut target, Point::Release);

    target.start().ok("run wait 1").says("succeeded");

    assert_eq!(census(&target), (5, 0));
}

#[test]
fn originals_that_were_restored_in_place_of_a_copy_are_not_its_own() {
    let (_source, mut target) = source_and_target(5);
    target.start().run("succeeded");

    restore(&target, 9);

    target
        .ctl("job run j")
        .exits(4)
        .says("holds rows that no copy wrote");
    assert_eq!(target.lines("id FROM $ks.t").len(), 9);
}

#[test]
fn tasks_that_together_drop_every_row_leave_no_static_cell_and_warn() {
    let mut scene = shared(Version::V5);
    scene.cql(
        "CREATE TABLE $ks.t (p int, c int, owner text STATIC, n int, PRIMARY KEY (p, c));
         INSERT INTO $ks.t (p, c, owner, n) VALUES (1, 1, 'ada', 1);
         INSERT INTO $ks.t (p, c, n) VALUES (1, 2, 2)",
    );
    let task = |n| {
        format!(
            "\n- {{type: mask_table, table: t, where: n = {n}, others: drop, \
         rules: [{{column: n, masks: [{{type: imitate}}]}}]}}"
        )
    };
    scene.rules(&format!("tasks:{}{}", task(1), task(2)));

    scene
        .start()
        .ok("job run j")
        .says("leaves none of the 2 rows");

    assert_eq!(scene.lines("* FROM $ks.t"), [""; 0]);
}
