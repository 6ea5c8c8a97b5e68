//! `job check` says yes only if the tables are masked now.

use cassmask_tests::{
    Point, Reply, Scene, Version, json,
    process::free_port,
    proxy::{Fate, INVALID},
};

use crate::{EMAIL, load_users, mask_t, restore, shared, source_and_target, users};

on_both!(restored_rows_are_a_no_however_they_came_back);

fn check(scene: &Scene<'_>) -> Reply {
    scene.ctl("job check j --max-age 26h")
}

fn masked_users(version: Version, rows: usize) -> Scene<'static> {
    let mut scene = shared(version);
    users(&scene, rows);
    scene.start().run("succeeded");
    scene
}

fn restored_rows_are_a_no_however_they_came_back(version: Version) {
    let scene = masked_users(version, 3000);
    check(&scene)
        .exits(0)
        .says("a sample of 1,024 rows shows no originals");

    restore(&scene, 3000);
    check(&scene)
        .exits(1)
        .says(&scene.fill("No: original rows are back in $ks.t"))
        .omits("plain-");
    scene.run("succeeded");
    check(&scene).exits(0);

    // A dump that is loaded over a tenth of the table, with new write times.
    let reload = |id| {
        scene.fill(&format!(
            "UPDATE $ks.t SET email = 'plain-$ks-{id}@mail.test' WHERE id = {id}"
        ))
    };
    scene.cql.run_all((0..300).map(reload));
    check(&scene).exits(1).says("original rows are back");
}

#[test]
fn rows_that_the_run_never_saw_are_a_no_if_they_are_older_or_replace_the_table() {
    let scene = masked_users(Version::V5, 20);

    // Files that are streamed in beside the masked rows.
    load_users(&scene, 21);
    check(&scene).exits(1).says("original rows are back");

    scene.cql(
        "TRUNCATE $ks.t;
        INSERT INTO $ks.t (id, email) VALUES (77, 'new@mail.test')",
    );
    check(&scene).exits(1).says("was emptied and filled again");
}

#[test]
fn originals_are_seen_where_only_the_key_is_masked_or_the_table_is_emptied() {
    let mut scene = shared(Version::V5);
    scene.cql(
        "CREATE TABLE $ks.t (id int PRIMARY KEY);
        CREATE TABLE $ks.sessions (id text PRIMARY KEY, ip text)",
    );
    scene
        .cql
        .run_all((1..=300).map(|id| scene.fill(&format!("INSERT INTO $ks.t (id) VALUES ({id})"))));
    let session = "INSERT INTO $ks.sessions (id, ip) VALUES ('s1', '203.0.113.7')";
    scene.cql(session);
    scene.rules(
        &(mask_t("{column: id, masks: [{type: imitate_unique}]}")
            + "\n- {type: truncate_table, table: sessions}"),
    );
    scene.start().run("succeeded");
    scene.cql("INSERT INTO $ks.sessions (id, ip) VALUES ('a tester', '192.0.2.1')");
    check(&scene).exits(0);

    scene.cql(session);
    scene
        .cql
        .run_all((1..=300).map(|id| scene.fill(&format!("INSERT INTO $ks.t (id) VALUES ({id})"))));

    check(&scene)
        .exits(1)
        .says(&scene.fill("are back in $ks.t"))
        .says(&scene.fill("are back in $ks.sessions"));
}

#[test]
fn what_testers_do_is_no_sign_of_a_restore() {
    let mut scene = shared(Version::V5);
    users(&scene, 20);
    scene.rules(&(mask_t(EMAIL) + "\n  where: id IN (1, 2, 3, 4)"));
    scene.start().run("succeeded");

    scene.cql(
        "INSERT INTO $ks.t (id, email, plan) VALUES (99, 'a tester', 'pro');
        DELETE FROM $ks.t WHERE id = 4",
    );
    check(&scene).exits(0);
    for id in 0..20 {
        scene.cql(&format!(
            "UPDATE $ks.t SET email = 'a tester' WHERE id = {id}"
        ));
    }
    check(&scene).exits(0);
}

#[test]
fn a_later_run_that_is_going_or_ended_badly_is_a_no() {
    let mut scene = masked_users(Version::V5, 20);
    let proxy = scene.proxy();

    let survey = proxy.hold(Point::Survey);
    scene.ok("job run j --detach");
    survey.wait_until_reached();
    check(&scene).exits(1).says("run 2 is running");
    survey.open();
    scene.ok("run wait 2");
    check(&scene).exits(0);

    scene.ctl("job run j --expect-fresh").exits(4);
    check(&scene).exits(1).says("run 3 ended as failed");

    restore(&scene, 20);
    proxy.once(Point::WriteRows, || Fate::Fail(INVALID));
    scene.run("interrupted");
    check(&scene).exits(1).says("run 4 ended as interrupted");
    scene.ok("run resume 4");
    check(&scene).exits(0);
}

#[test]
fn a_change_to_the_job_its_rules_or_its_keyspace_is_a_no() {
    let mut scene = masked_users(Version::V5, 5);
    let other = shared(Version::V5);
    users(&other, 5);

    for (rules, words) in [
        (
            mask_t("{column: email, masks: [{type: email}]}, {column: plan, $X}"),
            "have changed since it was masked",
        ),
        (
            mask_t("{column: email, masks: [{type: emial}]}"),
            "did you mean `email`?",
        ),
    ] {
        scene.rules(&rules);
        check(&scene).exits(1).says(words);
    }
    scene.rules(&format!("# Only a comment differs.\n{}", mask_t(EMAIL)));
    check(&scene).exits(0);

    scene.write("another", "another secret that is long enough, too");
    for (key, value, code, words) in [
        (
            "jobs.j.keyspace",
            json!(other.keyspace),
            1,
            "keyspace or source has changed",
        ),
        ("secret_file", json!("another"), 1, "under another secret"),
        (
            "clusters.c.port",
            json!(free_port()),
            3,
            "connection refused",
        ),
    ] {
        let before = scene.get(key);
        check(scene.set(key, value)).exits(code).says(words);
        scene.set(key, before);
    }

    scene.cql("ALTER TABLE $ks.t ADD phone text");
    check(&scene).exits(1).says(&scene.fill("$ks.t.phone"));
}

#[test]
fn an_edit_that_a_broken_configuration_keeps_out_refuses_the_run() {
    let mut scene = masked_users(Version::V5, 5);
    scene.set("jobs.j.shedule", "@daily").run("skipped");

    scene.rules(&mask_t(
        "{column: email, masks: [{type: email}]}, {column: plan, $X}",
    ));

    check(&scene).exits(1).says("rules.yaml is not in force");
    scene
        .ctl("job run j")
        .exits(4)
        .says("rules.yaml is not in force");
}

#[test]
fn originals_in_a_copy_are_a_no() {
    let (source, mut target) = source_and_target(20);
    target.start().run("succeeded");
    check(&target).exits(0);

    target.cql(&format!(
        "UPDATE $ks.t SET email = 'plain-{}-7@mail.test' WHERE id = 7",
        source.keyspace
    ));

    check(&target).exits(1).says("original rows are back");
    target.run("succeeded");
    check(&target).exits(0);
}

#[test]
fn rows_that_come_after_a_run_on_an_empty_table_are_a_no() {
    let scene = masked_users(Version::V5, 0);

    scene.cql("INSERT INTO $ks.t (id, email) VALUES (1, 'late@mail.test')");

    check(&scene).exits(1).says("is newer than the last run");
}

#[test]
fn one_original_column_or_key_is_a_no_whatever_stands_beside_it() {
    for (key, rules) in [
        ("id", format!("{EMAIL}, {{column: session, $X}}")),
        ("email", EMAIL.to_owned()),
    ] {
        let mut scene = shared(Version::V5);
        scene.cql(&format!(
            "CREATE TABLE $ks.t (id int, email text, session text, PRIMARY KEY ({key}))"
        ));
        let insert = |session: &str| {
            format!(
                "INSERT INTO $ks.t (id, email, session) VALUES (1, 'ada@mail.test', '{session}')"
            )
        };
        scene.cql(&insert("yesterday"));
        scene.cql("INSERT INTO $ks.t (id, email) VALUES (2, 'bob@mail.test')");
        scene.rules(&mask_t(&rules));
        scene.start().run("succeeded");

        scene.cql(&insert("today"));

        check(&scene).exits(1).says("original rows are back");
    }
}

#[test]
fn a_short_value_that_a_tester_happens_to_put_back_is_no_sign() {
    let mut scene = shared(Version::V5);
    users(&scene, 30);
    scene.rules(&mask_t(&format!("{EMAIL}, {{column: plan, $X}}")));
    scene.start().run("succeeded");

    scene.cql("UPDATE $ks.t SET plan = 'free' WHERE id = 1");
    check(&scene).exits(0);

    for id in 0..30 {
        scene.cql(&format!("UPDATE $ks.t SET plan = 'free' WHERE id = {id}"));
    }
    check(&scene).exits(1).says("original rows are back");
}
