//! Disturbs the masking of three nodes' snapshots into S3, by a daemon and in shards.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use cassmask_tests::{
    Cluster, Dice, Scene,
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

const USERS: usize = 1000;
const MOST_FAULTS_IN_A_RUN: usize = 20;
const MOST_FAULTS_IN_A_STEP: usize = 8;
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
    source: Scene<'a>,
    snapshot: Snapshot,
    store: Proxy,
    bucket: String,
    /// The tables into which each result is loaded. Their node is never disturbed.
    target: Scene<'a>,
    undisturbed: Vec<String>,
    /// How long a whole run and each step take when nothing disturbs them.
    run_time: Duration,
    step_times: Vec<Duration>,
}

impl<'a> Backup<'a> {
    pub fn take(shared: &'a Shared<'a>) -> Self {
        let server = S3::shared();
        let store = Proxy::of_bytes(server.port);

        let mut source = Scene::on(shared.cluster);
        source.env = server.env();
        let endpoint = format!("http://127.0.0.1:{}", store.port);
        source.env.push(("AWS_ENDPOINT", endpoint));
        shop::load_shop(&source, USERS);

        let mut backup = Self {
            shared,
            snapshot: Snapshot::take(&source),
            source,
            store,
            bucket: server.bucket(),
            target: Scene::on(Cluster::shared(shared.cluster.version)),
            undisturbed: Vec::new(),
            run_time: Duration::ZERO,
            step_times: Vec::new(),
        };
        backup.run_undisturbed();
        backup
    }

    fn run_undisturbed(&mut self) {
        let time = |options: String| {
            let started = Instant::now();
            backups::mask(&self.source, &options).exits(0);
            started.elapsed()
        };
        let time_step = |step| time(format!("{} --step {step}", self.options("steps")));

        let step_times = STEPS.map(time_step).to_vec();
        self.run_time = time(self.options("whole"));
        self.step_times = step_times;

        self.download("whole").load_into(&self.target);
        self.undisturbed = shop::cells(&self.target);
    }

    fn options(&self, prefix: &str) -> String {
        format!(
            "{} --to s3://{}/{prefix}",
            self.snapshot.options(),
            self.bucket
        )
    }

    pub fn disturb(&self, dice: &mut Dice) {
        let prefix = format!("masked{}", process::serial());

        if dice.below(2) == 0 {
            self.disturb_daemon(&prefix, dice);
        } else {
            for (step, time) in STEPS.iter().zip(&self.step_times) {
                self.disturb_step(&prefix, step, *time, dice);
            }
        }

        self.check(&prefix);
        self.shared.count_job(Route::Backup);
    }

    /// The daemon must finish by itself.
    fn disturb_daemon(&self, prefix: &str, dice: &mut Dice) {
        let source = json!({
            "backup": self.snapshot.data_directories,
            "name": self.snapshot.tag,
            "keyspace": self.source.keyspace,
        });
        let output = format!("s3://{}/{prefix}", self.bucket);
        let job = json!({"source": source, "output": output, "ruleset": "rules.yaml"});

        let mut daemon = self.target.twin();
        daemon.env = self.source.env.clone();
        daemon.write("rules.yaml", shop::SHOP_RULES);
        daemon.set("jobs.j", job).set("clusters", json!({}));
        daemon.start().ok("job run j --detach");

        for _ in 0..MOST_FAULTS_IN_A_RUN {
            let delay = sleep_up_to(self.run_time, dice);
            if daemon.json("run list")[0]["state"] != "running" {
                continue;
            }

            let place = format!("after {delay} ms more of a daemon's run");
            if self.strike(daemon.pid(), &place, dice) == Fault::Kill {
                daemon.start();
            }
        }

        wait_until("the run to end", || crash::have_all_runs_ended(&daemon));
        daemon.ok("job check j --max-age 1h");
    }

    /// A step that does not succeed is run again, as Spark or Kubernetes would run it.
    fn disturb_step(&self, prefix: &str, step: &str, time: Duration, dice: &mut Dice) {
        let options = format!("{} --step {step}", self.options(prefix));
        let start = || {
            let log = process::open_log(&self.source.folder);
            let mut command = backups::command(&self.source, &options);
            command.stdout(log.try_clone().unwrap()).stderr(log);
            Process::spawn(command)
        };

        let mut process = start();
        for _ in 0..MOST_FAULTS_IN_A_STEP {
            let delay = sleep_up_to(time, dice);
            if process.has_ended() {
                break;
            }

            let place = format!("after {delay} ms more of `{step}`");
            if self.strike(process.pid(), &place, dice) == Fault::Kill {
                process = start();
            }
        }

        if process.wait() != Some(0) {
            backups::mask(&self.source, &options).exits(0);
        }
    }

    fn strike(&self, pid: u32, place: &str, dice: &mut Dice) -> Fault {
        let fault = faults::draw(dice, &faults::OVER_S3);
        match fault {
            Fault::Kill => process::send(pid, process::Signal::SIGKILL),
            Fault::Pause => faults::pause(pid, dice),
            Fault::Cut => self.store.cut(),
            Fault::KillNode | Fault::PauseNode => panic!("a backup is masked with no node"),
        }

        self.shared.count_fault(Route::Backup, fault, place);
        fault
    }

    fn download(&self, prefix: &str) -> Masked {
        let masked = Masked::at(&self.source, prefix);
        S3::shared().download(&self.bucket, &format!("{prefix}/"), &masked.path);
        masked
    }

    fn check(&self, prefix: &str) {
        let masked = self.download(prefix);
        let files = files_below(&masked.path);
        assert!(files.contains(&"manifest.json".into()), "{files:?}");
        assert!(files.iter().all(|file| !file.starts_with('.')), "{files:?}");

        for table in shop::SHOP_TABLES {
            self.target.cql(&format!("TRUNCATE $ks.{table}"));
        }
        masked.import_into(&self.target);

        assert!(
            shop::cells(&self.target) == self.undisturbed,
            "{prefix} differs"
        );
        fs::remove_dir_all(&masked.path).unwrap();
    }
}

/// The sleep waits for nothing. It chooses the point of the next fault. Returns its milliseconds.
fn sleep_up_to(longest: Duration, dice: &mut Dice) -> usize {
    let millis = dice.below(longest.as_millis() as usize + 1);
    thread::sleep(Duration::from_millis(millis as u64));
    millis
}
