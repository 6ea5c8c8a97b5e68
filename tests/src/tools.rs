//! Finds, fetches or builds what is needed: a JDK, Maven, the jars and our own programs.

use std::{
    fs::File,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    V4,
    V5,
}

impl Version {
    pub fn number(self) -> &'static str {
        if self == Self::V4 { "4.1.10" } else { "5.0.9" }
    }
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn output(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|it| it.status.success())?;
    Some(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

fn install(package: &str, what: &str) {
    let prefix: &[&str] = if nix::unistd::Uid::effective().is_root() {
        &[]
    } else {
        &["sudo"]
    };
    eprintln!("Installing {what}.");
    let apt = |words: &[&str]| {
        let words = [
            prefix,
            &[
                "env",
                "DEBIAN_FRONTEND=noninteractive",
                "apt-get",
                "-qq",
                "-y",
            ],
            words,
        ]
        .concat();
        Command::new(words[0])
            .args(&words[1..])
            .status()
            .is_ok_and(|status| status.success())
    };
    let is_debian = Path::new("/etc/debian_version").exists();
    assert!(
        is_debian && (apt(&["update"]) & apt(&["install", package])),
        "please install {what}, and run this again"
    );
}

/// The home of a JDK 17, the one version that runs both Cassandra 4.1 and 5.0.
pub static JDK: LazyLock<PathBuf> = LazyLock::new(|| {
    let find = || {
        let on_path = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
            .filter_map(|it| it.join("java").canonicalize().ok())
            .collect::<Vec<_>>();
        let installed = Path::new("/usr/lib/jvm")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let mut homes = std::env::var_os("JAVA_HOME")
            .map(PathBuf::from)
            .into_iter()
            .chain(
                on_path
                    .iter()
                    .filter_map(|it| Some(it.parent()?.parent()?.into())),
            )
            .chain(installed);
        homes.find(|home| {
            output(Command::new(home.join("bin/java")).arg("-version"))
                .is_some_and(|it| it.contains("version \"17"))
        })
    };
    find().unwrap_or_else(|| {
        install(
            "openjdk-17-jdk-headless",
            "a JDK 17 (name it in JAVA_HOME if it is not under /usr/lib/jvm)",
        );
        find().expect("a JDK 17 is installed")
    })
});

/// A library that, once preloaded, shows a program another wall clock.
pub static FAKETIME: LazyLock<PathBuf> = LazyLock::new(|| {
    let find = || {
        let folders = Path::new("/usr/lib")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let folders = folders.chain(["/usr/lib", "/usr/lib64"].map(PathBuf::from));
        folders
            .map(|folder| folder.join("faketime/libfaketimeMT.so.1"))
            .find(|library| library.exists())
    };
    find().unwrap_or_else(|| {
        install("libfaketime", "libfaketime");
        find().expect("libfaketime is installed")
    })
});

/// The folder with these `group:artifact:version[:classifier]`, fetched once. Only the first brings what it depends on.
pub fn jars(name: &str, artifacts: &[&str], with_dependencies: bool) -> PathBuf {
    let cache = root().join("target/jars");
    std::fs::create_dir_all(&cache).unwrap();
    let lock = File::create(cache.join("lock")).unwrap();
    lock.lock().unwrap();
    let (folder, draft) = (cache.join(name), cache.join("draft"));
    if folder.exists() {
        return folder;
    }
    let maven = || {
        Command::new("mvn")
            .env("JAVA_HOME", &*JDK)
            .arg("-v")
            .output()
            .is_ok_and(|it| it.status.success())
    };
    if !maven() {
        install("maven", "Maven");
    }
    eprintln!("Fetching {name} with Maven.");
    let dependency = |(at, artifact): (usize, &&str)| {
        let tags = ["groupId", "artifactId", "version", "classifier"]
            .iter()
            .zip(artifact.split(':'));
        let alone = if at == 0 && with_dependencies {
            ""
        } else {
            "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"
        };
        format!(
            "<dependency>{}{alone}</dependency>",
            tags.map(|(tag, text)| format!("<{tag}>{text}</{tag}>"))
                .collect::<String>()
        )
    };
    let dependencies: String = artifacts.iter().enumerate().map(dependency).collect();
    let identity = "<modelVersion>4.0.0</modelVersion><groupId>cassmask</groupId><artifactId>jars</artifactId><version>1</version>";
    std::fs::write(
        cache.join("pom.xml"),
        format!("<project>{identity}<dependencies>{dependencies}</dependencies></project>"),
    )
    .unwrap();
    _ = std::fs::remove_dir_all(&draft);
    let fetch = || {
        Command::new("mvn")
            .env("JAVA_HOME", &*JDK)
            .current_dir(&cache)
            .args([
                "-q",
                "-B",
                "dependency:copy-dependencies",
                "-DoutputDirectory=draft",
            ])
            .status()
    };
    assert!(
        (0..3).any(|_| fetch().unwrap().success()),
        "Maven could not fetch {name}"
    );
    std::fs::rename(draft, &folder).unwrap();
    folder
}

pub fn cassandra(version: Version) -> PathBuf {
    let server = format!("org.apache.cassandra:cassandra-all:{}", version.number());
    jars(
        &format!("cassandra-{}", version.number()),
        &[&server, "org.jolokia:jolokia-agent-jvm:2.6.0:javaagent"],
        true,
    )
}

pub fn jar(folder: &Path, prefix: &str) -> PathBuf {
    folder
        .read_dir()
        .unwrap()
        .flatten()
        .find(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .unwrap()
        .path()
}

/// `cassmaskd` or `cassmaskctl`, built just now in our own profile.
pub fn program(name: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut build = Command::new(env!("CARGO"));
        build
            .current_dir(root())
            .args([
                "build",
                "--quiet",
                "--workspace",
                "--bin",
                "cassmaskd",
                "--bin",
                "cassmaskctl",
            ])
            .args((!cfg!(debug_assertions)).then_some("--release"));
        // What cargo sets for a test would make some build scripts run again.
        std::env::vars()
            .filter(|(name, _)| {
                name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
            })
            .for_each(|(name, _)| _ = build.env_remove(name));
        assert!(build.status().unwrap().success());
        let folder = std::env::current_exe()
            .unwrap()
            .parent()
            .unwrap()
            .to_owned();
        if folder.ends_with("deps") {
            folder.parent().unwrap().into()
        } else {
            folder
        }
    });
    FOLDER.join(name)
}
