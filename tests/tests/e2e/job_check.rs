//! `job check` says yes only if the tables are masked now.

use cassmask_tests::{
    Point, Reply, Scene, Version, json,
    proxy::{Fate, INVALID},
};

use crate::{EMAIL, load_users, mask_t, restore, shared, source_and_target, users};

on_both!(restored_rows_are_a_no_however_they_came_back);

fn check(it: &Scene<'_>) -> Reply {
    it.ctl("job check j --max-age 26h")
}

fn masked_users(version: Version, rows: usize) -> Scene<'static> {
    let mut it = shared(version);
    users(&it, rows);
    it.start().run("succeeded");
    it
}

fn restored_rows_are_a_no_however_they_came_back(version: Version) {
    let it = masked_users(version, 3000);
    check(&it)
        .exits(0)
        .says("a sample of 1,024 rows shows no originals");

    restore(&it, 3000);
    check(&it)
        .exits(1)
        .says(&it.fill("No: original rows are back in $ks.t"))
        .omits("plain-");
    it.run("succeeded");
    check(&it).exits(0);

    // A dump that is loaded over a tenth of the table, with new write times.
    let reload = |id| {
        it.fill(&format!(
            "UPDATE $ks.t SET email = 'plain-$ks-{id}@mail.test' WHERE id = {id}"
        ))
    };
    it.cql.run_all((0..300).map(reload));
    check(&it).exits(1).says("original rows are back");
}

#[test]
fn rows_that_the_run_never_saw_are_a_no_if_they_are_older_or_replace_the_table() {
    let it = masked_users(Version::V5, 20);

    // Files that are streamed in beside the masked rows.
    load_users(&it, 21);
    check(&it).exits(1).says("original rows are back");

    it.cql("TRUNCATE $ks.t;\n INSERT INTO $ks.t (id, email) VALUES (77, 'new@mail.test')");
    check(&it).exits(1).says("was emptied and filled again");
}

#[test]
fn originals_are_seen_where_only_the_key_is_masked_or_the_table_is_emptied() {
    let mut it = shared(Version::V5);
    it.cql("CREATE TABLE $ks.t (id int PRIMARY KEY);\n CREATE TABLE $ks.sessions (id text PRIMARY KEY, ip text)");
    it.cql
        .run_all((1..=300).map(|id| it.fill(&format!("INSERT INTO $ks.t (id) VALUES ({id})"))));
    let session = "INSERT INTO $ks.sessions (id, ip) VALUES ('s1', '203.0.113.7')";
    it.cql(session);
    it.rules(
        &(mask_t("{column: id, masks: [{type: imitate_unique}]}")
            + "\n- {type: truncate_table, table: sessions}"),
    );
    it.start().run("succeeded");
    it.cql("INSERT INTO $ks.sessions (id, ip) VALUES ('a tester', '192.0.2.1')");
    check(&it).exits(0);

    it.cql(session);
    it.cql
        .run_all((1..=300).map(|id| it.fill(&format!("INSERT INTO $ks.t (id) VALUES ({id})"))));

    check(&it)
        .exits(1)
        .says(&it.fill("are back in $ks.t"))
        .says(&it.fill("are back in $ks.sessions"));
}

#[test]
fn what_testers_do_is_no_sign_of_a_restore() {
    let mut it = shared(Version::V5);
    users(&it, 20);
    it.rules(&(mask_t(EMAIL) + "\n  where: id IN (1, 2, 3, 4)"));
    it.start().run("succeeded");

    it.cql("INSERT INTO $ks.t (id, email, plan) VALUES (99, 'a tester', 'pro');\n DELETE FROM $ks.t WHERE id = 4");
    check(&it).exits(0);
    (0..20).for_each(|id| {
        it.cql(&format!(
            "UPDATE $ks.t SET email = 'a tester' WHERE id = {id}"
        ))
    });
    check(&it).exits(0);
}

#[test]
fn a_later_run_that_is_going_or_ended_badly_is_a_no() {
    let mut it = masked_users(Version::V5, 20);
    let proxy = it.proxy();

    let survey = proxy.hold(Point::Survey);
    it.ok("job run j --detach");
    survey.wait_until_reached();
    check(&it).exits(1).says("run 2 is running");
    survey.open();
    it.ok("run wait 2");
    check(&it).exits(0);

    it.ctl("job run j --expect-fresh").exits(4);
    check(&it).exits(1).says("run 3 ended as failed");

    restore(&it, 20);
    proxy.once(Point::WriteRows, || Fate::Fail(INVALID));
    it.run("interrupted");
    check(&it).exits(1).says("run 4 ended as interrupted");
    it.ok("run resume 4");
    check(&it).exits(0);
}

#[test]
fn a_change_to_the_job_its_rules_or_its_keyspace_is_a_no() {
    let mut it = masked_users(Version::V5, 5);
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
        it.rules(&rules);
        check(&it).exits(1).says(words);
    }
    it.rules(&format!("# Only a comment differs.\n{}", mask_t(EMAIL)));
    check(&it).exits(0);

    it.write("another", "another secret that is long enough, too");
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
            json!(cassmask_tests::process::free_port()),
            3,
            "connection refused",
        ),
    ] {
        let before = it.get(key);
        check(it.set(key, value)).exits(code).says(words);
        it.set(key, before);
    }

    it.cql("ALTER TABLE $ks.t ADD phone text");
    check(&it).exits(1).says(&it.fill("$ks.t.phone"));
}

#[test]
fn an_edit_that_a_broken_configuration_keeps_out_refuses_the_run() {
    let mut it = masked_users(Version::V5, 5);
    it.set("jobs.j.shedule", "@daily").run("skipped");

    it.rules(&mask_t(
        "{column: email, masks: [{type: email}]}, {column: plan, $X}",
    ));

    check(&it).exits(1).says("rules.yaml is not in force");
    it.ctl("job run j")
        .exits(4)
        .says("rules.yaml is not in force");
}

#[test]
fn originals_in_a_copy_are_a_no() {
    let (from, mut to) = source_and_target(20);
    to.start().run("succeeded");
    check(&to).exits(0);

    to.cql(&format!(
        "UPDATE $ks.t SET email = 'plain-{}-7@mail.test' WHERE id = 7",
        from.keyspace
    ));

    check(&to).exits(1).says("original rows are back");
    to.run("succeeded");
    check(&to).exits(0);
}

#[test]
fn rows_that_come_after_a_run_on_an_empty_table_are_a_no() {
    let it = masked_users(Version::V5, 0);

    it.cql("INSERT INTO $ks.t (id, email) VALUES (1, 'late@mail.test')");

    check(&it).exits(1).says("is newer than the last run");
}

#[test]
fn one_original_column_or_key_is_a_no_whatever_stands_beside_it() {
    for (key, rules) in [
        ("id", format!("{EMAIL}, {{column: token, $X}}")),
        ("email", EMAIL.to_owned()),
    ] {
        let mut it = shared(Version::V5);
        it.cql(&format!(
            "CREATE TABLE $ks.t (id int, email text, token text, PRIMARY KEY ({key}))"
        ));
        let insert = |token: &str| {
            format!("INSERT INTO $ks.t (id, email, token) VALUES (1, 'ada@mail.test', '{token}')")
        };
        it.cql(&insert("yesterday"));
        it.cql("INSERT INTO $ks.t (id, email) VALUES (2, 'bob@mail.test')");
        it.rules(&mask_t(&rules));
        it.start().run("succeeded");

        it.cql(&insert("today"));

        check(&it).exits(1).says("original rows are back");
    }
}

#[test]
fn a_short_value_that_a_tester_happens_to_put_back_is_no_sign() {
    let mut it = shared(Version::V5);
    users(&it, 30);
    it.rules(&mask_t(&format!("{EMAIL}, {{column: plan, $X}}")));
    it.start().run("succeeded");

    it.cql("UPDATE $ks.t SET plan = 'free' WHERE id = 1");
    check(&it).exits(0);

    (0..30).for_each(|id| it.cql(&format!("UPDATE $ks.t SET plan = 'free' WHERE id = {id}")));
    check(&it).exits(1).says("original rows are back");
}
