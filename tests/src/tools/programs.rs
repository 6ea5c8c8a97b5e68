//! Builds the project's own programs.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

/// The root of the workspace.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// `cassmaskd`, `cassmaskctl` or `cassmask`, built just now in the same profile as the caller. If
/// `CASSMASK_PROGRAMS` names a folder, the programs are taken from there.
pub fn program(name: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(folder) = env::var_os("CASSMASK_PROGRAMS") {
            return root().join(folder);
        }
        build();
        profile_folder()
    });
    FOLDER.join(name)
}

fn build() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root());
    cargo.args(["build", "--quiet", "--workspace"]);
    cargo.args([
        "--bin",
        "cassmaskd",
        "--bin",
        "cassmaskctl",
        "--bin",
        "cassmask",
    ]);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }

    // The variables that cargo sets for a test would make some build scripts run again.
    for (name, _) in env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }

    assert!(cargo.status().unwrap().success());
}

/// A program lies in the profile's folder itself, and a test in `deps` below that.
fn profile_folder() -> PathBuf {
    let mut folder = env::current_exe().unwrap();
    folder.pop();
    if folder.ends_with("deps") {
        folder.pop();
    }
    folder
}
