//! The unit, the package, and the files that are generated.

use std::process::Command;

use cassmask_tests::{
    Reply, Version, json,
    process::{folder, tethered},
    tools::{program, root},
};

use crate::{census, shared, users};

fn run(command: &mut Command) -> Reply {
    command.output().unwrap().into()
}

#[test]
fn generated_files_are_current() {
    for (name, words, file) in [
        ("cassmaskd", ["--print", "openrpc"], "schemas/openrpc.json"),
        (
            "cassmaskd",
            ["--print", "config-schema"],
            "schemas/config.json",
        ),
        (
            "cassmaskd",
            ["--print", "ruleset-schema"],
            "schemas/ruleset.json",
        ),
        (
            "cassmaskd",
            ["--print", "configuration"],
            "docs/configuration.md",
        ),
        ("cassmaskd", ["--print", "masks"], "docs/masks.md"),
        ("cassmaskctl", ["manual", "markdown"], "docs/cassmaskctl.md"),
    ] {
        let is_current = run(Command::new(program(name)).args(words)).exits(0).out
            == std::fs::read_to_string(root().join(file)).unwrap();
        assert!(is_current, "{file} is out of date: run `make generate`");
    }
    let served = shared(Version::V5)
        .start()
        .result("rpc.discover", json!([]));
    assert_eq!(
        format!("{served:#}\n"),
        std::fs::read_to_string(root().join("schemas/openrpc.json")).unwrap()
    );
}

#[test]
fn the_unit_is_valid_and_confined() {
    let unit = folder("unit").join("cassmaskd.service");
    let text = std::fs::read_to_string(root().join("systemd/cassmaskd.service")).unwrap();
    std::fs::write(
        &unit,
        text.replace(
            "/usr/bin/cassmaskd",
            &program("cassmaskd").to_string_lossy(),
        ),
    )
    .unwrap();

    run(Command::new("systemd-analyze").arg("verify").arg(&unit))
        .exits(0)
        .omits("cassmaskd.service");
    run(Command::new("systemd-analyze")
        .args(["security", "--offline=true", "--threshold=15"])
        .arg(&unit))
    .exits(0);
}

#[test]
fn the_example_configuration_is_valid_as_it_is_and_uncommented() {
    let it = shared(Version::V5);
    let example = std::fs::read_to_string(root().join("systemd/config.yaml")).unwrap();
    it.write("masker.password", "x");
    it.write("shop.yaml", "{version: '1.0', tasks: []}");
    for (text, words) in [
        (example.clone(), "0 clusters"),
        (example.replace("\n#  ", "\n  "), "1 cluster, 1 job"),
    ] {
        it.write("config.yaml", &text);
        run(it.daemon().arg("--check")).exits(0).says(words);
    }
}

#[test]
fn the_package_runs_the_main_job_and_only_a_purge_removes_the_state() {
    let mut it = shared(Version::V5);
    users(&it, 5);
    let (system, debs) = (folder("system"), folder("debs"));
    run(Command::new(root().join("packaging/build-deb"))
        .arg(program(""))
        .arg(&debs))
    .exits(0);
    let deb = debs.read_dir().unwrap().next().unwrap().unwrap().path();
    let dpkg = |words: &[&str]| {
        let mut command = Command::new("dpkg");
        command.arg(format!("--root={}", system.display())).args([
            "--force-depends,not-root,script-chrootless,bad-path",
            "--log=/dev/null",
        ]);
        run(command.args(words)).exits(0);
    };
    std::fs::create_dir_all(system.join("var/lib/dpkg")).unwrap();
    std::fs::create_dir_all(system.join("var/lib/cassmask")).unwrap();

    dpkg(&["--install", &deb.to_string_lossy()]);

    for file in [
        "lib/systemd/system/cassmaskd.service",
        "etc/cassmask/config.yaml",
        "usr/share/man/man1/cassmaskctl.1.gz",
        "usr/share/bash-completion/completions/cassmaskctl",
    ] {
        assert!(system.join(file).metadata().unwrap().len() > 200, "{file}");
    }
    assert!(
        std::fs::read_to_string(system.join("etc/passwd"))
            .unwrap()
            .contains("cassmask:")
    );
    let mut daemon = tethered(system.join("usr/bin/cassmaskd"));
    daemon
        .env_clear()
        .current_dir("/")
        .arg("--config")
        .arg(it.folder.join("config.yaml"))
        .stderr(std::process::Stdio::null());
    it.set("state_dir", json!(system.join("var/lib/cassmask")))
        .start_with(daemon);
    run(Command::new(system.join("usr/bin/cassmaskctl"))
        .args(["job", "run", "j", "--socket"])
        .arg(it.socket()))
    .exits(0);
    assert_eq!((census(&it), it.stop()), ((5, 0), Some(0)));

    dpkg(&["--remove", "cassmask"]);
    assert!(
        system.join("var/lib/cassmask/state.redb").exists()
            && !system.join("usr/bin/cassmaskd").exists()
    );
    dpkg(&["--purge", "cassmask"]);
    assert!(!system.join("var/lib/cassmask").exists());
}
