//! Masking inside collections, and masking many small tables.

use std::ops::Range;

use cassmask_tests::{Cluster, Scene};

use crate::{
    measure::{self, at_most, seconds, timed},
    setup,
};

const NESTED_SCHEMA: &str = "
    CREATE TYPE $ks.home (street text, zip int);
    CREATE TABLE $ks.t (
        id int PRIMARY KEY, mails set<text>, calls list<int>, attrs map<text, text>, at home
    )";

const NESTED_TASKS: &str = "tasks:
- type: mask_table
  table: t
  rules:
  - column: mails
    masks: [{type: json, transforms: [{path: ['*'], masks: [{type: email}]}]}]
  - column: attrs
    masks: [{type: json, transforms: [{path: [phone], masks: [{type: imitate}]}]}]
  - column: at
    masks: [{type: json, others: keep, transforms: [{path: [street], masks: [{type: imitate_unique}]}]}]";

const TABLES: usize = 100;

pub fn shapes() {
    let cluster = setup::cluster(1);
    nested_values(&cluster);
    many_tables(&cluster);
}

fn batch(ids: Range<usize>, insert: impl Fn(usize) -> String) -> String {
    let inserts: String = ids.map(insert).collect();
    format!("BEGIN UNLOGGED BATCH {inserts} APPLY BATCH")
}

fn nested_values(cluster: &Cluster) {
    let mut scene = Scene::on(cluster);
    scene.cql(NESTED_SCHEMA);
    let first_ids = (0..100_000).step_by(10);
    scene.cql_all(first_ids.map(|first| batch(first..first + 10, insert_nested)));
    scene.rules(NESTED_TASKS);
    let kept_parts = "id, calls, at.zip, attrs['k'] FROM $ks.t";
    let kept = scene.lines(kept_parts);

    measure::job("100,000 rows of collections and a UDT", &mut scene);

    assert!(scene.lines(kept_parts) == kept);
    let masked = scene.lines("mails, at FROM $ks.t").concat();
    assert!(!masked.contains("\"plain"));
}

fn insert_nested(id: usize) -> String {
    format!(
        "INSERT INTO $ks.t (id, mails, calls, attrs, at) \
         VALUES ({id}, {{'plain{id}', 'plain.{id}'}}, [1, 2, {id}], \
         {{'phone': '555{id}', 'k': 'v'}}, {{street: 'plain', zip: {id}}});"
    )
}

fn many_tables(cluster: &Cluster) {
    let mut scene = Scene::on(cluster);
    for table in 0..TABLES {
        scene.cql(&format!(
            "CREATE TABLE $ks.t{table} (id int PRIMARY KEY, email text, plan text)"
        ));
    }
    scene.cql_all((0..TABLES).flat_map(batches_of_users));

    let (discover, ruleset) = timed(|| scene.start().ok("discover $ks").out);
    scene.write("rules.yaml", &ruleset);
    let plan = seconds(|| scene.ok("job plan j"));
    measure::job("100 tables of 1,000 rows", &mut scene);
    let second_plan = seconds(|| scene.start().ok("job plan j"));

    at_most("seconds for discover", discover, 10.0);
    at_most("seconds for plan", plan, 10.0);
    at_most("seconds for plan, once they are masked", second_plan, 10.0);
    for table in 0..TABLES {
        let emails = scene.lines(&format!("email FROM $ks.t{table}")).concat();
        assert_eq!(emails.matches("@example.com").count(), 1000);
    }
}

fn batches_of_users(table: usize) -> impl Iterator<Item = String> {
    let insert = move |id| {
        format!(
            "INSERT INTO $ks.t{table} (id, email, plan) VALUES ({id}, 'u{id}@mail.test', 'free');"
        )
    };
    let first_ids = (0..1000).step_by(100);
    first_ids.map(move |first| batch(first..first + 100, insert))
}
