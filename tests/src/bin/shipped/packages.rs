//! The Debian package, the RPM package, and the programs by themselves.

use std::{
    env::consts::ARCH,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use cassmask_tests::{
    Cluster, Reply,
    process::{self, tethered},
    tools::{self, root},
};

use crate::jobs;

const PROGRAMS: [&str; 3] = ["cassmaskd", "cassmaskctl", "cassmask"];

/// The newest file that `make` has written to this folder of `target`.
pub fn built(folder: &str) -> PathBuf {
    let entries = fs::read_dir(root().join("target").join(folder)).unwrap();
    let files = entries.map(|entry| entry.unwrap().path());
    let newest = files.max_by_key(|file| file.metadata().unwrap().modified().unwrap());
    newest.unwrap()
}

fn install_deb() -> PathBuf {
    let system = process::folder("system");
    tools::dpkg(&system, &["--install", &built("debian").to_string_lossy()]);
    system
}

pub fn deb(cluster: &Cluster) {
    let mut lintian = Command::new("lintian");
    lintian.args(["--fail-on", "error,warning", "--allow-root"]);
    Reply::of(lintian.arg(built("debian"))).exits(0);

    let system = install_deb();
    assert_has_help(&system, "vendor-completions");
    jobs::run_from(cluster, &system.join("usr/bin"));
}

/// The package's scripts are left out, since they would need a shell and systemd below the new root.
pub fn rpm(cluster: &Cluster) {
    let system = process::folder("system");
    let rpm = |arguments: &[&str]| {
        let mut rpm = Command::new("unshare");
        rpm.args([
            "--map-root-user",
            "rpm",
            "--dbpath",
            "/var/lib/rpm",
            "--root",
        ]);
        Reply::of(rpm.arg(&system).args(arguments)).exits(0)
    };

    let package = built("rpm").display().to_string();
    rpm(&["--install", "--nodeps", "--noscripts", &package]);
    rpm(&["--query", "--requires", "cassmask"])
        .says("GLIBC_2.17")
        .omits("GLIBC_2.18");
    assert_has_help(&system, "site-functions");
    jobs::run_from(cluster, &system.join("usr/bin"));

    let secret = system.join("var/lib/cassmask/secret");
    fs::create_dir_all(secret.parent().unwrap()).unwrap();
    fs::write(&secret, "kept").unwrap();
    rpm(&["--erase", "--noscripts", "cassmask"]);
    assert!(secret.exists() && !system.join("usr/bin/cassmask").exists());
}

fn assert_has_help(system: &Path, zsh_folder: &str) {
    let shared = system.join("usr/share");
    let man = |name: &str| {
        let mut man = Command::new("man");
        man.args(["--warnings", "--manpath"])
            .arg(shared.join("man"));
        let page = Reply::of(man.arg(name).env("MANWIDTH", "120")).exits(0);
        assert_eq!(page.err, "");
        page
    };
    man("cassmaskd").says("--check");
    man("cassmask").says("--secret-file");

    for name in ["cassmaskctl", "cassmask"] {
        man(name)
            .says(&format!("{name} denylist add"))
            .says("--dry-run");
        for script in [
            format!("bash-completion/completions/{name}"),
            format!("zsh/{zsh_folder}/_{name}"),
            format!("fish/vendor_completions.d/{name}.fish"),
        ] {
            let text = fs::read_to_string(shared.join(script)).unwrap();
            assert!(text.contains("denylist"));
        }
    }
}

/// Runs the programs with the loader and the C library of CentOS 7.
pub fn old_glibc(cluster: &Cluster) {
    let platform = if ARCH == "x86_64" { "64" } else { ARCH };
    let environment = tools::conda(&format!("sysroot_linux-{platform}=2.17"));
    let libraries = environment.with_file_name(format!("{ARCH}-conda-linux-gnu/sysroot/lib64"));
    let programs = install_deb().join("usr/bin");

    jobs::run(cluster, |name, scene| {
        let mut loader = tethered(libraries.join("ld-2.17.so"));
        loader
            .args(["--inhibit-cache", "--library-path"])
            .arg(&libraries);
        loader.arg(programs.join(name));
        loader.env_clear().current_dir(&scene.folder);
        loader
    });
}

/// This builds what is committed. It builds without optimisation, which would take many minutes more.
pub fn cargo_install(cluster: &Cluster) {
    let prefix = process::folder("cargo");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(&prefix);
    cargo.args(["install", "--locked", "--debug", "--git"]);
    cargo.arg(format!("file://{}", root().display()));
    cargo.args(PROGRAMS).arg("--root").arg(&prefix);
    Reply::of(cargo.arg("--target-dir").arg(root().join("target"))).exits(0);

    jobs::run_from(cluster, &prefix.join("bin"));
}
