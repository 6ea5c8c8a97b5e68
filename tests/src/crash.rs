//! A job that has a bit of everything, and the test that it ends, whatever befalls it, as an undisturbed run does.

use std::sync::OnceLock;

use crate::{Cluster, Place, Point, Scene, Version, wait_until};

const ROWS: usize = 120;
/// Each step of the job, and the middle of those that take several statements.
pub const STEPS: &[Place] = &[
    Point::Claim.of("users"),
    Point::CreateStaging.first(),
    Point::WriteBlock.nth(2),
    Point::ReadBlock.first(),
    Point::Arm.of("users"),
    Point::Arm.of("orders"),
    Point::AnnounceTruncate.first(),
    Point::Truncate.of("orders"),
    Point::ConfirmTruncate.first(),
    Point::WriteRows.first(),
    Point::WriteRows.nth(3),
    Point::Truncate.of("users"),
    Point::RecordVerified.of("users"),
    Point::RecordVerified.of("orders"),
    Point::DropStaging.first(),
    Point::Release.of("users"),
    Point::Release.of("orders"),
];

/// Every value that the job masks has `plain-$ks-` in it.
pub fn scene(cluster: &Cluster) -> Scene<'_> {
    let scene = Scene::on(cluster);
    scene.cql(
        "CREATE TABLE $ks.users (email text PRIMARY KEY, name text, visits int, note text) WITH compression = {'enabled': false};
         CREATE TABLE $ks.orders (id int, line int, buyer text STATIC, items list<text>, tags set<text>, PRIMARY KEY (id, line)) WITH compression = {'enabled': false}",
    );
    load(&scene);
    cluster
        .nodes
        .iter()
        .for_each(|node| node.flush(&scene.keyspace));
    scene.rules(
        "tasks:
         - {type: mask_table, table: users, rules: [{column: email, masks: [{type: email}]}, {column: name, masks: [{type: from_file, seed_file: last_names.csv}]}]}
         - {type: mask_table, table: orders, rules: [{column: buyer, masks: [{type: from_random_text, max: 9}]}]}",
    );
    scene
}

pub fn load(scene: &Scene<'_>) {
    let rows = (0..ROWS).flat_map(|n| {
        let (id, line) = (n / 4, n % 4);
        [
            format!("INSERT INTO $ks.users (email, name, visits) VALUES ('user{n}@mail.test', 'plain-$ks-{n}', {n}) USING TIMESTAMP {}", 100 + n),
            format!("UPDATE $ks.users USING TIMESTAMP 7 AND TTL 90000 SET note = 'n{n}' WHERE email = 'user{n}@mail.test'"),
            format!("INSERT INTO $ks.orders (id, line, buyer, items, tags) VALUES ({id}, {line}, 'plain-$ks-{id}', ['b', 'a{n}'], {{'t{n}'}}) USING TIMESTAMP {}", 500 + n),
        ]
    });
    scene
        .cql
        .run_all(rows.map(|statement| scene.fill(&statement)));
}

/// All but the run's own write time and the seconds that pass.
pub fn dump(scene: &Scene<'_>) -> Vec<String> {
    let times = if scene.cluster.version == Version::V5 {
        ", WRITETIME(items), WRITETIME(tags)"
    } else {
        ""
    };
    let expiring = scene
        .select("TTL(note) AS ttl FROM $ks.users")
        .iter()
        .filter(|row| {
            row["ttl"]
                .as_u64()
                .is_some_and(|ttl| (80_000..=90_001).contains(&ttl))
        })
        .count();
    let users = scene.lines(
        "email, name, visits, note, WRITETIME(visits), WRITETIME(note), TTL(name) FROM $ks.users",
    );
    [
        users,
        scene.lines(&format!(
            "id, line, buyer, items, tags{times} FROM $ks.orders"
        )),
        vec![format!("{expiring} expire")],
    ]
    .concat()
}

fn undisturbed(cluster: &Cluster) -> Vec<String> {
    static KNOWN: [OnceLock<Vec<String>>; 2] = [const { OnceLock::new() }; 2];
    let run = || {
        let mut scene = scene(cluster);
        scene.start().run("succeeded");
        Some(dump(&scene))
            .filter(|rows| rows.len() == 2 * ROWS + 1 && !rows.concat().contains("plain-"))
            .unwrap()
    };
    KNOWN[cluster.version as usize].get_or_init(run).clone()
}

/// Lets the daemon do what it does by itself, runs the job once more if it rolled back, and checks everything.
#[track_caller]
pub fn assert_recovers(scene: &mut Scene<'_>) {
    scene.cql = scene.cluster.cql();
    let is_at_rest = || {
        scene
            .json("run list")
            .as_array()
            .unwrap()
            .iter()
            .all(|run| {
                !["queued", "running", "interrupted"].contains(&run["state"].as_str().unwrap())
            })
    };
    let is_done = || claims(scene).is_empty() && !scene.has_staging();
    wait_until("the daemon to finish or roll back", || {
        is_at_rest() && is_done() && is_at_rest()
    });
    scene.ok("job run j");
    assert_eq!(claims(scene), [""; 0]);
    assert_masked(scene);
}

pub fn claims(scene: &Scene<'_>) -> Vec<String> {
    match scene.tables().contains(&"dm_run_history".into()) {
        true => scene
            .lines("manifest FROM $ks.dm_run_history")
            .into_iter()
            .filter(|it| it != "[null]")
            .collect(),
        false => Vec::new(),
    }
}

#[track_caller]
pub fn assert_masked(scene: &Scene<'_>) {
    assert_eq!(dump(scene), undisturbed(scene.cluster));
    assert_eq!(scene.files_with("plain-$ks-"), [""; 0]);
    assert_eq!(
        crate::process::files_with(&scene.folder, "@mail.test"),
        [""; 0]
    );
    assert_eq!(scene.tables(), ["dm_run_history", "orders", "users"]);
}

/// Kills the daemon, or the node, when the statement is on its way. With `lands`, the statement is let through first.
pub fn kill_at(cluster: &Cluster, place: impl Into<Place>, lands: bool, the_node: bool) {
    let mut scene = scene(cluster);
    let proxy = scene.proxy();
    let gate = proxy.hold(place);
    scene.start().ok("job run j --detach");
    gate.wait_until_reached();
    if the_node {
        if lands {
            let next = proxy.hold_if(|_| true);
            gate.open();
            next.wait_until_reached();
            cluster.nodes[0].kill_and_lose_commit_log();
            next.open();
        } else {
            cluster.nodes[0].kill_and_lose_commit_log();
        }
        cluster.heal();
    } else {
        scene.kill();
        if lands {
            gate.open();
        }
        scene.start();
    }
    assert_recovers(&mut scene);
}
