//! Masking tables of several sizes and shapes.

use cassmask_tests::{Cluster, Scene, json, wait_until};

use crate::{
    bare::{self, Content},
    cluster,
    measure::{self, Measured, at_most, seconds},
};

pub const MILLION: usize = 1_000_000;

pub fn loaded(cluster: &Cluster, rows: usize, per_partition: usize) -> (Scene<'_>, f64) {
    let scene = Scene::on(cluster);
    bare::create(&scene);
    let took = bare::write(&scene, rows, per_partition);
    settle(cluster);
    (scene, took)
}

/// So that one measurement does not pay for another's compactions.
fn settle(cluster: &Cluster) {
    let is_idle = |node: &cassmask_tests::node::Node| {
        node.get("CompactionManager", "Compactions") == json!([])
    };
    wait_until("compactions to end", || cluster.nodes.iter().all(is_idle));
}

pub fn checked(title: &str, scene: &mut Scene<'_>, original: Content) -> Measured {
    let measured = measure::job(title, scene);
    assert_eq!(
        bare::content(scene),
        Content {
            plain: 0,
            ..original
        }
    );
    settle(scene.cluster);
    measured
}

/// Nodes whose JIT has seen all of the work once.
pub fn warm(nodes: usize) -> Cluster {
    let cluster = cluster(nodes);
    let (mut scene, _) = loaded(&cluster, MILLION / nodes / 20 * 20, 4);
    bare::content(&scene);
    scene.start().run("succeeded");
    scene.cql("DROP KEYSPACE $ks");
    drop(scene);
    cluster
}

fn in_place(title: &str, cluster: &Cluster, rows: usize, per_partition: usize) -> Measured {
    let (mut scene, _) = loaded(cluster, rows, per_partition);
    let original = bare::content(&scene);
    let measured = checked(title, &mut scene, original);
    scene.cql("DROP KEYSPACE $ks");
    measured
}

pub fn scale() {
    let cluster = warm(1);
    let (one, ten) = (
        in_place("A million rows", &cluster, MILLION, 20),
        in_place("Ten million rows", &cluster, 10 * MILLION, 20),
    );
    at_most("times the time", ten.seconds / one.seconds, 12.0);
}

pub fn memory() {
    let cluster = cluster(1);
    in_place(
        "One partition of a million rows",
        &cluster,
        MILLION,
        MILLION,
    );

    let (mut scene, _) = loaded(&cluster, MILLION, 1);
    let original = bare::content(&scene);
    scene.rules(&bare::RULES.replace(
        "rules: [",
        "rules: [{column: p, masks: [{type: imitate_unique}]}, ",
    ));
    checked("A million masked keys", &mut scene, original);

    let mut scene = Scene::on(&cluster);
    bare::create(&scene);
    let (mut dice, insert) = (
        cassmask_tests::Dice(1),
        scene.fill(
            "INSERT INTO $ks.t (p, c, email, name, phone, note) VALUES (?, 0, 'plain.', 'plain n', 'plain +44 20', ?)",
        ),
    );
    let note: String = (0..1 << 20)
        .map(|_| char::from(b'a' + dice.below(26) as u8))
        .collect();
    (0..1000i64).for_each(|p| {
        drop(
            cassmask_tests::RUNTIME
                .block_on(scene.cql.session.query_unpaged(insert.as_str(), (p, &note)))
                .unwrap(),
        )
    });
    let original = bare::content(&scene);
    checked("A thousand cells of 1 MB", &mut scene, original);
}

pub fn shapes() {
    let cluster = cluster(1);
    let mut scene = Scene::on(&cluster);
    scene.cql("CREATE TYPE $ks.home (street text, zip int);\n CREATE TABLE $ks.t (id int PRIMARY KEY, mails set<text>, calls list<int>, attrs map<text, text>, at home)");
    let row = |n| {
        format!(
            "INSERT INTO $ks.t (id, mails, calls, attrs, at) VALUES ({n}, {{'plain{n}', 'plain.{n}'}}, [1, 2, {n}], {{'phone': '555{n}', 'k': 'v'}}, {{street: 'plain', zip: {n}}});"
        )
    };
    scene.cql.run_all((0..10_000).map(|batch| {
        scene.fill(&format!(
            "BEGIN UNLOGGED BATCH {} APPLY BATCH",
            (0..10).map(|n| row(batch * 10 + n)).collect::<String>()
        ))
    }));
    let inside = |column: &str, path: &str, mask: &str| {
        format!(
            "{{column: {column}, masks: [{{type: json, transforms: [{{path: [{path}], masks: [{{type: {mask}}}]}}]}}]}}"
        )
    };
    scene.rules(&format!(
        "tasks: [{{type: mask_table, table: t, rules: [{}]}}]",
        [
            inside("mails", "'*'", "email"),
            inside("attrs", "phone", "imitate"),
            inside("at", "street", "imitate_unique")
        ]
        .join(", ")
    ));
    let kept = scene.lines("id, calls, at.zip, attrs['k'] FROM $ks.t");
    measure::job("100,000 rows of collections and a UDT", &mut scene);
    assert!(
        scene.lines("id, calls, at.zip, attrs['k'] FROM $ks.t") == kept
            && !scene
                .lines("mails, at FROM $ks.t")
                .concat()
                .contains("\"plain")
    );

    let mut scene = Scene::on(&cluster);
    (0..100).for_each(|table| {
        scene.cql(&format!(
            "CREATE TABLE $ks.t{table} (id int PRIMARY KEY, email text, plan text)"
        ))
    });
    let rows = |table: usize, start: usize| {
        (start..start + 100)
            .map(|n| format!("INSERT INTO $ks.t{table} (id, email, plan) VALUES ({n}, 'u{n}@mail.test', 'free');"))
            .collect::<String>()
    };
    scene.cql.run_all((0..1000).map(|n| {
        scene.fill(&format!(
            "BEGIN UNLOGGED BATCH {} APPLY BATCH",
            rows(n / 10, n % 10 * 100)
        ))
    }));
    let (discover, found) = seconds(|| scene.start().ok("discover $ks").out);
    scene.write("rules.yaml", &found);
    let plan = seconds(|| scene.ok("job plan j")).0;
    measure::job("100 tables of 1,000 rows", &mut scene);
    at_most("seconds for discover", discover, 10.0);
    at_most("seconds for plan", plan, 10.0);
    at_most(
        "seconds for plan, once they are masked",
        seconds(|| scene.start().ok("job plan j")).0,
        10.0,
    );
    assert!((0..100).all(|table| {
        scene
            .lines(&format!("email FROM $ks.t{table}"))
            .concat()
            .matches("@example.com")
            .count()
            == 1000
    }));
}
