//! Masking a snapshot: against DSBulk and a compaction, in its memory, and in shards.

use std::{fs, process::Stdio, thread, time::Duration};

use cassmask_tests::{
    Scene,
    backups::{self, Masked},
    process::{self, Process},
    sstables::{self, Snapshot},
};

use crate::{
    bare::{self, Content},
    dsbulk,
    measure::{self, at_least, at_most, median},
    setup::{self, MILLION, loaded, wait_for_compactions},
};

const MIB: f64 = 1024.0 * 1024.0;
const SAMPLE_EVERY: Duration = Duration::from_millis(10);
/// A backup takes so few seconds that one pause of the machine would decide the race.
const RACE_ROUNDS: usize = 3;

/// What some processes of `cassmask` took together.
#[derive(Default, Clone, Copy)]
struct Cost {
    seconds: f64,
    cpu: f64,
    peak_mib: f64,
    /// Of all files: the backup's, the work folder's, and the scratch files.
    read_mib: f64,
}

impl Cost {
    fn add(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.cpu += other.cpu;
        self.peak_mib = self.peak_mib.max(other.peak_mib);
        self.read_mib += other.read_mib;
    }
}

fn run(scene: &Scene<'_>, options: &str) -> Cost {
    let mut command = backups::command(scene, options);
    command
        .stdout(Stdio::null())
        .stderr(process::open_log(&scene.folder));

    let mut cost = Cost::default();
    let (seconds, mut child) = measure::timed(|| {
        let child = Process::spawn(command);
        // A process that has ended shows no memory, but shows its CPU and its reads until it is waited for.
        while let Some(peak_kib) = process::try_peak_memory_kib(child.pid()) {
            cost.peak_mib = peak_kib as f64 / 1024.0;
            thread::sleep(SAMPLE_EVERY);
        }
        child
    });

    let counters = fs::read_to_string(format!("/proc/{}/io", child.pid())).unwrap();
    let bytes_read: f64 = counters.split_whitespace().nth(1).unwrap().parse().unwrap();
    let cpu_before = measure::children_cpu_seconds();
    assert_eq!(child.wait(), Some(0), "{}", scene.log());

    Cost {
        seconds,
        cpu: measure::children_cpu_seconds() - cpu_before,
        read_mib: bytes_read / MIB,
        ..cost
    }
}

/// Imports the masked files into a new keyspace, checks every cell, and returns the seconds of the import.
fn load(source: &Scene<'_>, output: &str, original: Content) -> f64 {
    let masked = Masked::at(source, output);
    let target = Scene::on(source.cluster);
    masked.run_script("schema.cql", &target);

    let seconds = measure::seconds(|| sstables::nodetool_import(&target, "t", &masked.folder("t")));
    assert_eq!(bare::content(&target), original.masked());

    target.cql("DROP KEYSPACE $ks");
    wait_for_compactions(source.cluster);
    fs::remove_dir_all(&masked.path).unwrap();
    seconds
}

/// Masks a snapshot of the table, loads it, and prints what that took. Returns the seconds of both.
pub fn mask_and_load(title: &str, source: &Scene<'_>, original: Content) -> f64 {
    let snapshot = Snapshot::take(source);
    let cost = run(source, &format!("{} --to masked", snapshot.options()));
    let loading = load(source, "masked", original);

    println!(
        "{title}: masking {:.2} s, with {:.1} s of CPU; loading {loading:.2} s",
        cost.seconds, cost.cpu
    );
    at_most("peak MiB", cost.peak_mib, 256.0);
    cost.seconds + loading
}

pub fn race(source: &Scene<'_>, dsbulk: &dsbulk::Cost) {
    wait_for_compactions(source.cluster);
    let original = bare::content(source);

    let round = |_| mask_and_load("Backup", source, original);
    let seconds = median((0..RACE_ROUNDS).map(round).collect());
    at_least("backup, times as fast", dsbulk.seconds / seconds, 20.0);

    let compaction = measure::seconds(|| sstables::nodetool_compact(source));
    println!("  `nodetool compact` of the same files: {compaction:.2} s");
}

/// The steps run one after another, since only their sums count.
pub fn shards() {
    let cluster = setup::cluster(1);
    let (scene, _) = loaded(&cluster, 10 * MILLION, 20);
    let original = bare::content(&scene);
    let snapshot = Snapshot::take(&scene);

    let data_files = snapshot.files("t").into_iter();
    let data_files = data_files.filter(|file| file.to_string_lossy().ends_with("-Data.db"));
    let bytes: u64 = data_files.map(|file| file.metadata().unwrap().len()).sum();
    println!(
        "Ten million rows, in {:.0} MiB of data files",
        bytes as f64 / MIB
    );

    let mut of_one_shard = None;
    for shards in [1, 8, 64] {
        let step = |words: &str| {
            run(
                &scene,
                &format!("{} --to sharded --step {words}", snapshot.options()),
            )
        };

        let mut cost = step(&format!("prepare --shards {shards}"));
        let mut slowest_gather: f64 = 0.0;
        for name in ["gather", "mask"] {
            for shard in 0..shards {
                let of_step = step(&format!("{name} --shard {shard}"));
                if name == "gather" {
                    slowest_gather = slowest_gather.max(of_step.seconds);
                }
                cost.add(of_step);
            }
        }
        cost.add(step("finish"));
        load(&scene, "sharded", original);

        println!(
            "{shards} shards: {:.1} s of CPU, {:.0} MiB read, {:.0} MiB at the peak; \
             the slowest gather, which merges the originals, {slowest_gather:.1} s",
            cost.cpu, cost.read_mib, cost.peak_mib
        );
        let one = *of_one_shard.get_or_insert(cost);
        if shards > 1 {
            at_most("times the CPU of one shard", cost.cpu / one.cpu, 1.333);
            at_most(
                "times the bytes of one shard",
                cost.read_mib / one.read_mib,
                1.333,
            );
        }
    }
}
