//! A copy destroys only what is its own, and takes only a whole source.

use cassmask_tests::{
    Point, Version, json,
    proxy::{Fate, INVALID},
};

use crate::{EMAIL, census, hold_run, load_users, mask_t, shared, source_and_target};

#[test]
fn rows_that_no_copy_wrote_are_replaced_only_with_overwrite() {
    let (from, mut to) = source_and_target(5);
    to.start().run("succeeded");

    to.set("jobs.j.keyspace", from.keyspace.as_str())
        .set("jobs.j.source.keyspace", "$ks");
    to.ctl("job plan j").exits(4);
    to.ctl("job run j")
        .exits(4)
        .says("holds rows that no copy wrote")
        .says("job run j --overwrite");
    assert_eq!((census(&from), from.tables()), ((5, 5), vec!["t".into()]));

    // The receipt of a copy does not hold for another table of the same name.
    to.set("jobs.j.keyspace", "$ks")
        .set("jobs.j.source.keyspace", from.keyspace.as_str());
    to.cql("DROP TABLE $ks.t;\n CREATE TABLE $ks.t (id int PRIMARY KEY, email text, plan text)");
    load_users(&to, 9);
    to.ctl("job run j")
        .exits(4)
        .says("holds rows that no copy wrote");

    to.ok("job run j --overwrite");
    to.cql("INSERT INTO $ks.t (id, email) VALUES (99, 'a tester')");
    to.run("succeeded");
    assert_eq!(census(&to), (5, 0));
}

#[test]
fn a_table_that_only_the_target_has_needs_a_decision() {
    let (_from, mut to) = source_and_target(5);
    to.cql("CREATE TABLE $ks.old (id int PRIMARY KEY, email text);\n INSERT INTO $ks.old (id, email) VALUES (1, 'a')");
    to.start()
        .ctl("job run j")
        .exits(4)
        .says("keep:\n  old: [id, email]");
    let with =
        |task: &str, keep: &str| format!("{}{task}\nkeep: {{t: [id, plan]{keep}}}", mask_t(EMAIL));

    to.rules(&with(
        &format!("\n- {{type: mask_table, table: old, rules: [{EMAIL}]}}"),
        ", old: [id]",
    ));
    to.ctl("job run j")
        .exits(4)
        .says("a copy masks only what it reads from its source");

    to.rules(&with("", ", old: [id, email]"));
    to.ok("job run j").says("which is left as it is");
    assert_eq!(to.lines("* FROM $ks.old"), [r#"[1,"a"]"#]);

    to.rules(&with("\n- {type: truncate_table, table: old}", ""));
    to.ok("job run j").says("1 table emptied");
    assert_eq!((to.lines("* FROM $ks.old"), census(&to)), (vec![], (5, 0)));
    to.ok("job check j --max-age 1h");
}

#[test]
fn a_where_must_say_what_becomes_of_the_other_rows() {
    let (from, mut to) = source_and_target(10);
    let rules = |others: &str| {
        from.ruleset(&format!(
            "{}\n  where: id IN (1, 2, 3){others}",
            mask_t(EMAIL)
        ))
    };

    to.write("rules.yaml", &rules(""));
    to.start()
        .ctl("job run j")
        .exits(4)
        .says("rules.yaml:6")
        .says("add `others: drop`");

    to.write("rules.yaml", &rules("\n  others: drop"));
    let table = to.run("succeeded")["tables"][0].clone();
    assert_eq!(
        (census(&to), &table["rows_masked"], &table["rows_dropped"]),
        ((3, 0), &json!(3), &json!(7))
    );

    to.write("rules.yaml", &rules("\n  others: keep"));
    to.run("succeeded");
    assert_eq!(census(&to), (10, 7));
}

#[test]
fn in_place_others_drop_removes_rows_and_the_statics_of_partitions_without_any() {
    let mut it = shared(Version::V4);
    it.cql(
        "CREATE TABLE $ks.t (p int, c int, owner text STATIC, n int, PRIMARY KEY (p, c));
         INSERT INTO $ks.t (p, c, owner, n) VALUES (1, 1, 'ada', 1);
         INSERT INTO $ks.t (p, c, n) VALUES (1, 2, 0);
         INSERT INTO $ks.t (p, c, owner, n) VALUES (2, 1, 'bob', 0)",
    );
    it.rules(&(mask_t("{column: owner, $X}") + "\n  where: n > 0\n  others: drop"));

    let table = it.start().run("succeeded")["tables"][0].clone();

    assert_eq!(it.lines("p, c, owner FROM $ks.t"), [r#"[1,1,"x"]"#]);
    assert_eq!(
        [
            &table["rows"],
            &table["rows_masked"],
            &table["rows_dropped"]
        ],
        [3, 1, 2]
    );
    it.run("skipped");
}

#[test]
fn a_source_that_is_itself_an_unfinished_copy_is_refused() {
    let (_first, mut middle) = source_and_target(200);
    let mut last = shared(Version::V5);
    last.set("jobs.j.source", json!({"keyspace": middle.keyspace}))
        .rules("tasks: []\nkeep: {t: [id, email, plan]}");
    let (proxy, gate) = hold_run(&mut middle, Point::WriteRows.nth(2));

    last.start()
        .ctl("job run j")
        .exits(4)
        .says("is being written by run 1 of job j");

    gate.open();
    middle.ok("run wait 1");
    proxy.once(Point::WriteRows.nth(2), || Fate::Fail(INVALID));
    middle.run("failed");
    last.ctl("job run j").exits(4).says("was left incomplete");

    middle.run("succeeded");
    last.ok("job run j")
        .says("masked nothing, since no rule masks any table");
    assert_eq!(last.lines("* FROM $ks.t"), middle.lines("* FROM $ks.t"));

    // A source that is rewritten from start to end while it is being read looks whole before and after.
    let (_proxy, reading) = hold_run(&mut last, Point::WriteRows);
    middle.run("succeeded");
    reading.open();
    last.ctl("run wait 4").exits(5).says("another job rewrote");
}

#[test]
fn a_copy_that_is_killed_while_it_cleans_up_ends_as_succeeded() {
    let (_from, mut to) = source_and_target(5);
    let (_proxy, _gate) = hold_run(&mut to, Point::Release);

    to.start().ok("run wait 1").says("succeeded");

    assert_eq!(census(&to), (5, 0));
}

#[test]
fn originals_that_were_restored_in_place_of_a_copy_are_not_its_own() {
    let (_from, mut to) = source_and_target(5);
    to.start().run("succeeded");

    crate::restore(&to, 9);

    to.ctl("job run j")
        .exits(4)
        .says("holds rows that no copy wrote");
    assert_eq!(to.lines("id FROM $ks.t").len(), 9);
}

#[test]
fn tasks_that_together_drop_every_row_leave_no_static_cell_and_warn() {
    let mut it = shared(Version::V5);
    it.cql(
        "CREATE TABLE $ks.t (p int, c int, owner text STATIC, n int, PRIMARY KEY (p, c));
         INSERT INTO $ks.t (p, c, owner, n) VALUES (1, 1, 'ada', 1);
         INSERT INTO $ks.t (p, c, n) VALUES (1, 2, 2)",
    );
    let task = |n| {
        format!(
            "\n- {{type: mask_table, table: t, where: n = {n}, others: drop, rules: [{{column: n, masks: [{{type: imitate}}]}}]}}"
        )
    };
    it.rules(&format!("tasks:{}{}", task(1), task(2)));

    it.start().ok("job run j").says("leaves none of the 2 rows");

    assert_eq!(it.lines("* FROM $ks.t"), [""; 0]);
}
