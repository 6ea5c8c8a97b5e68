//! Fetches jars with Maven, and keeps them in `target/jars`.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use super::{
    programs::root,
    system::{JDK, install},
    version::Version,
};
use crate::process::entries;

const JOLOKIA: &str = "org.jolokia:jolokia-agent-jvm:2.6.0:javaagent";
const PROJECT: &str = "<modelVersion>4.0.0</modelVersion>\
    <groupId>cassmask</groupId><artifactId>jars</artifactId><version>1</version>";
const EXCLUDE_ALL: &str = "<exclusions><exclusion>\
    <groupId>*</groupId><artifactId>*</artifactId>\
    </exclusion></exclusions>";

/// The folder with the jars of the server and of the Jolokia agent.
pub fn cassandra(version: Version) -> PathBuf {
    let number = version.number();
    let server = format!("org.apache.cassandra:cassandra-all:{number}");
    jars(&format!("cassandra-{number}"), &[&server, JOLOKIA], true)
}

/// The jar in the folder whose name starts so.
pub fn jar(folder: &Path, prefix: &str) -> PathBuf {
    let has_prefix = |path: &PathBuf| {
        let name = path.file_name().unwrap();
        name.to_string_lossy().starts_with(prefix)
    };
    entries(folder).into_iter().find(has_prefix).unwrap()
}

/// The folder with these artifacts, each a `group:artifact:version[:classifier]`, fetched once.
/// Only the first can bring its dependencies.
pub fn jars(name: &str, artifacts: &[&str], with_dependencies: bool) -> PathBuf {
    let cache = root().join("target/jars");
    fs::create_dir_all(&cache).unwrap();

    let lock = File::create(cache.join("lock")).unwrap();
    lock.lock().unwrap();

    let folder = cache.join(name);
    if !folder.exists() {
        fetch(&cache, name, &pom(artifacts, with_dependencies));
    }
    folder
}

fn pom(artifacts: &[&str], with_dependencies: bool) -> String {
    let tags = ["groupId", "artifactId", "version", "classifier"];

    let mut dependencies = String::new();
    for (index, artifact) in artifacts.iter().enumerate() {
        dependencies += "<dependency>";
        for (tag, text) in tags.iter().zip(artifact.split(':')) {
            dependencies += &format!("<{tag}>{text}</{tag}>");
        }
        if index > 0 || !with_dependencies {
            dependencies += EXCLUDE_ALL;
        }
        dependencies += "</dependency>";
    }

    format!("<project>{PROJECT}<dependencies>{dependencies}</dependencies></project>")
}

/// The jars go into a draft folder first, so that a fetch that was cut off is not taken for whole.
fn fetch(cache: &Path, name: &str, pom: &str) {
    let version = maven().arg("-v").output();
    if !version.is_ok_and(|output| output.status.success()) {
        install("maven", "Maven");
    }

    eprintln!("Fetching {name} with Maven.");
    let draft = cache.join("draft");
    fs::write(cache.join("pom.xml"), pom).unwrap();
    _ = fs::remove_dir_all(&draft);

    let mut copy = maven();
    copy.current_dir(cache).args(["-q", "-B"]);
    copy.args(["dependency:copy-dependencies", "-DoutputDirectory=draft"]);
    let is_fetched = (0..3).any(|_| copy.status().unwrap().success());
    assert!(is_fetched, "Maven could not fetch {name}");

    fs::rename(draft, cache.join(name)).unwrap();
}

fn maven() -> Command {
    let mut command = Command::new("mvn");
    command.env("JAVA_HOME", &*JDK);
    command
}
