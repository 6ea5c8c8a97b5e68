//! A copy that replaces yesterday's, and the check that no crash leaves a mix of the two.

use std::sync::OnceLock;

use crate::{
    cluster::Cluster,
    crash, json,
    point::{Place, Point},
    process,
    scene::Scene,
    wait::wait_until,
};

const YESTERDAY: &str = "
    CREATE TABLE $ks.notes (id int PRIMARY KEY, body text);
    INSERT INTO $ks.notes (id, body) VALUES (1, 'yesterday');
    CREATE TABLE $ks.hits (id int PRIMARY KEY, n counter);
    UPDATE $ks.hits SET n = n + 5 WHERE id = 1";

/// Every table changes. The target has to alter one, and to create one anew.
const TODAY: &str = "
    ALTER TABLE $ks.users ADD plan text;
    UPDATE $ks.users SET plan = 'pro' WHERE email = 'user7@mail.test';
    UPDATE $ks.orders USING TIMESTAMP 900 SET items = ['c', 'd'] WHERE id = 3 AND line = 1;
    UPDATE $ks.hits SET n = n + 2 WHERE id = 1;
    DROP TABLE $ks.notes;
    CREATE TABLE $ks.notes (id text PRIMARY KEY, body text);
    INSERT INTO $ks.notes (id, body) VALUES ('one', 'today')";

/// Each step of the copy, and the middle of those that take several statements.
pub const STEPS: &[Place] = &[
    Point::Claim.of("orders"),
    Point::CreateStaging.first(),
    Point::WriteBlock.nth(2),
    Point::WriteBlock.nth(20),
    Point::WriteBlock.nth(45),
    Point::ReadBlock.first(),
    Point::RecordStaged.of("orders"),
    Point::Arm.first(),
    Point::Arm.of("users"),
    Point::ChangeSchema.first(),
    Point::ChangeSchema.nth(2),
    Point::AnnounceTruncate.first(),
    Point::Truncate.of("orders"),
    Point::ConfirmTruncate.first(),
    Point::WriteRows.of("hits"),
    Point::WriteRows.of("orders"),
    Point::Truncate.of("users"),
    Point::RecordVerified.of("orders"),
    Point::DropStaging.first(),
    Point::Release.of("orders"),
];

/// A target that holds yesterday's copy, and whose job `j` is ready to make today's.
pub struct NightlyCopy<'a> {
    pub source: Scene<'a>,
    pub target: Scene<'a>,
    yesterday: Vec<String>,
}

impl<'a> NightlyCopy<'a> {
    pub fn on(cluster: &'a Cluster) -> Self {
        Self::between(crash::scene(cluster), Scene::on(cluster))
    }

    /// `source` is from `crash::scene`, and `target` is empty.
    pub fn between(source: Scene<'a>, mut target: Scene<'a>) -> Self {
        target.set("jobs.j.source", json!({"keyspace": source.keyspace}));

        source.cql(YESTERDAY);
        target.write("rules.yaml", &source.ruleset(crash::TASKS));
        target.start().run("succeeded");
        let yesterday = dump(&target);

        source.cql(TODAY);
        target.write("rules.yaml", &source.ruleset(crash::TASKS));
        for node in &source.cluster.nodes {
            node.flush(&source.keyspace);
        }

        Self {
            source,
            target,
            yesterday,
        }
    }

    /// Starts nothing: today's copy must be finished by itself, unless yesterday's is untouched.
    /// Returns whether it was finished.
    #[track_caller]
    pub fn assert_is_one_whole_copy(&mut self) -> bool {
        let target = &mut self.target;
        crash::wait_until_settled(target);

        let runs = target.json("run list");
        let (_yesterday, today) = runs.as_array().unwrap().split_last().unwrap();
        let is_finished = today.iter().any(|run| run["state"] == "succeeded");
        if is_finished {
            assert_eq!(dump(target), undisturbed_dump(target.cluster));
        } else {
            assert_eq!(dump(target), self.yesterday);
        }

        let tables = ["dm_run_history", "hits", "notes", "orders", "users"];
        wait_until("the last of our tables to go", || target.tables() == tables);
        assert_eq!(process::files_with(&target.folder, "@mail.test"), [""; 0]);
        is_finished
    }
}

fn dump(scene: &Scene<'_>) -> Vec<String> {
    let mut lines = crash::dump(scene);
    for table in ["users", "notes", "hits"] {
        lines.extend(scene.lines(&format!("* FROM $ks.{table}")));
    }
    lines
}

/// Today's copy, after a run that nothing disturbed.
pub fn undisturbed_dump(cluster: &Cluster) -> Vec<String> {
    static KNOWN: [OnceLock<Vec<String>>; 2] = [const { OnceLock::new() }; 2];

    let known = KNOWN[cluster.version as usize].get_or_init(|| {
        let copy = NightlyCopy::on(cluster);
        copy.target.run("succeeded");

        for query in [
            "* FROM $ks.notes",
            "* FROM $ks.hits",
            "id, line, items FROM $ks.orders",
        ] {
            assert_eq!(copy.target.lines(query), copy.source.lines(query));
        }
        let lines = dump(&copy.target);
        assert!(!lines.concat().contains("plain-"));
        assert!(lines.concat().contains("\"pro\""));
        lines
    });
    known.clone()
}
