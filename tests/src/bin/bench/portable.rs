//! The programs that are shipped, which are linked against an old glibc, against those of a plain build.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use cassmask_tests::{Reply, Scene, sstables::Snapshot, tools};

use crate::{
    measure::{self, at_most, median},
    setup::{self, MILLION, loaded},
};

const ROUNDS: usize = 5;

/// Masking a backup is all the program's own work, so any difference shows most there.
pub fn portable() {
    let portable = build().join("cassmask");
    let plain = tools::program("cassmask");

    let cluster = setup::cluster(1);
    let (scene, _) = loaded(&cluster, MILLION, 20);
    let snapshot = Snapshot::take(&scene);

    let ratio =
        |_| cpu_seconds(&portable, &scene, &snapshot) / cpu_seconds(&plain, &scene, &snapshot);
    let ratios = (0..ROUNDS).map(ratio).collect();
    at_most("times the CPU of a plain build", median(ratios), 1.05);
}

fn build() -> PathBuf {
    let mut script = Command::new(tools::root().join("packaging/build-programs"));
    let reply = Reply::of(script.stderr(Stdio::inherit())).exits(0);
    reply.out.trim().into()
}

fn cpu_seconds(program: &Path, scene: &Scene<'_>, snapshot: &Snapshot) -> f64 {
    let line = format!(
        "backup $ks --ruleset rules.yaml --secret-file secret --to masked {}",
        snapshot.options()
    );
    let mut command = Command::new(program);
    command
        .current_dir(&scene.folder)
        .args(scene.fill(&line).split(' '));

    let before = measure::children_cpu_seconds();
    Reply::of(&mut command).exits(0);
    fs::remove_dir_all(scene.folder.join("masked")).unwrap();
    measure::children_cpu_seconds() - before
}
