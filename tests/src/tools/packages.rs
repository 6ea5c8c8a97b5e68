//! Installs programs from PyPI and conda-forge, and keeps them in `target/tools`.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use super::{programs::root, system::install};
use crate::reply::Reply;

/// The `bin` folder of a Python environment with these requirements.
pub fn python(name: &str, requirements: &[&str]) -> PathBuf {
    installed(name, |folder| {
        let create = || {
            let status = Command::new("python3")
                .args(["-m", "venv"])
                .arg(folder)
                .status();
            status.is_ok_and(|status| status.success())
        };
        if !create() {
            install("python3-venv", "Python 3 with its module venv");
            assert!(create(), "Python cannot make an environment");
        }

        let mut pip = Command::new(folder.join("bin/pip"));
        Reply::of(pip.args(["install", "--quiet"]).args(requirements)).exits(0);
    })
}

/// The `bin` folder of an environment with this package of conda-forge.
pub fn conda(package: &str) -> PathBuf {
    installed(package, |folder| {
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "--yes", "--quiet", "--channel", "conda-forge"]);
        let output = micromamba.arg("--prefix").arg(folder).arg(package).output();

        let output = output.expect("please install micromamba, and run this again");
        Reply::from(output).exits(0);
    })
}

/// An environment cannot be moved, so a file in it says that it is whole.
fn installed(name: &str, install_into: impl FnOnce(&Path)) -> PathBuf {
    let cache = root().join("target/tools");
    fs::create_dir_all(&cache).unwrap();

    let lock = File::create(cache.join(format!("{name}.lock"))).unwrap();
    lock.lock().unwrap();

    let folder = cache.join(name);
    let marker = folder.join("installed");
    if !marker.exists() {
        eprintln!("Installing {name}.");
        _ = fs::remove_dir_all(&folder);
        install_into(&folder);
        fs::write(marker, "").unwrap();
    }
    folder.join("bin")
}
