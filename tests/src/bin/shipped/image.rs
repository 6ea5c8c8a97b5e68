//! The OCI archive, and processes that see nothing but its files.

use std::{path::PathBuf, process::Command};

use cassmask_tests::{
    Cluster, Reply, Value,
    process::{self, tethered},
};

use crate::{jobs, packages::built};

pub struct Image {
    files: PathBuf,
    pub config: Value,
}

impl Image {
    /// Reads the archive with skopeo, as a user does to push it.
    pub fn unpack() -> Self {
        let folder = process::folder("image");
        let run = |program: &str, words: &[&str]| {
            Reply::of(Command::new(program).current_dir(&folder).args(words)).exits(0)
        };

        let archive = format!("oci-archive:{}", built("image").display());
        run("skopeo", &["copy", &archive, "oci:layout:copy"]);
        run(
            "umoci",
            &["unpack", "--rootless", "--image", "layout:copy", "bundle"],
        );

        Self {
            config: run("skopeo", &["inspect", "--config", &archive]).json()["config"].take(),
            files: folder.join("bundle/rootfs"),
        }
    }

    /// The start of a command that runs as this user, with the image as its read-only root. The caller adds mounts and
    /// variables, and then the program.
    pub fn container(&self, user: &str) -> Command {
        let mut bwrap = tethered("bwrap");
        bwrap.args([
            "--die-with-parent",
            "--unshare-user",
            "--uid",
            user,
            "--gid",
            user,
        ]);
        bwrap.arg("--ro-bind").arg(&self.files).arg("/");
        bwrap.args(["--dev", "/dev", "--ro-bind", "/proc", "/proc", "--clearenv"]);

        for variable in self.config["Env"].as_array().unwrap() {
            let (name, value) = variable.as_str().unwrap().split_once('=').unwrap();
            bwrap.args(["--setenv", name, value]);
        }
        bwrap
    }
}

pub fn image(cluster: &Cluster) {
    let image = Image::unpack();
    assert_eq!(image.config["User"], "65532:65532");
    let node = &cluster.nodes[0].folder;

    jobs::run(cluster, |name, scene| {
        let mut container = image.container("65532");
        container.args(["--tmpfs", "/tmp"]);
        container.arg("--ro-bind").args([node, node]);
        container.arg("--bind").args([&scene.folder; 2]);
        container.arg("--chdir").arg(&scene.folder).arg(name);
        container
    });
}
