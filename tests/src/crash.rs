//! A job that has a bit of everything, and the check that a crash does not change how it ends.

use std::sync::OnceLock;

use crate::{
    cluster::Cluster,
    point::{Place, Point},
    process,
    scene::Scene,
    tools::Version,
    wait::wait_until,
};

const ROWS: usize = 120;

const SCHEMA: &str = "
    CREATE TABLE $ks.users (email text PRIMARY KEY, name text, visits int, note text)
        WITH compression = {'enabled': false};
    CREATE TABLE $ks.orders (
        id int, line int, buyer text STATIC, items list<text>, tags set<text>,
        PRIMARY KEY (id, line)
    ) WITH compression = {'enabled': false}";

pub const TASKS: &str = "tasks:
- type: mask_table
  table: users
  rules:
  - {column: email, masks: [{type: email}]}
  - {column: name, masks: [{type: from_file, seed_file: last_names.csv}]}
- type: mask_table
  table: orders
  rules:
  - {column: buyer, masks: [{type: from_random_text, max: 9}]}";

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

/// Whether a process dies before or after the node gets the statement at a place.
#[derive(Debug, Clone, Copy)]
pub enum Moment {
    Before,
    After,
}

/// The job and its tables. Every name and buyer has `plain-$ks-` in it.
pub fn scene(cluster: &Cluster) -> Scene<'_> {
    let scene = Scene::on(cluster);
    scene.cql(SCHEMA);

    load(&scene);
    for node in &cluster.nodes {
        node.flush(&scene.keyspace);
    }

    scene.rules(TASKS);
    scene
}

pub fn load(scene: &Scene<'_>) {
    scene.cql_all((0..ROWS).flat_map(user_and_order));
}

fn user_and_order(n: usize) -> [String; 3] {
    let id = n / 4;
    let line = n % 4;
    [
        format!(
            "INSERT INTO $ks.users (email, name, visits) \
             VALUES ('user{n}@mail.test', 'plain-$ks-{n}', {n}) USING TIMESTAMP {}",
            100 + n
        ),
        format!(
            "UPDATE $ks.users USING TIMESTAMP 7 AND TTL 90000 \
             SET note = 'n{n}' WHERE email = 'user{n}@mail.test'"
        ),
        format!(
            "INSERT INTO $ks.orders (id, line, buyer, items, tags) \
             VALUES ({id}, {line}, 'plain-$ks-{id}', ['b', 'a{n}'], {{'t{n}'}}) \
             USING TIMESTAMP {}",
            500 + n
        ),
    ]
}

/// All that the tables hold, but for the run's own write time and the seconds that pass.
pub fn dump(scene: &Scene<'_>) -> Vec<String> {
    let users = "email, name, visits, note, WRITETIME(visits), WRITETIME(note), TTL(name)";
    let orders = match scene.cluster.version {
        Version::V4 => "id, line, buyer, items, tags",
        Version::V5 => "id, line, buyer, items, tags, WRITETIME(items), WRITETIME(tags)",
    };

    let mut lines = scene.lines(&format!("{users} FROM $ks.users"));
    lines.extend(scene.lines(&format!("{orders} FROM $ks.orders")));
    lines.push(format!("{} expire", count_expiring_notes(scene)));
    lines
}

fn count_expiring_notes(scene: &Scene<'_>) -> usize {
    scene
        .select("TTL(note) AS ttl FROM $ks.users")
        .iter()
        .filter_map(|row| row["ttl"].as_u64())
        .filter(|ttl| (80_000..=90_001).contains(ttl))
        .count()
}

/// The dump after a run that nothing disturbed.
pub fn undisturbed_dump(cluster: &Cluster) -> Vec<String> {
    static KNOWN: [OnceLock<Vec<String>>; 2] = [const { OnceLock::new() }; 2];

    let known = KNOWN[cluster.version as usize].get_or_init(|| {
        let mut scene = scene(cluster);
        scene.start().run("succeeded");

        let lines = dump(&scene);
        assert_eq!(lines.len(), 2 * ROWS + 1);
        assert!(!lines.concat().contains("plain-"));
        lines
    });
    known.clone()
}

/// The manifests in the ledger, one for each table that a run has claimed.
pub fn claims(scene: &Scene<'_>) -> Vec<String> {
    if !scene.tables().contains(&"dm_run_history".into()) {
        return Vec::new();
    }

    let mut manifests = scene.lines("manifest FROM $ks.dm_run_history");
    manifests.retain(|manifest| manifest != "[null]");
    manifests
}

pub fn have_all_runs_ended(scene: &Scene<'_>) -> bool {
    let runs = scene.json("run list");
    runs.as_array().unwrap().iter().all(|run| {
        let state = run["state"].as_str().unwrap();
        !["queued", "running", "interrupted"].contains(&state)
    })
}

/// Waits until the daemon has finished or rolled back every run, and has cleaned up.
#[track_caller]
pub fn wait_until_settled(scene: &mut Scene<'_>) {
    scene.cql = scene.cluster.cql();

    // A run may start while the keyspace is being looked at, so the runs are listed twice.
    wait_until("the daemon to finish or roll back", || {
        have_all_runs_ended(scene)
            && claims(scene).is_empty()
            && !scene.has_staging()
            && have_all_runs_ended(scene)
    });
}

/// Lets the daemon recover by itself, runs the job again in case it rolled back, and checks the result.
#[track_caller]
pub fn assert_recovers(scene: &mut Scene<'_>) {
    wait_until_settled(scene);
    scene.ok("job run j");

    assert_eq!(claims(scene), [""; 0]);
    assert_masked(scene);
}

#[track_caller]
pub fn assert_masked(scene: &Scene<'_>) {
    assert_eq!(dump(scene), undisturbed_dump(scene.cluster));
    assert_eq!(scene.files_with("plain-$ks-"), [""; 0]);
    assert_eq!(process::files_with(&scene.folder, "@mail.test"), [""; 0]);
    assert_eq!(scene.tables(), ["dm_run_history", "orders", "users"]);
}

/// Kills the daemon while the statement at `place` is on its way, and checks that the job recovers.
pub fn kill_daemon(cluster: &Cluster, moment: Moment, place: impl Into<Place>) {
    let mut scene = scene(cluster);
    let proxy = scene.proxy();
    let gate = proxy.hold(place);
    scene.start().ok("job run j --detach");
    gate.wait_until_reached();

    scene.kill();
    match moment {
        Moment::Before => {}
        Moment::After => gate.open(),
    }
    scene.start();

    assert_recovers(&mut scene);
}

/// Kills the first node, which loses its commit log, and checks that the job recovers.
pub fn kill_node(cluster: &Cluster, moment: Moment, place: impl Into<Place>) {
    let mut scene = scene(cluster);
    let proxy = scene.proxy();
    let gate = proxy.hold(place);
    scene.start().ok("job run j --detach");
    gate.wait_until_reached();

    match moment {
        Moment::Before => cluster.nodes[0].kill_and_lose_commit_log(),
        Moment::After => {
            let next_statement = proxy.hold_if(|_| true);
            gate.open();
            next_statement.wait_until_reached();
            cluster.nodes[0].kill_and_lose_commit_log();
            next_statement.open();
        }
    }
    cluster.heal();

    assert_recovers(&mut scene);
}
