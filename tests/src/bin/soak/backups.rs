//! Disturbs the masking of three nodes' snapshots into S3, by a daemon and in shards.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use cassmask_tests::{
    Dice, Scene,
    backups::{self, Masked, S3, files_below, shop},
    crash, json,
    process::{self, Process},
    proxy::Proxy,
    sstables::Snapshot,
    wait_until,
};

use crate::{
    faults::{self, Fault},
    shared::{Route, Shared},
};

const USERS: usize = 1500;
const MOST_FAULTS_IN_A_RUN: usize = 12;
const MOST_FAULTS_IN_A_STEP: usize = 3;
const STEPS: [&str; 6] = [
    "prepare --shards 2",
    "gather --shard 0",
    "gather --shard 1",
    "mask --shard 0",
    "mask --shard 1",
    "finish",
];

pub struct Backup<'a> {
    shared: &'a Shared<'a>,
    scene: Scene<'a>,
    snapshot: Snapshot,
    store: Proxy,
    bucket: String,
    /// The tables into which each result is loaded.
    target: Scene<'a>,
    undisturbed: Vec<String>,
    /// How long a run takes when nothing disturbs it.
    duration: Duration,
}

impl<'a> Backup<'a> {
    pub fn take(shared: &'a Shared<'a>) -> Self {
        let server = S3::shared();
        let store = Proxy::of_bytes(server.port);
        let bucket = server.bucket();

        let _nodes_up = shared.keep_nodes_up();
        let mut scene = Scene::on(shared.cluster);
        scene.env = server.env();
        let endpoint = format!("http://127.0.0.1:{}", store.port);
        scene.env.push(("AWS_ENDPOINT", endpoint));
        shop::load_shop(&scene, USERS);
        let snapshot = Snapshot::take(&scene);

        let started = Instant::now();
        let options = format!("{} --to s3://{bucket}/undisturbed", snapshot.options());
        backups::mask(&scene, &options).exits(0);
        let duration = started.elapsed();

        let masked = Masked::at(&scene, "undisturbed");
        server.download(&bucket, "undisturbed/", &masked.path);
        let target = Scene::on(shared.cluster);
        masked.load_into(&target);

        Self {
            shared,
            scene,
            snapshot,
            store,
            bucket,
            undisturbed: shop::cells(&target),
            target,
            duration,
        }
    }

    pub fn disturb(&self, dice: &mut Dice) {
        let prefix = format!("masked{}", process::serial());
        let output = format!("s3://{}/{prefix}", self.bucket);

        if dice.below(2) == 0 {
            self.disturb_daemon(&output, dice);
        } else {
            for step in STEPS {
                self.disturb_step(&output, step, dice);
            }
        }

        self.check(&prefix);
        self.shared.count_job(Route::Backup);
    }

    /// The daemon must finish by itself.
    fn disturb_daemon(&self, output: &str, dice: &mut Dice) {
        let nodes_up = self.shared.keep_nodes_up();
        let mut daemon = self.scene.twin();
        drop(nodes_up);

        let source = json!({
            "backup": self.snapshot.data_directories,
            "name": self.snapshot.tag,
            "keyspace": daemon.keyspace,
        });
        let job = json!({"source": source, "output": output, "ruleset": "rules.yaml"});
        daemon.env = self.scene.env.clone();
        daemon.set("jobs.j", job).set("clusters", json!({}));
        daemon.start().ok("job run j --detach");

        for _ in 0..1 + dice.below(MOST_FAULTS_IN_A_RUN) {
            let delay = sleep_up_to(self.duration / 2, dice);
            if daemon.json("run list")[0]["state"] != "running" {
                continue;
            }

            let fault = faults::draw(dice, &faults::OVER_S3);
            self.strike(fault, daemon.pid(), dice);
            if fault == Fault::Kill {
                daemon.start();
            }
            let place = format!("after {delay} ms more of a daemon's run");
            self.shared.count_fault(Route::Backup, fault, &place);
        }

        wait_until("the run to end", || crash::have_all_runs_ended(&daemon));
        daemon.ok("job check j --max-age 1h");
    }

    /// A step that does not succeed is run again, as Spark or Kubernetes would run it.
    fn disturb_step(&self, output: &str, step: &str, dice: &mut Dice) {
        let options = format!("{} --to {output} --step {step}", self.snapshot.options());

        for _ in 0..dice.below(MOST_FAULTS_IN_A_STEP + 1) {
            let log = process::open_log(&self.scene.folder);
            let mut command = backups::command(&self.scene, &options);
            command.stdout(log.try_clone().unwrap()).stderr(log);
            let mut process = Process::spawn(command);

            let delay = sleep_up_to(self.duration / 2, dice);
            if !process.has_ended() {
                let fault = faults::draw(dice, &faults::OVER_S3);
                self.strike(fault, process.pid(), dice);
                let place = format!("{delay} ms into `{step}`");
                self.shared.count_fault(Route::Backup, fault, &place);
            }
            if process.wait() == Some(0) {
                return;
            }
        }
        backups::mask(&self.scene, &options).exits(0);
    }

    fn strike(&self, fault: Fault, pid: u32, dice: &mut Dice) {
        match fault {
            Fault::Kill => process::send(pid, process::Signal::SIGKILL),
            Fault::Pause => faults::pause(pid, dice),
            Fault::Cut => self.store.cut(),
            Fault::KillNode | Fault::PauseNode => panic!("a backup is masked with no node"),
        }
    }

    fn check(&self, prefix: &str) {
        let masked = Masked::at(&self.scene, prefix);
        S3::shared().download(&self.bucket, &format!("{prefix}/"), &masked.path);
        let files = files_below(&masked.path);
        assert!(files.contains(&"manifest.json".into()), "{files:?}");
        assert!(files.iter().all(|file| !file.starts_with('.')), "{files:?}");

        let _nodes_up = self.shared.keep_nodes_up();
        // A twin has a new session, which no killed node has broken.
        let target = self.target.twin();
        for table in shop::SHOP_TABLES {
            target.cql(&format!("TRUNCATE $ks.{table}"));
        }
        masked.import_into(&target);

        assert!(shop::cells(&target) == self.undisturbed, "{prefix} differs");
        fs::remove_dir_all(&masked.path).unwrap();
    }
}

/// The sleep waits for nothing. It chooses the point of the next fault. Returns its milliseconds.
fn sleep_up_to(longest: Duration, dice: &mut Dice) -> usize {
    let millis = dice.below(longest.as_millis() as usize + 1);
    thread::sleep(Duration::from_millis(millis as u64));
    millis
}
