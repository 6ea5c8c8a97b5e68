//! Whatever stops a copy, the last one is untouched or the new one is finished by itself.

use cassmask_tests::{
    Cluster, Point, Scene, Version,
    copy_crash::NightlyCopy,
    crash, json,
    proxy::{Fate, Gate, INVALID},
    wait_until,
};

use crate::{EMAIL, census, hold_run, mask_t, shared, source_and_target, users};

/// The blocks and checkpoints in staging, in hex.
fn staged(scene: &Scene<'_>) -> Vec<String> {
    let mut tables = scene.tables().into_iter();
    let staging = tables.find(|table| table.starts_with("dm_stage_")).unwrap();
    scene.lines(&format!("data FROM $ks.{staging}"))
}

fn count_plan(scene: &Scene<'_>, plan: &str) -> usize {
    let rows = scene.select("plan FROM $ks.t");
    rows.iter().filter(|row| row["plan"] == plan).count()
}

fn set_plans(source: &Scene<'_>, rows: usize, plan: &str) {
    source.cql_all((0..rows).map(|id| format!("UPDATE $ks.t SET plan = '{plan}' WHERE id = {id}")));
}

#[test]
fn a_bad_value_in_the_last_keyspace_leaves_every_table_as_it_was() {
    let source = shared(Version::V5);
    let mut target = shared(Version::V4);
    let second = format!("{}_second", source.keyspace);
    users(&source, 20);
    source.create_keyspace(&second);
    target.create_keyspace(&second);
    source.cql(&format!(
        r#"CREATE TABLE {second}.docs (id int PRIMARY KEY, doc text);
        INSERT INTO {second}.docs (id, doc) VALUES (1, '{{"name": "Ada"}}')"#
    ));
    let rules = |kept: &str| {
        let mask = "{type: json, transforms: [{path: [name], masks: [{type: imitate}]}]}";
        format!(
            "{}\n- {{type: mask_table, table: {second}.docs, rules: [{{column: doc, masks: [{mask}]}}]}}\n\
             keep: {{t: [id, plan{kept}], {second}.docs: [id]}}",
            mask_t(EMAIL)
        )
    };
    target.set("clusters.prod", source.get("clusters.c"));
    target.set(
        "jobs.j.source",
        json!({"cluster": "prod", "keyspace": source.keyspace}),
    );
    target.rules(&rules(""));
    target.start().run("succeeded");
    let docs = format!("* FROM {second}.docs");
    let yesterday = [target.lines("* FROM $ks.t"), target.lines(&docs)];

    set_plans(&source, 20, "pro");
    source.cql(&format!(
        "ALTER TABLE $ks.t ADD age int;
        INSERT INTO {second}.docs (id, doc) VALUES (2, '{{not JSON')"
    ));
    target.rules(&rules(", age"));
    target
        .ctl("job run j")
        .exits(5)
        .says("No table was touched");

    assert_eq!(
        [target.lines("* FROM $ks.t"), target.lines(&docs)],
        yesterday
    );
    assert_eq!(target.tables(), ["dm_run_history", "t"]);
    assert_eq!(crash::claims(&target), [""; 0]);

    // Once one keyspace is touched, the other is finished too, without the source or the secret.
    source.cql(&format!(
        r#"UPDATE {second}.docs SET doc = '{{"name": "Bob"}}' WHERE id = 2"#
    ));
    let (_proxy, _gate) = hold_run(&mut target, Point::Truncate);
    target.kill();
    source.cql("DROP TABLE $ks.t");
    target.write("secret", "another secret, which is also long enough");
    target.start().ok("run wait 3");

    assert_eq!(count_plan(&target, "pro"), 20);
    assert_eq!(target.lines("id, age FROM $ks.t").len(), 20);
    assert_eq!(target.lines(&docs).len(), 2);
}

#[test]
fn a_killed_copy_goes_on_from_its_finished_splits_unless_they_are_out_of_date() {
    const ROWS: usize = 400;
    let (source, mut target) = source_and_target(ROWS);
    target.use_fake_clock("+0");
    target.start().run("succeeded");

    // Returns how many rows the copy read after the kill.
    let mut kill_and_go_on = |plan: &str, meanwhile: &dyn Fn(&Scene<'_>)| {
        let yesterday = target.lines("* FROM $ks.t");
        let (_proxy, _gate) = hold_run(&mut target, Point::WriteBlock);
        wait_until("the other splits to be staged", || {
            staged(&target).len() >= 30
        });
        target.kill();
        assert_eq!(target.lines("* FROM $ks.t"), yesterday);
        assert!(
            !staged(&target)
                .concat()
                .contains(&hex::encode("example.com"))
        );

        set_plans(&source, ROWS, plan);
        meanwhile(&target);
        let run = target.start().json("run list")[0]["id"].clone();
        let run = target.json(&format!("run wait {}", run.as_str().unwrap()));

        assert_eq!(run["tables"][0]["rows_masked"], ROWS);
        assert_eq!(census(&target), (ROWS, 0));
        assert_eq!(target.tables(), ["dm_run_history", "t"]);
        target.ok("job check j --max-age 48h");
        count_plan(&target, plan)
    };

    let read_again = kill_and_go_on("first", &|_| {});
    assert!((1..ROWS / 2).contains(&read_again), "{read_again}");

    let edit_rules = |target: &Scene<'_>| {
        target.write("rules.yaml", &(target.read("rules.yaml") + "# edited\n"));
    };
    assert_eq!(kill_and_go_on("second", &edit_rules), ROWS);
    assert_eq!(
        kill_and_go_on("third", &|target| target.set_clock_offset("+25h")),
        ROWS
    );

    // A copy that goes on also searches for the originals that the source has gained meanwhile.
    let (_proxy, _gate) = hold_run(&mut target, Point::WriteBlock);
    target.kill();
    source.cql("INSERT INTO $ks.t (id, email) VALUES (1000, 'newcomer@mail.test')");
    set_plans(&source, ROWS, "newcomer@mail.test");
    target
        .start()
        .ctl("run wait 5")
        .exits(4)
        .says("personal data is left in");
    assert_eq!(count_plan(&target, "third"), ROWS);
}

#[test]
fn masked_keys_that_collide_across_a_kill_are_found() {
    let source = shared(Version::V5);
    source.cql(
        "CREATE TABLE $ks.t (name text, n int, PRIMARY KEY (name, n));
        INSERT INTO $ks.t (name, n) VALUES ('ada', 1);
        INSERT INTO $ks.t (name, n) VALUES ('Ada', 2)",
    );
    let mut target = shared(Version::V5);
    let rule = "{column: name, masks: [{type: transform_case, transform: uppercase}]}";
    target.set("jobs.j.source", json!({"keyspace": source.keyspace}));
    target.write("rules.yaml", &source.ruleset(&mask_t(rule)));
    let (_proxy, _gate) = hold_run(&mut target, Point::WriteBlock);
    wait_until("the other split to be staged", || {
        staged(&target).len() == 2
    });

    target
        .start()
        .ctl("run wait 1")
        .exits(5)
        .says("collide 1 time");

    assert_eq!(target.tables(), ["dm_run_history"]);
}

#[test]
fn a_daemon_that_is_killed_around_the_commit_finishes_the_copy() {
    let mut copy = NightlyCopy::on(Cluster::shared(Version::V5));
    let proxy = copy.target.proxy();

    // Each kill but the first hits the recovery from the one before.
    for place in [
        Point::RecordStaged.of("orders"),
        Point::Arm.of("orders"),
        Point::ChangeSchema.nth(2),
        Point::WriteRows.of("orders"),
    ] {
        let gate = proxy.hold(place);
        copy.target.start().ok("job run j --detach");
        gate.wait_until_reached();
        copy.target.kill();
    }
    copy.target.start();

    assert!(copy.assert_is_one_whole_copy());
    assert_eq!(copy.target.json("run list")[0]["id"], "2");
}

#[test]
fn a_node_of_three_that_dies_in_a_copy_leaves_one_whole_copy() {
    let cluster = Cluster::trio(Version::V5);
    let mut copy = NightlyCopy::on(&cluster);
    let (_proxy, gate) = hold_run(&mut copy.target, Point::WriteBlock.nth(20));

    cluster.nodes[1].kill_and_lose_commit_log();
    gate.open();
    cluster.heal();

    assert!(copy.assert_is_one_whole_copy());
}

#[test]
fn an_application_may_write_to_the_target_but_a_doubled_counter_is_written_again() {
    let (source, mut target) = source_and_target(50);
    source.cql(
        "CREATE TABLE $ks.hits (id int PRIMARY KEY, n counter);
        UPDATE $ks.hits SET n = n + 5 WHERE id = 1",
    );
    target.write("rules.yaml", &source.ruleset(&mask_t(EMAIL)));
    let (proxy, gate) = hold_run(&mut target, Point::WriteRows.of("t"));

    target.cql(
        "INSERT INTO $ks.t (id, plan) VALUES (100, 'new');
        INSERT INTO $ks.t (id) VALUES (101);
        UPDATE $ks.t SET plan = 'new' WHERE id = 7",
    );
    gate.open();

    target.ok("run wait 1").says("their writes stay");
    assert_eq!(census(&target), (52, 2));
    assert_eq!(count_plan(&target, "new"), 2);

    proxy.once(Point::WriteRows.of("hits"), || Fate::LoseReply);
    target.ok("job run j").omits("their writes stay");
    assert_eq!(target.lines("* FROM $ks.hits"), ["[1,5]"]);
    assert_eq!(census(&target), (50, 0));

    // Masking the copy in place would mask the masks.
    target.set("jobs.j.source", ()).run("skipped");
}

#[test]
fn of_two_daemons_only_one_writes() {
    let (source, mut first) = source_and_target(20);
    source.cql(
        "CREATE TABLE $ks.lists (id int PRIMARY KEY, l list<int>);
        INSERT INTO $ks.lists (id, l) VALUES (1, [1, 2])",
    );
    first.write("rules.yaml", &source.ruleset(&mask_t(EMAIL)));
    let mut second = first.twin();

    // A copy that is still staging gives way.
    let (_proxy, staging) = hold_run(&mut first, Point::WriteBlock);
    second.start().run("succeeded");
    staging.open();
    first.ctl("run wait 1").exits(5).says("another daemon");

    // One that is committed does not.
    let (_proxy, writing) = hold_run(&mut first, Point::WriteRows);
    second
        .ctl("job run j")
        .exits(4)
        .says("in the middle of run 2");
    writing.open();
    first.ok("run wait 2");

    assert_eq!(first.lines("* FROM $ks.lists"), ["[1,[1,2]]"]);
    assert_eq!(census(&first), (20, 0));
    assert_eq!(first.tables(), ["dm_run_history", "lists", "t"]);
}

#[test]
fn the_next_copy_replaces_an_abandoned_one_and_waits_for_its_unanswered_truncate() {
    let (_source, mut target) = source_and_target(20);
    let proxy = target.proxy();
    target.start().run("succeeded");

    let late = Gate::default();
    let mut fates = vec![Fate::Fail(INVALID), Fate::BreakAndHold(late.clone())];
    proxy.rule(move |statement| match statement.point {
        Some(Point::Truncate) => fates.pop().unwrap_or(Fate::Pass),
        _ => Fate::Pass,
    });
    target.ctl("job run j").exits(6).says("kept in staging");
    target.ok("run abandon 2 --force");
    target.ctl("job check j --max-age 1h").exits(1);

    target.ok("job run j --detach");
    target.wait_for_output("run show 3", "a TRUNCATE that got no answer");
    late.open();

    target.ok("run wait 3");
    assert_eq!(census(&target), (20, 0));
}
