//! The systemd unit, the Debian package, and the files that are generated.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use cassmask_tests::{
    Reply, Value, Version,
    backups::files_below,
    json,
    process::{folder, tethered},
    tools::{dpkg, program, root},
};

use crate::{census, shared, users};

fn run(command: &mut Command) -> Reply {
    command.output().unwrap().into()
}

fn read_repository_file(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn build_package() -> PathBuf {
    let output = folder("debs");
    let mut build = Command::new(root().join("packaging/build-deb"));
    // Programs without optimisation are large, and would take a minute to compress well.
    build.env("DPKG_DEB_COMPRESSOR_LEVEL", "1");
    run(build.arg(program("")).arg(&output)).exits(0);

    let package = output.read_dir().unwrap().next().unwrap().unwrap();
    package.path()
}

#[test]
fn generated_files_are_current() {
    for (file, name, arguments) in [
        ("schemas/openrpc.json", "cassmaskd", "--print openrpc"),
        ("schemas/config.json", "cassmaskd", "--print config-schema"),
        (
            "schemas/ruleset.json",
            "cassmaskd",
            "--print ruleset-schema",
        ),
        (
            "docs/configuration.md",
            "cassmaskd",
            "--print configuration",
        ),
        ("docs/masks.md", "cassmaskd", "--print masks"),
        ("docs/cassmaskctl.md", "cassmaskctl", "manual markdown"),
    ] {
        let mut generator = Command::new(program(name));
        generator.args(arguments.split(' '));

        let is_current = run(&mut generator).exits(0).out == read_repository_file(file);
        assert!(is_current, "{file} is out of date: run `make generate`");
    }

    let served = shared(Version::V5)
        .start()
        .result("rpc.discover", json!([]));
    let committed = read_repository_file("schemas/openrpc.json");
    assert_eq!(format!("{served:#}\n"), committed);
}

#[test]
fn the_unit_is_valid_and_confined() {
    // systemd-analyze wants the unit's program to exist.
    let daemon = program("cassmaskd");
    let text = read_repository_file("systemd/cassmaskd.service");
    let text = text.replace("/usr/bin/cassmaskd", &daemon.to_string_lossy());
    let unit = folder("unit").join("cassmaskd.service");
    fs::write(&unit, text).unwrap();

    let mut verify = Command::new("systemd-analyze");
    verify.arg("verify").arg(&unit);
    run(&mut verify).exits(0).omits("cassmaskd.service");

    let mut security = Command::new("systemd-analyze");
    security.args(["security", "--offline=true", "--threshold=15"]);
    run(security.arg(&unit)).exits(0);
}

#[test]
fn the_example_configuration_is_valid_as_it_is_and_uncommented() {
    let scene = shared(Version::V5);
    scene.write("masker.password", "x");
    scene.write("shop.yaml", "{version: '1.0', tasks: []}");
    let example = read_repository_file("systemd/config.yaml");
    let uncommented = example.replace("\n#  ", "\n  ");

    for (config, summary) in [(example, "0 clusters"), (uncommented, "1 cluster, 1 job")] {
        scene.write("config.yaml", &config);
        run(scene.daemon().arg("--check")).exits(0).says(summary);
    }
}

#[test]
fn the_package_runs_the_main_job_and_a_purge_removes_all_but_the_secret() {
    let mut scene = shared(Version::V5);
    users(&scene, 5);
    let package = build_package();
    let system = folder("system");
    let state = system.join("var/lib/cassmask");
    fs::create_dir_all(&state).unwrap();

    dpkg(&system, &["--install", &package.to_string_lossy()]);

    for file in [
        "lib/systemd/system/cassmaskd.service",
        "etc/cassmask/config.yaml",
        "usr/share/man/man1/cassmaskctl.1.gz",
        "usr/share/bash-completion/completions/cassmaskctl",
        "usr/share/man/man1/cassmask.1.gz",
        "usr/share/bash-completion/completions/cassmask",
    ] {
        assert!(system.join(file).metadata().unwrap().len() > 200, "{file}");
    }
    let accounts = fs::read_to_string(system.join("etc/passwd")).unwrap();
    assert!(accounts.contains("cassmask:"));
    let wanted = "etc/systemd/system/multi-user.target.wants/cassmaskd.service";
    assert!(system.join(wanted).is_symlink());

    let mut daemon = tethered(system.join("usr/bin/cassmaskd"));
    daemon
        .env_clear()
        .current_dir("/")
        .arg("--config")
        .arg(scene.folder.join("config.yaml"))
        .stderr(Stdio::null());
    scene.set("state_dir", json!(state));
    scene.set("secret_file", Value::Null).start_with(daemon);

    let mut ctl = Command::new(system.join("usr/bin/cassmaskctl"));
    ctl.args(["job", "run", "j", "--socket"])
        .arg(scene.socket());
    run(&mut ctl).exits(0);
    assert_eq!(census(&scene), (5, 0));
    assert_eq!(scene.stop(), Some(0));

    let mut standalone = Command::new(system.join("usr/bin/cassmask"));
    standalone.args(["job", "check", "j", "--max-age", "1h", "--config"]);
    run(standalone.arg(scene.folder.join("config.yaml"))).exits(0);

    dpkg(&system, &["--remove", "cassmask"]);
    assert!(state.join("state.redb").exists());
    assert!(!system.join("usr/bin/cassmaskd").exists());

    dpkg(&system, &["--purge", "cassmask"]).says("kept the masking secret");
    assert_eq!(files_below(&state), ["secret"]);
}
