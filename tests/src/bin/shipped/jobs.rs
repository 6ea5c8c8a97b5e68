//! The main jobs, run by programs that were installed somewhere.

use std::{path::Path, process::Command};

use cassmask_tests::{
    Cluster, Reply, Scene,
    backups::Masked,
    crash,
    process::{self, tethered},
    sstables::Snapshot,
};

/// Masks a snapshot with `cassmask`, and then the same tables in place with the other two programs.
///
/// `launch` gives the command that starts one of the programs, with access to the scene's folder.
pub fn run(cluster: &Cluster, launch: impl Fn(&str, &Scene<'_>) -> Command) {
    let mut scene = crash::scene(cluster);
    let original = crash::dump(&scene);

    let options = format!(
        "backup $ks --ruleset rules.yaml --secret-file secret --to masked {}",
        Snapshot::take(&scene).options()
    );
    let mut backup = launch("cassmask", &scene);
    Reply::of(backup.args(scene.fill(&options).split(' '))).exits(0);
    let target = Scene::on(cluster);
    Masked::at(&scene, "masked").load_into(&target);

    let mut daemon = launch("cassmaskd", &scene);
    daemon.args(["--config", "config.yaml"]);
    daemon.stderr(process::open_log(&scene.folder));
    scene.start_with(daemon);
    let mut ctl = launch("cassmaskctl", &scene);
    Reply::of(ctl.args(["--socket", "sock", "job", "run", "j"])).exits(0);

    let masked = crash::dump(&scene);
    assert_eq!(masked.len(), original.len());
    assert!(!masked.concat().contains("plain-"));
    assert_eq!(crash::dump(&target), masked);
}

/// For programs that lie in a folder of this machine.
pub fn run_from(cluster: &Cluster, folder: &Path) {
    run(cluster, |name, scene| {
        let mut command = tethered(folder.join(name));
        command.env_clear().current_dir(&scene.folder);
        command
    });
}
