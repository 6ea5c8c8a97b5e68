//! Finds the system's packages that the tests need, and installs a missing one on Debian.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use nix::unistd::Uid;

use crate::{process::entries, reply::Reply};

/// The home of a JDK 17, the one version that runs both Cassandra 4.1 and 5.0.
pub static JDK: LazyLock<PathBuf> = LazyLock::new(|| {
    find_jdk().unwrap_or_else(|| {
        install(
            "openjdk-17-jdk-headless",
            "a JDK 17 (name it in JAVA_HOME if it is not under /usr/lib/jvm)",
        );
        find_jdk().expect("a JDK 17 is installed")
    })
});

/// A library that, once preloaded, shows a program another wall clock.
pub static FAKETIME: LazyLock<PathBuf> = LazyLock::new(|| {
    find_faketime().unwrap_or_else(|| {
        install("libfaketime", "libfaketime");
        find_faketime().expect("libfaketime is installed")
    })
});

/// OpenSSH's server, which must be started by its full path.
pub static SSHD: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = PathBuf::from("/usr/sbin/sshd");
    if !path.exists() {
        install("openssh-server", "OpenSSH's server");
    }
    path
});

fn find_jdk() -> Option<PathBuf> {
    let mut homes = Vec::new();
    if let Some(home) = env::var_os("JAVA_HOME") {
        homes.push(PathBuf::from(home));
    }
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        if let Ok(java) = folder.join("java").canonicalize()
            && let Some(home) = java.ancestors().nth(2)
        {
            homes.push(home.to_owned());
        }
    }
    homes.extend(entries(Path::new("/usr/lib/jvm")));

    homes.into_iter().find(|home| is_jdk_17(home))
}

fn is_jdk_17(home: &Path) -> bool {
    let Ok(output) = Command::new(home.join("bin/java")).arg("-version").output() else {
        return false;
    };
    let reply = Reply::from(output);
    reply.code == 0 && (reply.out + &reply.err).contains("version \"17")
}

fn find_faketime() -> Option<PathBuf> {
    let mut folders = entries(Path::new("/usr/lib"));
    folders.extend(["/usr/lib", "/usr/lib64"].map(PathBuf::from));

    folders
        .iter()
        .map(|folder| folder.join("faketime/libfaketimeMT.so.1"))
        .find(|library| library.exists())
}

/// `description` names the package to a person who has to install it by hand.
pub(super) fn install(package: &str, description: &str) {
    eprintln!("Installing {description}.");
    let advice = format!("please install {description}, and run this again");
    assert!(Path::new("/etc/debian_version").exists(), "{advice}");

    let is_updated = apt_get(&["update"]);
    let is_installed = apt_get(&["install", package]);
    assert!(is_updated && is_installed, "{advice}");
}

/// Runs dpkg on a folder that stands for the root of a system.
pub fn dpkg(system: &Path, arguments: &[&str]) -> Reply {
    fs::create_dir_all(system.join("var/lib/dpkg")).unwrap();

    let mut dpkg = Command::new("dpkg");
    dpkg.arg(format!("--root={}", system.display()))
        .arg("--force-depends,not-root,script-chrootless,bad-path")
        .arg("--log=/dev/null");
    Reply::of(dpkg.args(arguments)).exits(0)
}

fn apt_get(arguments: &[&str]) -> bool {
    let mut words = vec![
        "env",
        "DEBIAN_FRONTEND=noninteractive",
        "apt-get",
        "-qq",
        "-y",
    ];
    words.extend(arguments);
    if !Uid::effective().is_root() {
        words.insert(0, "sudo");
    }

    let status = Command::new(words[0]).args(&words[1..]).status();
    status.is_ok_and(|status| status.success())
}
